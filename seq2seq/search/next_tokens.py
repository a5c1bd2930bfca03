"""A decoder's distribution over the next token, and the ways in which a search chooses from it."""

from dataclasses import dataclass
from types import ModuleType
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from seq2seq.settings.schema import SearchConfig

MAX_ARGMAX_PASSES = 16  # up to so many, finding maxima one by one is quicker than partitioning

Floats = NDArray[np.float32]
Ints = NDArray[np.int64]


@dataclass
class NextTokens:
    """The log-probabilities of the token that follows each of R hypotheses.

    They are a NumPy array. For a GPU, a subclass leaves them there and fetches only what is chosen.
    """

    library: ClassVar[ModuleType] = np  # its functions must have the same names as NumPy's

    log_probs: Any  # [R, V], or with a shortlist [R, columns]
    attention: Any = None  # [R, S]
    # With a shortlist: the token in each column for each sentence, and the sentence of each row.
    # The special tokens have their ids as their columns.
    column_tokens: Ints | None = None  # [B, columns]
    sentences: Ints | None = None  # [R]

    def of(self, tokens: Ints) -> Floats:
        """Return the log-probability of one of `tokens` [R] in each row."""
        rows = np.arange(len(tokens))
        return self.to_numpy(self.log_probs[rows, self._columns(rows, tokens)])

    def ban(self, rows: Ints, tokens: Ints) -> None:
        """Make one of `tokens` impossible in each of `rows`. The others are not renormalised."""
        self.log_probs[rows, self._columns(rows, tokens)] = -np.inf

    def best(self, count: int) -> tuple[Floats, Ints]:
        """Return the `count` highest log-probabilities of each row, and their tokens: [R, count].

        They come in any order. This may overwrite `log_probs`.
        """
        log_probs, columns = self._top(min(count, self.log_probs.shape[1]))
        return self.to_numpy(log_probs), self._tokens(self.to_numpy(columns))

    def draw(self, uniform: NDArray[np.float64], settings: SearchConfig) -> tuple[Floats, Ints]:
        """Draw a token for each row under `settings`, and return its log-probability and id.

        It is the token at which the row's cumulative distribution reaches `uniform` [R].
        """
        size = self.log_probs.shape[1]
        log_probs, columns = self._sorted(min(settings.top_k or size, size))
        probs = self.library.exp((log_probs - log_probs[:, :1]) / settings.temperature)
        cumulative = probs.cumsum(1)
        if settings.top_p < 1:
            probs *= cumulative - probs < settings.top_p * cumulative[:, -1:]
            cumulative = probs.cumsum(1)
        drawn = (cumulative < self._from_numpy(uniform)[:, None] * cumulative[:, -1:]).sum(1)
        rows = np.arange(len(uniform))
        tokens = self._tokens(self.to_numpy(columns[rows, drawn])[:, None])[:, 0]
        return self.to_numpy(log_probs[rows, drawn]), tokens

    @staticmethod
    def to_numpy(values: Any) -> NDArray[Any]:
        """Return `values`, which are on the device of the log-probabilities, as a NumPy array."""
        return values

    def _from_numpy(self, values: NDArray[np.float64]) -> Any:
        return values

    def _tokens(self, columns: Ints) -> Ints:
        if self.column_tokens is None or self.sentences is None:
            return columns
        return self.column_tokens[self.sentences[:, None], columns]

    def _columns(self, rows: Ints, tokens: Ints) -> Ints:
        if self.column_tokens is None or self.sentences is None:
            return tokens
        return (self.column_tokens[self.sentences[rows]] == tokens[:, None]).argmax(axis=1)

    def _top(self, count: int) -> tuple[Any, Any]:
        log_probs = self.log_probs
        rows = np.arange(len(log_probs))
        if count > MAX_ARGMAX_PASSES:
            columns = log_probs.argpartition(-count)[:, -count:]
            return log_probs[rows[:, None], columns], columns
        columns = np.empty((len(rows), count), np.int64)
        best = np.empty((len(rows), count), np.float32)
        for rank in range(count):
            columns[:, rank] = picks = log_probs.argmax(axis=1)
            best[:, rank] = log_probs[rows, picks]
            log_probs[rows, picks] = -np.inf
        return best, columns

    def _sorted(self, count: int) -> tuple[Any, Any]:
        log_probs, columns = self._top(count)
        order = np.argsort(-log_probs)
        return np.take_along_axis(log_probs, order, 1), np.take_along_axis(columns, order, 1)


def column_tokens(common: Ints, shortlists: Ints) -> Ints:
    """Put the `common` tokens before each sentence's further tokens in `shortlists` [B, L]."""
    return np.concatenate([np.tile(common, (len(shortlists), 1)), shortlists], axis=1)
