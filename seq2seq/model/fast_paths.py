"""Faster versions of the encoder, of dropout and of the output layer in search.

`train.fast_paths=false` trains without them.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from seq2seq.model.encoder import Encoded, Encoder, last_states
from seq2seq.model.network import Network
from seq2seq.model.randomness import generator

_ROW_BLOCK = 32


def use_fast_paths(network: Network) -> None:
    """Replace the parts of `network` that have a faster version. Its weights stay the same."""
    if type(network.encoder) is Encoder and type(network.encoder.lstms[0]) in (nn.LSTM, nn.GRU):
        network.encoder = PaddedEncoder(network.encoder)
    is_x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    if is_x86 and torch.backends.mkldnn.is_available():
        network.output_product = onednn_linear
    for module in list(network.modules()):
        for name, child in module.named_children():
            if type(child) is nn.Dropout:
                setattr(module, name, ByteDropout(child.p).train(child.training))


def onednn_linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`linear` for many rows `x` on a CPU. It needs no pass for the bias, and is faster on AMD's.

    oneDNN compiles a kernel for each shape, so the rows are padded to a few counts.
    """
    is_search_on_cpu = x.device.type == "cpu" and torch.is_inference_mode_enabled()
    if len(x) < 2 * _ROW_BLOCK or x.dtype != torch.float32 or not is_search_on_cpu:
        return nn.functional.linear(x, weight, bias)
    padded = nn.functional.pad(x, (0, 0, 0, -len(x) % _ROW_BLOCK))
    return torch.ops.mkldnn._linear_pointwise(padded, weight, bias, "none", [], "")[: len(x)]


class ByteDropout(nn.Dropout):
    """Dropout that draws one random byte for each unit, which is five times faster on a CPU.

    The rate is thereby rounded to a multiple of 1/256.
    """

    def forward(self, x: Tensor) -> Tensor:
        """Drop units of `x` at random, and scale the others up."""
        if not self.training or not self.p:
            return x
        if x.device.type != "cpu":
            return super().forward(x)
        random_bits = x.new_empty((x.numel() + 7) // 8, dtype=torch.int64)
        random_bits.random_(-(2**63), None, generator=generator())
        noise = random_bits.view(torch.uint8)[: x.numel()].view(x.shape)
        threshold = round(self.p * 256)
        return x * (noise >= threshold).to(x.dtype).mul_(256 / (256 - threshold))


class PackedWithPadding(PackedSequence):
    """A packed sequence that holds its padding too, so that its shape is fixed for a CUDA graph."""


class PaddedEncoder(Encoder):
    """The same function as `Encoder`, computed on padded batches.

    Only padded input reaches the fused kernels of a CPU and of MPS, and only padded input has the
    fixed shape that a CUDA graph needs.
    """

    def __init__(self, plain: Encoder) -> None:
        nn.Module.__init__(self)
        self.lstms = plain.lstms
        self.norms = plain.norms
        self.dropout = plain.dropout
        self.train(plain.training)

    def forward(self, embedded: PackedSequence, padding: Tensor) -> Encoded:
        """As `Encoder.forward`, except that the values at padded positions are arbitrary."""
        cudnn_packs = padding.is_cuda and not isinstance(embedded, PackedWithPadding)
        x = embedded.data
        for depth, lstm in enumerate(self.lstms):
            if cudnn_packs:
                outputs = lstm(embedded._replace(data=x))[0].data
            else:
                outputs = _run_padded(lstm, x, padding)
            x = self.after_layer(depth, x, outputs)
        states = _unpack(x, padding)
        summary = last_states(states, padding)
        return Encoded(states, summary, _unpack(embedded.data, padding), padding)


def _run_padded(layer: nn.Module, data: Tensor, padding: Tensor) -> Tensor:
    """Run a bidirectional `layer` over packed `data`, and return the packed outputs.

    Both directions run forwards over padded rows. For the second, each row is first reversed within
    its own length. So neither direction reads padding before text.
    """
    batch_size, length = padding.shape
    if len(data) == padding.numel():
        places = torch.arange(length * batch_size, device=padding.device)
    else:
        places = (~padding).t().flatten().nonzero()[:, 0]
    # The position and the row of each token, in packed order.
    position = places // batch_size
    row = places % batch_size
    reversed_position = ((~padding).sum(1)[row] - 1 - position) % length

    weights: list[Tensor] = list(layer.parameters())
    directions = []
    for order, own_weights in ((position, weights[:4]), (reversed_position, weights[4:])):
        slots = order * batch_size + row
        padded = data.new_zeros(length * batch_size, data.size(1)).index_copy_(0, slots, data)
        outputs = _run_one_direction(layer, own_weights, padded.view(length, batch_size, -1))
        directions.append(outputs.flatten(0, 1).index_select(0, slots))
    return torch.cat(directions, dim=1)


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


def _unpack(data: Tensor, padding: Tensor) -> Tensor:
    """Packed `data` as [B, S, any], in one look-up; `pad_packed_sequence` takes many."""
    length = padding.size(1)
    if len(data) == padding.numel():
        return data.unflatten(0, (length, -1)).transpose(0, 1)
    places = (~padding).t().flatten().cumsum(0).view(length, -1).t() - 1
    return data.index_select(0, places.flatten()).view(*padding.shape, -1)
