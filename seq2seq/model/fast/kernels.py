"""Giving a network the fast kernels. `train.fast_paths=false` trains with the plain ones."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from seq2seq.model.fast import recurrent
from seq2seq.model.fast.dropout import ByteDropout
from seq2seq.model.kernels import CellState, Kernels
from seq2seq.model.network import Network


@dataclass
class FastKernels(Kernels):
    """Kernels that give the results of the plain ones, in less time."""

    sparse: bool = False  # whether look-ups give gradients for only the rows that they touch

    def run_packed(
        self, layer: nn.Module, packed: PackedSequence, padding: Tensor
    ) -> PackedSequence:
        return recurrent.run_padded(layer, packed, padding)

    def pack(self, padded: Tensor, packed: PackedSequence, padding: Tensor) -> Tensor:
        if isinstance(packed, recurrent.PackedWithPadding):
            return padded.t().flatten()
        return super().pack(padded, packed, padding)

    def unpack(self, packed: PackedSequence, padding: Tensor) -> Tensor:
        return recurrent.unpack(packed, padding)

    def run_from(
        self, layer: nn.Module, inputs: Tensor, state: CellState
    ) -> tuple[Tensor, CellState]:
        if inputs.size(1) > 1 or not recurrent.is_single_layer(layer, bidirectional=False):
            return super().run_from(layer, inputs, state)
        return recurrent.run_one_position(layer, inputs, state)

    def lookup(self, ids: Tensor, embeddings: Tensor) -> Tensor:
        return nn.functional.embedding(ids, embeddings, sparse=self.sparse)

    def log_softmax(self, logits: Tensor) -> Tensor:
        return torch.log_softmax(logits, dim=1, out=None if logits.requires_grad else logits)


def use_kernels(network: nn.Module, kernels: Kernels | None = None) -> None:
    """Have every part of `network` use `kernels`, by default the fast ones, and fast dropout."""
    for module in list(network.modules()):
        if hasattr(module, "kernels"):
            module.kernels = kernels or FastKernels()  # type: ignore[assignment]
        for name, child in module.named_children():
            if type(child) is nn.Dropout:
                setattr(module, name, ByteDropout(child.p).train(child.training))


def use_sparse_gradients(network: Network) -> None:
    """Have the embeddings of `network` get gradients for only the rows that a batch touches."""
    network.kernels = FastKernels(sparse=True)
    for embeddings in network.embeddings:
        if embeddings.requires_grad:
            embeddings.register_hook(_coalesced)


def _coalesced(gradient: Tensor) -> Tensor:
    """With each row once, the gradients of two threads have the same sum in either order."""
    return gradient.coalesce() if gradient.is_sparse else gradient
