"""The live hypotheses of all sentences in one flat list, so that a dropped one costs nothing."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seq2seq.search.next_tokens import Floats, Ints
from seq2seq.text.lang import SOS

MAX_LOOP_LENGTH = 8  # tokens


class Hypothesis(NamedTuple):
    """A finished translation, as token ids."""

    tokens: list[int]  # without EOS
    log_prob: float  # with EOS
    score: float  # what ranks it: log_prob / tokens ** length_penalty
    # [tokens, S]: each token's attention, if it was asked for. S may include a batch's padding.
    attention: Floats | None = None


class Rows(NamedTuple):
    """R hypotheses of T tokens each. Those of one sentence are adjacent."""

    sentences: Ints  # [R], in ascending order
    parents: Ints  # [R], rows of the step before
    log_probs: Floats  # [R]
    history: Ints  # [R, T + MAX_LOOP_LENGTH]: the tokens, newest first, and then SOS
    # [R, MAX_LOOP_LENGTH]: for each distance from 1, how many of the newest tokens in a row are the
    # same as the token that far before them.
    repeats: Ints
    origins: Ints  # [R, T]: for each token, oldest first, the row of the step that predicted it

    @classmethod
    def empty(cls, sentences: Ints) -> "Rows":
        """Return a hypothesis without tokens for each of `sentences`."""
        shape = (len(sentences), MAX_LOOP_LENGTH)
        log_probs = np.zeros(len(sentences), np.float32)
        history = np.full(shape, SOS, np.int64)
        repeats = np.zeros(shape, np.int64)
        return cls(sentences, sentences, log_probs, history, repeats, repeats[:, :0])

    @property
    def length(self) -> int:
        """How many tokens each row has."""
        return int(self.history.shape[1]) - MAX_LOOP_LENGTH

    @property
    def last_tokens(self) -> Ints:
        """The newest token of each row, or SOS at the start."""
        return self.history[:, 0]

    def extended(self, parents: Ints, tokens: Ints, log_probs: Floats) -> "Rows":
        """Return the rows `parents`, each with one of `tokens` added and a total of `log_probs`."""
        history = self.history[parents]
        column = tokens[:, None]
        repeats = (self.repeats[parents] + 1) * (history[:, :MAX_LOOP_LENGTH] == column)
        history = np.concatenate([column, history], axis=1)
        origins = np.concatenate([self.origins[parents], parents[:, None]], axis=1)
        return Rows(self.sentences[parents], parents, log_probs, history, repeats, origins)

    def where(self, mask: NDArray[np.bool_]) -> "Rows":
        """Return the rows in which `mask` is true."""
        rows = mask.nonzero()[0]
        return self if len(rows) == len(mask) else Rows._make(field[rows] for field in self)

    def as_hypotheses(self, length_penalty: float, attention: list[Floats]) -> list[Hypothesis]:
        """Score these rows, which end with EOS. `attention` has that of each step, or is empty."""
        texts = self.history[:, self.length - 1 : 0 : -1].tolist()
        weights: Any = [None] * len(texts)
        if attention and texts:
            steps = zip(attention, self.origins.T, strict=True)
            weights = np.stack([step[rows] for step, rows in steps], axis=1)[:, :-1]
        return [
            Hypothesis(tokens, log_prob, log_prob / self.length**length_penalty, row_weights)
            for tokens, log_prob, row_weights in zip(
                texts, self.log_probs.tolist(), weights, strict=True
            )
        ]
