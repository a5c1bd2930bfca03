"""Process-wide switches that training sets, and then puts back for the program that called it."""

import ctypes
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from seq2seq.hardware import using_threads
from seq2seq.model.fast.bf16 import cpu_has_bf16


@contextmanager
def set_for_training(device: torch.device, threads: int) -> Iterator[None]:
    """Set torch up to train on `device` with so many `threads`."""
    is_cuda = device.type == "cuda"
    gpus = [] if device.type == "cpu" else [device.index or 0]
    with (
        _flushing_denormals(threads),
        using_threads(threads),
        torch.cuda.device(device if is_cuda else -1),
        torch.random.fork_rng(gpus, device_type=device.type if gpus else "cuda"),
        torch.enable_grad(),
    ):
        yield


@contextmanager
def own_environment() -> Iterator[None]:
    """Remove afterwards the environment variables that we, or the libraries we use, have added."""
    before = set(os.environ)
    # oneDNN keeps a kernel for each shape of batch, and its usual 1,024 take hundreds of megabytes.
    # In fp32 it runs only the LSTMs. In bf16 it runs the products too, which need more kernels.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "256" if cpu_has_bf16() else "64")
    try:
        yield
    finally:
        for name in set(os.environ) - before:
            del os.environ[name]


@contextmanager
def float32_precision(allow_tf32: bool) -> Iterator[None]:
    """Compute fp32 in full on a CPU, and unless `allow_tf32` in cuBLAS and cuDNN too.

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
            switch.fp32_precision = "none"  # it then follows the general setting, as it may have
            if switch.fp32_precision != value:
                switch.fp32_precision = value


@contextmanager
def _flushing_denormals(threads: int) -> Iterator[None]:
    """Treat denormal numbers as zero, since tiny gradients otherwise slow a CPU many times over."""
    threads = max(threads, torch.get_num_threads())
    before: dict[int, bool] = {}
    own = flushes_denormals()

    def switch_on() -> None:
        before[threading.get_native_id()] = flushes_denormals()
        torch.set_flush_denormal(True)

    def switch_back() -> None:
        torch.set_flush_denormal(before.get(threading.get_native_id(), own))

    on_every_thread(switch_on, threads)
    try:
        yield
    finally:
        on_every_thread(switch_back, threads)


def flushes_denormals() -> bool:
    """Return whether this thread treats denormal numbers as zero."""
    return sys.float_info.min / 2 == 0


def on_every_thread(action: Callable[[], None], threads: int) -> None:
    """Run `action` on this thread and on OpenMP's workers, so many `threads` in all.

    Each thread has its own switch for denormals, and torch has no call that reaches its workers.
    On Linux they keep what they had when they were started.
    """
    library = ctypes.CDLL(torch._C.__file__) if sys.platform == "linux" else None
    run_in_parallel = getattr(library, "GOMP_parallel", None)
    if run_in_parallel is None:
        action()
    else:
        callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: action())
        run_in_parallel(callback, None, threads, 0)
