"""A run that resumes from a checkpoint ends as the uninterrupted run does."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from support import (
    SAMPLE,
    SMALL,
    TINY,
    Crash,
    before_each_update,
    crash_at,
    last_checkpoint,
    metrics,
    same_weights,
    train_core,
)

from seq2seq.errors import Seq2SeqError
from seq2seq.model.weights import write_tensors


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    return train_core(*TINY, run=tmp_path_factory.mktemp("uninterrupted") / "run")


def train_until_crash(monkeypatch, step, *words, **options):
    crash_at(monkeypatch, step)
    with pytest.raises(Crash):
        train_core(*words, "train.checkpoint_seconds=0", run="r", **options)


@pytest.mark.parametrize("step", [0, 5, 16, 29])
@pytest.mark.quick
def test_a_resumed_run_is_bit_for_bit_the_uninterrupted_one(uninterrupted, monkeypatch, step):
    train_until_crash(monkeypatch, step, *TINY)
    monkeypatch.setenv("SEQ2SEQ_CACHE", "emptied")
    train_core(run="r")
    assert same_weights("r", uninterrupted)
    assert metrics("r") == metrics(uninterrupted)
    best = "model/weights.safetensors"
    assert Path("r", best).read_bytes() == (uninterrupted / best).read_bytes()


@pytest.mark.parametrize(
    ("settings", "step"),
    [
        ("train.optimizer=sgd train.schedule=plateau train.lr=50", 8),
        ("train.optimizer=adam train.schedule=inverse_sqrt train.batch_sentences=30", 8),
        ("train.schedule=cosine train.freeze=[encoder] train.sparse_embeddings=false", 8),
        ("train.freeze=[embeddings] model.kind=transformer model.heads=4", 8),
        ("threads=2 train.sampled_softmax=0.3 train.batch_tokens=500", 8),
        # In the first stage, between the stages, and in the second.
        *(("train.both_directions=0.5 train.batch_tokens=500", step) for step in (4, 6, 9)),
    ],
)
def test_resuming_is_exact_under_other_settings(settings, step, monkeypatch):
    words = [*SMALL, "train.max_steps=12", "train.validate_every=3", "train.log_every=1"]
    words += ["model.dropout=0.1", *settings.split()]
    train_core(*words, pairs=SAMPLE[:200], run="whole")
    train_until_crash(monkeypatch, step, *words, pairs=SAMPLE[:200])
    train_core(run="r")
    assert same_weights("r", "whole") and metrics("r") == metrics("whole")


def test_patience_survives_a_restart(monkeypatch):
    words = ["train.max_steps=50", "train.validate_every=2", "train.patience=3", "train.lr=1.0e-30"]
    train_until_crash(monkeypatch, 6, *SMALL, *words)
    assert last_checkpoint(train_core(run="r")).progress.step == 8


def test_a_time_budget_uses_the_time_left(monkeypatch):
    clock = SimpleNamespace(now=0.0)

    def take_a_minute(*_):
        clock.now += 60

    fake_time = SimpleNamespace(monotonic=lambda: clock.now, process_time=lambda: clock.now)
    monkeypatch.setattr("seq2seq.training.runtime.stopwatch.time", fake_time)
    before_each_update(monkeypatch, take_a_minute)
    train_until_crash(monkeypatch, 4, *SMALL, "train.max_minutes=10")
    clock.now += 5000
    assert last_checkpoint(train_core(run="r")).progress.step == 10


def test_a_damaged_checkpoint_falls_back_to_the_one_before(uninterrupted, monkeypatch, caplog):
    train_until_crash(monkeypatch, 16, *TINY)
    older, newest = sorted(Path("r/checkpoints").iterdir())
    newest.write_bytes(newest.read_bytes()[:-4] + b"oops")
    shutil.copytree("r", "lost")
    train_core(run="r")
    assert "is damaged" in caplog.text and "Resuming at step 15" in caplog.text
    assert same_weights("r", uninterrupted) and metrics("r") == metrics(uninterrupted)
    Path("lost/checkpoints", older.name).write_bytes(b"")
    with pytest.raises(Seq2SeqError, match=r"Every checkpoint .*init_from"):
        train_core(run="lost")


def test_a_checkpoint_of_a_newer_format_is_refused_and_left_alone(uninterrupted):
    shutil.copytree(uninterrupted, "r")
    newest = Path("r/checkpoints/step-999999999.safetensors")
    write_tensors(newest, {"weight": torch.zeros(1)}, {"format_version": 99})
    with pytest.raises(Seq2SeqError, match=r"format version 99.*Upgrade"):
        train_core(run="r")
    assert newest.exists()
