"""The operations that have a fast version. `train.fast_paths=false` trains with the plain ones."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from seq2seq.model.fast import cross_entropy, products, recurrent
from seq2seq.model.fast.dropout import ByteDropout
from seq2seq.model.fast.recurrent import CellState


class Kernels(NamedTuple):
    """One version of each operation."""

    # Run a bidirectional layer over a packed source, given its padding mask [B, S].
    run_packed: Callable[[nn.Module, PackedSequence, Tensor], PackedSequence]
    # Turn a packed source into [B, S, any], with zeros where the mask is True.
    unpack: Callable[[PackedSequence, Tensor], Tensor]
    # Run a layer over inputs [N, T, any] from a state. Gives its outputs, and the state after them.
    run_from: Callable[[nn.Module, Tensor, CellState], tuple[Tensor, CellState]]
    lookup: Callable[[Tensor, Tensor], Tensor]  # of ids, in a table
    linear: Callable[[Tensor, Tensor, Tensor], Tensor]
    log_softmax: Callable[[Tensor], Tensor]  # it may write over its input
    cross_entropy: Callable[..., Tensor]  # of an output layer; see `cross_entropy.py`


def _run_packed(layer: nn.Module, packed: PackedSequence, _padding: Tensor) -> PackedSequence:
    outputs, _ = layer(packed)
    return outputs


def _unpack(packed: PackedSequence, _padding: Tensor) -> Tensor:
    padded, _ = pad_packed_sequence(packed, batch_first=True)
    return padded


def _log_softmax(logits: Tensor) -> Tensor:
    return logits.log_softmax(dim=1)


PLAIN = Kernels(
    run_packed=_run_packed,
    unpack=_unpack,
    run_from=recurrent.run_from,
    lookup=functional.embedding,
    linear=functional.linear,
    log_softmax=_log_softmax,
    cross_entropy=cross_entropy.plain,
)
FAST = Kernels(
    run_packed=recurrent.run_padded,
    unpack=recurrent.unpack,
    run_from=recurrent.run_from_or_step,
    lookup=functional.embedding,
    linear=products.onednn_linear,
    log_softmax=products.log_softmax_in_place,
    cross_entropy=cross_entropy.fused,
)


def use_kernels(network: nn.Module, kernels: Kernels = FAST) -> None:
    """Have every part of `network` use `kernels`, and fast dropout. Its weights stay the same."""
    for module in list(network.modules()):
        if hasattr(module, "kernels"):
            module.kernels = kernels  # type: ignore[assignment]
        for name, child in module.named_children():
            if type(child) is nn.Dropout:
                setattr(module, name, ByteDropout(child.p).train(child.training))
