import pytest
from in_memory_corpora import prepare_with_sets
from support import training_text

from seq2seq import Seq2SeqError


@pytest.mark.parametrize(
    ("language", "texts"),
    [
        ("sr", {"Cyrl": "Ми имамо {} кућа.", "Latn": "Mi imamo {} kuća."}),
        ("zh", {"Hans": "我们有{}个门。", "Hant": "我們有{}個門。"}),
    ],
)
def test_targets_in_two_scripts_give_the_one_asked_for_or_stop(language, texts):
    pairs = [(f"We have {n} houses.", text.format(n)) for n in range(30) for text in texts.values()]
    for number, script in enumerate(texts):
        data = prepare_with_sets(pairs, languages=("en", f"{language}-{script}"))
        assert training_text(data) == pairs[number::2] and data.report.dropped == {"script": 30}
    with pytest.raises(Seq2SeqError, match=r"two scripts: 50% in \w+ .* and 50% in"):
        prepare_with_sets(pairs, languages=("en", language))
    assert (
        prepare_with_sets(
            pairs, "data.check_languages=false", languages=("en", language)
        ).report.kept
        == 60
    )


def test_names_from_the_source_do_not_count_as_a_second_script():
    pairs = [(f"Open Web Office Pro {n}", f"Открыть Web Office Pro {n}") for n in range(30)]
    pairs += [(f"We have {n}.", f"У нас есть {n}.") for n in range(30)]
    assert prepare_with_sets(pairs, languages=("en", "ru")).report.kept == 60
