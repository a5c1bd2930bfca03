"""Resuming through `seq2seq train`: finding the run, changed settings, signals and faults."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import (
    ROOT,
    SAMPLE,
    SMALL,
    TINY,
    Crash,
    before_each_update,
    crash_at,
    last_checkpoint,
    metrics,
    same_weights,
    start,
    wait_for,
    write_tsv,
)

import seq2seq
from seq2seq import Translator

OFTEN = "train.checkpoint_seconds=0"


def crashed(monkeypatch, step, *words):
    crash_at(monkeypatch, step)
    with pytest.raises(Crash):
        seq2seq.train(*words, OFTEN)


def test_the_same_command_resumes_without_naming_the_run(unbroken, monkeypatch, caplog):
    crashed(monkeypatch, 9, *TINY)
    result = seq2seq.train(*TINY, OFTEN)
    assert list(Path("runs").iterdir()) == [result.run]
    assert "Resuming at step 9" in caplog.text and same_weights(result.run, unbroken)


def test_a_finished_run_says_so_and_can_go_further(unbroken, cli):
    shutil.copytree(unbroken, "r")
    assert "is finished" in cli("train", *TINY, "run=r").err
    assert same_weights("r", unbroken)
    cli("train", "run=r", "train.max_steps=34")
    assert metrics("r")[: len(metrics(unbroken))] == metrics(unbroken)
    assert json.loads(Path("r/scores.json").read_text())["training"]["step"] == 34


def test_changed_settings_and_data_are_named_and_refused(monkeypatch, cli):
    write_tsv("a.tsv", SAMPLE[:200])
    crashed(
        monkeypatch, 2, *SMALL, "data.train=a.tsv", "train.max_steps=4", "max_length=40", "run=r"
    )
    assert "max_length was 40, now 50" in cli("train", "run=r", "max_length=50", code=2).err
    Path("a.tsv").rename("moved.tsv")
    write_tsv("a.tsv", SAMPLE[:201])
    assert "a.tsv differs" in cli("train", "run=r", "data.train=a.tsv", code=2).err
    assert "Resuming at step 2" in cli("train", "run=r", "data.train=moved.tsv").err


def test_a_users_folder_is_left_alone_and_a_bad_start_leaves_none(cli):
    Path("mine").mkdir()
    Path("mine/config.yaml").write_text("mine: true")
    assert "is not a run" in cli("train", "run=mine", code=2).err
    assert os.listdir("mine") == ["config.yaml"]  # noqa: PTH208
    cli("train", "run=new", "data.train=absent.tsv", code=2)
    assert not Path("new").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_leaves_a_model_and_says_how_to_resume(unbroken, monkeypatch, cli, number):
    before_each_update(monkeypatch, lambda step, _: step == 3 and os.kill(os.getpid(), number))
    assert "seq2seq train 'run=my run'" in cli("train", *TINY, "run=my run", code=128 + number).err
    assert last_checkpoint("my run").progress.step == 4
    assert Translator.load("my run").translate(["Paul is sad."]) != [""]
    cli("train", "run=my run")
    assert same_weights("my run", unbroken)


def test_one_trainer_for_each_folder_and_the_model_always_loads(cli):
    endless = ["train.max_steps=99999", "train.validate_every=1", "train.patience=null"]
    with start("train", *SMALL, *endless, OFTEN, "run=r") as trainer:
        try:
            wait_for(
                lambda: any(Path("r").glob("checkpoints/step*")) and Path("r/model").exists(),
                trainer,
            )
            assert "Another process" in cli("train", "run=r", code=2).err
            for _ in range(30):
                Translator.load("r")
            assert "Not finished" in Path(cli("report", "run=r").out.strip()).read_text()
        finally:
            trainer.kill()
    cli("train", "run=r", f"train.max_steps={last_checkpoint('r').progress.step + 1}")


def test_a_full_disk_keeps_the_last_good_checkpoint(unbroken, monkeypatch, cli):
    write = Path.write_bytes

    def full(path, content):
        if "step-000000005" in path.name:
            write(path, content[:100])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", full)
        err = cli("train", *TINY, OFTEN, "run=r", code=2).err
    assert "No space left" in err and "last good checkpoint is kept" in err
    assert (
        last_checkpoint("r").progress.step == 4 and len(list(Path("r/checkpoints").iterdir())) == 2
    )
    cli("train", "run=r")
    assert same_weights("r", unbroken)


def test_real_kills_at_random_moments_change_nothing():
    script = [sys.executable, ROOT / "scripts/kill_and_resume.py", "--kills", "3"]
    done = subprocess.run(script, capture_output=True, text=True)
    assert done.stdout.count("identical") == 3, done.stdout + done.stderr


def test_a_run_may_live_in_its_corpus_folder_and_a_spent_budget_is_refused(monkeypatch, cli):
    write_tsv("a.tsv", SAMPLE[:200])
    crashed(monkeypatch, 3, *SMALL, "data.train=.", "train.max_steps=5", "run=r")
    Path("notes.txt").write_text("To do\n")
    assert "A budget is the total" in cli("train", "run=r", "train.max_steps=2", code=2).err
    assert "Resuming at step 3" in cli("train", "run=r").err
