"""Choosing a device and counting cores, on simulated hardware."""

import logging

import pytest
import torch

from seq2seq import cores, devices
from seq2seq.errors import ConfigError, Seq2SeqError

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
    assert devices.choose_device("auto").type == "cuda"


@pytest.mark.parametrize(
    ("capability", "built", "advice"),
    [((6, 0), CUDA_13, "CUDA 12.6"), ((7, 0), CUDA_13, "CUDA 12.6"), ((12, 0), ["sm_90"], "newer")],
)
def test_a_card_without_kernels_is_explained(monkeypatch, caplog, capability, built, advice):
    pretend_gpu(monkeypatch, capability, built)
    with caplog.at_level(logging.WARNING):
        assert devices.choose_device("auto").type == "cpu"
    assert f"no kernels for the card {capability}" in caplog.text and "CPU is used" in caplog.text
    with pytest.raises(Seq2SeqError, match=f"Install .*{advice}"):
        devices.choose_device("cuda")


def test_a_card_whose_driver_is_too_old_is_explained(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)  # NVML counts it all the same
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert devices.choose_device("auto").type == "cpu" and "driver is too old" in caplog.text
    with pytest.raises(Seq2SeqError, match=r"driver is too old.*device=cpu"):
        devices.choose_device("cuda")


@pytest.mark.parametrize("device", ["mps", "cuda"])
def test_several_processes_are_refused_where_they_cannot_work(monkeypatch, device):
    if device == "mps":
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    else:  # as on Windows
        pretend_gpu(monkeypatch, (8, 9), CUDA_13)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
        monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: False)
    with pytest.raises(ConfigError, match=f"cannot work on {device}"):
        devices.check_processes(2, device)


def test_threads_respect_a_containers_quota(tmp_path):
    (tmp_path / "cpu.max").write_text("max 100000\n")
    assert cores.usable_cores(tmp_path) == cores.usable_cores(tmp_path / "none")
    (tmp_path / "cpu.max").write_text("50000 100000\n")
    assert cores.usable_cores(tmp_path) == 1
