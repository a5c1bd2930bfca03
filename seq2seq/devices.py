"""Choosing the device, and what differs between devices."""

import logging
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
import torch.distributed as dist

from seq2seq.cores import usable_cores
from seq2seq.errors import ConfigError

log = logging.getLogger(__name__)

# The out-of-memory messages of CUDA's runtime, cuBLAS, cuDNN, MPS, torch's CPU allocator, C++ and
# oneDNN. Only torch's own CUDA allocator has an exception class for it.
_OUT_OF_MEMORY = re.compile(
    "CUDA (driver )?error: out of memory|CU(BLAS|DNN)_STATUS_\\w*ALLOC\\w*_FAILED"
    "|MPS backend out of memory|DefaultCPUAllocator|bad.alloc"
    "|could not (create|execute) a primitive$"
)


def choose_device(name: str, local_rank: int = 0) -> torch.device:
    """Return the device called `name`. `auto` prefers CUDA, then MPS, then the CPU.

    With several processes on one machine, each adds its `local_rank` to the GPU's index.
    """
    gpus = torch.cuda.device_count()
    has_mps = torch.backends.mps.is_available()
    if name == "auto" and gpus:
        if problem := _why_unusable(0):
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
        if problem := _why_unusable(index):
            raise ConfigError(f"{problem} Or use device=cpu.")
        return torch.device("cuda", index)
    if name == "cpu" or (name == "mps" and has_mps):
        return torch.device(name)
    raise ConfigError(f"device={name} is not available here. Use device=auto or device=cpu.")


def check_processes(count: int, device_name: str) -> None:
    """Raise a `ConfigError` if `count` processes cannot train together on `device_name`."""
    if count == 1:
        return
    device = choose_device(device_name, local_rank=count - 1)
    if device.type == "mps" or (device.type == "cuda" and not dist.is_nccl_available()):
        raise ConfigError(
            f"train.processes={count} cannot work on {device.type} here: several GPUs need NCCL, "
            "which PyTorch has only on Linux. Use train.processes=1, or device=cpu."
        )
    # Two processes are always allowed, so that distributed training can be tried on any machine.
    if device.type == "cpu" and count > (limit := max(2, usable_cores())):
        raise ConfigError(
            f"train.processes={count} is more than this machine has cores for. Use up to {limit}."
        )


def describe_device(device: torch.device) -> str:
    """Describe `device` for a run's record.

    For a CPU this includes the instruction set and the thread count, since both affect results.
    """
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).name
    if device.type == "cpu":
        return f"CPU ({torch.backends.cpu.get_cpu_capability()}, threads={torch.get_num_threads()})"
    return device.type


def total_memory(device: torch.device) -> float:
    """Return the bytes of memory that `device` has, or infinity if the system does not say."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    if not hasattr(os, "sysconf"):  # Windows, where allocating too much raises an error
        return math.inf
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def _why_unusable(index: int) -> str | None:
    """Return why this build of PyTorch cannot use the visible GPU `index`, or None if it can."""
    if not torch.cuda.is_available():  # `device_count` sees GPUs even if CUDA cannot start
        return (
            f"PyTorch {torch.__version__} cannot start CUDA {torch.version.cuda}, most likely "
            "since the NVIDIA driver is too old. Update it, or install a build for an older CUDA."
        )
    built = [
        (match[1], int(match[2]))
        for target in torch.cuda.get_arch_list()
        if (match := re.match(r"(sm|compute)_(\d+)", target))  # AMD's builds have neither
    ]
    major, minor = torch.cuda.get_device_capability(index)
    capability = 10 * major + minor
    # Machine code (sm) runs within its own generation, and PTX (compute) on any later card too.
    if not built or any(
        level <= capability and (kind == "compute" or level // 10 == major) for kind, level in built
    ):
        return None
    is_too_old = capability < min(level for _, level in built)
    build = "CUDA 12.6, which runs on cards from 5.0 to 9.0" if is_too_old else "a newer CUDA"
    return (
        f"PyTorch {torch.__version__} has no kernels for the {torch.cuda.get_device_name(index)} "
        f"(compute capability {major}.{minor}). Install PyTorch's build for {build}."
    )


@cache
def _warn_once(message: str) -> None:
    log.warning(message)


def is_out_of_memory(error: Exception) -> bool:
    """Return whether `error` means out of memory."""
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or bool(
        _OUT_OF_MEMORY.search(str(error))
    )


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    """Set torch's thread count to `threads` inside this context. None leaves it unchanged."""
    before = torch.get_num_threads()
    if threads is None or threads == before:
        yield
        return
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)
