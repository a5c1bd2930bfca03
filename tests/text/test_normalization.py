import pytest
from hypothesis import given
from hypothesis import strategies as st

from seq2seq import normalize

pytestmark = pytest.mark.quick

OTHER_SCRIPTS = [
    "我们明天去北京。",
    "ｶﾀｶﾅ、①です",
    "น้ำแข็ง",
    "مَرْحَبًا",
    "क्\u200dष हिन्दी",
    "می\u200cخواهم",
    "👩\u200d🔬",
]


def test_unicode_form_composes_accents_and_removes_invisible_characters():
    assert normalize("\ufeff E\u0301te\u0301\u00a0\u200b cha\u00adud\t!\u200e ") == "Été chaud !"


@pytest.mark.parametrize("text", OTHER_SCRIPTS)
def test_unicode_form_leaves_other_scripts_alone(text):
    assert normalize(text) == text


def test_ascii_form_is_the_tutorials():
    assert normalize("Ça va, ma sœur? J'ai 3 idées!", "ascii") == "ca va ma soeur ? j ai idees !"


@given(st.text(), st.sampled_from(["unicode", "ascii"]))
def test_normalising_twice_changes_nothing(text, form):
    assert normalize(normalize(text, form), form) == normalize(text, form)
