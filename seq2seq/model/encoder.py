"""The bidirectional LSTM that reads the source."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from seq2seq.model.architecture import Architecture
from seq2seq.model.cells import CELLS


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

    def forward(self, embedded: PackedSequence, padding: Tensor) -> Encoded:
        """Read the packed, `embedded` source, whose `padding` mask is [B, S]."""
        packed = embedded
        for depth, lstm in enumerate(self.lstms):
            outputs, _ = lstm(packed)
            packed = packed._replace(data=self.after_layer(depth, packed.data, outputs.data))
        states, _ = pad_packed_sequence(packed, batch_first=True)
        padded_embeddings, _ = pad_packed_sequence(embedded, batch_first=True)
        return Encoded(states, last_states(states, padding), padded_embeddings, padding)

    def after_layer(self, depth: int, inputs: Tensor, outputs: Tensor) -> Tensor:
        """Normalise the `outputs` of layer `depth`, and from the second on add its `inputs`."""
        outputs = self.dropout(self.norms[depth](outputs))
        return inputs + outputs if depth > 0 else outputs


def last_states(states: Tensor, padding: Tensor) -> Tensor:
    """Pick each direction's last state [B, M] from `states` [B, S, M], skipping the `padding`."""
    rows = torch.arange(states.size(0), device=states.device)
    lengths = (~padding).sum(dim=1)
    forwards, backwards = states.chunk(2, dim=2)
    return torch.cat([forwards[rows, lengths - 1], backwards[:, 0]], dim=1)
