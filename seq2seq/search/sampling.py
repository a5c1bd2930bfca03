"""Drawing translations at random from the model."""

import numpy as np
import torch
from torch import Tensor

from seq2seq.search.steps import Guard, Hypothesis, Steps
from seq2seq.settings.schema import SearchConfig
from seq2seq.text.lang import EOS, SOS


def sample(
    steps: Steps, guard: Guard, settings: SearchConfig, seeds: list[list[int]]
) -> list[list[Hypothesis]]:
    """`n_best` draws for each sentence. They follow from its own seed, not from the batch."""
    draws, device = settings.n_best, guard.limits.device
    shape = (int(guard.limits.max()) + 1, draws)
    dice = np.concatenate([np.random.default_rng(seed).random(shape).T for seed in seeds])
    chance = torch.tensor(dice, dtype=torch.float32, device=device)  # [B * draws, T]
    slots = torch.arange(len(chance), device=device)
    parents, tokens = slots // draws, torch.full_like(slots, SOS)
    history, totals = slots.new_empty(len(slots), 0), chance.new_zeros(len(slots))
    drawn, state = {}, steps.start()
    while len(slots):
        log_probs, state = steps.step(state, parents, tokens, slots, draws)
        guard.apply(log_probs, history, slots // draws)
        tokens = _draw(log_probs, chance[slots, history.size(1)], settings)
        totals = totals + log_probs.gather(1, tokens[:, None])[:, 0]
        for row in (tokens == EOS).nonzero()[:, 0].tolist():
            ended = history[row].tolist(), float(totals[row]), settings.length_penalty
            drawn[int(slots[row])] = Hypothesis.ended(*ended)
        parents = (tokens != EOS).nonzero()[:, 0]
        history = torch.cat([history, tokens[:, None]], dim=1)[parents]
        slots, tokens, totals = slots[parents], tokens[parents], totals[parents]
    return [[drawn[n * draws + draw] for draw in range(draws)] for n in range(len(seeds))]


def _draw(log_probs: Tensor, chance: Tensor, settings: SearchConfig) -> Tensor:
    """One token for each row, by inverting the distribution at `chance` [R]."""
    best, tokens = log_probs.topk(min(settings.top_k or log_probs.size(1), log_probs.size(1)))
    probs = (best / settings.temperature).softmax(dim=1)
    if settings.top_p < 1:
        probs = probs * (probs.cumsum(dim=1) - probs < settings.top_p)
    cumulative = probs.cumsum(dim=1)
    picks = (cumulative < chance[:, None] * cumulative[:, -1:]).sum(dim=1, keepdim=True)
    return tokens.gather(1, picks)[:, 0]
