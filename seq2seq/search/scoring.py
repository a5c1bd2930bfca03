"""Forced decoding: the log-probability of given targets."""

from typing import Any

import numpy as np

from seq2seq.search.next_tokens import Floats
from seq2seq.search.steps import Ids, Step
from seq2seq.text.lang import SOS, UNK


def score_targets(step: Step, state: Any, targets: list[Ids]) -> list[Floats]:
    """Return the log-probability of each token of `targets`, one for each source in `state`."""
    lengths = np.array([len(target) for target in targets])
    tokens = np.full((len(targets), lengths.max() + 1), SOS)
    for row, target in zip(tokens, targets, strict=True):
        row[1 : len(target) + 1] = target
    scores = np.zeros((len(targets), lengths.max()), np.float32)
    live = np.arange(len(targets))
    for position in range(lengths.max()):
        parents = (lengths[live] > position).nonzero()[0]
        live = live[parents]
        next_tokens, state = step(state, parents, tokens[live, position], live)
        wanted = tokens[live, position + 1]
        wanted[wanted >= next_tokens.log_probs.shape[1]] = UNK  # no training target had it
        scores[live, position] = next_tokens.of(wanted)
    return [row[:length] for row, length in zip(scores, lengths, strict=True)]
