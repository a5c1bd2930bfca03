"""Replaying the forward and backward pass as a CUDA graph.

An LSTM is hundreds of small kernels, and a GPU runs them far faster than Python launches them. A
graph launches them all at once, but only for the shape that it was captured with. So batches are
padded to a few shapes, and each of those gets a graph.
"""

import gc
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from seq2seq.corpus.collate import Batch
from seq2seq.model.fast.recurrent import PackedWithPadding
from seq2seq.text.lang import EOS, PAD

# The type of `Trainer.forward_backward`. It returns a batch's loss, and accumulates the gradient of
# that loss times a weight.
ForwardBackward = Callable[[Batch, float | Tensor], Tensor]


class StaticBatch:
    """The tensors that a graph reads its input from. Each batch is copied into them."""

    def __init__(self, shape: tuple[int, int], device: torch.device) -> None:
        self._source, self._target = torch.empty(2, *shape, dtype=torch.int64, device=device)

    @staticmethod
    def shape_for(batch: Batch) -> tuple[int, int]:
        """Return the rows and the length that `batch` is padded to."""
        length = max(batch.source.size(1), batch.target.size(1))
        return _rounded_up(len(batch.source)), _rounded_up(length)

    def fill(self, batch: Batch) -> None:
        """Copy `batch` in. Padding rows get EOS as their source, since attention needs a token."""
        self._source.fill_(PAD)[:, 0].fill_(EOS)
        self._target.fill_(PAD)
        for static, ids in ((self._source, batch.source), (self._target, batch.target)):
            static[: ids.size(0), : ids.size(1)].copy_(ids)

    def view(self, batch: Batch) -> Batch:
        """Return `batch` as it was copied in. Every position is packed and decoded, even PAD."""
        rows, length = self._source.shape
        return replace(
            batch,
            packed_source=PackedWithPadding.of(self._source),
            source=self._source,
            target=self._target,
            target_slots=torch.arange(rows * length, device=self._target.device),
        )


def _rounded_up(size: int) -> int:
    """Round `size` up to one of 8, 12, 16, 24, 32, 48 and so on."""
    power = 1 << (max(size, 8) - 1).bit_length()
    return power * 3 // 4 if size <= power * 3 // 4 and power > 8 else power


class FixedShapes:
    """Pads batches to the same few shapes, for MPS, which compiles and keeps a graph for each."""

    def run(self, forward_backward: ForwardBackward, batch: Batch, token_weight: float) -> Tensor:
        """Run `forward_backward` on a padded copy of `batch`, and return the loss."""
        padded = StaticBatch(StaticBatch.shape_for(batch), batch.source.device)
        padded.fill(batch)
        return forward_backward(padded.view(batch), token_weight)


@dataclass
class _Capture:
    inputs: StaticBatch
    graph: torch.cuda.CUDAGraph
    loss: Tensor


class CudaGraphs:
    """Keeps one CUDA graph for each batch shape. The caller must zero the gradients in place."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._token_weight = torch.zeros((), device=device)
        self._stream = torch.cuda.Stream(device)
        self._memory_pool = torch.cuda.graph_pool_handle()
        self._captures: dict[tuple[int, int], _Capture] = {}
        gc.collect()  # an old graph that is freed during a capture would abort it

    def run(self, forward_backward: ForwardBackward, batch: Batch, token_weight: float) -> Tensor:
        """Replay the graph for the shape of `batch`, or else capture one. Returns the loss."""
        self._token_weight.fill_(token_weight)
        shape = StaticBatch.shape_for(batch)
        if shape not in self._captures:
            return self._capture(forward_backward, batch, shape)
        capture = self._captures[shape]
        capture.inputs.fill(batch)
        capture.graph.replay()
        return capture.loss.clone()  # the graphs share memory, so the next replay may overwrite it

    def _capture(
        self, forward_backward: ForwardBackward, batch: Batch, shape: tuple[int, int]
    ) -> Tensor:
        """Run one warm-up pass, then capture the graph. Capturing computes nothing."""
        inputs = StaticBatch(shape, self._device)
        graph = torch.cuda.CUDAGraph()
        inputs.fill(batch)
        torch.cuda.synchronize()
        with warnings.catch_warnings(), torch.cuda.stream(self._stream):
            # The encoder's directions run separately, so cuDNN copies their weights. That is cheap.
            warnings.filterwarnings("ignore", "RNN module weights are not part of single")
            loss = forward_backward(inputs.view(batch), self._token_weight)
            with torch.cuda.graph(graph, self._memory_pool, self._stream):
                captured_loss = forward_backward(inputs.view(batch), self._token_weight)
        self._captures[shape] = _Capture(inputs, graph, captured_loss)
        return loss
