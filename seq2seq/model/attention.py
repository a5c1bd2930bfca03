"""Attention over the source, for any number of queries for each sentence."""

from typing import NamedTuple

import torch
from torch import Tensor, nn


class Memory(NamedTuple):
    """What the decoder may look at, computed once for each sentence."""

    keys: Tensor  # [B, heads, S, K]
    values: Tensor  # [B, heads, S, any]
    padding: Tensor  # [B, S]

    def select(self, sentences: Tensor) -> "Memory":
        return Memory(*(field.index_select(0, sentences) for field in self))


class Grid(NamedTuple):
    """Where R rows stand in a [B, width] grid, which tells each row's sentence.

    Rows are target tokens in training and hypotheses in search. Either way they share their
    sentence's memory, and padding or finished hypotheses cost nothing outside attention.
    """

    slots: Tensor  # [R], into the flattened grid
    width: int


class Attention(nn.Module):
    """Scaled dot-product (Vaswani et al., 2017) or additive (Bahdanau et al., 2015)."""

    def __init__(
        self,
        state_size: int,
        embedding_size: int,
        query_size: int,
        size: int,
        heads: int,
        additive: bool,
    ) -> None:
        super().__init__()
        self.heads = heads
        self.key = nn.Linear(state_size, query_size, bias=False)
        self.value = nn.Linear(state_size + embedding_size, size)
        self.energy = nn.Linear(query_size // heads, 1, bias=False) if additive else None
        self.query = nn.Linear(query_size, query_size) if additive else nn.Identity()

    def remember(self, states: Tensor, embedded: Tensor, padding: Tensor) -> Memory:
        # Source embeddings in the values make word-for-word translation easy to learn.
        values = torch.cat([self.value(torch.cat([states, embedded], dim=2)), embedded], dim=2)
        return Memory(self._by_head(self.key(states)), self._by_head(values), padding)

    def forward(self, queries: Tensor, memory: Memory, grid: Grid) -> tuple[Tensor, Tensor]:
        """For queries [R, H]: contexts [R, size + E], and weights [B, heads, width, S]."""
        queries, sentences = self.query(queries), len(memory.padding)
        spread = queries.new_zeros(sentences * grid.width, queries.size(1))
        spread = spread.index_copy_(0, grid.slots, queries).view(sentences, grid.width, -1)
        scores = self._scores(self._by_head(spread), memory.keys)
        weights = scores.masked_fill(memory.padding[:, None, None], -torch.inf).softmax(dim=3)
        contexts = (weights @ memory.values).transpose(1, 2).flatten(2).flatten(0, 1)
        return contexts.index_select(0, grid.slots), weights

    def _scores(self, queries: Tensor, keys: Tensor) -> Tensor:
        if self.energy is None:
            return queries @ keys.transpose(2, 3) * keys.size(3) ** -0.5
        energies: Tensor = self.energy(torch.tanh(queries[:, :, :, None] + keys[:, :, None]))
        return energies.squeeze(4)

    def _by_head(self, x: Tensor) -> Tensor:
        return x.unflatten(2, (self.heads, -1)).transpose(1, 2)
