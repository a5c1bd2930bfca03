"""What a `Translator` needs from whatever runs the network: token ids in, token ids out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from seq2seq.search.hypothesis import Hypothesis
from seq2seq.settings.schema import SearchConfig

Ids = list[int]  # a sentence, ending with EOS


class Forced(NamedTuple):
    """What the model makes of a given target (forced decoding)."""

    log_probs: NDArray[np.float32]  # [T], of each target token
    attention: NDArray[np.float32] | None  # [T, S]


class Backend(Protocol):
    """Runs a model. Threads may share it."""

    @property
    def has_attention(self) -> bool:
        """Whether `force` gives attention."""

    def search(
        self, sources: list[Ids], settings: SearchConfig, seed: int
    ) -> list[list[Hypothesis]]:
        """Return the hypotheses of each of `sources` under `settings`. Sampling uses `seed`."""

    def force(self, pairs: list[tuple[Ids, Ids]], attention: bool) -> list[Forced]:
        """Score the target of each of `pairs` given its source, and if asked give `attention`."""


_on_pause: ContextVar[Callable[[], None] | None] = ContextVar("on_pause", default=None)


@contextmanager
def pausing(callback: Callable[[], None]) -> Iterator[None]:
    """In this thread, have back ends call `callback` before each batch and each decoder step.

    It may block, to let other work go first, or raise, to abandon the translation.
    """
    token = _on_pause.set(callback)
    try:
        yield
    finally:
        _on_pause.reset(token)


def pause() -> None:
    """Call the callback of `pausing`, if there is one."""
    if callback := _on_pause.get():
        callback()
