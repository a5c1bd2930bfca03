"""Choosing a faster way to run the forward and backward pass on the device in use."""

from typing import Protocol

import torch
from torch import Tensor

from seq2seq.corpus.collate import Batch
from seq2seq.model.network import Network
from seq2seq.settings.schema import Config
from seq2seq.training.runtime.cuda_graphs import CudaGraphs, FixedShapes, ForwardBackward
from seq2seq.training.runtime.two_threads import TwoThreads, can_halve_batches


class SpeedUp(Protocol):
    """Runs `Trainer.forward_backward`, with the same result, in less time."""

    def run(self, forward_backward: ForwardBackward, batch: Batch, token_weight: float) -> Tensor:
        """Accumulate the gradients of `batch` and return its loss, as `forward_backward` would."""


def choose_speed_up(network: Network, config: Config, processes: int) -> SpeedUp | None:
    """Return the speed-up for the device of `network`, or None if none applies to this run."""
    train = config.train
    device = network.device
    if not train.fast_paths:
        return None
    # A sampled softmax has no fixed shape, and NCCL's background thread may disturb a capture.
    can_capture = train.sampled_softmax == 1 and processes == 1
    if device.type == "cuda" and train.cuda_graphs and can_capture:
        # Scheduled sampling is random even without dropout, so two steps cannot be compared.
        return CudaGraphs(device, network if train.teacher_forcing == 1 else None)
    if device.type == "mps":
        return FixedShapes()
    if can_halve_batches(config, device, torch.get_num_threads()):
        return TwoThreads(network)
    return None
