"""The LSTM that writes the target. Training gives it whole sentences, and search one token."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from seq2seq.model.architecture import Architecture
from seq2seq.model.attention import ATTENTIONS, Memory
from seq2seq.model.cells import CELLS
from seq2seq.model.fast import kernels
from seq2seq.model.fast.grid import Grid
from seq2seq.model.output import Decoded

_LEXICAL_WEIGHT = 0.3


class DecoderState(NamedTuple):
    """What the decoder carries from one position to the next."""

    layers: tuple[tuple[Tensor, ...], ...]  # of each, the hidden state and any memory cell: [N, H]
    last_output: Tensor | None  # [N, E], under input feeding


class Decoder(nn.Module):
    """Recurrent layers, then attention, then a feed-forward layer that combines the two."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        cell = CELLS[shape.cell]
        self.input_feeding = shape.input_feeding
        attention_class = ATTENTIONS[shape.attention]
        attention = attention_class(shape) if attention_class else None

        first_size = 2 * shape.embedding_size if shape.input_feeding else shape.embedding_size
        input_sizes = [first_size] + [shape.hidden_size] * (shape.decoder_layers - 1)
        self.state_tensors = cell.state_tensors
        state_size = shape.decoder_layers * cell.state_tensors * shape.hidden_size
        self.bridge = nn.Linear(shape.encoder_size, state_size)
        self.lstms = nn.ModuleList(
            cell.layer(size, shape.hidden_size, batch_first=True) for size in input_sizes
        )
        self.norms = nn.ModuleList(nn.LayerNorm(shape.hidden_size) for _ in input_sizes)
        self.attention = attention
        self.widen = nn.Linear(shape.hidden_size, 2 * shape.embedding_size)
        self.narrow = nn.Linear(2 * shape.embedding_size, shape.embedding_size)
        self.output_norm = nn.LayerNorm(shape.embedding_size)
        self.dropout = nn.Dropout(shape.dropout)
        self.kernels = kernels.PLAIN

    def initial_state(self, summary: Tensor) -> DecoderState:
        """Compute the first state from the encoder's `summary` [B, M]."""
        parts = self.bridge(summary).chunk(len(self.lstms) * self.state_tensors, dim=1)
        layers = []
        for first in range(0, len(parts), self.state_tensors):
            hidden, *memory_cells = parts[first : first + self.state_tensors]
            layers.append((hidden.tanh(), *(cell.contiguous() for cell in memory_cells)))
        no_output = summary.new_zeros(summary.size(0), self.narrow.out_features)
        return DecoderState(tuple(layers), no_output if self.input_feeding else None)

    def forward(
        self, embedded: Tensor, state: DecoderState, memory: Memory | None, grid: Grid
    ) -> tuple[Decoded, DecoderState]:
        """Decode T positions, and return the state after them too.

        Args:
            embedded: The token before each position, [N, T, E]. With input feeding, T is 1.
            state: From `initial_state`, or from the positions before.
            memory: The source to attend to, if the model has attention.
            grid: Leaves out padding, and tells the sentence of each position that is left.
        """
        x = embedded
        if state.last_output is not None:
            x = torch.cat([embedded, state.last_output[:, None]], dim=2)
        layers = []
        for depth, (lstm, norm) in enumerate(zip(self.lstms, self.norms, strict=True)):
            outputs, after = self.kernels.run_from(lstm, x, state.layers[depth])  # lstm(x, state)
            layers.append(after)
            outputs = self.dropout(norm(outputs))
            x = x + outputs if depth > 0 else outputs

        states = grid.real_rows(x)  # [R, H]
        hidden = self.widen(states)  # [R, 2E]
        if self.attention:
            attended, weights = self.attention(grid.by_sentence(states), memory)
            contexts, source_embeddings = grid.as_rows(attended).split(hidden.size(1), dim=1)
            # The attended embeddings also go straight to the output (Nguyen and Chiang, 2018).
            outputs = self._feed_forward(hidden + contexts) + _LEXICAL_WEIGHT * source_embeddings
            attention = grid.as_rows(weights.mean(dim=1))
        else:
            outputs = self._feed_forward(hidden)
            attention = None
        outputs = self.output_norm(outputs)  # [R, E]
        last_output = outputs if self.input_feeding else None
        return Decoded(outputs, attention), DecoderState(tuple(layers), last_output)

    def _feed_forward(self, hidden: Tensor) -> Tensor:
        return self.narrow(self.dropout(nn.functional.gelu(hidden)))
