"""Old cards, Macs, laptops that sleep and drives that are not disks, as far as can be simulated."""

import errno
import json
import logging
import os
import signal
import stat
import sys
import time
from pathlib import Path

import numpy as np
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
    loss_of,
    metrics,
    network,
    random_pairs,
    start,
    wait_for,
    write_tsv,
)

import seq2seq
from seq2seq import Seq2SeqError, collate_fn, storage
from seq2seq import devices as hardware
from seq2seq.model.lstm import RecurrentNetwork
from seq2seq.model.network import Network
from seq2seq.runs import Run
from seq2seq.training.runtime.cuda_graphs import FixedShapes

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
ENDLESS = [*SMALL, "train.max_steps=1000000", "train.log_every=1", "run=r"]
CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"]


def pretend_gpu(monkeypatch, capability, built):
    facts = {"is_available": True, "device_count": 1, "get_arch_list": built}
    facts |= {"get_device_capability": capability, "get_device_name": f"card {capability}"}
    for name, value in facts.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, value=value: value)


@pytest.mark.parametrize(
    ("capability", "built"),
    [((8, 9), CUDA_13), ((6, 1), ["sm_60"]), ((12, 0), ["compute_90"]), ((9, 4), ["gfx942"])],
)
def test_a_card_with_kernels_is_used(monkeypatch, capability, built):
    pretend_gpu(monkeypatch, capability, built)
    assert hardware.choose_device("auto").type == "cuda"


@pytest.mark.parametrize(
    ("capability", "built", "advice"),
    [((6, 0), CUDA_13, "CUDA 12.6"), ((7, 0), CUDA_13, "CUDA 12.6"), ((12, 0), ["sm_90"], "newer")],
)
def test_a_card_without_kernels_is_explained(monkeypatch, caplog, capability, built, advice):
    pretend_gpu(monkeypatch, capability, built)
    with caplog.at_level(logging.WARNING):
        assert hardware.choose_device("auto").type == "cpu"
    assert f"no kernels for the card {capability}" in caplog.text and "CPU is used" in caplog.text
    with pytest.raises(Seq2SeqError, match=f"Install .*{advice}"):
        hardware.choose_device("cuda")


def test_a_card_whose_driver_is_too_old_is_explained(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)  # NVML counts it all the same
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert hardware.choose_device("auto").type == "cpu" and "driver is too old" in caplog.text
    with pytest.raises(Seq2SeqError, match=r"driver is too old.*device=cpu"):
        hardware.choose_device("cuda")


@pytest.mark.parametrize("device", ["mps", "cuda"])
def test_several_processes_are_refused_where_they_cannot_work(cli, monkeypatch, device):
    if device == "mps":
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    else:  # as on Windows
        pretend_gpu(monkeypatch, (8, 9), CUDA_13)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
        monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: False)
    error = cli("train", "train.processes=2", f"device={device}", code=2).err
    assert f"cannot work on {device}" in error and "again" not in error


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


def test_a_huge_batch_goes_through_a_cpu_in_pieces(monkeypatch):
    sizes, forward = [], Network.forward

    def watched(own, batch):
        sizes.append(len(batch.source))
        return forward(own, batch)

    monkeypatch.setattr(Network, "forward", watched)
    seq2seq.train(*SMALL, "train.batch_tokens=10000000", "train.max_steps=1")
    assert max(sizes) < len(SAMPLE) / 2 < sum(sizes)


def test_a_corpus_of_very_long_lines_is_explained_or_trained_on(cli):
    sides = [[" ".join(side) for side in zip(*SAMPLE[n : n + 130], strict=True)] for n in range(12)]
    assert min(len(side) for pair in sides for side in pair) > 4192
    words = ["prepare", f"data.train={write_tsv('a.tsv', sides)}", "format=json"]
    assert "max_length=" in cli(*words, code=2).err
    assert json.loads(cli(*words, "max_length=9000").out)["kept"] == 10


def test_a_file_that_another_program_has_open_is_replaced_once_it_is_free(monkeypatch):
    replace, refusals = Path.replace, [5, 32]

    def as_on_windows(old, new):
        if refusals:
            error = PermissionError(errno.EACCES, "Access is denied")
            error.winerror = refusals.pop()
            raise error
        return replace(old, new)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    storage.write_bytes(Path("weights"), b"new")
    assert Path("weights").read_bytes() == b"new" and not refusals


def fail_on_mps():
    raise RuntimeError("MPS backend out of memory (MPS allocated: 9.07 GB)")


@pytest.mark.parametrize(
    "fail", [fail_on_mps, lambda: torch.empty(2**58), lambda: np.empty(2**58, np.uint8)]
)
def test_running_out_of_memory_splits_batches(monkeypatch, caplog, fail):
    start = RecurrentNetwork.start

    def cramped(model, packed, source):
        if len(source) > 5:
            fail()
        return start(model, packed, source)

    monkeypatch.setattr(RecurrentNetwork, "start", cramped)
    assert seq2seq.train(*SMALL, "train.max_steps=2").scores["training"]["step"] == 2
    assert "Out of memory" in caplog.text


def test_padded_batches_have_few_shapes_and_the_same_loss():
    model, shapes = network(), set()

    def noting(batch, _):
        shapes.add((*batch.source.shape, len(batch.target_slots)))
        return loss_of(model, batch)

    batches = [collate_fn(random_pairs(size, seed=size)) for size in range(9, 17)]
    padded = [FixedShapes().run(noting, batch, 1.0) for batch in batches]
    assert len(shapes) == 2
    torch.testing.assert_close(padded, [loss_of(model, batch) for batch in batches])


def test_a_bad_update_is_skipped_even_if_adam_ignores_found_inf(monkeypatch):
    step = torch.optim.AdamW.step

    def ignoring(adam):
        adam.found_inf = None
        step(adam)

    def poison(number, trainer):
        if number == 1:
            bias = trainer.network.output_bias
            hook = bias.register_hook(lambda gradient: hook.remove() or gradient * torch.nan)

    monkeypatch.setattr(torch.optim.AdamW, "step", ignoring)
    before_each_update(monkeypatch, poison)
    result = seq2seq.train(*SMALL, "train.max_steps=3")
    assert all(tensor.isfinite().all() for tensor in last_checkpoint(result.run).weights.values())
    assert result.history[0]["skipped"] == 1


@pytest.mark.parametrize(("precision", "expected"), [("fp32", "ieee"), ("auto", "tf32")])
def test_fp32_reaches_cudnn(monkeypatch, precision, expected):
    switches, seen = (torch.backends.cuda.matmul, torch.backends.cudnn.rnn), set()
    before_each_update(monkeypatch, lambda *_: seen.update(s.fp32_precision for s in switches))
    seq2seq.train(*SMALL, "train.max_steps=1", f"precision={precision}")
    assert seen == {expected}


def test_fitted_settings_count_the_threads_that_are_used(monkeypatch):
    monkeypatch.setattr("seq2seq.cores.usable_cores", lambda: 8)
    words = [*SMALL, "train.max_minutes=0.5", "model.hidden_size=128"]
    fitted = []
    for number, others in enumerate([[], ["threads=1"], ["threads=8"]]):  # OMP_NUM_THREADS is 1
        with monkeypatch.context() as patch, pytest.raises(Crash):
            crash_at(patch, 0)
            seq2seq.train(*words, *others, f"run={number}")
        fitted.append(Run(Path(str(number))).config().train.batch_tokens)
    assert fitted[0] == fitted[1] != fitted[2]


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


@posix
def test_under_nohup_the_run_goes_on(monkeypatch):
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    before_each_update(monkeypatch, lambda *_: signal.raise_signal(signal.SIGHUP))
    try:
        assert seq2seq.train(*SMALL, "train.max_steps=2").scores["training"]["step"] == 2
    finally:
        signal.signal(signal.SIGHUP, before)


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
        own = {os.path.realpath(fd).rpartition("/")[2] for fd in Path("/proc/self/fd").iterdir()}
        for table in Path("/proc/self/net").glob("tcp*"):
            for row in map(str.split, table.read_text().splitlines()[1:]):
                if row[3] == "0A" and f"socket:[{row[9]}]" in own:  # 0A is LISTEN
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
