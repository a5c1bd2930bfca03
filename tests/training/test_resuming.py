import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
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
from seq2seq import Seq2SeqError, Translator
from seq2seq.model.network import Network
from seq2seq.model.weights import write_tensors
from seq2seq.training import loop

OFTEN = "train.checkpoint_seconds=0"


def crashed(monkeypatch, step, *words):
    crash_at(monkeypatch, step)
    with pytest.raises(Crash):
        seq2seq.train(*words, OFTEN)


@pytest.mark.parametrize("step", [0, 5, 16, 29])
@pytest.mark.quick
def test_a_resumed_run_is_bit_for_bit_the_unbroken_one(unbroken, monkeypatch, step):
    crashed(monkeypatch, step, *TINY, "run=r")
    monkeypatch.setenv("SEQ2SEQ_CACHE", "emptied")
    seq2seq.train("run=r")
    assert same_weights("r", unbroken)
    assert metrics("r") == metrics(unbroken)
    weights = "model/weights.safetensors"
    assert Path("r", weights).read_bytes() == (unbroken / weights).read_bytes()


def test_the_same_command_resumes_without_naming_the_run(unbroken, monkeypatch, caplog):
    crashed(monkeypatch, 9, *TINY)
    result = seq2seq.train(*TINY, OFTEN)
    assert list(Path("runs").iterdir()) == [result.run]
    assert "Resuming at step 9" in caplog.text and same_weights(result.run, unbroken)


def test_patience_survives_a_restart(monkeypatch):
    words = [
        *SMALL,
        "train.max_steps=50",
        "train.validate_every=2",
        "train.patience=3",
        "train.lr=1e-30",
    ]
    crashed(monkeypatch, 6, *words, "run=r")
    assert seq2seq.train("run=r").scores["training"]["step"] == 8


def test_a_time_budget_uses_the_time_left(monkeypatch):
    clock = [0.0]
    time = SimpleNamespace(monotonic=lambda: clock[0], process_time=lambda: clock[0])
    monkeypatch.setattr("seq2seq.training.runtime.stopwatch.time", time)
    before_each_update(monkeypatch, lambda *_: clock.__setitem__(0, clock[0] + 60))
    crashed(monkeypatch, 4, *SMALL, "train.max_minutes=10", "run=r")
    clock[0] += 5000
    assert seq2seq.train("run=r").scores["training"]["step"] == 10


def test_a_damaged_checkpoint_falls_back_to_the_one_before(unbroken, monkeypatch, caplog):
    crashed(monkeypatch, 16, *TINY, "run=r")
    older, newest = sorted(Path("r/checkpoints").iterdir())
    newest.write_bytes(newest.read_bytes()[:-4] + b"oops")
    shutil.copytree("r", "lost")
    seq2seq.train("run=r")
    assert "is damaged" in caplog.text and "Resuming at step 15" in caplog.text
    assert same_weights("r", unbroken) and metrics("r") == metrics(unbroken)
    Path("lost/checkpoints", older.name).write_bytes(b"")
    with pytest.raises(Seq2SeqError, match=r"Every checkpoint .*init_from"):
        seq2seq.train("run=lost")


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


def test_a_loss_that_is_not_finite_is_skipped_and_stops_the_run_if_it_persists(monkeypatch, cli):
    loss, biases, bad = loop.training_loss, [], {2}
    before_each_update(
        monkeypatch, lambda _, u: biases.append(u.network.output_bias.detach().clone())
    )
    monkeypatch.setattr(
        loop, "training_loss", lambda *a: loss(*a) * (torch.nan if len(biases) - 1 in bad else 1)
    )
    assert "1 updates skipped" in cli("train", *SMALL, "train.max_steps=5").err
    assert torch.equal(biases[2], biases[3]) and not torch.equal(biases[3], biases[4])
    bad.update(range(999))
    assert "train.lr below" in cli("train", *SMALL, "train.max_steps=200", code=2).err


def test_running_out_of_memory_splits_the_batch_and_keeps_the_gradient(monkeypatch, caplog):
    words = [*SMALL, "train.max_steps=1", "model.dropout=0", "train.batch_tokens=600"]
    whole, forward, calls = last_checkpoint(seq2seq.train(*words).run).tensors, Network.forward, []

    def cramped(network, batch):
        if network.training:
            calls.append(len(batch.source))
            if len(calls) in (1, 3):  # the second time, with half a gradient made
                raise torch.OutOfMemoryError
        return forward(network, batch)

    monkeypatch.setattr(Network, "forward", cramped)
    pieces = last_checkpoint(seq2seq.train(*words).run).tensors
    assert "in 4 pieces" in caplog.text
    for name in (name for name in whole if name.startswith("exp_avg/")):
        torch.testing.assert_close(pieces[name], whole[name], atol=1e-7, rtol=1e-3)


@pytest.mark.parametrize(
    "name",
    ["weights.safetensors", "model.json", "text.json", "vocabulary.txt", "vocabulary.txt.spm"],
)
def test_a_damaged_model_gets_a_clear_error(own_run, name):
    path = own_run / "model" / name
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(Seq2SeqError, match=name):
        Translator.load(own_run)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("max_length", 0),
        ("max_length", "long"),
        ("max_length", None),
        ("architecture.heads", 0),
        ("architecture.heads", 7),
        ("architecture.dropout", 3),
        ("architecture.hidden_size", 10**9),
        ("architecture.hidden_size", 63),
        ("architecture.encoder_layers", 10**7),
        ("architecture.embedding_size", None),
        ("architecture.n_outputs", 2),
        ("architecture.cell", "psychic"),
        ("architecture.tie", "bow"),
        ("architecture.colour", "red"),
        ("search.beam_size", -1),
        ("search", 5),
        ("checksums", [1]),
        ("format_version", "two"),
    ],
)
def test_impossible_values_in_a_model_get_a_clear_error(own_run, key, value):
    path = own_run / "model/model.json"
    description = json.loads(path.read_text())
    section, _, name = key.rpartition(".")
    (description[section] if section else description)[name] = value
    path.write_text(json.dumps(description))
    with pytest.raises(
        Seq2SeqError, match=r"model\.json is missing or damaged|restore its model\.json"
    ):
        Translator.load(own_run)


def test_newer_formats_are_refused_and_left_alone(own_run):
    description = own_run / "model/model.json"
    description.write_text(json.dumps(json.loads(description.read_text()) | {"format_version": 99}))
    with pytest.raises(Seq2SeqError, match=r"format version 99.*Upgrade"):
        Translator.load(own_run)
    newest = own_run / "checkpoints/step-999999999.safetensors"
    write_tensors(newest, {"weight": torch.zeros(1)}, {"format_version": 99})
    with pytest.raises(Seq2SeqError, match=r"format version 99.*Upgrade"):
        seq2seq.train(run=own_run)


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
