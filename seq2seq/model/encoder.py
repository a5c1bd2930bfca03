"""The bidirectional LSTM that reads the source."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from seq2seq.model.architecture import Architecture
from seq2seq.model.cells import CELLS
from seq2seq.model.fast import kernels


class Encoded(NamedTuple):
    """A batch of source sentences, as the encoder read them."""

    states: Tensor  # [B, S, M]
    summary: Tensor  # [B, M]: the last state of each direction
    embedded: Tensor  # [B, S, E]
    padding: Tensor  # [B, S]


class Encoder(nn.Module):
    """Bidirectional layers with LayerNorm, dropout and residual connections."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        layer = CELLS[shape.cell].layer
        input_sizes = [shape.embedding_size] + [shape.encoder_size] * (shape.encoder_layers - 1)
        # Single layers are stacked because nn.LSTM's own dropout is not reproducible on cuDNN.
        self.lstms = nn.ModuleList(
            layer(input_size, shape.encoder_size // 2, batch_first=True, bidirectional=True)
            for input_size in input_sizes
        )
        self.norms = nn.ModuleList(nn.LayerNorm(shape.encoder_size) for _ in input_sizes)
        self.dropout = nn.Dropout(shape.dropout)
        self.kernels = kernels.PLAIN

    def forward(self, embedded: PackedSequence, padding: Tensor) -> Encoded:
        """Read the packed, `embedded` source, whose `padding` mask is [B, S]."""
        packed = embedded
        for depth, (lstm, norm) in enumerate(zip(self.lstms, self.norms, strict=True)):
            outputs = self.kernels.run_packed(lstm, packed, padding)  # lstm(packed)
            x = self.dropout(norm(outputs.data))
            packed = packed._replace(data=packed.data + x if depth > 0 else x)
        states = self.kernels.unpack(packed, padding)  # pad_packed_sequence(packed): [B, S, M]
        summary = _last_states(states, padding)
        return Encoded(states, summary, self.kernels.unpack(embedded, padding), padding)


def _last_states(states: Tensor, padding: Tensor) -> Tensor:
    """Pick each direction's last state [B, M] from `states` [B, S, M], skipping the `padding`."""
    rows = torch.arange(states.size(0), device=states.device)
    lengths = (~padding).sum(dim=1)
    forwards, backwards = states.chunk(2, dim=2)
    return torch.cat([forwards[rows, lengths - 1], backwards[:, 0]], dim=1)
