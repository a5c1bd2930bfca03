"""Folders, archives and lists of files."""

import gzip
import socket
from pathlib import Path

import pytest
from corpus_files import (
    PAIRS,
    as_sides,
    as_table,
    as_tmx,
    as_workbook,
    memory,
    read,
    splits_of,
    tarred,
    write,
    zipped,
)
from support import SAMPLE, write_tsv

from seq2seq import Seq2SeqError
from seq2seq.readers.reading import read_lines


def test_a_folder_gives_its_training_files_in_the_wanted_languages(caplog):
    Path("d").mkdir()
    for name, pairs in {"a.tsv": PAIRS[:9], "b.tsv": PAIRS[9:], "test.tsv": SAMPLE[50:60]}.items():
        write_tsv(f"d/{name}", pairs)
    write_tsv("d/eng-deu.txt", [("one", "eins")])
    Path("d/notes.txt").write_text("Collected in May\n")
    assert read("d") == PAIRS
    assert "eng-deu.txt" in caplog.text and "notes.txt" in caplog.text


def test_archives_are_read_in_place_and_nothing_is_fetched(tmp_path, monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    memory = b'<!DOCTYPE tmx SYSTEM "http://127.0.0.1:9/tmx.dtd">' + as_tmx(PAIRS)
    Path("in").mkdir()
    Path("in/a.zip").write_bytes(zipped({"../outside.tmx": memory}))
    assert read("in/a.zip") == PAIRS
    assert [path.name for path in tmp_path.rglob("*")] == ["in", "a.zip"]


STRAY_FILES = {
    "pieces.vocab": "<unk>\t0\n▁a\t-1.5\n",
    "prepare.py": "if x:\tpass\nif y:\tpass\n",
    "notes.txt": "one\ttwo\tthree\nfour\tfive\tsix\n",
    "dataset_info.json": '{\n "name": "x",\n "splits": [{"name": "train", "size": 3}]\n}',
    "checkpoint.pt": zipped({"data.pkl": b"a\tb\n"}),
    "report.docx": zipped({"[Content_Types].xml": b""}),
    "logo.png": b"\x89PNG\r\n\x1a\n" + bytes(range(256)),
    "layout.xml": "<?xml version='1.0'?><page/>",
    "other.tmx": memory({"de": "Ja", "it": "Sì"}),
    "stats.csv": "a,b,c\nd,e,f\n",
    "test.log": "step\tloss\n",
    "test_plan.txt": "To do.\n",
}


@pytest.mark.parametrize("name", STRAY_FILES)
def test_a_stray_file_is_skipped_with_a_warning(name, caplog):
    write("d/train.tsv", as_table(PAIRS, "\t"))
    write(f"d/{name}", STRAY_FILES[name])
    assert read("d") == PAIRS
    assert list(splits_of("d")) == ["train"]
    assert name in caplog.text or name == "test_plan.txt"  # which is not of the split that was read


def test_a_stray_file_is_not_taken_for_the_training_set():
    write("d/test.tsv", as_table(PAIRS, "\t"))
    write("d/pieces.vocab", STRAY_FILES["pieces.vocab"])
    assert read("d") == PAIRS


@pytest.mark.parametrize("name", ["train.en", "corpus.txt"])
def test_the_dev_set_never_stands_in_for_an_unusable_training_set(name):
    write("d/dev.tsv", as_table(PAIRS, "\t"))
    write(f"d/{name}", "Yes.\nNo.\n")
    with pytest.raises(Seq2SeqError, match=name):
        read("d")


def test_vocabularies_beside_a_corpus_are_not_aligned_files(caplog):
    write("d.zip", zipped(as_sides(PAIRS) | {"x/vocab.en": "the\na\n", "x/vocab.fr": "de\n"}))
    assert read("d.zip") == PAIRS
    assert "vocab.en" in caplog.text


@pytest.mark.parametrize("names", [("a-fr-en", "a-fr-fr"), ("a_en_US", "a_fr_FR"), ("en", "fr")])
def test_files_are_paired_by_the_tags_that_end_their_names(names):
    write(f"d/{names[0]}.txt", "Yes.\n")
    write(f"d/{names[1]}.txt", "Oui.\n")
    assert read("d") == [("Yes.", "Oui.")]


def test_a_damaged_part_of_a_corpus_is_not_skipped():
    write("d/a.tsv", as_table(PAIRS, "\t"))
    write("d/b.tsv.gz", gzip.compress(as_table(PAIRS, "\t"))[:-20])
    with pytest.raises(Seq2SeqError, match=r"b\.tsv\.gz"):
        read("d")


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("tsv", as_table(PAIRS, "\t")),
        ("txt", as_table(PAIRS, "\t")),
        ("csv", as_table(PAIRS, ",")),
        ("txt", as_table(PAIRS, ";")),
        ("tmx", as_tmx(PAIRS)),
        ("xlsx", as_workbook(PAIRS)),
        ("jsonl", b'{"en": "a", "fr": "b"}\n'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_two_tables_are_not_paired_line_by_line(suffix, content):
    with pytest.raises(Seq2SeqError, match=r"data\.extra"):
        read([write(f"a.{suffix}", content), write(f"b.{suffix}", content)])


def test_two_files_of_sentences_with_commas_and_a_stray_tab_are_paired():
    write("a.txt", "Yes, sir.\nNo,\tsir.\nWell, go.\n")
    write("b.txt", "Oui, chef.\nNon, chef.\nAlors, va.\n")
    assert read(["a.txt", "b.txt"])[1] == ("No, sir.", "Non, chef.")


@pytest.mark.parametrize("compression", ["", "gz", "bz2", "xz"])
def test_a_tar_archive_is_read_like_a_folder(compression):
    content = {
        "./c/train.tsv.gz": gzip.compress(as_table(PAIRS, "\t")),
        "./c/._train.tsv.gz": b"\0\5\26\7",
        "./c/README": as_table(PAIRS[:1], "\t"),
        "./c/dev.en": b"Yes.\n",
        "./c/dev.fr": b"Oui.\n",
        "./c/test.en": Path("dev.en"),
        "./c/test.fr": Path("dev.fr"),
    }
    write("a.tar", tarred(content, compression))
    assert list(splits_of("a.tar")) == ["train", "dev", "test"]
    assert read("a.tar") == PAIRS
    assert read("a.tar/c/test") == [("Yes.", "Oui.")]
    assert list(read_lines("a.tar/c/dev.fr", None)) == ["Oui."]
    assert list(Path().iterdir()) == [Path("a.tar")]


def test_a_link_out_of_a_tar_archive_is_not_followed():
    write_tsv("outside.tsv", PAIRS)
    with pytest.raises(Seq2SeqError, match="not a file in the archive"):
        read(write("a.tar", tarred({"a.tsv": Path("outside.tsv").absolute()})))
