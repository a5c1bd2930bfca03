"""Batched beam search. A beam of one is greedy search."""

from typing import NamedTuple

import torch
from torch import Tensor

from seq2seq.search.constraints import Constraints
from seq2seq.search.hypothesis import Hypothesis
from seq2seq.search.steps import Steps
from seq2seq.settings.schema import SearchConfig
from seq2seq.text.lang import EOS, SOS

_BLOCKS = 64
_WIDE_BEAM = 100
_RECOMBINATION_TOKENS = 2


class _Rows(NamedTuple):
    """The hypotheses of all sentences in one flat list, so that a dropped one costs nothing."""

    slots: Tensor  # [R], indices into the flattened [B, beam] grid
    parents: Tensor  # [R], rows of the step before
    tokens: Tensor  # [R], the last token of each
    log_probs: Tensor  # [R]
    history: Tensor  # [R, T], with the last token

    def where(self, mask: Tensor) -> "_Rows":
        rows = mask.nonzero()[:, 0]
        return _Rows(*(field.index_select(0, rows) for field in self))


def beam_search(
    steps: Steps, constraints: Constraints, settings: SearchConfig
) -> list[list[Hypothesis]]:
    """Return the `settings.n_best` hypotheses of each sentence, best first.

    Args:
        steps: The model, over a batch of sentences.
        constraints: What may not be written for those sentences.
        settings: The beam size, the length penalty and the pruning margin.
    """
    beam = settings.beam_size
    batch_size = len(constraints.max_lengths)
    sentences = torch.arange(batch_size, device=constraints.max_lengths.device)
    live = _Rows(
        slots=sentences * beam,
        parents=sentences,
        tokens=torch.full_like(sentences, SOS),
        log_probs=torch.zeros_like(sentences, dtype=torch.float32),
        history=sentences.new_empty(batch_size, 0),
    )
    finished: list[list[Hypothesis]] = [[] for _ in range(batch_size)]
    to_beat = torch.full_like(live.log_probs, -torch.inf)
    state = steps.start()
    while len(live.slots):
        log_probs, state = steps.step(state, live.parents, live.tokens, live.slots, beam)
        constraints.apply(log_probs, live.history, live.slots // beam)
        live = _expand(live, log_probs, batch_size, settings)
        _finish(live.where(live.tokens == EOS), finished, to_beat, settings)
        can_win = _upper_bound(live, constraints, settings) > to_beat[live.slots // beam]
        if settings.prune:
            can_win &= ~_recombined(live, beam)
        live = live.where(can_win & (live.tokens != EOS))
    return finished


def _expand(live: _Rows, log_probs: Tensor, batch_size: int, settings: SearchConfig) -> _Rows:
    """Each sentence's best continuations, except those more than `prune` behind its best."""
    beam = settings.beam_size
    if beam < min(_WIDE_BEAM, log_probs.size(1)):
        best, tokens = top_k(log_probs, beam)
    else:  # narrowing each row first would cost more than it saves
        best = log_probs
        tokens = torch.arange(best.size(1), device=best.device).expand_as(best)
    width = best.size(1)
    candidates = best.new_full((batch_size * beam, width), -torch.inf)
    candidates[live.slots] = best + live.log_probs[:, None]
    totals, picks = candidates.view(batch_size, -1).topk(beam)  # [B, beam]
    slots = (totals > totals[:, :1] - (settings.prune or torch.inf)).flatten().nonzero()[:, 0]
    picks = picks.flatten()[slots]
    parents = torch.searchsorted(live.slots, slots // beam * beam + picks // width)
    chosen = tokens[parents, picks % width]
    history = torch.cat([live.history[parents], chosen[:, None]], dim=1)
    return _Rows(slots, parents, chosen, totals.flatten()[slots], history)


def _finish(
    ended: _Rows, finished: list[list[Hypothesis]], to_beat: Tensor, settings: SearchConfig
) -> None:
    """Add the rows that ended to `finished`, and raise the score that live rows must beat."""
    sentences = (ended.slots // settings.beam_size).tolist()
    rows = zip(sentences, ended.history[:, :-1].tolist(), ended.log_probs.tolist(), strict=True)
    for sentence, tokens, log_prob in rows:
        finished[sentence].append(Hypothesis.scored(tokens, log_prob, settings.length_penalty))
    for sentence in set(sentences):
        finished[sentence].sort(key=lambda hypothesis: -hypothesis.score)
        del finished[sentence][settings.n_best :]
    if full := [s for s in set(sentences) if len(finished[s]) == settings.n_best]:
        to_beat[full] = to_beat.new_tensor([finished[s][-1].score for s in full])


def _upper_bound(live: _Rows, constraints: Constraints, settings: SearchConfig) -> Tensor:
    """Upper bound on each hypothesis's final score. With pruning, assume at most 2 more tokens."""
    length = constraints.max_lengths[live.slots // settings.beam_size] + 1
    if settings.prune:
        length = length.clamp(max=live.history.size(1) + 2)
    return live.log_probs / length**settings.length_penalty


def _recombined(live: _Rows, beam: int) -> Tensor:
    """Mark the rows whose last tokens are those of a better row. They seldom overtake it."""
    sentences = live.slots[:, None] // beam
    endings = torch.cat([sentences, live.history[:, -_RECOMBINATION_TOKENS:]], dim=1)
    recombined = torch.zeros_like(live.slots, dtype=torch.bool)
    for distance in range(1, min(beam, len(endings))):  # a sentence's rows are adjacent, best first
        recombined[distance:] |= (endings[distance:] == endings[:-distance]).all(dim=1)
    return recombined


def top_k(values: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Return `values.topk(k)` for [R, V]. On a CPU, block maxima first rule out most columns."""
    rows, size = values.shape
    if values.device.type != "cpu" or size < 8 * _BLOCKS or 4 * k > _BLOCKS:
        return values.topk(k)
    whole = size - size % _BLOCKS  # a block is every 64th column, which vectorises
    blocks = values[:, :whole].unflatten(1, (-1, _BLOCKS)).amax(dim=1).topk(k).indices
    in_blocks = (blocks[:, :, None] + torch.arange(0, whole, _BLOCKS, device="cpu")).flatten(1)
    remainder = torch.arange(whole, size, device="cpu").expand(rows, -1)
    columns = torch.cat([in_blocks, remainder], dim=1)
    best, picks = values.gather(1, columns).topk(k)
    return best, columns.gather(1, picks)
