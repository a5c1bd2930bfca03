"""Batched beam search. A beam of one is greedy search."""

from typing import NamedTuple

import torch
from torch import Tensor

from seq2seq.search.steps import Guard, Hypothesis, Steps
from seq2seq.settings.schema import SearchConfig
from seq2seq.text.lang import EOS, SOS

_BLOCKS = 64
_SAME_ENDING = 2  # tokens


class _Rows(NamedTuple):
    """Hypotheses of all sentences in one flat list, so that a dropped one costs nothing more."""

    slots: Tensor  # [R], in the [B, beam] grid
    parents: Tensor  # [R], rows of the step before
    tokens: Tensor  # [R]
    log_probs: Tensor  # [R]
    history: Tensor  # [R, T], `tokens` included

    def where(self, mask: Tensor) -> "_Rows":
        rows = mask.nonzero()[:, 0]
        return _Rows(*(field.index_select(0, rows) for field in self))


def beam_search(steps: Steps, guard: Guard, settings: SearchConfig) -> list[list[Hypothesis]]:
    """The `n_best` hypotheses of each sentence, best first."""
    beam, count = settings.beam_size, len(guard.limits)
    first = torch.arange(count, device=guard.limits.device)
    zeros = torch.zeros_like(first, dtype=torch.float32)
    live = _Rows(first * beam, first, torch.full_like(first, SOS), zeros, first.new_empty(count, 0))
    finished: list[list[Hypothesis]] = [[] for _ in range(count)]
    to_beat, state = zeros - torch.inf, steps.start()
    while len(live.slots):
        log_probs, state = steps.step(state, live.parents, live.tokens, live.slots, beam)
        guard.apply(log_probs, live.history, live.slots // beam)
        live = _expand(live, log_probs, count, settings)
        _finish(live.where(live.tokens == EOS), finished, to_beat, settings)
        hopeful = _best_case(live, guard, settings) > to_beat[live.slots // beam]
        if settings.prune:
            hopeful &= ~_shadowed(live, beam)
        live = live.where(hopeful & (live.tokens != EOS))
    return [hypotheses[: settings.n_best] for hypotheses in finished]


def _expand(live: _Rows, log_probs: Tensor, count: int, settings: SearchConfig) -> _Rows:
    """Each sentence's best continuations, less those that trail its leader by over `prune`."""
    beam, width = settings.beam_size, min(settings.beam_size, log_probs.size(1))
    best, tokens = top_k(log_probs, width)  # [R, width]
    grid = best.new_full((count * beam, width), -torch.inf)
    grid[live.slots] = best + live.log_probs[:, None]
    totals, picks = grid.view(count, -1).topk(beam)  # [B, beam]
    slots = (totals > totals[:, :1] - (settings.prune or torch.inf)).flatten().nonzero()[:, 0]
    picks = picks.flatten()[slots]
    parents = torch.searchsorted(live.slots, slots // beam * beam + picks // width)
    chosen = tokens[parents, picks % width]
    history = torch.cat([live.history[parents], chosen[:, None]], dim=1)
    return _Rows(slots, parents, chosen, totals.flatten()[slots], history)


def _finish(
    ended: _Rows, finished: list[list[Hypothesis]], to_beat: Tensor, settings: SearchConfig
) -> None:
    """File the rows that ended, and raise the score that their sentences' others must beat."""
    sentences = (ended.slots // settings.beam_size).tolist()
    rows = zip(sentences, ended.history[:, :-1].tolist(), ended.log_probs.tolist(), strict=True)
    for sentence, tokens, log_prob in rows:
        finished[sentence].append(Hypothesis.ended(tokens, log_prob, settings.length_penalty))
        finished[sentence].sort(key=lambda hypothesis: -hypothesis.score)
    if full := [s for s in set(sentences) if len(finished[s]) >= settings.n_best]:
        to_beat[full] = to_beat.new_tensor([finished[s][settings.n_best - 1].score for s in full])


def _best_case(live: _Rows, guard: Guard, settings: SearchConfig) -> Tensor:
    """The score that each row could still reach: for certain, or when pruning, within reason."""
    length = guard.limits[live.slots // settings.beam_size] + 1
    if settings.prune:
        length = length.clamp(max=live.history.size(1) + 2)
    return live.log_probs / length**settings.length_penalty


def _shadowed(live: _Rows, beam: int) -> Tensor:
    """The rows that end as a better one of their sentence does, and so will hardly overtake it."""
    endings = torch.cat([live.slots[:, None] // beam, live.history[:, -_SAME_ENDING:]], dim=1)
    shadowed = torch.zeros_like(live.slots, dtype=torch.bool)
    for ahead in range(1, beam):  # a sentence's rows are together, best first
        shadowed[ahead:] |= (endings[ahead:] == endings[:-ahead]).all(dim=1)
    return shadowed


def top_k(values: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`values.topk(k)` for [R, V]. On a CPU, maxima of blocks first rule out most columns."""
    rows, size = values.shape
    if values.device.type != "cpu" or size < 8 * _BLOCKS or 4 * k > _BLOCKS:
        return values.topk(k)
    whole = size - size % _BLOCKS  # a block is every 64th column, which vectorises
    blocks = values[:, :whole].unflatten(1, (-1, _BLOCKS)).amax(dim=1).topk(k).indices
    inside = (blocks[:, :, None] + torch.arange(0, whole, _BLOCKS, device="cpu")).flatten(1)
    columns = torch.cat([inside, torch.arange(whole, size, device="cpu").expand(rows, -1)], dim=1)
    best, picks = values.gather(1, columns).topk(k)
    return best, columns.gather(1, picks)
