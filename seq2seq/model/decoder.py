"""The LSTM that writes the target: a whole known sentence at once, or a step at a time."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from seq2seq.model.attention import Attention, Grid, Memory
from seq2seq.model.dropout import Dropout

_SHORTCUT = 0.3


class DecoderState(NamedTuple):
    hidden: list[Tensor]  # [R, H] for each layer
    cell: list[Tensor]
    feed: Tensor | None  # [R, E]: the last output, under input feeding

    def select(self, rows: Tensor) -> "DecoderState":
        return DecoderState(
            [hidden.index_select(0, rows) for hidden in self.hidden],
            [cell.index_select(0, rows) for cell in self.cell],
            None if self.feed is None else self.feed.index_select(0, rows),
        )


class Decoded(NamedTuple):
    outputs: Tensor  # [R, E], ready for the output layer
    weights: Tensor | None  # [B, heads, width, S], of attention


class Decoder(nn.Module):
    def __init__(
        self,
        embedding_size: int,
        size: int,
        layers: int,
        encoder_size: int,
        attention: Attention | None,
        input_feeding: bool,
        dropout: float,
    ) -> None:
        super().__init__()
        self.input_feeding = input_feeding
        input_size = embedding_size * (2 if input_feeding else 1)
        self.bridge = nn.Linear(encoder_size, 2 * layers * size)
        self.lstms = nn.ModuleList(
            nn.LSTM(size if n else input_size, size, batch_first=True) for n in range(layers)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(size) for _ in range(layers))
        self.attention = attention
        self.widen = nn.Linear(size, 2 * embedding_size)
        self.narrow = nn.Linear(2 * embedding_size, embedding_size)
        self.output_norm = nn.LayerNorm(embedding_size)
        self.dropout = Dropout(dropout)

    def start(self, summary: Tensor) -> DecoderState:
        """The first state, from the encoder's last ones [B, M]."""
        parts = self.bridge(summary).chunk(2 * len(self.lstms), dim=1)
        feed = summary.new_zeros(len(summary), self.narrow.out_features)
        hidden, cell = [part.tanh() for part in parts[::2]], [p.contiguous() for p in parts[1::2]]
        return DecoderState(hidden, cell, feed if self.input_feeding else None)

    def forward(
        self, embedded: Tensor, state: DecoderState, memory: Memory | None, slots: Tensor
    ) -> Decoded:
        """Teacher forcing over `embedded` [B, T, E], with outputs for the tokens at `slots`."""
        if self.input_feeding:
            return self._stepwise(embedded, state, memory, slots)
        x = embedded
        for n, lstm in enumerate(self.lstms):
            start = state.hidden[n][None].float(), state.cell[n][None].float()
            with torch.autocast("cpu", enabled=False):  # many CPUs have no LSTM kernel below fp32
                states, _ = lstm(x.float(), start)
            x = self._after_layer(n, x, states)
        return self._read(x.flatten(0, 1).index_select(0, slots), memory, Grid(slots, x.size(1)))

    def step(
        self, embedded: Tensor, state: DecoderState, memory: Memory | None, grid: Grid
    ) -> tuple[Decoded, DecoderState]:
        """Take one token [R, E] for each row."""
        x = embedded if state.feed is None else torch.cat([embedded, state.feed], dim=1)
        hiddens, cells = [], []
        for n, lstm in enumerate(self.lstms):
            hidden, cell = torch.lstm_cell(x, (state.hidden[n], state.cell[n]), *lstm.parameters())
            x = self._after_layer(n, x, hidden)
            hiddens.append(hidden)
            cells.append(cell)
        decoded = self._read(x, memory, grid)
        return decoded, DecoderState(
            hiddens, cells, decoded.outputs if self.input_feeding else None
        )

    def _after_layer(self, n: int, x: Tensor, states: Tensor) -> Tensor:
        states = self.dropout(self.norms[n](states))
        return x + states if n else states

    def _read(self, states: Tensor, memory: Memory | None, grid: Grid) -> Decoded:
        """Join the top layer's states [R, H] with what they attend to."""
        mixed, shortcut, weights = self.widen(states), 0.0, None
        if self.attention is not None:
            attended, weights = self.attention(states, memory, grid)
            contexts, words = attended.split(mixed.size(1), dim=1)
            # The attended words go straight to the output too (Nguyen and Chiang, 2018).
            mixed, shortcut = mixed + contexts, _SHORTCUT * words
        outputs = self.narrow(self.dropout(nn.functional.gelu(mixed))) + shortcut
        return Decoded(self.output_norm(outputs), weights)

    def _stepwise(
        self, embedded: Tensor, state: DecoderState, memory: Memory | None, slots: Tensor
    ) -> Decoded:
        grid = Grid(torch.arange(len(embedded), device=embedded.device), 1)
        steps = []
        for column in embedded.unbind(1):
            decoded, state = self.step(column, state, memory, grid)
            steps.append(decoded)
        outputs = torch.stack([step.outputs for step in steps], dim=1).flatten(0, 1)
        weights = [step.weights for step in steps if step.weights is not None]
        return Decoded(outputs.index_select(0, slots), torch.cat(weights, 2) if weights else None)
