"""Attention over the source.

To add a kind, here or in a program of your own, subclass `Attention` with a name and write its
`scores`. `model.attention=NAME` then trains, saves and loads it.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from seq2seq.errors import ConfigError
from seq2seq.model.architecture import Architecture
from seq2seq.model.encoder import Encoded

# The choices of `model.attention`. Each subclass of `Attention` that has a name adds itself.
ATTENTIONS: dict[str, type["Attention"] | None] = {"none": None}


def is_built_in(name: str) -> bool:
    """Return whether the attention of that `name` is one of this file's."""
    kind = ATTENTIONS.get(name)
    return name in ATTENTIONS and (kind is None or kind.__module__ == __name__)


class Memory(NamedTuple):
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

    def memory(self, source: Encoded) -> Memory:
        """Compute the keys and values of the encoded `source`."""
        # With the source embeddings in the values, word-for-word translation is easy to learn.
        projected = self.value(torch.cat([source.states, source.embedded], dim=2))
        values = torch.cat([projected, source.embedded], dim=2)
        keys = self.key(source.states)
        return Memory(self._split_heads(keys), self._split_heads(values), source.padding)

    def forward(
        self, states: Tensor, memory: Memory, bias: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Attend from the decoder's `states` [B, T, H] to `memory`.

        Any `bias` [B, T, S] is added to the scores of every head.

        Returns:
            The contexts [B, T, 3E], and the attention weights [B, heads, T, S].
        """
        queries = self._split_heads(self.project_queries(states))
        scores = self.scores(queries, memory.keys)
        if bias is not None:
            scores = scores + bias[:, None]
        weights = scores.masked_fill(memory.padding[:, None, None], -torch.inf).softmax(dim=3)
        contexts = (weights @ memory.values).transpose(1, 2).flatten(2)
        return contexts, weights

    def _split_heads(self, x: Tensor) -> Tensor:
        """[B, N, size] to [B, heads, N, size / heads]."""
        return x.unflatten(2, (self.heads, -1)).transpose(1, 2)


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
