"""Running one recurrent layer."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from seq2seq.errors import ConfigError
from seq2seq.model.kernels import CellState


class PackedWithPadding(PackedSequence):
    """A packed sequence that holds its padding too, so its shape follows from [B, S] alone."""

    @classmethod
    def of(cls, ids: Tensor) -> "PackedWithPadding":
        """Pack every position of `ids` [B, S]."""
        batch_sizes = torch.full((ids.size(1),), ids.size(0), device="cpu")
        return cls(ids.t().flatten(), batch_sizes)


def is_single_layer(layer: Any, bidirectional: bool) -> bool:
    """Return whether `layer` is one of torch's own, with `bidirectional` and no other option.

    Only such a layer may be replaced by a kernel.
    """
    if type(layer) not in (nn.LSTM, nn.GRU):
        return False
    options = (layer.num_layers, layer.bias, layer.proj_size, layer.bidirectional)
    return options == (1, True, 0, bidirectional)


def run_padded(layer: nn.Module, packed: PackedSequence, padding: Tensor) -> PackedSequence:
    """Compute a bidirectional `layer(packed)` on padded rows, where that is faster.

    Only padded input reaches the fused training kernels of a CPU and of MPS, and only padded input
    has the fixed shape that a CUDA graph needs. Both directions run forwards. For the second, each
    row is first reversed within its own length, so neither reads padding before text.
    """
    # oneDNN keeps a kernel for every shape, which in translating batches comes to hundreds of MB.
    gains_from_padding = (layer.training or len(padding) == 1) and not padding.is_cuda
    has_padding = isinstance(packed, PackedWithPadding)
    if not (is_single_layer(layer, bidirectional=True) and (gains_from_padding or has_padding)):
        if has_padding:
            raise ConfigError(
                f"The encoder's {layer} cannot skip the padding of a batch of fixed shape. "
                "Set train.cuda_graphs=false, or on MPS train.fast_paths=false."
            )
        outputs, _ = layer(packed)
        return outputs

    batch_size, length = padding.shape
    if has_padding:
        places = torch.arange(length * batch_size, device=padding.device)
    else:
        places = (~padding).t().flatten().nonzero()[:, 0]
    # The position and the row of each token, in packed order.
    position = places // batch_size
    row = places % batch_size
    reversed_position = ((~padding).sum(1)[row] - 1 - position) % length

    data = packed.data
    weights: list[Tensor] = list(layer.parameters())
    directions = []
    for order, direction_weights in ((position, weights[:4]), (reversed_position, weights[4:])):
        slots = order * batch_size + row
        padded = data.new_zeros(length * batch_size, data.size(1)).index_copy_(0, slots, data)
        outputs = _run_one_direction(layer, direction_weights, padded.view(length, batch_size, -1))
        directions.append(outputs.flatten(0, 1).index_select(0, slots))
    return packed._replace(data=torch.cat(directions, dim=1))


def _run_one_direction(layer: nn.Module, weights: list[Tensor], inputs: Tensor) -> Tensor:
    """Call the function behind nn.LSTM or nn.GRU on `inputs` [S, B, any]."""
    zeros = weights[1].new_zeros(1, inputs.size(1), weights[1].size(1))
    options: dict[str, Any] = {
        "has_biases": True,
        "num_layers": 1,
        "dropout": 0.0,
        "train": layer.training,
        "bidirectional": False,
        "batch_first": False,
    }
    with torch.autocast("cpu", enabled=False):  # many CPUs have no LSTM kernel below fp32
        if isinstance(layer, nn.LSTM):
            return torch.lstm(inputs.float(), hx=(zeros, zeros), params=weights, **options)[0]
        return torch.gru(inputs.float(), hx=zeros, params=weights, **options)[0]


def unpack(packed: PackedSequence, padding: Tensor) -> Tensor:
    """Compute `pad_packed_sequence` in one look-up, and not one for each position."""
    batch_size, length = padding.shape
    if isinstance(packed, PackedWithPadding):
        padded = packed.data.unflatten(0, (length, batch_size)).transpose(0, 1)
    else:
        places = (~padding).t().flatten().cumsum(0).view(length, batch_size).t() - 1
        padded = packed.data.index_select(0, places.flatten()).view(batch_size, length, -1)
    return padded * ~padding[:, :, None]


def run_one_position(
    layer: nn.Module, inputs: Tensor, state: CellState
) -> tuple[Tensor, CellState]:
    """Run `layer` over `inputs` [N, 1, any], by the function behind nn.LSTMCell or nn.GRUCell."""
    if isinstance(layer, nn.LSTM):
        state = tuple(torch.lstm_cell(inputs.squeeze(1), state, *layer.parameters()))
    else:
        state = (torch.gru_cell(inputs.squeeze(1), state[0], *layer.parameters()),)
    return state[0][:, None], state
