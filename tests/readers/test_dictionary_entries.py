import pytest

from seq2seq.corpus.cleaning import Row
from seq2seq.readers.word_lists import dictionary_rows

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        (("goat", "chèvre (f.); bouc {m}"), [("goat", "chèvre"), ("goat", "bouc")]),
        (("car | auto", "voiture"), [("car", "voiture"), ("auto", "voiture")]),
        (("(to) grow up", "grandir"), [("grow up", "grandir")]),
        (("e-mail", "courriel;mél"), [("e-mail", "courriel"), ("e-mail", "mél")]),
        (("tea", "茶、茶叶"), [("tea", "茶"), ("tea", "茶叶")]),
        (("thank you", "merci"), [("thank you", "merci")]),
        (("goat", "(see below)"), [("goat", "")]),
    ],
)
def test_an_entry_may_list_several_translations(entry, expected):
    assert list(dictionary_rows([Row(1, *entry)])) == [Row(1, *pair) for pair in expected]
