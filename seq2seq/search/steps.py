"""All that a search needs from a model: `start` and `step`. The search itself is in NumPy."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import numpy as np

from seq2seq.search.next_tokens import Ints, NextTokens

Ids = list[int]  # a sentence, ending with EOS
Item = TypeVar("Item")
Result = TypeVar("Result")
Step = Callable[[Any, Ints, Ints, Ints], tuple[NextTokens, Any]]  # a `StepDecoder.step`

# The encoded source is copied without the finished sentences once only this share is still live.
SHRINK_THRESHOLD = 0.7


class StepDecoder(ABC):
    """A model that writes translations one token at a time.

    There are versions for PyTorch, for ONNX Runtime and for an ensemble. A decoder keeps no state
    between calls, so threads may share it.
    """

    n_outputs: int
    has_attention: bool
    has_shortlist = False
    module: Any = None  # the `nn.Module` that it runs, if it uses PyTorch
    search_batch_tokens = 16_000  # source tokens times hypotheses
    scoring_batch_tokens = 3000

    @abstractmethod
    def start(self, sources: list[Ids], shortlist: bool = False) -> Any:
        """Encode `sources`, and return the first state, which has one row for each.

        With `shortlist`, later steps consider only the tokens on each sentence's shortlist.
        """

    @abstractmethod
    def step(
        self, state: Any, parents: Ints, tokens: Ints, sentences: Ints
    ) -> tuple[NextTokens, Any]:
        """Extend hypotheses by one token. Returns what may follow them, and the next state.

        Args:
            state: From `start`, or from the step before.
            parents: For each new row, the row of `state` that it continues. [R]
            tokens: The token that each new row adds. [R]
            sentences: The source sentence of each new row, in ascending order. [R]
        """

    def map_batches(
        self, run: Callable[[list[Item]], list[Result]], batches: list[list[Item]], parallel: bool
    ) -> list[list[Result]]:
        """Return `run(batch)` for each of `batches`, from several threads if `parallel`."""
        return [run(batch) for batch in batches]


class Layout(NamedTuple):
    """Where a step's hypotheses stand in a [sentences, width] grid, as `model.grid.Grid` needs."""

    held: Ints  # the sentences whose encoded source the state holds for this step
    kept: Ints | None  # their indices in the previous state, if that holds finished ones too
    slots: Ints  # [R], indices into the flattened grid
    width: int

    @classmethod
    def of(cls, sentences: Ints, held: Ints) -> "Layout":
        """Lay out rows of these `sentences`, given the sentences that the state has `held`."""
        columns = ranks(sentences)
        live = sentences[columns == 0]
        kept = None
        if len(live) < SHRINK_THRESHOLD * len(held):
            kept = held.searchsorted(live)
            held = live
        width = int(columns.max()) + 1
        return cls(held, kept, held.searchsorted(sentences) * width + columns, width)


def ranks(sentences: Ints) -> Ints:
    """Number the rows of each sentence from 0, given the rows' `sentences` in ascending order."""
    return np.arange(len(sentences)) - sentences.searchsorted(sentences)


def map_in_threads(
    run: Callable[[Item], Result],
    batches: list[Item],
    threads: int,
    initializer: Callable[[], None] | None = None,
) -> list[Result]:
    """Return `run(batch)` for each of `batches`, from so many `threads`.

    On a CPU this is faster than sharing out each operation, above all beside a busy program.
    """
    if threads == 1 or len(batches) < 2:
        return [run(batch) for batch in batches]
    with ThreadPoolExecutor(threads, initializer=initializer) as pool:
        return list(pool.map(run, batches))
