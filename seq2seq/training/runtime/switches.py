"""Process-wide settings that training changes, and then restores for the program that called it."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from seq2seq.cores import thread_count
from seq2seq.devices import choose_device, using_threads
from seq2seq.model.fast.bf16 import cpu_has_bf16
from seq2seq.settings.schema import Config
from seq2seq.training.runtime.distributed import Cluster


@contextmanager
def set_for_training(config: Config, cluster: Cluster) -> Iterator[torch.device]:
    """Set this process's device, threads and gradient mode for training, and yield the device."""
    device = choose_device(config.device, cluster.local_rank)
    is_cuda = device.type == "cuda"
    gpus = [] if device.type == "cpu" else [device.index or 0]
    with (
        using_threads(thread_count(config.threads, cluster.local_size)),
        torch.cuda.device(device if is_cuda else -1),
        torch.random.fork_rng(gpus, device_type=device.type if gpus else "cuda"),
        torch.enable_grad(),
    ):
        yield device


@contextmanager
def restoring_environment() -> Iterator[None]:
    """Limit oneDNN's cache. On exit, remove the environment variables that were added meanwhile."""
    before = set(os.environ)
    # oneDNN keeps a kernel for each shape of batch, and its usual 1,024 take hundreds of megabytes.
    # In fp32 it runs only the LSTMs. In bf16 it also runs matrix products, and needs more kernels.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "256" if cpu_has_bf16() else "64")
    try:
        yield
    finally:
        for name in set(os.environ) - before:
            del os.environ[name]


@contextmanager
def float32_precision(allow_tf32: bool) -> Iterator[None]:
    """Use full fp32 precision on a CPU. cuBLAS and cuDNN use it too, unless `allow_tf32`.

    Only torch's newer settings are used, since reading the older ones fails once the two are mixed.
    """
    backends: Any = torch.backends
    on_gpu = "tf32" if allow_tf32 else "ieee"
    switches = [(backends.cuda.matmul, on_gpu), (backends.cudnn.rnn, on_gpu)]
    switches += [(backends.mkldnn.matmul, "ieee"), (backends.mkldnn.rnn, "ieee")]
    before = [switch.fp32_precision for switch, _ in switches]
    for switch, value in switches:
        switch.fp32_precision = value
    try:
        yield
    finally:
        for (switch, _), value in zip(switches, before, strict=True):
            # "none" inherits the general setting. Try it first: the old value may be inherited.
            switch.fp32_precision = "none"
            if switch.fp32_precision != value:
                switch.fp32_precision = value


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """Treat denormal numbers as zero, since some CPUs are many times slower with them.

    This acts on the calling thread, and on those of torch's threads that have yet to start.
    Use it only around training: NumPy 2.0 warns if its float limits are first read while denormals
    are flushed, and importing Matplotlib reads them.
    """
    flushed_before = sys.float_info.min / 2 == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(flushed_before)
