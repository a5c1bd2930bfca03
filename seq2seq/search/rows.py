"""The live hypotheses of all sentences in one flat list, so that a dropped one costs nothing."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seq2seq.search.steps import Floats, Ints
from seq2seq.text.lang import SOS

LONGEST_LOOP = 8  # tokens


class Hypothesis(NamedTuple):
    """A finished translation, as token ids."""

    tokens: list[int]  # without EOS
    log_prob: float  # with EOS
    score: float  # what ranks it: log_prob / tokens ** length_penalty


class Rows(NamedTuple):
    """R hypotheses of T tokens each. Those of one sentence are adjacent."""

    sentences: Ints  # [R], in rising order
    parents: Ints  # [R], rows of the step before
    log_probs: Floats  # [R]
    history: Ints  # [R, T + LONGEST_LOOP]: the tokens, newest first, and then SOS
    # [R, LONGEST_LOOP]: for each distance from 1, how many of the newest tokens in a row are the
    # same as the token that far before them.
    echoes: Ints

    @classmethod
    def empty(cls, sentences: Ints) -> "Rows":
        """Return a hypothesis without tokens for each of `sentences`."""
        shape = (len(sentences), LONGEST_LOOP)
        log_probs = np.zeros(len(sentences), np.float32)
        history = np.full(shape, SOS, np.int64)
        return cls(sentences, sentences, log_probs, history, np.zeros(shape, np.int64))

    @property
    def length(self) -> int:
        """How many tokens each row has."""
        return int(self.history.shape[1]) - LONGEST_LOOP

    @property
    def last_tokens(self) -> Ints:
        """The newest token of each row, or SOS at the start."""
        return self.history[:, 0]

    def extended(self, parents: Ints, tokens: Ints, log_probs: Floats) -> "Rows":
        """Return the rows `parents`, each with one of `tokens` added and a total of `log_probs`."""
        history = self.history[parents]
        column = tokens[:, None]
        echoes = (self.echoes[parents] + 1) * (history[:, :LONGEST_LOOP] == column)
        history = np.concatenate([column, history], axis=1)
        return Rows(self.sentences[parents], parents, log_probs, history, echoes)

    def where(self, mask: NDArray[np.bool_]) -> "Rows":
        """Return the rows in which `mask` is true."""
        rows = mask.nonzero()[0]
        return self if len(rows) == len(mask) else Rows._make(field[rows] for field in self)

    def as_hypotheses(self, length_penalty: float) -> list[Hypothesis]:
        """Score these rows, which end with EOS, under the `length_penalty`."""
        texts = self.history[:, self.length - 1 : 0 : -1].tolist()
        return [
            Hypothesis(tokens, log_prob, log_prob / self.length**length_penalty)
            for tokens, log_prob in zip(texts, self.log_probs.tolist(), strict=True)
        ]
