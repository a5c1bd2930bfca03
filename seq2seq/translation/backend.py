"""Token ids in, token ids out: batching and search, over whatever runs the network."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

import numpy as np

from seq2seq.batching.sampler import batches_by_length
from seq2seq.errors import TrainingError
from seq2seq.search.beam import beam_search
from seq2seq.search.constraints import Constraints, has_loop
from seq2seq.search.hypothesis import Hypothesis
from seq2seq.search.sampling import sample
from seq2seq.search.steps import Floats, Ints, Steps, ranks
from seq2seq.settings.schema import SearchConfig
from seq2seq.text.lang import PAD, Lang

Ids = list[int]  # a sentence, ending with EOS
Item = TypeVar("Item")
Result = TypeVar("Result")

# Attention's memory is copied without the finished sentences once only this share is still live.
_SHRINK_AT = 0.7


class Forced(NamedTuple):
    """What the model makes of a given target (forced decoding)."""

    log_probs: Floats  # [T], of each target token
    attention: Floats | None  # [T, S]


class Backend(ABC):
    """Runs a model. It keeps no state between calls, so threads may share it."""

    search_tokens = 16_000  # in a batch: source tokens times hypotheses
    forced_tokens = 1500

    def __init__(self, lang: Lang, max_length: int, has_attention: bool) -> None:
        self.has_attention = has_attention
        self._max_length = max_length
        self._space_token = lang.word2int.get(lang.tokenizer.space, PAD)

    @property
    def module(self) -> Any:
        """The `nn.Module` that it runs, or None if it does not use PyTorch."""
        return None

    @abstractmethod
    def steps(self, sources: list[Ids]) -> Steps:
        """Return the decoder for one batch of `sources`, which come longest first."""

    @abstractmethod
    def force_batch(self, pairs: list[tuple[Ids, Ids]], attention: bool) -> list[Forced]:
        """Do what `force` does, for one batch."""

    @abstractmethod
    def run_batches(
        self, run: Callable[[list[Item]], list[Result]], batches: list[list[Item]]
    ) -> list[list[Result]]:
        """Return `run(batch)` for each of `batches`. It gives one result for each item."""

    def search(
        self, sources: list[Ids], settings: SearchConfig, seed: int
    ) -> list[list[Hypothesis]]:
        """Return the hypotheses of each of `sources` under `settings`. Sampling uses `seed`."""

        def search_batch(batch: list[Ids]) -> list[list[Hypothesis]]:
            constraints = self._constraints(batch, settings)
            if settings.sample:
                seeds = [[seed, *ids] for ids in batch]
                return sample(self.steps(batch), constraints, settings, seeds)
            return beam_search(self.steps(batch), constraints, settings)

        width = max(settings.n_best if settings.sample else settings.beam_size, 2)
        lengths = [len(source) for source in sources]
        found = self._in_batches(search_batch, sources, lengths, self.search_tokens // width)
        if not all(found):
            raise TrainingError("The model's output is not finite. Train with a lower train.lr.")
        return found

    def force(self, pairs: list[tuple[Ids, Ids]], attention: bool) -> list[Forced]:
        """Score the target of each of `pairs` given its source, and if asked give `attention`."""
        lengths = [max(map(len, pair)) for pair in pairs]
        return self._in_batches(
            lambda batch: self.force_batch(batch, attention), pairs, lengths, self.forced_tokens
        )

    def _in_batches(
        self,
        run: Callable[[list[Item]], list[Result]],
        items: list[Item],
        lengths: list[int],
        batch_tokens: int,
    ) -> list[Result]:
        """Give `run` items of similar length together, longest first, and restore their order."""
        plan = [indices[::-1] for indices in reversed(batches_by_length(lengths, batch_tokens))]
        found = self.run_batches(run, [[items[index] for index in indices] for indices in plan])
        results: dict[int, Result] = {}
        for indices, own in zip(plan, found, strict=True):
            results.update(zip(indices, own, strict=True))
        return [results[index] for index in range(len(items))]

    def _constraints(self, sources: list[Ids], settings: SearchConfig) -> Constraints:
        repeats = settings.max_repeats
        lengths = [max(min(self._max_length, 8 * len(ids)), 2 * len(ids)) + 10 for ids in sources]
        loops = [bool(repeats and has_loop(ids, repeats)) for ids in sources]
        return Constraints(np.array(lengths), np.array(loops), repeats, self._space_token)


def usable_threads(threads: int, batch_count: int) -> int:
    """Return how many of `threads` can each take some of so many batches."""
    if _on_pause.get():  # only this thread would be paused
        return 1
    return max(1, min(threads, batch_count))


def in_threads(
    run: Callable[[Item], Result],
    batches: list[Item],
    threads: int,
    set_up: Callable[[], None] | None = None,
) -> list[Result]:
    """Return `run(batch)` for each of `batches`, from so many `threads`. Each first calls `set_up`.

    On a CPU this is faster than sharing out each operation, above all beside a busy program.
    """
    if threads == 1:
        return [run(batch) for batch in batches]
    with ThreadPoolExecutor(threads, initializer=set_up) as pool:
        return list(pool.map(run, batches))


class Layout(NamedTuple):
    """How a step's rows stand in a [sentences, width] grid. See `model.attention.Grid`."""

    held: Ints  # the sentences that attention's memory holds for this step
    kept: Ints | None  # if it is to shrink first, their places in it
    slots: Ints  # [R], indices into the flattened grid
    width: int

    @classmethod
    def of(cls, sentences: Ints, held: Ints) -> "Layout":
        """Lay out rows of these `sentences`, given the sentences that the memory has `held`."""
        columns = ranks(sentences)
        live = sentences[columns == 0]
        kept = None
        if len(live) < _SHRINK_AT * len(held):
            kept = held.searchsorted(live)
            held = live
        width = int(columns.max()) + 1
        return cls(held, kept, held.searchsorted(sentences) * width + columns, width)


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
