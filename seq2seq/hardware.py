"""Choosing the device, the number of threads and the precision."""

import math
import os
from pathlib import Path

import torch

from seq2seq.errors import ConfigError

_CGROUP = Path("/sys/fs/cgroup")
_MOST_THREADS = 8  # these models are too small to keep more busy


def choose_device(name: str, local_rank: int = 0) -> torch.device:
    """`auto` is CUDA, then MPS, then the CPU. Each process on a machine takes the next GPU."""
    gpus, has_mps = torch.cuda.device_count(), torch.backends.mps.is_available()
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if has_mps else "cpu"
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


def set_threads(threads: int | None, processes: int = 1) -> int:
    """Use `threads`, or this process's share of the cores that it may really use."""
    if threads is None:
        asked = os.environ.get("OMP_NUM_THREADS", "")
        share = min(usable_cores() // processes, _MOST_THREADS)
        threads = max(1, int(asked) if asked.isdecimal() else share)
    torch.set_num_threads(threads)
    return threads


def usable_cores(cgroup: Path = _CGROUP) -> int:
    """A container sees all of its host's cores, but is throttled beyond its quota."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        if all((cgroup / name).is_file() for name in files):
            quota, period = " ".join((cgroup / name).read_text() for name in files).split()
            if quota.isdecimal():
                cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def autocast_type(precision: str, device: torch.device) -> torch.dtype | None:
    """The type for mixed precision in training, or None for fp32."""
    if precision == "auto" and device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    return {"bf16": torch.bfloat16, "fp16": torch.float16}.get(precision)
