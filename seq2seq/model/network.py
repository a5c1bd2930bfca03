"""Embeddings, encoder, decoder and output layer, put together."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from seq2seq.batching.collate import Batch
from seq2seq.model.attention import Attention, Grid, Memory
from seq2seq.model.decoder import Decoded, Decoder, DecoderState
from seq2seq.model.dropout import Dropout
from seq2seq.model.encoder import Encoder, unpack
from seq2seq.text.lang import PAD, SOS

EMBEDDING_SCALE = 0.05  # standard deviation at the start


@dataclass(frozen=True)
class Architecture:
    """The `model` settings, all decided, and the size of the vocabulary."""

    n_words: int
    n_outputs: int  # V: the output layer spans only the first ids, those of the target side
    embedding_size: int
    hidden_size: int
    encoder_size: int
    encoder_layers: int
    decoder_layers: int
    attention: str
    heads: int
    input_feeding: bool
    tie: str
    dropout: float


class Network(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.shape = shape
        width = shape.embedding_size
        # Which table serves the source, the target and the output layer.
        self._roles = {"all": (0, 0, 0), "output": (0, 1, 1), "none": (0, 1, 2)}[shape.tie]
        self.tables = nn.ParameterList(
            EMBEDDING_SCALE * torch.randn(shape.n_words, width) for _ in set(self._roles)
        )
        self.output_bias = nn.Parameter(torch.zeros(shape.n_words))
        self.source_norm, self.target_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = Dropout(shape.dropout)
        self.encoder = Encoder(width, shape.encoder_size, shape.encoder_layers, shape.dropout)
        self.decoder = Decoder(
            width,
            shape.hidden_size,
            shape.decoder_layers,
            shape.encoder_size,
            _attention(shape),
            shape.input_feeding,
            shape.dropout,
        )

    def forward(self, batch: Batch) -> Decoded:
        """The decoder's outputs for each real target token, given the tokens before it."""
        memory, state = self.encode(batch)
        previous = nn.functional.pad(batch.target[:, :-1], (1, 0), value=SOS)
        decoded: Decoded = self.decoder(
            self._embed_target(previous), state, memory, batch.target_slots
        )
        return decoded

    def encode(self, batch: Batch) -> tuple[Memory | None, DecoderState]:
        packed, padding = batch.packed_source, batch.source == PAD
        embedded = self._embed(packed.data, self.tables[self._roles[0]], self.source_norm)
        packed = PackedSequence(embedded, packed.batch_sizes)
        states, summary = self.encoder(packed, padding, batch.framed)
        attention = self.decoder.attention
        memory = (
            attention.remember(states, unpack(embedded, padding), padding) if attention else None
        )
        return memory, self.decoder.start(summary)

    def step(
        self, tokens: Tensor, state: DecoderState, memory: Memory | None, grid: Grid
    ) -> tuple[Tensor, DecoderState]:
        """The log-probabilities [R, V] of what follows `tokens` [R]."""
        decoded, state = self.decoder.step(self._embed_target(tokens), state, memory, grid)
        return self.log_probs(decoded.outputs), state

    def output_layer(self) -> tuple[Tensor, Tensor]:
        """Its weight [V, E] and bias [V]."""
        size = self.shape.n_outputs
        return self.tables[self._roles[2]][:size], self.output_bias[:size]

    def log_probs(self, outputs: Tensor) -> Tensor:
        return nn.functional.linear(outputs, *self.output_layer()).float().log_softmax(dim=1)

    def _embed_target(self, ids: Tensor) -> Tensor:
        return self._embed(ids, self.tables[self._roles[1]], self.target_norm)

    def _embed(self, ids: Tensor, table: Tensor, norm: nn.Module) -> Tensor:
        embedded: Tensor = self.dropout(norm(nn.functional.embedding(ids, table)))
        return embedded


def _attention(shape: Architecture) -> Attention | None:
    if shape.attention == "none":
        return None
    width, additive = shape.embedding_size, shape.attention == "additive"
    return Attention(shape.encoder_size, width, shape.hidden_size, 2 * width, shape.heads, additive)
