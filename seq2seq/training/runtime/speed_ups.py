"""Ways to run a batch's forward and backward pass that suit one kind of device."""

from typing import Protocol

import torch
from torch import Tensor

from seq2seq.corpus.collate import Batch
from seq2seq.model.network import Network
from seq2seq.settings.schema import Config
from seq2seq.training.runtime.cuda_graphs import CudaGraphs, FixedShapes, ForwardBackward
from seq2seq.training.runtime.two_threads import TwoThreads, can_halve_batches


class SpeedUp(Protocol):
    """Runs the trainer's own `forward_backward`, with the same result, in less time."""

    def run(self, forward_backward: ForwardBackward, batch: Batch, token_weight: float) -> Tensor:
        """Do what `forward_backward(batch, token_weight)` does."""


def choose_speed_up(network: Network, config: Config, processes: int) -> SpeedUp | None:
    """Return what trains `network` faster in so many `processes`, if `config` allows any."""
    train = config.train
    device = network.device
    if not train.fast_paths:
        return None
    # A sampled softmax has no fixed shape, and NCCL's own thread may disturb a capture.
    can_capture = train.sampled_softmax == 1 and processes == 1
    if device.type == "cuda" and train.cuda_graphs and can_capture:
        return CudaGraphs(device)
    if device.type == "mps":
        return FixedShapes()
    if can_halve_batches(config, device, torch.get_num_threads()):
        return TwoThreads(network)
    return None
