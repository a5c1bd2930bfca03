"""Replaying the forward and backward pass as a CUDA graph.

An LSTM is hundreds of small kernels, and a GPU runs them far faster than Python launches them. A
graph launches them all at once, but only for the shape that it was captured with. So batches are
padded to a few shapes, and each of those gets a graph.
"""

import gc
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from seq2seq.corpus.collate import Batch
from seq2seq.devices import is_out_of_memory
from seq2seq.model.fast.recurrent import PackedWithPadding
from seq2seq.text.lang import EOS, PAD

# The type of `Trainer.forward_backward`. It returns a batch's loss, and accumulates the gradient of
# that loss times a weight.
ForwardBackward = Callable[[Batch, float | Tensor], Tensor]

MAX_DIFFERENCE = 0.1  # of a replayed step from a plain one; rounding in bf16 gives a few percent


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


class GraphError(Exception):
    """A graph cannot be captured, or gives a wrong result. The step can be taken without one."""


class CudaGraphs:
    """Keeps one CUDA graph for each batch shape. The caller must zero the gradients in place."""

    def __init__(self, device: torch.device, network_to_check: nn.Module | None = None) -> None:
        """With a `network_to_check`, the first batch is also used to check that graphs suit it."""
        self._unchecked = network_to_check
        self._device = device
        self._token_weight = torch.zeros((), device=device)
        self._stream = torch.cuda.Stream(device)
        self._memory_pool = torch.cuda.graph_pool_handle()
        self._captures: dict[tuple[int, int], _Capture] = {}
        gc.collect()  # an old graph that is freed during a capture would abort it

    def run(self, forward_backward: ForwardBackward, batch: Batch, token_weight: float) -> Tensor:
        """Replay the graph for the shape of `batch`, or else capture one. Returns the loss."""
        if self._unchecked:
            _check_replay(self._unchecked, forward_backward, batch, token_weight)
            self._unchecked = None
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
            try:
                with torch.cuda.graph(graph, self._memory_pool, self._stream):
                    captured_loss = forward_backward(inputs.view(batch), self._token_weight)
            except RuntimeError as error:
                if is_out_of_memory(error):
                    raise
                reason = str(error).partition("\n")[0]
                raise GraphError(f"A CUDA graph could not be captured ({reason}).") from error
        self._captures[shape] = _Capture(inputs, graph, captured_loss)
        return loss


def _check_replay(
    network: nn.Module, forward_backward: ForwardBackward, batch: Batch, token_weight: float
) -> None:
    """Raise a `GraphError` unless replaying gives the loss and gradients of the plain, packed step.

    The graph is captured for this check alone, without dropout. The gradients are left at zero.
    """

    def with_gradients(loss: Tensor) -> tuple[Tensor, Tensor]:
        gradients = torch.cat(
            [p.grad.flatten() for p in network.parameters() if p.grad is not None]
        )
        network.zero_grad(set_to_none=False)
        return loss, gradients

    graphs = CudaGraphs(batch.source.device)
    for module in network.modules():
        module.training = isinstance(module, nn.RNNBase)  # else cuDNN has no backward pass
    try:
        plain = with_gradients(forward_backward(batch, token_weight))
        with_gradients(graphs.run(forward_backward, batch, token_weight))  # this captures it
        replayed = with_gradients(graphs.run(forward_backward, batch, token_weight))
    finally:
        network.train()
    for name, expected, found in zip(("loss", "gradient"), plain, replayed, strict=True):
        # In fp16, gradients overflow until the loss scale has settled. They then show nothing.
        difference = float((found - expected).norm() / expected.norm())
        if not difference <= MAX_DIFFERENCE and (name == "loss" or math.isfinite(difference)):
            raise GraphError(f"A CUDA graph's {name} is {difference:.0%} off the plain step's.")
