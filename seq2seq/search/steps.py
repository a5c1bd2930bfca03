"""All that a search needs from a model. The search itself is NumPy, whatever runs the model."""

from types import ModuleType
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from seq2seq.settings.schema import SearchConfig

_MOST_PASSES = 16  # up to so many, finding maxima one by one is quicker than partitioning

Floats = NDArray[np.float32]
Ints = NDArray[np.int64]


class NextTokens:
    """The log-probabilities [R, V] of the token that follows each of R hypotheses.

    They are a NumPy array. For a GPU, a subclass leaves them there and fetches only what is chosen.
    """

    library: ModuleType = np  # its functions must have the same names as NumPy's

    def __init__(self, log_probs: Any) -> None:
        self.log_probs = log_probs

    def of(self, tokens: Ints) -> Floats:
        """Return the log-probability of one of `tokens` [R] in each row."""
        return self.fetched(self.log_probs[np.arange(len(tokens)), tokens])

    def best(self, count: int) -> tuple[Floats, Ints]:
        """Return the `count` highest log-probabilities of each row, and their tokens: [R, count].

        They come in any order, and this object may be of no use afterwards.
        """
        log_probs, tokens = self._top(min(count, self.log_probs.shape[1]))
        return self.fetched(log_probs), self.fetched(tokens)

    def draw(self, uniform: NDArray[np.float64], settings: SearchConfig) -> tuple[Floats, Ints]:
        """Draw a token for each row under `settings`, and return its log-probability and id.

        It is the token at which the row's cumulative distribution reaches `uniform` [R].
        """
        size = self.log_probs.shape[1]
        log_probs, tokens = self._sorted(min(settings.top_k or size, size))
        probs = self.library.exp((log_probs - log_probs[:, :1]) / settings.temperature)
        cumulative = probs.cumsum(1)
        if settings.top_p < 1:
            probs *= cumulative - probs < settings.top_p * cumulative[:, -1:]
            cumulative = probs.cumsum(1)
        columns = (cumulative < self._sent(uniform)[:, None] * cumulative[:, -1:]).sum(1)
        rows = np.arange(len(uniform))
        return self.fetched(log_probs[rows, columns]), self.fetched(tokens[rows, columns])

    @staticmethod
    def fetched(values: Any) -> NDArray[Any]:
        """Return `values`, which are where the log-probabilities are, as a NumPy array."""
        return values

    def _sent(self, values: NDArray[np.float64]) -> Any:
        return values

    def _top(self, count: int) -> tuple[Any, Any]:
        log_probs = self.log_probs
        rows = np.arange(len(log_probs))
        if count > _MOST_PASSES:
            tokens = log_probs.argpartition(-count)[:, -count:]
            return log_probs[rows[:, None], tokens], tokens
        tokens = np.empty((len(rows), count), np.int64)
        best = np.empty((len(rows), count), np.float32)
        for column in range(count):
            tokens[:, column] = picks = log_probs.argmax(axis=1)
            best[:, column] = log_probs[rows, picks]
            log_probs[rows, picks] = -np.inf
        return best, tokens

    def _sorted(self, count: int) -> tuple[Any, Any]:
        log_probs, tokens = self._top(count)
        order = np.argsort(-log_probs)
        return np.take_along_axis(log_probs, order, 1), np.take_along_axis(tokens, order, 1)


class Steps(Protocol):
    """A decoder over B encoded sentences. Its state has one row for each live hypothesis."""

    def start(self) -> Any:
        """Return the first state, which has one row for each sentence."""

    def step(
        self, state: Any, parents: Ints, tokens: Ints, sentences: Ints
    ) -> tuple[NextTokens, Any]:
        """Extend hypotheses by one token. Returns what may follow them, and the next state.

        Args:
            state: From `start`, or from the step before.
            parents: For each new row, the row of `state` that it continues. [R]
            tokens: The token that each new row adds. [R]
            sentences: Each new row's sentence, in rising order. [R]
        """


def ranks(sentences: Ints) -> Ints:
    """Number the rows of each sentence from 0, given the rows' `sentences` in rising order."""
    return np.arange(len(sentences)) - sentences.searchsorted(sentences)
