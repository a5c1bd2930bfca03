"""A run records how it was made, and `--config` repeats it elsewhere."""

import json
import shutil
import zipfile
from importlib.metadata import version
from pathlib import Path

import pytest
from support import ROOT, SAMPLE, SIZES_64, SMALL, same_weights, write_tsv

import seq2seq
from seq2seq.jobs import repeating

BRIEF = [*SMALL, "train.max_steps=2", "data.source=en", "data.target=fr"]


def write_corpus(layout, pairs):
    """Write `pairs` into mine/texts, and return the value of data.train."""
    Path("mine/texts").mkdir(parents=True, exist_ok=True)
    if layout in ("prefix", "sides"):
        for side, code in enumerate(("en", "fr")):
            write_tsv(f"mine/texts/é 1.{code}", [(pair[side],) for pair in pairs])
        return "mine/texts/é 1" if layout == "prefix" else "[mine/texts/é 1.en,mine/texts/é 1.fr]"
    path = write_tsv("mine/texts/train.tsv", pairs)
    if layout != "member":
        return str(path) if layout == "file" else "mine/texts"
    with zipfile.ZipFile("mine/texts/a.zip", "w") as archive:
        archive.write(path, "in/train.tsv")
    path.unlink()
    return "mine/texts/a.zip/in/train.tsv"


def test_a_run_records_its_command_versions_and_device(cli):
    cli("train", *SMALL, "train.max_steps=1", "run=my run")
    cli("train", "run=my run")  # which finds it finished
    seq2seq.train(run="my run", train={"max_steps": 2})
    first, second = json.loads(Path("my run/run.json").read_text())["starts"]
    assert first["command"] == f"seq2seq train {' '.join(SMALL)} train.max_steps=1 'run=my run'"
    assert second["command"] == "seq2seq train 'run=my run' train.max_steps=2"
    assert (first["seq2seq"], first["torch"]) == (seq2seq.__version__, version("torch"))
    assert first["hardware"].startswith("CPU") and first["code"] == repeating.source_hash()
    assert first["code"] in Path("my run/report.html").read_text("utf-8")


def test_the_hash_follows_the_source_but_not_its_line_ends(monkeypatch):
    shutil.copytree(ROOT / "seq2seq", "copy", ignore=shutil.ignore_patterns("__pycache__"))
    original = repeating.source_hash.__wrapped__()
    monkeypatch.setattr(repeating, "__file__", "copy/jobs/repeating.py")
    loss = Path("copy/model/loss.py")
    loss.write_bytes(loss.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    Path("copy/model/.#loss.py").write_text("an editor's lock")
    assert repeating.source_hash.__wrapped__() == original
    loss.write_bytes(loss.read_bytes() + b"WEIGHT = 2")
    assert repeating.source_hash.__wrapped__() != original


@pytest.mark.parametrize("layout", ["file", "folder", "prefix", "sides", "member"])
def test_a_config_alone_finds_the_data_beside_it_and_checks_it(cli, layout):
    cli("train", *BRIEF, f"data.train={write_corpus(layout, SAMPLE[:80])}", "run=first")
    Path("mine").rename("theirs")
    shutil.copy("first/config.yaml", "theirs/paper.yaml")
    assert "Warning" not in cli("train", "--config", "theirs/paper.yaml", "run=second").err
    assert same_weights("first", "second")

    write_corpus(layout, SAMPLE[:81])  # other pairs, where the first ones were
    assert "theirs" in cli("prepare", "--config", "theirs/paper.yaml").err
    shutil.rmtree("theirs/texts")
    for words in ([], ["-m", "seed=1,2"]):
        error = cli("train", "--config", "theirs/paper.yaml", *words, "run=third", code=2).err
        assert "its checksum differs" in error and not list(Path().glob("third/**/model"))


def test_a_moved_project_is_repeated_and_other_data_may_be_named(cli):
    write_corpus("file", SAMPLE[:80])
    cli("train", *BRIEF, "data.train=mine/texts", "run=mine/runs/a")
    Path("mine").rename("moved")
    config = ["--config", "moved/runs/a/config.yaml"]
    cli("train", *config, "run=b")
    assert same_weights("moved/runs/a", "b")
    assert len(json.loads(cli("compare", "moved/runs/a", "b", "format=json").out)["settings"]) == 1
    write_tsv("moved/texts/train_2.tsv", SAMPLE[80:90])
    assert "its checksum differs" in cli("train", *config, "run=c", code=2).err
    cli("train", *config, "data.train=moved/texts", "run=c")
    assert len(json.loads(cli("compare", "b", "c", "format=json").out)["settings"]) == 2
    shutil.rmtree("moved/texts")
    assert "put texts in" in cli("train", *config, "run=d", code=2).err


def test_a_config_from_windows_and_from_other_code(cli):
    path = write_tsv("pairs.tsv", SAMPLE[:80]).absolute()
    cli("train", *BRIEF, f"data.train={path}", "run=a")
    settings, record = Path("a/config.yaml").read_text("utf-8").split("# Checked")
    windows = r"C:\Users\me\pairs.tsv"
    record = record.replace(json.dumps(str(path)), json.dumps(windows))
    record = record.replace(repeating.source_hash(), "0123")
    text = f"{settings.replace(str(path), windows)}# Checked{record}"
    Path("sent.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    warning = cli("train", "--config", "sent.yaml", "run=b").err
    assert f"code was 0123, and is {repeating.source_hash()}." in warning and "torch" not in warning
    assert same_weights("a", "b")


def test_the_model_that_was_fine_tuned_is_checked_too(cli, run_copy):
    write_tsv("pairs.tsv", SAMPLE[:80])
    words = ["data.train=pairs.tsv", "train.max_steps=1", "train.replay=0", "device=cpu"]
    cli("train", *words, f"train.init_from={run_copy}", "run=a")
    shutil.rmtree(run_copy)
    seq2seq.train(*SIZES_64, "train.max_steps=1", "device=cpu", run=run_copy)
    assert f"{run_copy} is not what" in cli("train", "--config", "a/config.yaml", code=2).err


def test_a_relative_path_in_a_users_config_file_may_lie_beside_it(cli):
    write_corpus("file", SAMPLE[:80])
    Path("mine/a.yaml").write_text("data: {train: texts/train.tsv}")
    assert json.loads(cli("prepare", "--config", "mine/a.yaml", "format=json").out)["read"] == 80


def test_a_runs_config_stands_for_that_run_when_it_is_evaluated(cli, run_copy, unbroken):
    shutil.copytree(unbroken, "runs/newest")
    expected = json.loads(cli("evaluate", f"run={run_copy}", "format=json").out)
    shutil.copy(run_copy / "config.yaml", "copy.yaml")
    for words in (
        ["--config", run_copy / "config.yaml"],
        ["--config", "copy.yaml", f"run={run_copy}"],
        ["data=sample", f"run={run_copy}"],
    ):
        assert json.loads(cli("evaluate", *words, "format=json").out) == expected
