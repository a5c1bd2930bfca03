"""A run folder needs nothing outside it, and training never replaces what it has achieved."""

import shutil
from pathlib import Path

import pytest
from support import ROOT, SAMPLE, SMALL, Crash, crash_at, last_checkpoint, same_weights, write_tsv

import seq2seq
from seq2seq.corpus import store
from seq2seq.corpus.inputs import Corpus
from seq2seq.runs import Run

BRIEF = [*SMALL, "data.train=corpus", "train.max_steps=6", "train.checkpoint_seconds=0"]


@pytest.fixture(autouse=True)
def corpus(monkeypatch):
    monkeypatch.setenv("SEQ2SEQ_CACHE", "cache")
    Path("corpus").mkdir()
    return write_tsv("corpus/a.tsv", SAMPLE[:120])


def crashed(monkeypatch, step, *words):
    with monkeypatch.context() as patch, pytest.raises(Crash):
        crash_at(patch, step)
        seq2seq.train(*words)


def contents(folder):
    files = [path for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock"]
    return {path: path.read_bytes() for path in files}


@pytest.mark.parametrize("monolingual", [False, True])
def test_a_run_resumes_and_is_replayed_without_its_files_or_the_cache(monkeypatch, monolingual):
    write_tsv("text.fr", [pair[1:] for pair in SAMPLE[200:230]])
    words = [*BRIEF, "data.monolingual=text.fr"] if monolingual else BRIEF
    seq2seq.train(*words, "run=whole")
    crashed(monkeypatch, 2, *words, "run=r")
    for folder in ("corpus", "cache"):
        shutil.rmtree(folder)
    Path("text.fr").unlink()
    seq2seq.train(*words, "run=r")
    assert same_weights("r", "whole")
    write_tsv("new.tsv", SAMPLE[300:340])
    tuned = ["data.train=new.tsv", "train.init_from=r", "train.replay=1", "train.max_steps=1"]
    assert Run(seq2seq.train(*tuned).run).config().train.replay == 1


def test_a_run_resumes_whatever_the_readers_now_make_of_its_files(monkeypatch):
    seq2seq.train(*BRIEF, "run=whole")
    crashed(monkeypatch, 2, *BRIEF, "run=r")
    shutil.rmtree("cache")
    monkeypatch.setattr(Corpus, "rows", None)
    seq2seq.train(*BRIEF, "run=r")
    assert same_weights("r", "whole")


@pytest.mark.parametrize("name", ["a.tsv", "added.tsv"])
def test_changed_files_are_never_taken_for_what_the_run_trains_on(monkeypatch, cli, name):
    seq2seq.train(*BRIEF, "run=whole")
    crashed(monkeypatch, 2, *BRIEF, "run=r")
    write_tsv(f"corpus/{name}", SAMPLE[500:620])
    assert f"{name} differs" in cli("train", *BRIEF, "run=r", code=2).err
    assert "its copy of the old pairs" in cli("train", "run=r").err
    assert same_weights("r", "whole")


def test_damaged_ids_are_noticed(monkeypatch, cli):
    crashed(monkeypatch, 2, *BRIEF, "run=r")
    ids = Path("r/data", store.TOKENS)
    ids.write_bytes(ids.read_bytes()[::-1])
    assert "tokens.bin is missing or damaged" in cli("train", "run=r", code=2).err


def test_an_older_run_keeps_its_sets_unseen_and_is_replayed_without_being_changed(cli):
    old = ROOT / "tests/released/format-1-workbook"
    shutil.copytree(old / "run", "r")
    book = shutil.copy(old / "pairs.xlsx", ".")
    config = Path("r/config.yaml")
    config.write_text(config.read_text().replace("/home/ana/corpus/pairs.xlsx", book))
    before = contents("r")
    cli("train", "data.train=corpus", "train.init_from=r", "train.replay=1", "train.max_steps=1")
    assert contents("r") == before

    assert "a.tsv differs" in cli("train", "run=r", "data.train=corpus/a.tsv", code=2).err
    assert "not bit for bit" in cli("train", "run=r").err
    data = store.Prepared.open(Path("r/data")).directions[0]
    trained_on = {tuple(data.train[row][0]) for row in range(len(data.train))}
    assert len(data.train) == data.report.kept == 279
    for split in ("dev", "test"):
        pairs = store.read_split(data.folder, split)
        assert pairs == store.read_split(old / "run/data", split)
        assert trained_on.isdisjoint(tuple(data.vocabulary.encode(text)) for text, _ in pairs)
    Path(book).unlink()
    shutil.rmtree("cache")
    assert "not bit for bit" not in cli("train", "run=r", "train.max_steps=62").err


@pytest.mark.parametrize("finished", [False, True])
@pytest.mark.parametrize("lost", ["config.yaml", "checkpoints", "run.json", "data"])
def test_a_trained_model_is_never_trained_over(monkeypatch, cli, lost, finished):
    if finished:
        seq2seq.train(*BRIEF, "run=r")
    else:
        crashed(monkeypatch, 3, *BRIEF, "run=r")
    Path("r", lost).rename("elsewhere")
    before = contents("r")
    for words in ([], BRIEF):
        assert "r" in cli("train", *words, "run=r", code=2).err
    assert contents("r") == before


def test_a_run_that_has_a_model_has_a_checkpoint(monkeypatch):
    words = [*SMALL, "data.train=corpus", "train.max_steps=6", "train.validate_every=2"]
    seq2seq.train(*words, "run=whole")
    crashed(monkeypatch, 3, *words, "run=r")
    assert Path("r/model").exists() and last_checkpoint("r").progress.step == 2
    seq2seq.train("run=r")
    assert same_weights("r", "whole")


@pytest.mark.parametrize("again", [BRIEF, ["model.hidden_size=16"]])
@pytest.mark.parametrize("had_config", [False, True])
def test_a_run_that_died_before_its_first_step_starts_anew(monkeypatch, again, had_config):
    seq2seq.train(*BRIEF, "run=whole")
    crashed(monkeypatch, 0, *BRIEF, "model.hidden_size=60", "run=r")
    if not had_config:
        Path("r/config.yaml").unlink()
    Path("r/notes.txt").write_text("mine")
    seq2seq.train(*again, "run=r")
    assert same_weights("r", "whole") and Path("r/notes.txt").read_text() == "mine"


def test_a_finished_run_gets_its_model_back_from_its_checkpoint():
    seq2seq.train(*BRIEF, "run=r")
    before = contents("r/model")
    shutil.rmtree("r/model")
    seq2seq.train("run=r")
    assert contents("r/model") == before


def test_a_run_that_starts_anew_keeps_nothing_of_the_old_start(monkeypatch):
    crashed(monkeypatch, 0, *BRIEF, "run=r")
    Path("r/back-translation/encoded").mkdir(parents=True)
    seq2seq.train(*BRIEF, "run=r")
    assert not Path("r/back-translation").exists()
