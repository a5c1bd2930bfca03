"""Several models as one, whose probabilities are the mean of theirs."""

import math
from collections.abc import Callable
from typing import Any

from seq2seq.search.next_tokens import Ints, NextTokens
from seq2seq.search.steps import Ids, Item, Result, StepDecoder


class Ensemble(StepDecoder):
    """Its `members` share a vocabulary, and run in the same library on the same device."""

    def __init__(self, members: list[StepDecoder]) -> None:
        self.members = members
        self.n_outputs = max(member.n_outputs for member in members)
        self.has_attention = any(member.has_attention for member in members)
        self.search_batch_tokens = members[0].search_batch_tokens
        self.scoring_batch_tokens = members[0].scoring_batch_tokens
        if members[0].module is not None:
            self.module = [member.module for member in members]

    def start(self, sources: list[Ids], shortlist: bool = False) -> list[Any]:
        return [member.start(sources) for member in self.members]

    def step(
        self, state: list[Any], parents: Ints, tokens: Ints, sentences: Ints
    ) -> tuple[NextTokens, list[Any]]:
        steps = [
            member.step(member_state, parents, tokens, sentences)
            for member, member_state in zip(self.members, state, strict=True)
        ]
        # Fine-tuning may have widened the output layer of some members.
        widest, *others = sorted((found for found, _ in steps), key=lambda x: -x.log_probs.shape[1])
        total = widest.log_probs
        for other in others:
            size = other.log_probs.shape[1]
            total[:, :size] = widest.library.logaddexp(total[:, :size], other.log_probs)
        weights = [found.attention for found, _ in steps if found.attention is not None]
        attention = sum(weights) / len(weights) if weights else None
        mean = type(widest)(total - math.log(len(steps)), attention)
        return mean, [member_state for _, member_state in steps]

    def map_batches(
        self, run: Callable[[list[Item]], list[Result]], batches: list[list[Item]], parallel: bool
    ) -> list[list[Result]]:
        return self.members[0].map_batches(run, batches, parallel)
