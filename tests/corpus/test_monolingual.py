import pytest
from in_memory_corpora import prepare_with_sets
from support import SAMPLE

from seq2seq import storage
from seq2seq.corpus import store

pytestmark = pytest.mark.quick

DEV = [
    ("Le train part.", "The train leaves at seven."),
    ("M. Li chante.", "Mr. Li sang."),
    ("Il pleut. Elle dort.", "It is raining here. She sleeps at home."),
]
UNRELATED_LINE = "My sister is very calm."


def clean_lines(lines):
    """Return the monolingual lines that are kept beside `DEV`, and the counts of the others."""
    data = prepare_with_sets(
        [pair[::-1] for pair in SAMPLE[:200]],
        "data.monolingual=lines.en",
        dev=DEV,
        languages=("fr", "en"),
        monolingual=lines,
    )
    return set(storage.read_lines(data.folder / store.MONOLINGUAL)), data.report.monolingual.dropped


@pytest.mark.parametrize(
    "line",
    [
        "the train leaves at seven",
        "Paul is tired. The train leaves at seven! Marie is sad.",
        "Paul is tired. Mr. Li sang. Marie is sad.",
        "She sleeps at home.",
    ],
    ids=["alone", "among others", "with an abbreviation", "one sentence of a dev line"],
)
def test_a_line_that_holds_a_dev_sentence_is_dropped(line):
    assert clean_lines([line, UNRELATED_LINE]) == ({UNRELATED_LINE}, {"overlap": 1})


def test_a_line_that_shares_only_an_abbreviation_with_a_dev_line_is_kept():
    lines = ["Mr. Paul is tired.", "Marie is sad. Mr. Hugo is busy."]
    assert clean_lines(lines) == (set(lines), {})
