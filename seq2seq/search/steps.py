"""All that a search sees of a model, and the rules that every search obeys."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from seq2seq.text.lang import EOS, PAD, SOS

_LONGEST_LOOP = 8  # tokens


class Hypothesis(NamedTuple):
    tokens: list[int]  # without EOS
    log_prob: float  # with EOS
    score: float  # what ranks it: log_prob, normalised by length

    @classmethod
    def ended(cls, tokens: list[int], log_prob: float, length_penalty: float) -> "Hypothesis":
        return cls(tokens, log_prob, log_prob / (len(tokens) + 1) ** length_penalty)


class Steps(Protocol):
    """A decoder over B encoded sentences. Its state has one row for each live hypothesis."""

    def start(self) -> Any:
        """The state with one row for each sentence."""

    def step(
        self, state: Any, parents: Tensor, tokens: Tensor, slots: Tensor, width: int
    ) -> tuple[Tensor, Any]:
        """Extend the rows `parents` [R] by `tokens` [R]; give log-probabilities [R, V].

        The new rows stand at `slots` [R] of a [B, width] grid, which tells their sentences.
        """


@dataclass
class Guard:
    """Forbids empty output, loops, and running on past a sentence's limit."""

    limits: Tensor  # [B]: the most tokens before EOS
    may_loop: Tensor  # [B]: true where the source itself repeats
    max_repeats: int | None
    blank: int = PAD  # the token that is only a space

    def apply(self, log_probs: Tensor, history: Tensor, sentences: Tensor) -> None:
        """Strike out what may not follow `history` [R, T]; other values stay as they are."""
        log_probs[:, SOS] = log_probs[:, PAD] = -torch.inf
        ending = log_probs[:, EOS].clone()
        if self.max_repeats and history.size(1) >= self.max_repeats:
            tokens, closes = loop_closers(history, self.max_repeats)
            banned = closes & ~self.may_loop[sentences, None] & (tokens < log_probs.size(1))
            log_probs.scatter_(1, torch.where(banned, tokens, PAD), -torch.inf)
        at_limit = self.limits[sentences] <= history.size(1)
        log_probs.index_fill_(0, at_limit.nonzero()[:, 0], -torch.inf)
        is_empty = (history == self.blank).all(dim=1)
        log_probs[:, EOS] = ending.masked_fill_(is_empty & ~at_limit, -torch.inf)


def loop_closers(history: Tensor, max_repeats: int) -> tuple[Tensor, Tensor]:
    """For each phrase length: the token that would repeat the phrase, and if once too often."""
    longest = min(_LONGEST_LOOP, history.size(1) // max_repeats + 1)
    periods, reach = torch.arange(1, longest + 1, device=history.device), max_repeats * longest
    newest_first = history[:, -reach - longest :].flip(1)
    recent = torch.nn.functional.pad(
        newest_first, (0, reach + longest - newest_first.size(1)), value=SOS
    )
    earlier = recent.unfold(1, reach, 1)[:, 1:]  # [R, period, reach]
    differs = (earlier != recent[:, None, :reach]) | (earlier == SOS)
    matters = torch.arange(reach, device=history.device) < (max_repeats * periods - 1)[:, None]
    return recent[:, :longest], ~(differs & matters).any(dim=2)


def has_loop(tokens: list[int] | list[str], max_repeats: int) -> bool:
    """Whether some phrase stands in `tokens` more than `max_repeats` times in a row."""
    if len(tokens) - len(set(tokens)) < max_repeats:
        return False
    return any(
        tokens[at : at + period] * (max_repeats + 1) == tokens[at : at + period * (max_repeats + 1)]
        for period in range(1, _LONGEST_LOOP + 1)
        for at in range(len(tokens) - period * max_repeats)
    )
