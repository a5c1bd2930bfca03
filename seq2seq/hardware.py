"""Choosing the device, and setting torch up for training on it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from seq2seq.cores import thread_count
from seq2seq.errors import ConfigError


def choose_device(name: str, local_rank: int = 0) -> torch.device:
    """Return the device of that `name`. `auto` is CUDA, then MPS, then the CPU.

    Each process on a machine takes the next GPU, by its `local_rank`.
    """
    gpus = torch.cuda.device_count()
    has_mps = torch.backends.mps.is_available()
    if name == "auto" and torch.cuda.is_available():
        name = "cuda"
    elif name == "auto":
        name = "mps" if has_mps else "cpu"
    kind, _, number = name.partition(":")
    if kind == "cuda" and (number or "0").isdecimal():
        if (index := int(number or 0) + local_rank) < gpus:
            return torch.device("cuda", index)
        raise ConfigError(
            f"device={name} needs GPU {index}, but PyTorch {torch.__version__} sees {gpus}. "
            "Use device=cpu or fewer processes, or install a CUDA build of PyTorch."
        )
    if name == "cpu" or (name == "mps" and has_mps):
        return torch.device(name)
    raise ConfigError(f"device={name} is not available here. Use device=auto or device=cpu.")


def use_threads(threads: int) -> None:
    """Have torch use so many `threads`, throughout this process."""
    torch.set_num_threads(threads)


@contextmanager
def configured_for_training(
    device: torch.device, threads: int | None, precision: str, processes: int
) -> Iterator[None]:
    """Set torch's process-wide switches for training, and restore them afterwards.

    Args:
        device: What this process trains on.
        threads: The `threads` setting.
        precision: The `precision` setting.
        processes: How many processes share this machine.
    """
    threads_before = torch.get_num_threads()
    matmul_before = torch.get_float32_matmul_precision()
    use_threads(thread_count(threads, processes))
    torch.set_flush_denormal(True)  # tiny gradients otherwise slow a CPU many times over
    # oneDNN keeps a kernel for each shape of batch, and its usual 1,024 take hundreds of megabytes.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.set_float32_matmul_precision("highest" if precision == "fp32" else "high")
    try:
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads_before)
        torch.set_flush_denormal(False)
        torch.set_float32_matmul_precision(matmul_before)
