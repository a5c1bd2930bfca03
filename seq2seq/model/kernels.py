"""The operations that have a faster version in `fast/`. Here they are torch's own."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

CellState = tuple[Tensor, ...]  # the hidden state and any memory cell, each [N, H]


class Kernels:
    """The plain operations. A module calls them through its `kernels` attribute."""

    def run_packed(
        self, layer: nn.Module, packed: PackedSequence, padding: Tensor
    ) -> PackedSequence:
        """Run a bidirectional `layer` over the `packed` source, whose `padding` mask is [B, S]."""
        outputs, _ = layer(packed)
        return outputs

    def pack(self, padded: Tensor, packed: PackedSequence, padding: Tensor) -> Tensor:
        """Return the values of `padded` [B, S] in the order of the tokens of `packed`."""
        return padded.t()[~padding.t()]

    def unpack(self, packed: PackedSequence, padding: Tensor) -> Tensor:
        """Return the `packed` source as [B, S, any], with zeros where `padding` is True."""
        padded, _ = pad_packed_sequence(packed, batch_first=True)
        return padded

    def run_from(
        self, layer: nn.Module, inputs: Tensor, state: CellState
    ) -> tuple[Tensor, CellState]:
        """Run `layer` over `inputs` [N, T, any] from `state`. Returns its outputs and new state."""
        before = tuple(tensor[None].float() for tensor in state)
        with torch.autocast("cpu", enabled=False):  # many CPUs have no LSTM kernel below fp32
            outputs, after = layer(inputs.float(), before if len(before) > 1 else before[0])
        return outputs, tuple(tensor[0] for tensor in (after if len(before) > 1 else [after]))

    def lookup(self, ids: Tensor, embeddings: Tensor) -> Tensor:
        """Return the rows `ids` of `embeddings`."""
        return nn.functional.embedding(ids, embeddings)

    def log_softmax(self, logits: Tensor) -> Tensor:
        """Normalise each row of `logits`, which may be overwritten."""
        return logits.log_softmax(dim=1)
