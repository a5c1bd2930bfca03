"""Choosing the device, and what differs between devices."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from seq2seq.errors import ConfigError

log = logging.getLogger(__name__)


def choose_device(name: str, local_rank: int = 0) -> torch.device:
    """Return the device of that `name`. `auto` is CUDA, then MPS, then the CPU.

    Each process on a machine takes the next GPU, by its `local_rank`.
    """
    gpus = torch.cuda.device_count()
    has_mps = torch.backends.mps.is_available()
    if name == "auto" and torch.cuda.is_available():
        if problem := _missing_kernels(0):
            _warn_once(f"{problem} Until then, the CPU is used.")
        name = "cpu" if problem else "cuda"
    elif name == "auto":
        name = "mps" if has_mps else "cpu"
    kind, _, number = name.partition(":")
    if kind == "cuda" and (number or "0").isdecimal():
        if (index := int(number or 0) + local_rank) >= gpus:
            raise ConfigError(
                f"device={name} needs GPU {index}, but PyTorch {torch.__version__} sees {gpus}. "
                "Use device=cpu or fewer processes, or install a CUDA build of PyTorch."
            )
        if problem := _missing_kernels(index):
            raise ConfigError(f"{problem} Or use device=cpu.")
        return torch.device("cuda", index)
    if name == "cpu" or (name == "mps" and has_mps):
        return torch.device(name)
    raise ConfigError(f"device={name} is not available here. Use device=auto or device=cpu.")


def _missing_kernels(index: int) -> str | None:
    """Say what to install if this build of PyTorch cannot run on that GPU, although it sees it."""
    built = [
        (found[1], int(found[2]))
        for target in torch.cuda.get_arch_list()
        if (found := re.match(r"(sm|compute)_(\d+)", target))  # AMD's builds have neither
    ]
    major, minor = torch.cuda.get_device_capability(index)
    card = 10 * major + minor
    # Machine code (sm) runs within its own generation, and PTX (compute) on any later card too.
    if not built or any(
        level <= card and (kind == "compute" or level // 10 == major) for kind, level in built
    ):
        return None
    is_too_old = card < min(level for _, level in built)
    build = "CUDA 12.6, which runs on cards from 5.0 to 9.0" if is_too_old else "a newer CUDA"
    return (
        f"PyTorch {torch.__version__} has no kernels for the {torch.cuda.get_device_name(index)} "
        f"(compute capability {major}.{minor}). Install PyTorch's build for {build}."
    )


@cache
def _warn_once(message: str) -> None:
    log.warning(message)


def is_out_of_memory(error: RuntimeError) -> bool:
    """Return whether `error` says that the device is full. MPS has no class of its own for that."""
    return isinstance(error, torch.OutOfMemoryError) or "MPS backend out of memory" in str(error)


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    """Have torch use so many `threads` for a while. None leaves their number as it is."""
    before = torch.get_num_threads()
    if threads is None or threads == before:
        yield
        return
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)
