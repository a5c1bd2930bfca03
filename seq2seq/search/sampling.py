"""Drawing translations at random from the model."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from seq2seq.search.constraints import Constraints
from seq2seq.search.hypothesis import Hypothesis
from seq2seq.search.steps import Steps
from seq2seq.settings.schema import SearchConfig
from seq2seq.text.lang import EOS, SOS


def sample(
    steps: Steps, constraints: Constraints, settings: SearchConfig, seeds: list[list[int]]
) -> list[list[Hypothesis]]:
    """Return `settings.n_best` samples for each sentence.

    Args:
        steps: The model, over a batch of sentences.
        constraints: What may not be written for those sentences.
        settings: The temperature, `top_k` and `top_p`.
        seeds: One for each sentence. Its samples depend on that alone, and not on the batch.
    """
    count = settings.n_best
    device = constraints.max_lengths.device
    most_steps = int(constraints.max_lengths.max()) + 1
    numbers = np.concatenate([_random_numbers(seed, count, most_steps) for seed in seeds])
    uniform = torch.tensor(numbers, dtype=torch.float32, device=device)  # [B * count, T]

    slots = torch.arange(len(uniform), device=device)
    parents = slots // count
    tokens = torch.full_like(slots, SOS)
    history = slots.new_empty(len(slots), 0)
    totals = uniform.new_zeros(len(slots))
    finished = {}
    state = steps.start()
    while len(slots):
        log_probs, state = steps.step(state, parents, tokens, slots, count)
        constraints.apply(log_probs, history, slots // count)
        tokens = _draw(log_probs, uniform[slots, history.size(1)], settings)
        totals = totals + log_probs.gather(1, tokens[:, None])[:, 0]
        for row in (tokens == EOS).nonzero()[:, 0].tolist():
            finished[int(slots[row])] = Hypothesis.scored(
                history[row].tolist(), float(totals[row]), settings.length_penalty
            )
        parents = (tokens != EOS).nonzero()[:, 0]
        history = torch.cat([history, tokens[:, None]], dim=1)[parents]
        slots = slots[parents]
        tokens = tokens[parents]
        totals = totals[parents]
    return [[finished[s * count + n] for n in range(count)] for s in range(len(seeds))]


def _random_numbers(seed: list[int], count: int, length: int) -> NDArray[np.float64]:
    """[count, length]. A sample's numbers depend neither on `count` nor on `length`."""
    generator = np.random.default_rng(seed)
    streams = [generator, *generator.spawn(count - 1)]
    return np.stack([stream.random(length) for stream in streams])


def _draw(log_probs: Tensor, uniform: Tensor, settings: SearchConfig) -> Tensor:
    """One token for each row, by inverting its cumulative distribution at `uniform` [R]."""
    best, tokens = log_probs.topk(min(settings.top_k or log_probs.size(1), log_probs.size(1)))
    probs = (best / settings.temperature).softmax(dim=1)
    if settings.top_p < 1:
        probs = probs * (probs.cumsum(dim=1) - probs < settings.top_p)
    cumulative = probs.cumsum(dim=1)
    picks = (cumulative < uniform[:, None] * cumulative[:, -1:]).sum(dim=1, keepdim=True)
    return tokens.gather(1, picks)[:, 0]
