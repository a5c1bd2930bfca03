"""Batched beam search. A beam of one is greedy search."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from seq2seq.search.constraints import Constraints
from seq2seq.search.next_tokens import Floats, NextTokens
from seq2seq.search.rows import Hypothesis, Rows
from seq2seq.search.steps import Step, ranks
from seq2seq.settings.schema import SearchConfig
from seq2seq.text.lang import EOS

_TOKEN_BITS = 21  # enough for any token id


def beam_search(
    step: Step,
    state: Any,
    constraints: Constraints,
    settings: SearchConfig,
    keep_attention: bool = False,
) -> list[list[Hypothesis]]:
    """Return the `settings.n_best` hypotheses of each sentence, best first.

    Args:
        step: The `step` method of a `StepDecoder`.
        state: What its `start` gave for a batch of sentences.
        constraints: What may not be written for those sentences.
        settings: The beam size, the length penalty and the pruning margin.
        keep_attention: Whether the hypotheses are to have their attention weights.
    """
    batch_size = len(constraints.max_lengths)
    live = Rows.empty(np.arange(batch_size))
    finished: list[list[Hypothesis]] = [[] for _ in range(batch_size)]
    to_beat = np.full(batch_size, -np.inf, np.float32)
    attention: list[Floats] = []
    while len(live.sentences):
        next_tokens, state = step(state, live.parents, live.last_tokens, live.sentences)
        if keep_attention:
            attention.append(next_tokens.to_numpy(next_tokens.attention))
        constraints.apply(next_tokens, live)
        live = _expand(live, next_tokens, settings)
        has_ended = live.last_tokens == EOS
        if has_ended.any():
            _finish(live.where(has_ended), attention, finished, to_beat, settings)
        goes_on = ~has_ended & (_upper_bound(live, constraints, settings) > to_beat[live.sentences])
        if settings.prune and settings.beam_size > 1:
            goes_on &= ~_recombined(live)
        live = live.where(goes_on)
    return finished


def _expand(live: Rows, next_tokens: NextTokens, settings: SearchConfig) -> Rows:
    """Return each sentence's best continuations in order, except those over `prune` behind."""
    beam = settings.beam_size
    log_probs, tokens = next_tokens.best(beam)  # [R, K]
    totals = log_probs + live.log_probs[:, None]
    grid = np.full((live.sentences[-1] + 1, beam, totals.shape[1]), -np.inf, np.float32)
    grid[live.sentences, ranks(live.sentences)] = totals
    ranked = np.sort(grid.reshape(len(grid), -1))
    within_margin = np.nextafter(ranked[:, -1] - (settings.prune or np.inf), np.inf)
    thresholds = np.maximum(ranked[:, -beam], within_margin)
    parents, columns = (totals >= thresholds[live.sentences, None]).nonzero()

    kept = totals[parents, columns]
    sentences = live.sentences[parents]
    order = np.lexsort((-kept, sentences))[ranks(sentences) < beam]  # ties may overfill a beam
    return live.extended(parents[order], tokens[parents, columns][order], kept[order])


def _finish(
    ended: Rows,
    attention: list[Floats],
    finished: list[list[Hypothesis]],
    to_beat: Floats,
    settings: SearchConfig,
) -> None:
    """Add the rows that ended to `finished`, and raise the score that live rows must beat."""
    sentences = ended.sentences.tolist()
    hypotheses = ended.as_hypotheses(settings.length_penalty, attention)
    for sentence, hypothesis in zip(sentences, hypotheses, strict=True):
        finished[sentence].append(hypothesis)
    for sentence in set(sentences):
        best = finished[sentence]
        best.sort(key=lambda hypothesis: -hypothesis.score)
        del best[settings.n_best :]
        if len(best) == settings.n_best:
            to_beat[sentence] = best[-1].score


def _upper_bound(live: Rows, constraints: Constraints, settings: SearchConfig) -> Floats:
    """Upper bound on each hypothesis's final score. With pruning, assume at most 2 more tokens."""
    length = constraints.max_lengths[live.sentences] + 1
    if settings.prune:
        length = np.minimum(length, live.length + 2)
    return live.log_probs / length**settings.length_penalty


def _recombined(live: Rows) -> NDArray[np.bool_]:
    """Mark the rows whose last two tokens are those of a better row. They seldom overtake it."""
    # A row's history has its newest token first.
    endings = (live.sentences << _TOKEN_BITS | live.history[:, 0]) << _TOKEN_BITS
    endings |= live.history[:, 1]
    order = endings.argsort(kind="stable")  # among equal endings, the best row stays first
    endings = endings[order]
    recombined = np.zeros(len(order), bool)
    recombined[order[1:]] = endings[1:] == endings[:-1]
    return recombined
