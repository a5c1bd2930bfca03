"""What a search returns."""

from typing import NamedTuple


class Hypothesis(NamedTuple):
    """A finished translation, as token ids."""

    tokens: list[int]  # without EOS
    log_prob: float  # with EOS
    score: float  # what ranks it: log_prob, normalised by length

    @classmethod
    def scored(cls, tokens: list[int], log_prob: float, length_penalty: float) -> "Hypothesis":
        """Score `tokens` as their `log_prob` over their length to the power `length_penalty`."""
        return cls(tokens, log_prob, log_prob / (len(tokens) + 1) ** length_penalty)
