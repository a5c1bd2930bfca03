"""Attention over the source.

To add a kind, here or in a program of your own, subclass `Attention` with a name and write its
`scores`. `model.attention=NAME` then trains, saves and loads it.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from seq2seq.errors import ConfigError
from seq2seq.model.architecture import Architecture
from seq2seq.model.grid import Grid

# The choices of `model.attention`. Each subclass of `Attention` that has a name adds itself.
ATTENTIONS: dict[str, type["Attention"] | None] = {"none": None}


def is_built_in(name: str) -> bool:
    """Return whether the attention of that `name` is defined in this file."""
    kind = ATTENTIONS.get(name)
    return name in ATTENTIONS and (kind is None or kind.__module__ == __name__)


class AttentionMemory(NamedTuple):
    """What the decoder attends to. It is computed once for each sentence."""

    keys: Tensor  # [B, heads, S, H / heads]
    values: Tensor  # [B, heads, S, 3E / heads]
    padding: Tensor  # [B, S]


class Attention(nn.Module):
    """What all kinds of attention share: keys, values, heads, masking and the weighted sum."""

    def __init_subclass__(cls, name: str | None = None) -> None:
        """Make the subclass a choice of `model.attention`, if it is given a `name`."""
        super().__init_subclass__()
        if name and is_built_in(name):
            raise ConfigError(f"The attention {name!r} is built in. Give yours another name.")
        if name:
            ATTENTIONS[name] = cls

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.heads = shape.heads
        self.head_size = shape.hidden_size // shape.heads
        self.key = nn.Linear(shape.encoder_size, shape.hidden_size, bias=False)
        self.value = nn.Linear(shape.encoder_size + shape.embedding_size, 2 * shape.embedding_size)

    def scores(self, queries: Tensor, keys: Tensor) -> Tensor:
        """Say how well each query matches each key, before masking and the softmax.

        Each query must be scored by itself, since in a search the T queries are rival hypotheses.
        To depend on earlier target positions, write `initial_state` and `next_state`. This method
        then takes the state as a third argument, and is called for one position at a time.

        Args:
            queries: [B, heads, T, head_size]
            keys: [B, heads, S, head_size]

        Returns:
            [B, heads, T, S]
        """
        raise NotImplementedError

    def project_queries(self, states: Tensor) -> Tensor:
        """Turn the decoder's `states` [B, T, H] into queries. By default they are the same."""
        return states

    def initial_state(self, keys: Any) -> Tensor | None:
        """Return the state [B, ...] before the first position, given the `keys`; or None."""
        return None

    def next_state(self, state: Tensor, queries: Tensor, weights: Tensor) -> Tensor:
        """Return `state` after a position with these `queries` and `weights` [B, heads, 1, S]."""
        raise NotImplementedError("An attention that has an initial_state also needs a next_state.")

    def memory(self, states: Tensor, embedded: Tensor, padding: Tensor) -> AttentionMemory:
        """Compute keys and values from the encoder's `states` and the `embedded` source."""
        # With the source embeddings in the values, word-for-word translation is easy to learn.
        projected = self.value(torch.cat([states, embedded], dim=2))
        values = torch.cat([projected, embedded], dim=2)
        keys = self.key(states)
        return AttentionMemory(self._split_heads(keys), self._split_heads(values), padding)

    def forward(
        self,
        decoder_states: Tensor,
        memory: AttentionMemory,
        grid: Grid,
        bias: Tensor | None = None,
        state: Tensor | None = None,
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """Attend from `decoder_states` [B, width, H] to `memory`, for the rows of `grid`.

        Any `bias` [B, width, S] is added to the scores of every head.

        Returns:
            The contexts [R, 3E], the weights [R, S] averaged over heads, and the next `state`.
        """
        if state is not None:
            return self._attend_in_order(decoder_states, memory, grid, bias, state)
        queries = self._split_heads(self.project_queries(decoder_states))
        contexts, weights = _weighted_sum(self.scores(queries, memory.keys), bias, memory)
        return grid.grid_to_rows(contexts), grid.grid_to_rows(weights.mean(dim=1)), None

    def _attend_in_order(
        self,
        decoder_states: Tensor,
        memory: AttentionMemory,
        grid: Grid,
        bias: Tensor | None,
        state: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Attend one position at a time, with a copy of the memory for each hypothesis."""
        if not grid.is_padded:
            memory = AttentionMemory(*(part.index_select(0, grid.row_sentences) for part in memory))
        sequences = grid.grid_to_sequences(decoder_states)
        bias = None if bias is None else grid.grid_to_sequences(bias)
        all_contexts, all_weights = [], []
        for position in range(sequences.size(1)):
            here = slice(position, position + 1)
            queries = self._split_heads(self.project_queries(sequences[:, here]))
            scores = self.scores(queries, memory.keys, state)  # type: ignore[call-arg]
            contexts, weights = _weighted_sum(
                scores, None if bias is None else bias[:, here], memory
            )
            state = self.next_state(state, queries, weights)
            all_contexts.append(contexts)
            all_weights.append(weights.mean(dim=1))
        contexts, weights = torch.cat(all_contexts, dim=1), torch.cat(all_weights, dim=1)
        return grid.sequences_to_rows(contexts), grid.sequences_to_rows(weights), state

    def _split_heads(self, x: Tensor) -> Tensor:
        """[B, positions, size] to [B, heads, positions, size / heads]."""
        return x.unflatten(2, (self.heads, -1)).transpose(1, 2)


def _weighted_sum(
    scores: Tensor, bias: Tensor | None, memory: AttentionMemory
) -> tuple[Tensor, Tensor]:
    """Return the contexts [B, T, 3E] and the weights [B, heads, T, S] that `scores` give."""
    if bias is not None:
        scores = scores + bias[:, None]
    weights = scores.masked_fill(memory.padding[:, None, None], -torch.inf).softmax(dim=3)
    return (weights @ memory.values).transpose(1, 2).flatten(2), weights


class DotAttention(Attention, name="dot"):
    """Scaled dot-product attention. As the keys are projected, it is Luong's "general" kind too."""

    def scores(self, queries: Tensor, keys: Tensor) -> Tensor:
        """q · k / √head_size"""
        return queries @ keys.transpose(2, 3) * self.head_size**-0.5


class AdditiveAttention(Attention, name="additive"):
    """Additive attention (Bahdanau et al., 2015)."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__(shape)
        self.energy = nn.Linear(self.head_size, 1, bias=False)
        self.query = nn.Linear(shape.hidden_size, shape.hidden_size)

    def project_queries(self, states: Tensor) -> Tensor:
        """Apply a learnt linear layer to the decoder's `states`."""
        return self.query(states)

    def scores(self, queries: Tensor, keys: Tensor) -> Tensor:
        """v · tanh(q + k)"""
        sums = queries[:, :, :, None] + keys[:, :, None]  # [B, heads, T, S, head_size]
        return self.energy(torch.tanh(sums)).squeeze(4)
