"""What no search may write: an empty output, a loop, or more than a sentence's limit."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from seq2seq.text.lang import EOS, PAD, SOS

_LONGEST_LOOP = 8  # tokens


@dataclass
class Constraints:
    """The constraints for a batch of B sentences."""

    max_lengths: Tensor  # [B]: the most tokens before EOS
    may_loop: Tensor  # [B]: true where the source itself has a loop
    max_repeats: int | None
    space_token: int = PAD  # the token that is only a space

    def apply(self, log_probs: Tensor, history: Tensor, sentences: Tensor) -> None:
        """Set the forbidden tokens to -inf, in place. The other values are not renormalised.

        Args:
            log_probs: Of each row's next token, [R, V].
            history: Each row's tokens so far, [R, T].
            sentences: Each row's sentence, [R].
        """
        log_probs[:, SOS] = -torch.inf
        log_probs[:, PAD] = -torch.inf
        eos_log_probs = log_probs[:, EOS].clone()
        if self.max_repeats and history.size(1) >= self.max_repeats:
            tokens, would_loop = looping_tokens(history, self.max_repeats)
            banned = would_loop & ~self.may_loop[sentences, None] & (tokens < log_probs.size(1))
            log_probs.scatter_(1, torch.where(banned, tokens, PAD), -torch.inf)
        at_limit = self.max_lengths[sentences] <= history.size(1)
        log_probs.index_fill_(0, at_limit.nonzero()[:, 0], -torch.inf)
        is_empty = (history == self.space_token).all(dim=1)
        log_probs[:, EOS] = eos_log_probs.masked_fill_(is_empty & ~at_limit, -torch.inf)


def looping_tokens(history: Tensor, max_repeats: int) -> tuple[Tensor, Tensor]:
    """Find the next tokens that would repeat a phrase of `history` [R, T] over `max_repeats` times.

    Returns:
        For each row and each phrase length: the token that would continue the repetition, and
        whether that would be once too often. Both are [R, phrase lengths].
    """
    longest = min(_LONGEST_LOOP, history.size(1) // max_repeats + 1)
    periods = torch.arange(1, longest + 1, device=history.device)
    window = max_repeats * longest
    newest_first = history[:, -window - longest :].flip(1)
    missing = window + longest - newest_first.size(1)
    recent = torch.nn.functional.pad(newest_first, (0, missing), value=SOS)
    shifted = recent.unfold(1, window, 1)[:, 1:]  # [R, period, window]: one period further back
    differs = (shifted != recent[:, None, :window]) | (shifted == SOS)
    in_loop = torch.arange(window, device=history.device) < (max_repeats * periods - 1)[:, None]
    return recent[:, :longest], ~(differs & in_loop).any(dim=2)


def has_loop(tokens: Sequence[object], max_repeats: int) -> bool:
    """Return whether some phrase occurs in `tokens` more than `max_repeats` times in a row."""
    if len(tokens) - len(set(tokens)) < max_repeats:
        return False
    tokens = list(tokens)
    return any(
        tokens[at : at + period] * (max_repeats + 1) == tokens[at : at + period * (max_repeats + 1)]
        for period in range(1, _LONGEST_LOOP + 1)
        for at in range(len(tokens) - period * max_repeats)
    )
