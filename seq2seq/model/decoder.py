"""The LSTM that writes the target: a whole known sentence at once, or one step at a time."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from seq2seq.model.architecture import Architecture
from seq2seq.model.attention import ATTENTIONS, Grid, Memory
from seq2seq.model.cells import CELLS, CellState

_LEXICAL_WEIGHT = 0.3


class DecoderState(NamedTuple):
    """What the decoder carries from one step to the next, for each of R rows."""

    layers: list[CellState]
    last_output: Tensor | None  # [R, E], under input feeding

    def select(self, rows: Tensor) -> "DecoderState":
        """Keep, repeat or reorder rows by their indices `rows`."""
        layers = [tuple(tensor.index_select(0, rows) for tensor in layer) for layer in self.layers]
        if self.last_output is None:
            return DecoderState(layers, None)
        return DecoderState(layers, self.last_output.index_select(0, rows))


class Decoded(NamedTuple):
    """What the decoder gives for R target positions."""

    outputs: Tensor  # [R, E], the input of the output layer
    attention: Tensor | None  # [B, heads, width, S]


class Decoder(nn.Module):
    """Recurrent layers, then attention, then a feed-forward layer that combines the two."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.cell = CELLS[shape.cell]
        self.input_feeding = shape.input_feeding
        attention_class = ATTENTIONS[shape.attention]
        attention = attention_class(shape) if attention_class else None

        first_size = 2 * shape.embedding_size if shape.input_feeding else shape.embedding_size
        input_sizes = [first_size] + [shape.hidden_size] * (shape.decoder_layers - 1)
        state_size = shape.decoder_layers * self.cell.state_tensors * shape.hidden_size
        self.bridge = nn.Linear(shape.encoder_size, state_size)
        self.lstms = nn.ModuleList(
            self.cell.layer(size, shape.hidden_size, batch_first=True) for size in input_sizes
        )
        self.norms = nn.ModuleList(nn.LayerNorm(shape.hidden_size) for _ in input_sizes)
        self.attention = attention
        self.widen = nn.Linear(shape.hidden_size, 2 * shape.embedding_size)
        self.narrow = nn.Linear(2 * shape.embedding_size, shape.embedding_size)
        self.output_norm = nn.LayerNorm(shape.embedding_size)
        self.dropout = nn.Dropout(shape.dropout)

    def initial_state(self, summary: Tensor) -> DecoderState:
        """Compute the first state from the encoder's `summary` [B, M]."""
        count = self.cell.state_tensors
        parts = self.bridge(summary).chunk(len(self.lstms) * count, dim=1)
        layers = [
            self.cell.initial_state(parts[i : i + count]) for i in range(0, len(parts), count)
        ]
        if self.input_feeding:
            return DecoderState(
                layers, summary.new_zeros(summary.size(0), self.narrow.out_features)
            )
        return DecoderState(layers, None)

    def forward(
        self, embedded: Tensor, state: DecoderState, memory: Memory | None, slots: Tensor
    ) -> Decoded:
        """Decode a known target (teacher forcing).

        Args:
            embedded: The token before each target position, [B, T, E].
            state: From `initial_state`.
            memory: The source to attend to, if the model has attention.
            slots: The real target positions [R], as indices into the flattened [B, T].
        """
        if self.input_feeding:
            return self._forward_by_steps(embedded, state, memory, slots)
        x = embedded
        for depth, lstm in enumerate(self.lstms):
            start = tuple(tensor.float() for tensor in state.layers[depth])
            with torch.autocast("cpu", enabled=False):  # many CPUs have no LSTM kernel below fp32
                outputs = self.cell.run(lstm, x.float(), start)
            x = self._after_layer(depth, x, outputs)
        real_states = x.flatten(0, 1).index_select(0, slots)
        return self._attend(real_states, memory, Grid(slots, width=x.size(1)))

    def step(
        self, embedded: Tensor, state: DecoderState, memory: Memory | None, grid: Grid
    ) -> tuple[Decoded, DecoderState]:
        """Decode one position, and return the next state too.

        Args:
            embedded: The last token of each row, [R, E].
            state: The rows' state before that token.
            memory: The source to attend to, if the model has attention.
            grid: Which sentence each row belongs to.
        """
        x = embedded
        if state.last_output is not None:
            x = torch.cat([embedded, state.last_output], dim=1)
        layers = []
        for depth, lstm in enumerate(self.lstms):
            layer_state = self.cell.step(lstm, x, state.layers[depth])
            x = self._after_layer(depth, x, layer_state[0])
            layers.append(layer_state)
        decoded = self._attend(x, memory, grid)
        return decoded, DecoderState(layers, decoded.outputs if self.input_feeding else None)

    def _after_layer(self, depth: int, inputs: Tensor, outputs: Tensor) -> Tensor:
        outputs = self.dropout(self.norms[depth](outputs))
        return inputs + outputs if depth > 0 else outputs

    def _attend(self, states: Tensor, memory: Memory | None, grid: Grid) -> Decoded:
        """Combine the top layer's `states` [R, H] with what they attend to."""
        hidden = self.widen(states)
        if self.attention is None:
            return Decoded(self.output_norm(self._feed_forward(hidden)), None)
        attended, weights = self.attention(states, memory, grid)
        contexts, source_embeddings = attended.split(hidden.size(1), dim=1)
        # The attended embeddings also go straight to the output (Nguyen and Chiang, 2018).
        outputs = self._feed_forward(hidden + contexts) + _LEXICAL_WEIGHT * source_embeddings
        return Decoded(self.output_norm(outputs), weights)

    def _feed_forward(self, hidden: Tensor) -> Tensor:
        return self.narrow(self.dropout(nn.functional.gelu(hidden)))

    def _forward_by_steps(
        self, embedded: Tensor, state: DecoderState, memory: Memory | None, slots: Tensor
    ) -> Decoded:
        """With input feeding each step needs the output of the last, so they run one by one."""
        grid = Grid(torch.arange(len(embedded), device=embedded.device), width=1)
        steps = []
        for column in embedded.unbind(1):
            decoded, state = self.step(column, state, memory, grid)
            steps.append(decoded)
        outputs = torch.stack([step.outputs for step in steps], dim=1).flatten(0, 1)
        weights = [step.attention for step in steps if step.attention is not None]
        return Decoded(outputs.index_select(0, slots), torch.cat(weights, 2) if weights else None)
