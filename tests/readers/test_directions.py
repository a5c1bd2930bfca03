"""Finding each direction's files."""

import shutil
from pathlib import Path

import pytest
from support import config_of, write_tsv
from three_languages import ROWS, UNSEEN, pairs, write_sides, write_table

from seq2seq.errors import Seq2SeqError
from seq2seq.readers.directions import find_sources

LISTS = ["data.source=en", "data.target=[qaa,qab]"]
FIRST, SECOND = ROWS[:60], ROWS[60:100]


def read(*words):
    """Return the training pairs of each direction, and the corpora."""
    corpora = [sources.corpus() for sources in find_sources(config_of(*words))]
    found = {
        corpus.languages: [
            row[1:3] for file in corpus.train[0] for row in file.read() if all(row[1:3])
        ]
        for corpus in corpora
    }
    return found, corpora


def subfolders():
    write_sides("corpus/first/train", ["en", "qaa"], FIRST)
    write_sides("corpus/second/train", ["en", "qab"], SECOND)


def subfolders_named_for_pairs():
    write_sides("corpus/en-qaa/train", ["en", "qaa"], FIRST)
    write_sides("corpus/qab-en/train", ["en", "qab"], SECOND)


def subfolders_named_for_targets():
    write_sides("corpus/qaa/train", ["en", "qaa"], FIRST)
    write_sides("corpus/qab/train", ["en", "qab"], SECOND)


def aligned_files():
    write_sides("corpus/train.en-qaa", ["en", "qaa"], FIRST)
    write_sides("corpus/train.en-qab", ["en", "qab"], SECOND)


def tables_named_for_pairs():
    write_tsv("corpus/en-qaa.tsv", pairs("en", "qaa", FIRST))
    write_tsv("corpus/qab-en.tsv", pairs("qab", "en", SECOND))


def tables_named_for_targets():
    write_tsv("corpus/qaa.tsv", pairs("en", "qaa", FIRST))
    write_tsv("corpus/qab.tsv", pairs("en", "qab", SECOND))


def tables_in_subfolders_named_for_targets():
    for language, rows in (("qaa", FIRST), ("qab", SECOND)):
        Path("corpus", language).mkdir()
        write_tsv(f"corpus/{language}/train.tsv", pairs("en", language, rows))


def tables_with_headers():
    for folder, language, rows in (("first", "qaa", FIRST), ("second", "qab", SECOND)):
        Path("corpus", folder).mkdir()
        write_tsv(f"corpus/{folder}/train.tsv", [(language, "en"), *pairs(language, "en", rows)])


def one_table_with_gaps():
    rows = [row | {"qab": ""} for row in FIRST] + [row | {"qaa": ""} for row in SECOND]
    write_table("corpus/all.tsv", rows)


LAYOUTS = [
    *(subfolders, subfolders_named_for_pairs, aligned_files, tables_named_for_pairs),
    *(tables_named_for_targets, tables_in_subfolders_named_for_targets, tables_with_headers),
    *(subfolders_named_for_targets, one_table_with_gaps),
]


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_each_direction_its_own_pairs(layout, zipped):
    Path("corpus").mkdir()
    layout()
    location = shutil.make_archive("corpus", "zip", "corpus") if zipped else "corpus"
    found, corpora = read(f"data.train={location}", *LISTS, "data.two_way=true")
    rows = {"qaa": FIRST, "qab": SECOND}
    assert found == {
        direction: pairs(*direction, rows[language])
        for language in rows
        for direction in (("en", language), (language, "en"))
    }
    assert not [text for corpus in corpora for text in corpus.warnings() if "Not read" in text]


def test_lists_on_both_sides_give_the_directions_that_have_pairs(caplog):
    subfolders()
    found, _ = read("data.train=corpus", "data.source=[en,qaa]", "data.target=[en,qaa,qab]")
    assert list(found) == [("en", "qaa"), ("en", "qab"), ("qaa", "en")]
    assert "qaa to qab is not trained" in caplog.text


def test_a_pair_that_is_not_listed_is_left_out_with_a_warning():
    subfolders()
    write_sides("corpus/third/train", ["en", "qab"], UNSEEN)
    Path("corpus/third/train.qab").rename("corpus/third/train.qac")
    found, corpora = read("data.train=corpus", *LISTS)
    assert list(map(len, found.values())) == [len(FIRST), len(SECOND)]
    assert "third/train.qac" in corpora[0].warnings()[0].replace("\\", "/")


def test_further_files_go_to_the_direction_that_they_are_in():
    subfolders()
    write_sides("held/dev", ["en", "qab"], UNSEEN)
    write_tsv("more.en-qaa.tsv", pairs("en", "qaa", ROWS[200:220]))
    write_sides("text", ["qab"], ROWS[300:320])
    words = ["data.dev=held", "data.extra=[more.en-qaa.tsv]", "data.monolingual=text.qab"]
    _, (first, second) = read("data.train=corpus", *LISTS, *words)
    assert (list(first.held_out), len(first.train[1]), first.read_monolingual) == ([], 1, None)
    assert (list(second.held_out), second.train[1]) == (["dev"], [])
    assert list(second.read_monolingual()) == [row["qab"] for row in ROWS[300:320]]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["data.target=[qaa,qac]"], "no pairs for en to qac"),
        (["data.target=[qaa,QAA]"], "has QAA twice"),
        (["data.target=[]"], "a list of them"),
        (["data.source=null"], "give both sides"),
        (["data.train=plain.tsv"], "Nothing in plain.tsv shows whether its side 2 is qaa or qab"),
        (["data.extra=[plain.tsv]"], "Nothing in plain.tsv shows"),
        (["data.dev=missing"], "data.dev=missing has no pairs in any"),
        (["data.monolingual=plain.tsv"], "must end in the code of a target language"),
        (["data.train=plain.tsv", "data.target=en", "data.two_way=true"], "needs two languages"),
    ],
)
def test_what_cannot_be_assigned_to_a_direction_is_refused(words, message):
    subfolders()
    write_tsv("plain.tsv", pairs("en", "qaa", FIRST))
    with pytest.raises(Seq2SeqError, match=message):
        read("data.train=corpus", *LISTS, *words)


def test_two_way_reverses_a_table_that_names_no_language():
    write_tsv("plain.tsv", pairs("qaa", "qab", FIRST))
    found, _ = read("data.train=plain.tsv", "data.two_way=true")
    assert found == {
        ("src", "tgt"): pairs("qaa", "qab", FIRST),
        ("tgt", "src"): pairs("qab", "qaa", FIRST),
    }
