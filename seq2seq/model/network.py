"""Embeddings, encoder, decoder and output layer, put together."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from seq2seq.batching.collate import Batch
from seq2seq.errors import ConfigError
from seq2seq.model.architecture import Architecture
from seq2seq.model.attention import ATTENTIONS, Grid, Memory
from seq2seq.model.cells import CELLS
from seq2seq.model.decoder import Decoded, Decoder, DecoderState
from seq2seq.model.encoder import Encoder
from seq2seq.settings.schema import ModelConfig
from seq2seq.text.lang import PAD, SOS

EMBEDDING_SCALE = 0.05  # standard deviation at the start
_MOST_LAYERS = 100
# For each choice of `model.tie`, the number of embedding tables. The source uses the first, the
# target the second if there is one, and the output layer the last.
_TABLE_COUNTS = {"all": 1, "output": 2, "none": 3}


class Network(nn.Module):
    """The encoder-decoder."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.shape = shape
        self.tables = nn.ParameterList(
            EMBEDDING_SCALE * torch.randn(shape.n_words, shape.embedding_size)
            for _ in range(_TABLE_COUNTS[shape.tie])
        )
        self.output_bias = nn.Parameter(torch.zeros(shape.n_words))
        self.source_norm = nn.LayerNorm(shape.embedding_size)
        self.target_norm = nn.LayerNorm(shape.embedding_size)
        self.dropout = nn.Dropout(shape.dropout)
        self.encoder = Encoder(shape)
        self.decoder = Decoder(shape)
        self.output_product: Callable[[Tensor, Tensor, Tensor], Tensor] = nn.functional.linear

    def forward(self, batch: Batch) -> Decoded:
        """Decode each real target token of `batch`, given the true tokens before it."""
        memory, state = self.encode(batch)
        previous_tokens = nn.functional.pad(batch.target[:, :-1], (1, 0), value=SOS)
        return self.decoder(self.embed_target(previous_tokens), state, memory, batch.target_slots)

    def encode(self, batch: Batch) -> tuple[Memory | None, DecoderState]:
        """Read the source of `batch`. Returns attention's memory and the decoder's first state."""
        packed = batch.packed_source
        embedded = packed._replace(data=self.embed_source(packed.data))
        encoded = self.encoder(embedded, padding=batch.source == PAD)
        attention = self.decoder.attention
        memory = attention.memory(encoded) if attention else None
        return memory, self.decoder.initial_state(encoded.summary)

    def step(
        self, tokens: Tensor, state: DecoderState, memory: Memory | None, grid: Grid
    ) -> tuple[Tensor, DecoderState]:
        """Return the log-probabilities [R, V] of what follows `tokens` [R], and the next state.

        `state`, `memory` and `grid` are as for `Decoder.step`.
        """
        decoded, state = self.decoder.step(self.embed_target(tokens), state, memory, grid)
        return self.log_probs(decoded.outputs), state

    def output_layer(self, all_tokens: bool = False) -> tuple[Tensor, Tensor]:
        """Return the output layer's weight [V, E] and bias [V].

        It covers the tokens of the target side, or with `all_tokens` those of the source side too.
        """
        size = self.shape.n_words if all_tokens else self.shape.n_outputs
        return self.output_table[:size], self.output_bias[:size]

    def log_probs(self, outputs: Tensor) -> Tensor:
        """Turn the decoder's `outputs` [R, E] into log-probabilities [R, V]."""
        logits = self.output_product(outputs, *self.output_layer()).float()
        # In search this is the largest tensor, and writing over it saves allocating another.
        return torch.log_softmax(logits, dim=1, out=None if logits.requires_grad else logits)

    def token_parameters(self) -> list[Tensor]:
        """Return the parameters that have a row for each token."""
        return [*self.tables, self.output_bias]

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return self.output_bias.device

    @property
    def source_table(self) -> Tensor:
        """The embeddings of source tokens."""
        return self.tables[0]

    @property
    def target_table(self) -> Tensor:
        """The embeddings of target tokens."""
        return self.tables[0 if self.shape.tie == "all" else 1]

    @property
    def output_table(self) -> Tensor:
        """The table whose first rows are the output layer's weight."""
        return self.tables[-1]

    def embed_source(self, ids: Tensor) -> Tensor:
        """Look up the source tokens `ids`, and normalise their embeddings."""
        return self.dropout(self.source_norm(nn.functional.embedding(ids, self.source_table)))

    def embed_target(self, ids: Tensor) -> Tensor:
        """Look up the target tokens `ids`, and normalise their embeddings."""
        return self.dropout(self.target_norm(nn.functional.embedding(ids, self.target_table)))


def check_architecture(shape: Architecture | ModelConfig) -> None:
    """Refuse a `shape` that no network can have. Sizes that are not chosen yet are skipped."""
    for key, choices in (("attention", ATTENTIONS), ("cell", CELLS)):
        if (choice := getattr(shape, key)) not in choices:
            listing = ", ".join(sorted(choices))
            raise ConfigError(f"model.{key}={choice} is not valid: it must be one of {listing}.")
    for key in ("encoder_layers", "decoder_layers"):
        if (layers := getattr(shape, key) or 0) > _MOST_LAYERS:
            raise ConfigError(f"model.{key}={layers} is over the limit of {_MOST_LAYERS}.")
    if shape.encoder_size and shape.encoder_size % 2:
        raise ConfigError(
            f"model.encoder_size={shape.encoder_size} must be even: it has two directions."
        )
    for key in ("hidden_size", "embedding_size"):
        if (size := getattr(shape, key)) and size % shape.heads:
            raise ConfigError(
                f"model.heads={shape.heads} must divide model.{key}={size}. Change one."
            )
