"""A plain pre-norm Transformer (Vaswani et al., 2017; Xiong et al., 2020), as a baseline.

Its width is `model.embedding_size`. `model.encoder_size` and `model.hidden_size` are the sizes of
the feed-forward layers in the encoder and in the decoder. Here D is the width of one head.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from seq2seq.errors import ConfigError
from seq2seq.model.architecture import Architecture, SizePreset
from seq2seq.model.grid import Grid
from seq2seq.model.network import Decoded, Network, State
from seq2seq.settings.schema import ModelConfig
from seq2seq.text.lang import PAD


class KeysAndValues(NamedTuple):
    """What one attention layer attends to. Both are [any, heads, positions, D]."""

    keys: Tensor
    values: Tensor


class MultiHeadAttention(nn.Module):
    """Scaled dot-product attention with several heads."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.heads = shape.heads
        self.query = nn.Linear(shape.embedding_size, shape.embedding_size)
        self.key_value = nn.Linear(shape.embedding_size, 2 * shape.embedding_size)
        self.output = nn.Linear(shape.embedding_size, shape.embedding_size)

    def memory(self, x: Tensor) -> KeysAndValues:
        """Compute the keys and values of `x` [any, positions, E]."""
        return KeysAndValues(*map(self._split_heads, self.key_value(x).chunk(2, dim=2)))

    def forward(self, x: Tensor, memory: KeysAndValues, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """Attend from `x` [any, T, E] to `memory`, except where the mask `hidden` is True.

        Returns:
            The outputs [any, T, E], and the weights [any, heads, T, positions].
        """
        queries = self._split_heads(self.query(x))
        scores = queries @ memory.keys.transpose(2, 3) * queries.size(3) ** -0.5
        weights = scores.masked_fill(hidden, -torch.inf).softmax(dim=3)
        return self.output((weights @ memory.values).transpose(1, 2).flatten(2)), weights

    def _split_heads(self, x: Tensor) -> Tensor:
        return x.unflatten(2, (self.heads, -1)).transpose(1, 2).contiguous()


def _feed_forward(width: int, inner: int) -> nn.Module:
    return nn.Sequential(
        nn.LayerNorm(width), nn.Linear(width, inner), nn.ReLU(), nn.Linear(inner, width)
    )


class EncoderLayer(nn.Module):
    """Self-attention, then a feed-forward layer."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(shape.embedding_size)
        self.attention = MultiHeadAttention(shape)
        self.feed_forward = _feed_forward(shape.embedding_size, shape.encoder_size)
        self.dropout = nn.Dropout(shape.dropout)

    def forward(self, x: Tensor, padding: Tensor) -> Tensor:
        """Transform `x` [B, S, E], whose `padding` mask is [B, 1, 1, S]."""
        normed = self.norm(x)
        attended, _ = self.attention(normed, self.attention.memory(normed), padding)
        x = x + self.dropout(attended)
        return x + self.dropout(self.feed_forward(x))


class DecoderLayer(nn.Module):
    """Attention to the target so far, attention to the source, then a feed-forward layer."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.self_norm = nn.LayerNorm(shape.embedding_size)
        self.self_attention = MultiHeadAttention(shape)
        self.source_norm = nn.LayerNorm(shape.embedding_size)
        self.source_attention = MultiHeadAttention(shape)
        self.feed_forward = _feed_forward(shape.embedding_size, shape.hidden_size)
        self.dropout = nn.Dropout(shape.dropout)

    def attend_to_target(
        self, x: Tensor, cache: KeysAndValues, future: Tensor
    ) -> tuple[Tensor, KeysAndValues]:
        """Let `x` [N, T, E] attend to the `cache` and to itself, but not to the `future`.

        Returns:
            The new `x`, and the cache with its keys and values added.
        """
        normed = self.self_norm(x)
        parts = zip(cache, self.self_attention.memory(normed), strict=True)
        cache = KeysAndValues(*(torch.cat(old_and_new, dim=2) for old_and_new in parts))
        attended, _ = self.self_attention(normed, cache, future)
        return x + self.dropout(attended), cache

    def attend_to_source(
        self, x: Tensor, memory: KeysAndValues, padding: Tensor, grid: Grid
    ) -> tuple[Tensor, Tensor]:
        """Let the rows `x` [R, E] of `grid` attend to `memory`, except its `padding`, and go on.

        Returns:
            The layer's outputs [R, E], and its attention [R, S].
        """
        queries = grid.rows_to_grid(self.source_norm(x))
        attended, weights = self.source_attention(queries, memory, padding)
        x = x + self.dropout(grid.grid_to_rows(attended))
        return x + self.dropout(self.feed_forward(x)), grid.grid_to_rows(weights.mean(dim=1))


def _sizes(width: int, inner: int, layers: tuple[int, int]) -> ModelConfig:
    return ModelConfig(
        embedding_size=width,
        hidden_size=inner,
        encoder_size=inner,
        encoder_layers=layers[0],
        decoder_layers=layers[1],
    )


class Transformer(Network, name="transformer"):
    """The decoder's state is a key-value cache for each of its layers."""

    sizes = (
        SizePreset(0, 0, _sizes(128, 256, layers=(2, 1))),
        SizePreset(2.5e6, 2.5e5, _sizes(128, 384, layers=(3, 2))),
        SizePreset(2e7, 1e6, _sizes(256, 1024, layers=(3, 3))),
        SizePreset(6e8, 2e7, _sizes(512, 2048, layers=(6, 6))),
    )
    warmup_share = 0.1

    def __init__(self, shape: Architecture) -> None:
        super().__init__(shape)
        self.encoder = nn.ModuleList(EncoderLayer(shape) for _ in range(shape.encoder_layers))
        self._decoder_layers = [DecoderLayer(shape) for _ in range(shape.decoder_layers)]
        self.decoder = nn.ModuleList(self._decoder_layers)
        self.encoder_norm = nn.LayerNorm(shape.embedding_size)
        self.decoder_norm = nn.LayerNorm(shape.embedding_size)

    def start(self, packed_source: PackedSequence, source: Tensor) -> State:
        positions = torch.arange(source.size(1), device=source.device)
        x = self.embed_source(source) + self._encoded(positions)
        for layer in self.encoder:
            x = layer(x, _padding_mask(source))
        x = self.encoder_norm(x)
        memory = tuple(layer.source_attention.memory(x) for layer in self._decoder_layers)
        empty = tuple(KeysAndValues(keys[:, :, :0], values[:, :, :0]) for keys, values in memory)
        return State(source, memory, empty)

    def decode(self, tokens: Tensor, state: State, grid: Grid) -> tuple[Decoded, State]:
        """The attention that this returns is that of the last layer."""
        written = state.decoder[0].keys.size(2)
        positions = torch.arange(written + tokens.size(1), device=tokens.device)
        future = positions > positions[written:, None]
        padding = _padding_mask(state.source)
        x = grid.sequences_to_rows(self.embed_target(tokens) + self._encoded(positions[written:]))
        caches = []
        for layer, memory, cache in zip(
            self._decoder_layers, state.memory, state.decoder, strict=True
        ):
            x, cache = layer.attend_to_target(grid.rows_to_sequences(x), cache, future)
            x, attention = layer.attend_to_source(grid.sequences_to_rows(x), memory, padding, grid)
            caches.append(cache)
        return Decoded(self.decoder_norm(x), attention), state._replace(decoder=tuple(caches))

    def _encoded(self, positions: Tensor) -> Tensor:
        """Sines and cosines of `positions` [T], at geometrically spaced frequencies: [T, E]."""
        half = self.shape.embedding_size // 2
        angles = positions[:, None] * 1e-4 ** (torch.arange(half, device=positions.device) / half)
        return torch.cat([angles.sin(), angles.cos()], dim=1)

    @classmethod
    def check(cls, settings: ModelConfig) -> None:
        super().check(settings)
        for key in ("cell", "attention", "input_feeding"):
            if getattr(settings, key) != getattr(ModelConfig(), key):
                raise ConfigError(f"model.{key} is a setting of the LSTM. Leave it out.")
        if (width := settings.embedding_size) and (width % 2 or width % settings.heads):
            raise ConfigError(
                f"model.embedding_size={width} must be even, and a multiple of "
                f"model.heads={settings.heads}. Change one."
            )

    @classmethod
    def weights_per_token(cls, shape: Architecture) -> float:
        width = shape.embedding_size
        in_encoder = shape.encoder_layers * width * (4 * width + 2 * shape.encoder_size)
        in_decoder = shape.decoder_layers * width * (8 * width + 2 * shape.hidden_size)
        return in_encoder + in_decoder


def _padding_mask(source: Tensor) -> Tensor:
    return (source == PAD)[:, None, None]
