"""One or more networks as a single model. A network is seen only through `start` and `step`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from seq2seq.search.steps import Floats, Ints, NextTokens, ranks
from seq2seq.text.lang import SOS, UNK

Ids = list[int]  # a sentence, ending with EOS

# The memory of the source is copied without the finished sentences once only this share is live.
_SHRINK_AT = 0.7


class Layout(NamedTuple):
    """How a step's hypotheses stand in a [sentences, width] grid. See `model.fast.grid.Grid`."""

    held: Ints  # the sentences that the state holds for this step
    kept: Ints | None  # if it is to drop some first, the places of these in it
    slots: Ints  # [R], indices into the flattened grid
    width: int

    @classmethod
    def of(cls, sentences: Ints, held: Ints) -> "Layout":
        """Lay out rows of these `sentences`, given the sentences that the state has `held`."""
        columns = ranks(sentences)
        live = sentences[columns == 0]
        kept = None
        if len(live) < _SHRINK_AT * len(held):
            kept = held.searchsorted(live)
            held = live
        width = int(columns.max()) + 1
        return cls(held, kept, held.searchsorted(sentences) * width + columns, width)


class Member(Protocol):
    """One network, as PyTorch or ONNX Runtime runs it."""

    has_attention: bool
    n_outputs: int
    has_shortlist: bool
    next_tokens: type[NextTokens]  # the class that suits the arrays that `step` gives

    def start(self, sources: list[Ids], shortlist: bool) -> tuple[Any, Ints | None]:
        """Encode `sources`, and return the first state.

        With `shortlist`, and if the network has one, `step` gives columns in place of all tokens.
        The second result then has the token of each sentence's each column.
        """

    def step(self, state: Any, parents: Ints, tokens: Ints, layout: Layout) -> tuple[Any, Any, Any]:
        """Do what `Steps.step` does with `state`, `parents` and `tokens`, for rows in `layout`.

        Returns:
            The log-probabilities [R, V], the attention [R, S] or None, and the next state.
        """


class Forced(NamedTuple):
    """What the model makes of a given target (forced decoding)."""

    log_probs: Floats  # [T], of each target token
    attention: Floats | None  # [T, S]


class _State(NamedTuple):
    members: Sequence[Any]
    held: Ints  # the sentences that those states still hold
    attention: Sequence[Any]  # of the last step, or None, from each member


@dataclass
class Ensemble:
    """The `Steps` of a batch of sources. The members' probabilities are averaged.

    With a shortlist, what a search takes for tokens are columns, which `tokens_of` turns into ids.
    """

    members: list[Member]
    sources: list[Ids]
    before_step: Callable[[], None] | None = None
    shortlist: bool = False  # only for a single member
    _column_tokens: Ints | None = None  # [B, columns]

    def start(self) -> _State:
        """As `Steps.start`."""
        started = [member.start(self.sources, self.shortlist) for member in self.members]
        self._column_tokens = started[0][1]
        return _State([state for state, _ in started], np.arange(len(self.sources)), [])

    def tokens_of(self, sentence: int, columns: Ids) -> Ids:
        """Return the ids of the `columns` that a search has chosen for that `sentence`."""
        if self._column_tokens is None:
            return columns
        ids: Ids = self._column_tokens[sentence, columns].tolist()
        return ids

    def step(
        self, state: _State, parents: Ints, tokens: Ints, sentences: Ints
    ) -> tuple[NextTokens, _State]:
        """As `Steps.step`."""
        if self.before_step:
            self.before_step()
        if self._column_tokens is not None:
            tokens = self._column_tokens[sentences, tokens]
        layout = Layout.of(sentences, state.held)
        results = [
            member.step(own, parents, tokens, layout)
            for member, own in zip(self.members, state.members, strict=True)
        ]
        log_probs, attention, states = zip(*results, strict=True)
        return self._average(log_probs), _State(states, layout.held, attention)

    def _average(self, log_probs: Sequence[Any]) -> NextTokens:
        """The log of the mean of the members' probabilities."""
        next_tokens = self.members[0].next_tokens
        # Fine-tuning may have widened an output layer.
        total, *others = sorted(log_probs, key=lambda own: -own.shape[1])
        for other in others:
            size = other.shape[1]
            total[:, :size] = next_tokens.library.logaddexp(total[:, :size], other)
        return next_tokens(total - math.log(len(log_probs)) if others else total)

    def force(self, targets: list[Ids], with_attention: bool) -> list[Forced]:
        """Score the given `targets`, one for each source. `with_attention` adds that, if any."""
        lengths = np.array([len(target) for target in targets])
        tokens = np.full((len(targets), lengths.max() + 1), SOS)
        for row, target in zip(tokens, targets, strict=True):
            row[1 : len(target) + 1] = target
        scores = np.zeros((len(targets), lengths.max()), np.float32)
        weights = None
        if with_attention and any(member.has_attention for member in self.members):
            weights = np.zeros((*scores.shape, max(map(len, self.sources))), np.float32)

        state = self.start()
        live = np.arange(len(targets))
        for position in range(lengths.max()):
            parents = (lengths[live] > position).nonzero()[0]
            live = live[parents]
            following, state = self.step(state, parents, tokens[live, position], live)
            wanted = tokens[live, position + 1]
            wanted[wanted >= following.log_probs.shape[1]] = UNK  # no training target held it
            scores[live, position] = following.of(wanted)
            if weights is not None:
                found = [following.fetched(own) for own in state.attention if own is not None]
                weights[live, position] = sum(found) / len(found)

        results = []
        for row, (source, target) in enumerate(zip(self.sources, targets, strict=True)):
            own = None if weights is None else weights[row, : len(target), : len(source)]
            results.append(Forced(scores[row, : len(target)], own))
        return results


def column_tokens(shortlists: Ints, common: Ints) -> Ints:
    """Put the `common` tokens before each sentence's own tokens in `shortlists` [B, L]."""
    return np.concatenate([np.tile(common, (len(shortlists), 1)), shortlists], axis=1)
