"""Preparing a corpus from the user's files, through the readers."""

import gzip
import zipfile
from pathlib import Path

import pytest
from preparing import prepare
from support import SAMPLE, training_text, write_tsv

from seq2seq.corpus import store
from seq2seq.readers import downloads


def test_an_edited_file_is_prepared_again(caplog):
    write_tsv("a.tsv", SAMPLE[:100])
    first = prepare("data.train=a.tsv")
    caplog.clear()
    assert prepare("data.train=a.tsv", "train.lr=0.1", "seed=2").folder == first.folder
    assert "Preparing the data" not in caplog.text
    Path("a.tsv").write_bytes(Path("a.tsv").read_bytes().replace(b"the", b"thy"))
    assert "thy" in str(training_text(prepare("data.train=a.tsv")))


def test_a_skipped_malformed_row_is_counted_with_its_line():
    write_tsv("a.tsv", [*SAMPLE[:100], ("a", "b", "c")])
    report = prepare("data.train=a.tsv", "clean.skip_malformed=true").report
    assert report.dropped == {"malformed": 1}
    assert report.examples["malformed"][0]["line"] == 101


def test_a_reversed_corpus_has_the_same_test_set():
    write_tsv("a.tsv", SAMPLE[:300])
    test = store.read_split(prepare("data.train=a.tsv").folder, "test")
    reversed_data = prepare("data.train=a.tsv", "data.reverse=true")
    assert store.read_split(reversed_data.folder, "test") == [pair[::-1] for pair in test]


def test_a_named_set_asked_for_backwards_leaves_the_users_files_as_given():
    write_tsv("t.fr", [("Bonjour.",)])
    write_tsv("t.en", [("Hello.",)])
    data = prepare("data=sample", "data.source=fr", "data.target=en", "data.test=[t.fr,t.en]")
    assert store.read_split(data.folder, "test") == [("Bonjour.", "Hello.")]
    assert data.vocabulary.source == "fr" and data.dev[0][::-1] in SAMPLE


def test_a_folders_dev_and_test_files_are_used_as_such():
    Path("corpus/training_data").mkdir(parents=True)
    for name, pairs in {
        "train": SAMPLE[:50],
        "valid": SAMPLE[50:53],
        "test": SAMPLE[53:57],
    }.items():
        write_tsv(f"corpus/training_data/{name}.tsv", pairs)
    data = prepare("data.train=corpus")
    assert (training_text(data), data.dev) == (SAMPLE[:50], SAMPLE[50:53])


@pytest.mark.parametrize("name", downloads.DATA_SETS)
def test_each_named_data_set_is_read_in_the_form_that_it_is_published_in(name, monkeypatch):
    def stand_in(data_set, file, checksum):
        if file.endswith(".zip"):
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr("_about.txt", "About")
                archive.write(write_tsv("fra.txt", SAMPLE[:99]))
        else:
            side = f".{data_set.languages[1]}" in file
            lines = [pair[side] for pair in SAMPLE[:99] if ("?" in pair[0]) != ("train" in file)]
            text = "\n".join(lines).encode()
            Path(file).write_bytes(gzip.compress(text) if file.endswith(".gz") else text)
        return Path(file).absolute()

    monkeypatch.setattr(downloads, "_fetch_file", stand_in)
    data = prepare(f"data={name}", "data.reverse=true")
    assert {pair[::-1] for pair in training_text(data) + data.dev} <= set(SAMPLE)
