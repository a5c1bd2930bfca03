"""Replaying the forward and backward pass as a CUDA graph.

An LSTM is hundreds of small kernels, and a GPU runs them far faster than Python launches them. A
graph launches them all at once, but only for the shape that it was recorded with. So batches are
padded to a few shapes, and each of those gets a graph.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence

from seq2seq.batching.collate import Batch
from seq2seq.text.lang import EOS, PAD

# Adds the gradient of a batch's loss, times a factor, to the weights' own. Returns the loss.
Backward = Callable[[Batch, Tensor], Tensor]


class Frame:
    """Tensors of one shape that batches are copied into."""

    def __init__(self, shape: tuple[int, int], device: torch.device) -> None:
        self._sides = torch.empty(2, *shape, dtype=torch.int64, device=device)

    @staticmethod
    def shape_for(batch: Batch) -> tuple[int, int]:
        length = max(batch.source.size(1), batch.target.size(1))
        return _rounded_up(len(batch.source)), _rounded_up(length)

    def fill(self, batch: Batch) -> None:
        """Spare rows get a source, since attention needs one, and no target."""
        self._sides.fill_(PAD)[0, :, 0].fill_(EOS)
        for side, ids in zip(self._sides, (batch.source, batch.target), strict=True):
            side[: ids.size(0), : ids.size(1)].copy_(ids)

    def view(self, batch: Batch) -> Batch:
        """`batch` as it stands in the frame: every position is packed and has a slot, even PAD."""
        source, target = self._sides
        rows = torch.full((source.size(1),), len(source), device="cpu")
        return replace(
            batch,
            packed_source=PackedSequence(source.t().flatten(), rows),
            source=source,
            target=target,
            target_slots=torch.arange(target.numel(), device=target.device),
            framed=True,
        )


def _rounded_up(size: int) -> int:
    """The next of 8, 12, 16, 24, 32, 48 and so on."""
    power = 1 << (max(size, 8) - 1).bit_length()
    return power * 3 // 4 if size <= power * 3 // 4 and power > 8 else power


@dataclass
class _Recording:
    frame: Frame
    graph: torch.cuda.CUDAGraph
    loss: Tensor


class Graphs:
    """Runs `backward` by replay. The gradients must stay where they are: zero them in place."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._factor = device, torch.zeros((), device=device)
        self._stream, self._memory = torch.cuda.Stream(device), torch.cuda.graph_pool_handle()
        self._recordings: dict[tuple[int, int], _Recording] = {}

    def run(self, backward: Backward, batch: Batch, factor: float) -> Tensor:
        self._factor.fill_(factor)
        shape = Frame.shape_for(batch)
        if shape not in self._recordings:
            return self._record(backward, batch, shape)
        recording = self._recordings[shape]
        recording.frame.fill(batch)
        recording.graph.replay()
        return recording.loss.clone()  # the graphs share their memory

    def _record(self, backward: Backward, batch: Batch, shape: tuple[int, int]) -> Tensor:
        """Do the work once, which readies the libraries, and then record it, which does none."""
        frame, graph = Frame(shape, self._device), torch.cuda.CUDAGraph()
        frame.fill(batch)
        torch.cuda.synchronize()
        with warnings.catch_warnings(), torch.cuda.stream(self._stream):
            # The encoder's directions run apart, so cuDNN copies each one's weights: it is cheap.
            warnings.filterwarnings("ignore", "RNN module weights are not part of single")
            loss = backward(frame.view(batch), self._factor)
            with torch.cuda.graph(graph, self._memory, self._stream):
                recorded = backward(frame.view(batch), self._factor)
        self._recordings[shape] = _Recording(frame, graph, recorded)
        return loss
