"""The bidirectional LSTM that reads the source."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from seq2seq.model.dropout import Dropout


class Encoder(nn.Module):
    def __init__(self, input_size: int, size: int, layers: int, dropout: float) -> None:
        super().__init__()
        # Single layers are stacked because nn.LSTM's own dropout is not reproducible on cuDNN.
        self.lstms = nn.ModuleList(
            nn.LSTM(size if n else input_size, size // 2, batch_first=True, bidirectional=True)
            for n in range(layers)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(size) for _ in range(layers))
        self.dropout = Dropout(dropout)

    def forward(
        self, embedded: PackedSequence, padding: Tensor, framed: bool
    ) -> tuple[Tensor, Tensor]:
        """The state at each position [B, S, M], and each direction's last state [B, M]."""
        x = embedded.data
        run = run_packed if padding.is_cuda and not framed else run_padded
        for n, (lstm, norm) in enumerate(zip(self.lstms, self.norms, strict=True)):
            states = self.dropout(norm(run(lstm, PackedSequence(x, embedded.batch_sizes), padding)))
            x = x + states if n else states
        states = unpack(x, padding)
        rows, last = torch.arange(len(states), device=x.device), (~padding).sum(1) - 1
        forwards, backwards = states.chunk(2, dim=2)
        return states, torch.cat([forwards[rows, last], backwards[:, 0]], dim=1)


def run_packed(lstm: nn.Module, packed: PackedSequence, padding: Tensor) -> Tensor:
    """The plain way, which cuDNN fuses. Returns the data of the packed states."""
    states: PackedSequence = lstm(packed)[0]
    return states.data


def run_padded(lstm: nn.Module, packed: PackedSequence, padding: Tensor) -> Tensor:
    """The same result, where only padded input is fast: on a CPU, on MPS and in a CUDA graph.

    Each direction runs forwards, the second over rows that are reversed within their lengths,
    so neither reads padding before text.
    """
    size, length = padding.shape
    if _is_whole(packed.data, padding):
        places = torch.arange(length * size, device=padding.device)
    else:
        places = (~padding).t().flatten().nonzero()[:, 0]
    step, row = places // size, places % size  # of each token, in packed order
    mirrored = ((~padding).sum(1)[row] - 1 - step) % length
    weights: list[Tensor] = list(lstm.parameters())
    halves = []
    for position, direction in ((step, weights[:4]), (mirrored, weights[4:])):
        slots = position * size + row
        x = packed.data.new_zeros(length * size, packed.data.size(1)).index_copy_(
            0, slots, packed.data
        )
        zeros = direction[1].new_zeros(1, size, direction[1].size(1))
        with torch.autocast("cpu", enabled=False):  # many CPUs have no LSTM kernel below fp32
            padded, start = x.view(length, size, -1).float(), (zeros, zeros)
            states, *_ = torch.lstm(
                padded, start, direction, True, 1, 0.0, lstm.training, False, False
            )
        halves.append(states.flatten(0, 1).index_select(0, slots))
    return torch.cat(halves, dim=1)


def unpack(data: Tensor, padding: Tensor) -> Tensor:
    """Packed data as [B, S, ...]; what stands at padded positions is meaningless.

    One look-up, where `pad_packed_sequence` makes a copy for each length, forwards and back.
    """
    if _is_whole(data, padding):
        return data.unflatten(0, (padding.size(1), -1)).transpose(0, 1)
    places = (~padding).t().flatten().cumsum(0).view(padding.size(1), -1).t() - 1
    return data.index_select(0, places.flatten()).view(*padding.shape, -1)


def _is_whole(data: Tensor, padding: Tensor) -> bool:
    """Whether packed data holds every position. In a framed batch, even padding is packed."""
    return len(data) == padding.numel()
