"""Beam search for one sentence whose translation must hold given phrases.

Hypotheses compete only with those that have begun as many phrases, so the ones that pay for a
phrase are not crowded out: grid beam search (Hokamp and Liu, 2017), with a bank for each phrase.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from seq2seq.config import SearchConfig
from seq2seq.search.steps import Guard, Hypothesis, Steps
from seq2seq.text.lang import EOS, SOS

_FLOOR = -20.0  # the log-probability of a forced token that the model cannot or would not write
_LOOKAHEAD = 4  # unmet phrases that may come next, which bounds the cost of having very many

Phrase = list[list[int]]  # its spellings
Placement = tuple[int, int, int]  # which phrase, and the tokens from and up to which it stands


@dataclass
class Edges:
    """Which tokens begin and end with part of a word. A phrase must not run into its neighbours."""

    opens: Tensor  # [n_words]
    closes: Tensor

    def run_together(self, left: int, right: int) -> bool:
        return bool(self.closes[left] and self.opens[right])


class _Path(NamedTuple):
    log_prob: float
    parent: int
    tokens: list[int]
    placed: tuple[Placement, ...]
    owed: list[int]  # what is left of the phrase being written


def constrained_search(
    steps: Steps, guard: Guard, settings: SearchConfig, phrases: list[Phrase], edges: Edges
) -> list[tuple[Hypothesis, tuple[Placement, ...]]]:
    """Finished hypotheses, best first, each with the place of every phrase."""
    device = guard.limits.device
    live, state = [_Path(0.0, 0, [], (), [])], steps.start()
    finished: list[tuple[Hypothesis, tuple[Placement, ...]]] = []
    while live:
        history = torch.tensor([path.tokens for path in live], dtype=torch.int64, device=device)
        parents = history.new_tensor([path.parent for path in live])
        tokens = history[:, -1] if history.size(1) else torch.full_like(parents, SOS)
        slots = torch.arange(len(live), device=device)
        log_probs, state = steps.step(state, parents, tokens, slots, len(live))
        guard.apply(log_probs, history, torch.zeros_like(slots))
        banks = defaultdict(list)
        for row, (path, options) in enumerate(zip(live, log_probs.cpu(), strict=True)):
            path = path._replace(parent=row)
            for child in _children(path, options, phrases, edges, settings.beam_size):
                banks[len(child.placed)].append(child)
        live = []
        for bank in banks.values():
            for path in sorted(bank, key=lambda path: -path.log_prob)[: settings.beam_size]:
                if path.tokens[-1] != EOS:
                    live.append(path)
                else:
                    ended = Hypothesis.ended(
                        path.tokens[:-1], path.log_prob, settings.length_penalty
                    )
                    finished.append((ended, path.placed))
        finished.sort(key=lambda item: -item[0].score)
        if len(finished) >= settings.n_best:
            to_beat = finished[settings.n_best - 1][0].score
            best_length = (history.size(1) + 3) ** settings.length_penalty
            live = [path for path in live if path.log_prob / best_length > to_beat]
    return finished


def _children(
    path: _Path, log_probs: Tensor, phrases: list[Phrase], edges: Edges, free: int
) -> Iterator[_Path]:
    def forced(spelling: list[int], placed: tuple[Placement, ...]) -> _Path:
        known = spelling[0] < len(log_probs)
        cost = max(float(log_probs[spelling[0]]), _FLOOR) if known else _FLOOR
        tokens = [*path.tokens, spelling[0]]
        return _Path(path.log_prob + cost, path.parent, tokens, placed, spelling[1:])

    if path.owed:
        yield forced(path.owed, path.placed)
        return
    at = len(path.tokens)
    done = {phrase for phrase, _, _ in path.placed}
    unmet = [phrase for phrase in range(len(phrases)) if phrase not in done]
    for phrase in unmet[:_LOOKAHEAD]:
        if phrases[phrase] in (phrases[other] for other in unmet if other < phrase):
            continue  # equal phrases are placed in their order
        spellings = phrases[phrase][:1] + [
            attached
            for attached in phrases[phrase][1:]
            if not (at and edges.run_together(path.tokens[-1], attached[0]))
        ]
        for spelling in spellings:
            yield forced(spelling, (*path.placed, (phrase, at, at + len(spelling))))
    options = log_probs.clone()
    if unmet:
        options[EOS] = -torch.inf
    if path.placed and path.placed[-1][2] == at and edges.closes[path.tokens[-1]]:
        options[edges.opens[: len(options)]] = -torch.inf
    best, tokens = options.topk(min(free, len(options)))
    for cost, token in zip(best.tolist(), tokens.tolist(), strict=True):
        if cost > -torch.inf:
            yield _Path(path.log_prob + cost, path.parent, [*path.tokens, token], path.placed, [])
