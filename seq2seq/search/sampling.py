"""Drawing translations at random from the model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from seq2seq.search.constraints import Constraints
from seq2seq.search.next_tokens import Floats
from seq2seq.search.rows import Hypothesis, Rows
from seq2seq.search.steps import Step
from seq2seq.settings.schema import SearchConfig
from seq2seq.text.lang import EOS


def sample(
    step: Step,
    state: Any,
    constraints: Constraints,
    settings: SearchConfig,
    seeds: list[list[int]],
    keep_attention: bool = False,
) -> list[list[Hypothesis]]:
    """Return `settings.n_best` samples for each sentence.

    Args:
        step: The `step` method of a `StepDecoder`.
        state: What its `start` gave for a batch of sentences.
        constraints: What may not be written for those sentences.
        settings: The temperature, `top_k` and `top_p`.
        seeds: One for each sentence. Its samples depend on that alone, and not on the batch.
        keep_attention: Whether the samples are to have their attention weights.
    """
    count = settings.n_best
    max_steps = int(constraints.max_lengths.max()) + 1
    uniform = np.concatenate([_random_numbers(seed, count, max_steps) for seed in seeds])
    numbers = np.arange(len(uniform))  # of the samples that are not finished
    live = Rows.empty(numbers // count)
    finished: dict[int, Hypothesis] = {}
    attention: list[Floats] = []
    while len(numbers):
        next_tokens, state = step(state, live.parents, live.last_tokens, live.sentences)
        if keep_attention:
            attention.append(next_tokens.to_numpy(next_tokens.attention))
        constraints.apply(next_tokens, live)
        log_probs, tokens = next_tokens.draw(uniform[numbers, live.length], settings)
        live = live.extended(np.arange(len(numbers)), tokens, live.log_probs + log_probs)
        has_ended = live.last_tokens == EOS
        ended = live.where(has_ended).as_hypotheses(settings.length_penalty, attention)
        finished.update(zip(numbers[has_ended].tolist(), ended, strict=True))
        numbers = numbers[~has_ended]
        live = live.where(~has_ended)
    return [[finished[s * count + n] for n in range(count)] for s in range(len(seeds))]


def _random_numbers(seed: list[int], count: int, length: int) -> NDArray[np.float64]:
    """[count, length]. A sample's numbers depend neither on `count` nor on `length`."""
    generator = np.random.default_rng(seed)
    streams = [generator, *generator.spawn(count - 1)]
    return np.stack([stream.random(length) for stream in streams])
