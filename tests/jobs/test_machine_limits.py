"""`seq2seq train` on machines that are too small, that sleep, or whose drives are not disks."""

import errno
import json
import os
import signal
import stat
import sys
import time
from pathlib import Path

import pytest
import torch
from support import SMALL, TINY, before_each_update, last_checkpoint, metrics, start, wait_for

import seq2seq
from seq2seq.errors import Seq2SeqError
from seq2seq.runs import Run

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
ENDLESS = [*SMALL, "train.max_steps=1000000", "train.log_every=1", "run=r"]


def test_several_processes_on_mps_are_refused_before_they_start(cli, monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    error = cli("train", "train.processes=2", "device=mps", code=2).err
    assert "cannot work on mps" in error and "again" not in error


@pytest.mark.parametrize(
    "word",
    [
        "threads=100000",
        "train.processes=100000",
        "model.hidden_size=10000000",
        "model.embedding_size=10000000",
        "model.encoder_layers=100000000",
    ],
)
def test_what_is_too_much_for_the_machine_is_refused_and_leaves_no_folder(cli, word):
    assert word in cli("train", *SMALL, word, "run=r", code=2).err
    assert not Path("r").exists()


def test_too_many_threads_are_refused_in_translating_too(cli, unbroken):
    assert "far more than" in cli("translate", f"run={unbroken}", "threads=100000", code=2).err
    with pytest.raises(Seq2SeqError, match="far more than"):
        seq2seq.Translator.load(unbroken, threads=100000)


@posix
@pytest.mark.parametrize("processes", [1, 2])
def test_suspended_time_is_not_charged(processes):
    with start("train", *ENDLESS, f"train.processes={processes}") as process:
        wait_for(lambda: Run(Path("r")).history(), process)
        process.send_signal(signal.SIGSTOP)
        time.sleep(6)
        steps = len(metrics("r"))
        process.send_signal(signal.SIGCONT)
        wait_for(lambda: len(metrics("r")) > steps + 2, process)
        process.terminate()
    lines = [json.loads(line) for line in Path("r/metrics.jsonl").read_text().splitlines()]
    assert lines[steps + 1]["seconds"] - lines[steps - 1]["seconds"] < 5


@posix
def test_a_terminal_that_hangs_up_leaves_a_saved_run():
    ours, theirs = os.openpty()
    with start("train", *ENDLESS, "train.validate_every=1", stderr=theirs) as process:
        os.close(theirs)
        wait_for(lambda: Run(Path("r")).history())
        os.close(ours)  # from here on, writing to the terminal fails
        process.send_signal(signal.SIGHUP)
    assert last_checkpoint("r").progress.step == metrics("r")[-1][1]


@pytest.mark.parametrize(("number", "code"), [(errno.EINVAL, 0), (errno.EIO, 2)])
def test_a_drive_that_cannot_sync_folders_works_and_a_failing_one_does_not(
    cli, monkeypatch, number, code
):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(number, os.strerror(number))

    monkeypatch.setattr(os, "fsync", fsync)
    cli("train", *SMALL, "train.max_steps=1", "run=r", code=code)
    assert Path("r/scores.json").exists() == (code == 0)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_several_processes_listen_on_loopback_only(monkeypatch):
    addresses = set()

    def look(*_):
        open_files = {
            os.path.realpath(fd).rpartition("/")[2] for fd in Path("/proc/self/fd").iterdir()
        }
        for table in Path("/proc/self/net").glob("tcp*"):
            for row in map(str.split, table.read_text().splitlines()[1:]):
                if row[3] == "0A" and f"socket:[{row[9]}]" in open_files:  # 0A is LISTEN
                    addresses.add(row[1].partition(":")[0])

    before_each_update(monkeypatch, look)
    seq2seq.train(*TINY, "train.max_steps=1", "train.processes=2")
    assert addresses and addresses <= {"0100007F", f"{0:024}01000000"}  # 127.0.0.1 and ::1


@pytest.mark.skipif(sys.platform != "linux", reason="asks GNU OpenMP")
@pytest.mark.parametrize(("given", "spins"), [({}, 3000), ({"OMP_WAIT_POLICY": "passive"}, 0)])
def test_idle_threads_spin_briefly_unless_the_user_has_chosen(given, spins):
    environment = os.environ | {"OMP_DISPLAY_ENV": "verbose"} | given
    with start("train", "device=cuda:99", env=environment) as process:
        assert f"GOMP_SPINCOUNT = '{spins}'" in process.stderr.read().decode()
