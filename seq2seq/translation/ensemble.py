"""Several models as one, whose probabilities are the mean of theirs."""

import math
from collections.abc import Callable
from functools import reduce
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from seq2seq.search.next_tokens import Ints, NextTokens
from seq2seq.search.steps import Ids, Item, Result, StepDecoder
from seq2seq.text.lang import PAD

MIN_LOG_PROB = -1e30  # stands in for -inf, which cannot be subtracted from itself


class Union(NamedTuple):
    """The union of the members' shortlists for each of B sentences."""

    tokens: Ints  # [B, columns]
    places: list[Ints] | None  # for each member, where its columns go; None if all lists are alike

    @classmethod
    def of(cls, shortlists: list[Ints], n_outputs: int) -> "Union":
        """Join the members' `shortlists`, each of which has the token of each column."""
        if all(np.array_equal(listed, shortlists[0]) for listed in shortlists):
            return cls(shortlists[0], None)
        rows = np.arange(len(shortlists[0]))[:, None]
        is_listed = np.zeros((len(rows), n_outputs), bool)
        for listed in shortlists:
            is_listed[rows, listed] = True
        # In order of id, the special tokens keep their ids as their columns.
        columns = is_listed.cumsum(axis=1, dtype=np.int32) - 1
        places = [columns[rows, listed] for listed in shortlists]
        tokens = np.full((len(rows), columns.max() + 1), PAD)
        for listed, place in zip(shortlists, places, strict=True):
            tokens[rows, place] = listed
        return cls(tokens, places)

    def spread(self, log_probs: list[Any], sentences: Ints) -> list[Any]:
        """Move each member's `log_probs`, for rows of these `sentences`, to the union's columns."""
        if self.places is None:
            return log_probs
        spread = np.full((len(log_probs), len(sentences), self.tokens.shape[1]), -np.inf, "float32")
        for wide, of_member, place in zip(spread, log_probs, self.places, strict=True):
            np.put_along_axis(wide, place[sentences], of_member, axis=1)
        return list(spread)


class EnsembleState(NamedTuple):
    """What one step of an `Ensemble` hands to the next."""

    members: list[Any]
    union: Union | None = None  # from the first step on, in a search with shortlists


class Ensemble(StepDecoder):
    """Its `members` share a vocabulary, and run in the same library on the same device."""

    def __init__(self, members: list[StepDecoder]) -> None:
        self.members = members
        self.n_outputs = max(member.n_outputs for member in members)
        self.has_attention = any(member.has_attention for member in members)
        self.has_shortlist = all(member.has_shortlist for member in members)
        self.search_batch_tokens = members[0].search_batch_tokens
        self.scoring_batch_tokens = members[0].scoring_batch_tokens
        if members[0].module is not None:
            self.module = [member.module for member in members]

    def start(self, sources: list[Ids], shortlist: bool = False) -> EnsembleState:
        return EnsembleState([member.start(sources, shortlist) for member in self.members])

    def step(
        self, state: EnsembleState, parents: Ints, tokens: Ints, sentences: Ints
    ) -> tuple[NextTokens, EnsembleState]:
        steps = [
            member.step(member_state, parents, tokens, sentences)
            for member, member_state in zip(self.members, state.members, strict=True)
        ]
        found = [next_tokens for next_tokens, _ in steps]
        log_probs = [part.log_probs for part in found]
        union = state.union
        if shortlists := [part.column_tokens for part in found if part.column_tokens is not None]:
            union = union or Union.of(shortlists, self.n_outputs)
            log_probs = union.spread(log_probs, sentences)
        weights = [part.attention for part in found if part.attention is not None]
        mean = type(found[0])(
            _log_mean_exp(log_probs, found[0].library),
            sum(weights) / len(weights) if weights else None,
            union.tokens if union else None,
            sentences,
        )
        return mean, EnsembleState([member_state for _, member_state in steps], union)

    def map_batches(
        self, run: Callable[[list[Item]], list[Result]], batches: list[list[Item]], parallel: bool
    ) -> list[list[Result]]:
        return self.members[0].map_batches(run, batches, parallel)


def _log_mean_exp(parts: list[Any], library: ModuleType) -> Any:
    """Return the log of the mean of the probabilities whose logs are `parts`.

    This is many times faster than NumPy's `logaddexp`, which is not vectorised.
    """
    # Fine-tuning may have widened the output layer of some members.
    widest = max(parts, key=lambda part: part.shape[1])
    for number, part in enumerate(parts):
        if part.shape != widest.shape:
            parts[number] = library.full_like(widest, -math.inf)
            parts[number][:, : part.shape[1]] = part
    peak = reduce(library.maximum, parts).clip(min=MIN_LOG_PROB)
    total = sum(library.exp(part - peak) for part in parts)
    with np.errstate(divide="ignore"):  # no member may write a shortlist's padding
        return library.log(total / len(parts)) + peak
