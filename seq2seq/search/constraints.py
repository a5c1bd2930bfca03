"""What no search may write: an empty output, a loop, or more than a sentence's limit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from seq2seq.search.next_tokens import Ints, NextTokens
from seq2seq.search.rows import MAX_LOOP_LENGTH, Rows
from seq2seq.text.lang import EOS, PAD, SOS

_PERIODS = np.arange(1, MAX_LOOP_LENGTH + 1)


@dataclass
class Constraints:
    """The constraints for a batch of B sentences."""

    max_lengths: Ints  # [B]: the maximum number of tokens before EOS
    may_loop: NDArray[np.bool_]  # [B]: true where the source itself has a loop
    max_repeats: int | None
    space_token: int = PAD  # the token that is only a space

    def apply(self, next_tokens: NextTokens, rows: Rows) -> None:
        """Give each token that may not follow `rows` a log-probability of -inf in `next_tokens`.

        The others are not renormalised.
        """
        log_probs = next_tokens.log_probs
        at_limit = (self.max_lengths[rows.sentences] <= rows.length).nonzero()[0]
        endings = log_probs[at_limit, EOS] if len(at_limit) else None
        banned_rows, banned_tokens = self._banned(rows)
        log_probs[:, SOS] = -np.inf
        log_probs[:, PAD] = -np.inf
        if len(banned_rows):
            next_tokens.ban(banned_rows, banned_tokens)
        if endings is not None:
            log_probs[at_limit] = -np.inf
            log_probs[at_limit, EOS] = endings

    def _banned(self, rows: Rows) -> tuple[Ints, Ints]:
        """Return some rows, and for each a token that may not follow it."""
        blank = (rows.history[:, : rows.length] == self.space_token).all(axis=1).nonzero()[0]
        endings = np.full(len(blank), EOS)
        if not self.max_repeats:
            return blank, endings
        one_short_of_a_loop = rows.repeats >= self.max_repeats * _PERIODS - 1
        looping, distances = (one_short_of_a_loop & ~self.may_loop[rows.sentences, None]).nonzero()
        repeated = rows.history[looping, distances]
        return np.concatenate([blank, looping]), np.concatenate([endings, repeated])


def has_loop(tokens: Sequence[object], max_repeats: int) -> bool:
    """Return whether some phrase occurs in `tokens` more than `max_repeats` times in a row."""
    if len(tokens) - len(set(tokens)) < max_repeats:
        return False
    tokens = list(tokens)
    return any(
        tokens[at : at + period] * (max_repeats + 1) == tokens[at : at + period * (max_repeats + 1)]
        for period in range(1, MAX_LOOP_LENGTH + 1)
        for at in range(len(tokens) - period * max_repeats)
    )
