"""All that a search needs from a model. The search itself is NumPy, whatever runs the model."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from seq2seq.text.lang import EOS, PAD, SOS

_MOST_PASSES = 16  # up to so many, finding maxima one by one is quicker than partitioning

Floats = NDArray[np.float32]
Ints = NDArray[np.int64]


class Candidates(NamedTuple):
    """The likeliest next tokens of R hypotheses, in any order. SOS and PAD have no probability."""

    tokens: Ints  # [R, K]
    log_probs: Floats  # [R, K]
    eos_log_probs: Floats  # [R], whether or not EOS is among the tokens

    @classmethod
    def best_of(cls, log_probs: Floats, count: int) -> "Candidates":
        """Take `count` tokens from each row of `log_probs` [R, V], which is overwritten."""
        log_probs[:, SOS] = -np.inf
        log_probs[:, PAD] = -np.inf
        endings = log_probs[:, EOS].copy()
        rows = np.arange(len(log_probs))
        if count >= log_probs.shape[1]:
            return cls(np.tile(np.arange(log_probs.shape[1]), (len(rows), 1)), log_probs, endings)
        if count > _MOST_PASSES:
            tokens = log_probs.argpartition(-count)[:, -count:]
            return cls(tokens, log_probs[rows[:, None], tokens], endings)
        tokens = np.empty((len(rows), count), np.int64)
        best = np.empty((len(rows), count), np.float32)
        for column in range(count):
            tokens[:, column] = picks = log_probs.argmax(axis=1)
            best[:, column] = log_probs[rows, picks]
            log_probs[rows, picks] = -np.inf
        return cls(tokens, best, endings)


class Steps(Protocol):
    """A decoder over B encoded sentences. Its state has one row for each live hypothesis."""

    def start(self) -> Any:
        """Return the first state, which has one row for each sentence."""

    def step(
        self, state: Any, parents: Ints, tokens: Ints, sentences: Ints, count: int
    ) -> tuple[Candidates, Any]:
        """Extend hypotheses by one token. Returns what may follow them, and the next state.

        Args:
            state: From `start`, or from the step before.
            parents: For each new row, the row of `state` that it continues. [R]
            tokens: The token that each new row adds. [R]
            sentences: Each new row's sentence, in rising order. [R]
            count: The fewest candidates wanted for each row, if the model has so many tokens.
        """


def ranks(sentences: Ints) -> Ints:
    """Number the rows of each sentence from 0, given the rows' `sentences` in rising order."""
    return np.arange(len(sentences)) - sentences.searchsorted(sentences)
