"""Fitting a step's batch to the device: in how many pieces, and how each is run."""

import logging
import math
from collections.abc import Callable

import torch
from torch import Tensor

from seq2seq.batching.collate import Batch, split_batch
from seq2seq.errors import TrainingError
from seq2seq.hardware import is_out_of_memory
from seq2seq.training.batches import StepData
from seq2seq.training.cuda_graphs import CudaGraphs, ForwardBackward, StaticBatch
from seq2seq.training.two_threads import TwoThreads

log = logging.getLogger(__name__)

# In a piece of a batch. Linux kills a process that takes too much memory, so it could not retry.
_MOST_CPU_TOKENS = 20_000


class BatchRunner:
    """Runs batches on a device, and uses less memory from the moment that it runs out."""

    def __init__(
        self,
        device: torch.device,
        piece_count: int,
        graphs: CudaGraphs | None,
        pads: bool = False,
        two_threads: TwoThreads | None = None,
    ) -> None:
        """With `pads`, batches are padded to a few shapes, as they always are for `graphs`."""
        self._two_threads = two_threads
        self._pads = pads
        self._device = device
        self._piece_count = piece_count
        self._graphs = graphs

    @property
    def uses_graphs(self) -> bool:
        """Whether batches are replayed as CUDA graphs. If so, gradients must be zeroed in place."""
        return self._graphs is not None

    @property
    def torch_threads(self) -> int | None:
        """How many threads torch should use while it trains. None means all that it has."""
        return self._two_threads.torch_threads if self._two_threads else None

    def pieces(self, data: StepData) -> list[Batch]:
        """Split this process's share of `data` into the batches whose gradients are added up."""
        if data.batch is None:
            return []
        count = self._piece_count
        if self._device.type == "cpu":
            count = max(count, math.ceil(len(data.batch.target_slots) / _MOST_CPU_TOKENS))
        return split_batch(data.batch, count)

    def run(self, forward_backward: ForwardBackward, batch: Batch, token_weight: float) -> Tensor:
        """Move `batch` to the device, and return `forward_backward(batch, token_weight)`."""
        batch = batch.to(self._device)
        if self._graphs:
            return self._graphs.run(forward_backward, batch, token_weight)
        if self._two_threads:
            return self._two_threads.run(lambda half: forward_backward(half, token_weight), batch)
        if self._pads:
            padded = StaticBatch(StaticBatch.shape_for(batch), self._device)
            padded.fill(batch)
            batch = padded.view(batch)
        return forward_backward(batch, token_weight)

    def retrying(self, compute_gradients: Callable[[StepData], Tensor], data: StepData) -> Tensor:
        """Return `compute_gradients(data)`, trying again with less memory until it fits."""
        while True:
            try:
                return compute_gradients(data)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                self._reduce_memory_use(data, error)

    def _reduce_memory_use(self, data: StepData, error: Exception) -> None:
        if self._graphs:
            self._graphs = None
            log.warning("Out of memory: from now on batches are packed, without CUDA graphs.")
        elif data.batch and self._piece_count < len(data.batch.source):
            self._piece_count *= 2
            log.warning(
                f"Out of memory: from now on each batch goes in {self._piece_count} pieces."
            )
        else:
            raise TrainingError(
                "The device has too little memory for even one pair. Lower max_length, "
                "choose a smaller model, or free the device."
            ) from error
