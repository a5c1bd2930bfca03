"""A random generator for each thread, so that threads which train side by side are reproducible."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch

_generator: ContextVar[torch.Generator | None] = ContextVar("generator", default=None)


def generator() -> torch.Generator | None:
    """Return this thread's generator, or None for torch's default one."""
    return _generator.get()


@contextmanager
def own_generator(seed: int) -> Iterator[None]:
    """Give this thread a generator of its own on the CPU, which starts from `seed`."""
    token = _generator.set(torch.Generator().manual_seed(seed))
    try:
        yield
    finally:
        _generator.reset(token)
