"""What counts towards `train.max_minutes`. The clock is simulated, and moves only when told."""

import ctypes
import signal
from types import SimpleNamespace

import pytest
from support import SMALL, before_each_update, last_checkpoint, train_core

from seq2seq.training.runtime import checkpoints, stopwatch


@pytest.fixture
def clock(monkeypatch):
    now = SimpleNamespace(wall=0.0, processor=0.0)
    time = SimpleNamespace(monotonic=lambda: now.wall, process_time=lambda: now.processor)
    monkeypatch.setattr(stopwatch, "time", time)
    monkeypatch.setattr(stopwatch, "sys", SimpleNamespace(platform="linux"))
    return now


@pytest.fixture
def slow_disk(clock, monkeypatch):
    """Each checkpoint waits a minute for the disk, and takes no processor time."""
    write_tensors = checkpoints.write_tensors

    def write_slowly(*arguments):
        clock.wall += 60
        write_tensors(*arguments)

    monkeypatch.setattr(checkpoints, "write_tensors", write_slowly)


def test_waiting_for_the_disk_uses_up_the_budget(slow_disk):
    words = ["train.max_minutes=3", "train.max_steps=20", "train.checkpoint_seconds=0"]
    progress = last_checkpoint(train_core(*SMALL, *words)).progress
    # The last checkpoint cannot include the time that it takes to save it.
    assert (progress.step, progress.seconds, progress.saving_seconds) == (4, 180, 180)


def test_the_saves_between_two_stages_are_counted(slow_disk, clock):
    words = ["train.max_steps=4", "train.both_directions=0.5", "train.checkpoint_seconds=9999"]
    run = train_core(*SMALL, *words)
    assert last_checkpoint(run).progress.seconds == clock.wall - 60  # all but the very last save


@pytest.mark.skipif(not hasattr(signal, "SIGCONT"), reason="needs job control")
def test_a_step_in_which_the_process_was_suspended_counts_its_processor_time(clock, monkeypatch):
    def work(step, _):
        clock.wall += 10
        clock.processor += 4
        if step == 1:
            clock.wall += 3600
            signal.raise_signal(signal.SIGCONT)

    before_each_update(monkeypatch, work)
    assert last_checkpoint(train_core(*SMALL, "train.max_steps=3")).progress.seconds == 10 + 4 + 10


def test_on_windows_the_clock_is_one_that_stops_during_sleep(clock, monkeypatch):
    ticks = iter([10_000_000, 35_000_000])

    def query(pointer):
        pointer._obj.value = next(ticks)

    windll = SimpleNamespace(kernel32=SimpleNamespace(QueryUnbiasedInterruptTime=query))
    monkeypatch.setattr(ctypes, "windll", windll, raising=False)
    monkeypatch.setattr(stopwatch.sys, "platform", "win32")
    watch = stopwatch.Stopwatch()
    clock.wall += 3600
    assert watch.lap() == 2.5
