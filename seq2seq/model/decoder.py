"""The LSTM that writes the target. Training gives it whole sentences, and search one token."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from seq2seq.model.architecture import Architecture
from seq2seq.model.attention import ATTENTIONS, Memory
from seq2seq.model.cells import CELLS
from seq2seq.model.coverage import Coverage, CoverageMemory
from seq2seq.model.encoder import Encoded
from seq2seq.model.fast import kernels
from seq2seq.model.fast.grid import Grid
from seq2seq.model.lexicon import TokenLexicon
from seq2seq.model.output import Decoded

_LEXICAL_WEIGHT = 0.3

LayerStates = tuple[tuple[Tensor, ...], ...]  # each one's hidden state and any memory cell: [N, H]


class DecoderState(NamedTuple):
    """What the decoder carries from one position to the next."""

    layers: LayerStates
    last_output: Tensor | None  # [N, E], under input feeding
    coverage: Tensor | None  # [N, S]: how much of each source token has been translated


class DecoderMemory(NamedTuple):
    """What the decoder reads of the source. It is computed once for each sentence."""

    attention: Memory | None
    coverage: CoverageMemory | None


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
        self.coverage = Coverage(shape) if shape.coverage else None
        self.dropout = nn.Dropout(shape.dropout)
        self.kernels = kernels.PLAIN

    def memory(self, ids: Tensor, source: Encoded, lexicon: TokenLexicon | None) -> DecoderMemory:
        """Prepare to read the source `ids` [B, S], which were encoded as `source`."""
        return DecoderMemory(
            self.attention.memory(source) if self.attention else None,
            self.coverage.memory(ids, source, lexicon) if self.coverage else None,
        )

    def initial_state(self, source: Encoded) -> DecoderState:
        """Compute the first state from the encoded `source`."""
        summary = source.summary
        parts = self.bridge(summary).chunk(len(self.lstms) * self.state_tensors, dim=1)
        layers = []
        for first in range(0, len(parts), self.state_tensors):
            hidden, *memory_cells = parts[first : first + self.state_tensors]
            layers.append((hidden.tanh(), *(cell.contiguous() for cell in memory_cells)))
        no_output = summary.new_zeros(summary.size(0), self.narrow.out_features)
        return DecoderState(
            layers=tuple(layers),
            last_output=no_output if self.input_feeding else None,
            coverage=summary.new_zeros(source.padding.shape) if self.coverage else None,
        )

    def forward(
        self,
        tokens: Tensor,
        embedded: Tensor,
        state: DecoderState,
        memory: DecoderMemory,
        grid: Grid,
    ) -> tuple[Decoded, DecoderState]:
        """Decode T positions, and return the state after them too.

        Args:
            tokens: The token before each position, [N, T]. With input feeding, T is 1.
            embedded: Their embeddings, [N, T, E].
            state: From `initial_state`, or from the positions before.
            memory: The source.
            grid: Leaves out padding, and tells the sentence of each position that is left.
        """
        x = embedded
        if self.coverage and memory.coverage:
            # The LSTM reads each token together with the source state that it translates.
            alignment = self.coverage.align(tokens, embedded, memory.coverage, grid)
            x = x + grid.gather(alignment @ memory.coverage.states)
        if state.last_output is not None:
            x = torch.cat([x, state.last_output[:, None]], dim=2)
        x, layers = self._run_layers(x, state.layers)
        state = state._replace(layers=layers)

        hidden = self.widen(grid.real_rows(x))  # [R, 2E]
        if self.attention:
            queries = grid.spread(x)  # [B, width, H]
            bias = None
            if self.coverage and memory.coverage and state.coverage is not None:
                coverage = state.coverage[:, None] + grid.gather(alignment).cumsum(dim=1)
                bias = self.coverage.attention_bias(
                    queries, alignment, grid.spread(coverage), memory.coverage
                )
                state = state._replace(coverage=coverage[:, -1])
            attended, weights = self.attention(queries, memory.attention, bias)
            contexts, source_embeddings = grid.as_rows(attended).split(hidden.size(1), dim=1)
            # The attended embeddings also go straight to the output (Nguyen and Chiang, 2018).
            outputs = self._feed_forward(hidden + contexts) + _LEXICAL_WEIGHT * source_embeddings
            attention = grid.as_rows(weights.mean(dim=1))
        else:
            outputs = self._feed_forward(hidden)
            attention = None
        outputs = self.output_norm(outputs)  # [R, E]
        if self.input_feeding:
            state = state._replace(last_output=outputs)
        return Decoded(outputs, attention), state

    def _run_layers(self, x: Tensor, before: LayerStates) -> tuple[Tensor, LayerStates]:
        """Run the recurrent layers over `x` [N, T, any]. Returns [N, T, H] and their new states."""
        layers = []
        for depth, (lstm, norm) in enumerate(zip(self.lstms, self.norms, strict=True)):
            outputs, after = self.kernels.run_from(lstm, x, before[depth])  # lstm(x, state)
            layers.append(after)
            outputs = self.dropout(norm(outputs))
            x = x + outputs if depth > 0 else outputs
        return x, tuple(layers)

    def _feed_forward(self, hidden: Tensor) -> Tensor:
        return self.narrow(self.dropout(nn.functional.gelu(hidden)))
