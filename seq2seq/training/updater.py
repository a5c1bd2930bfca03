"""One update of the weights. On a GPU, nothing in it waits for the device."""

import logging
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from seq2seq.batching.collate import Batch
from seq2seq.errors import TrainingError
from seq2seq.hardware import autocast_type
from seq2seq.model.loss import smoothed_loss
from seq2seq.model.network import Network
from seq2seq.model.weights import Tensors
from seq2seq.settings.schema import Config
from seq2seq.training.cluster import Cluster
from seq2seq.training.feed import Work, split
from seq2seq.training.graphs import Graphs

log = logging.getLogger(__name__)

_MOST_SKIPS = 20  # in a row; loss scaling may need up to 16 to find its level


class Updater:
    def __init__(self, network: Network, config: Config, cluster: Cluster) -> None:
        self.network, self._settings, self._cluster = network, config.train, cluster
        self._seed, self._device = config.seed, network.output_bias.device
        self._pieces = config.train.accumulate
        self._autocast = autocast_type(config.precision, self._device)
        # Under autocast cuDNN may run an LSTM in fp16 even when asked for bf16.
        fp16 = self._autocast == torch.float16 or bool(
            self._autocast and self._device.type == "cuda"
        )
        self._scaler = torch.amp.GradScaler(self._device.type, enabled=fp16)
        self._parameters = list(network.parameters())
        self._optimizer = _optimizer(network, config.train.weight_decay or 0.0)
        self._exchange = _Exchange(network, cluster) if cluster.size > 1 else None
        self._graphs = Graphs(self._device) if self._can_replay() else None
        zeros = torch.zeros(3, device=self._device)
        self._tally = dict(zip(("loss", "skipped", "streak"), zeros.unbind(), strict=True))

    def _can_replay(self) -> bool:
        """A sampled softmax has no fixed shape, and DDP ties the gradients to its own stream."""
        is_exact, is_alone = self._settings.sampled_softmax == 1, self._cluster.size == 1
        return self._settings.cuda_graphs and self._device.type == "cuda" and is_exact and is_alone

    def update(self, work: Work, step: int, lr: float, softmax_share: float) -> None:
        loss = self._gradient(work, step, softmax_share)
        if self._exchange:
            self._exchange.average(loss)
        for group in self._optimizer.param_groups:
            group["lr"] = lr * group["pace"]
        self._scaler.scale(loss)  # starts the scaler in a process that has had no pair yet
        self._scaler.unscale_(self._optimizer)
        norm = nn.utils.clip_grad_norm_(self._parameters, self._settings.clip)
        bad = ~(norm + loss).isfinite()
        # The fused optimiser skips the update on the device. A scaler tells it so by itself.
        if not self._scaler.is_enabled():
            self._optimizer.found_inf = bad.float()  # type: ignore[attr-defined]
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self._tally["loss"] += loss.masked_fill(bad, 0)
        self._tally["skipped"] += bad
        self._tally["streak"].add_(1).mul_(bad)

    def _gradient(self, work: Work, step: int, softmax_share: float) -> Tensor:
        """Leave this process's gradient on the weights, in more pieces if memory runs out."""
        backward = partial(self._backward, softmax_share=softmax_share)
        run = partial(self._graphs.run, backward) if self._graphs else backward
        # Gradients are averaged over processes, so this makes every real token weigh the same.
        factor = self._cluster.size / work.tokens
        self._reseed(step)
        self._optimizer.zero_grad(set_to_none=not self._graphs)
        loss = torch.zeros((), device=self._device)
        try:
            for piece in split(work.batch, self._pieces) if work.batch else ():
                loss += run(piece.to(self._device), factor)
            return loss
        except torch.OutOfMemoryError as error:
            self._economise(work, error)
        del run  # with the traceback, it held the memory
        return self._gradient(work, step, softmax_share)

    def _economise(self, work: Work, error: torch.OutOfMemoryError) -> None:
        if self._graphs:
            self._graphs = None
            log.warning("Out of memory: from now on batches are packed, without CUDA graphs.")
        elif work.batch and self._pieces < len(work.batch.source):
            self._pieces *= 2
            log.warning(f"Out of memory: from now on each batch goes in {self._pieces} pieces.")
        else:
            raise TrainingError(
                "The device has too little memory for even one pair. Lower max_length, "
                "choose a smaller model, or free the device."
            ) from error

    def _backward(self, batch: Batch, factor: float | Tensor, softmax_share: float) -> Tensor:
        with torch.autocast(self._device.type, self._autocast, enabled=bool(self._autocast)):
            outputs = self.network(batch).outputs
            targets = batch.target.flatten().index_select(0, batch.target_slots)
            weight, bias = self.network.output_layer()
            smoothing = self._settings.label_smoothing
            loss = smoothed_loss(outputs, weight, bias, targets, smoothing, softmax_share)
        self._scaler.scale(loss * factor).backward()
        return loss.detach()

    def _reseed(self, step: int) -> None:
        seed = int(
            np.random.SeedSequence([self._seed, step, self._cluster.rank]).generate_state(1)[0]
        )
        if self._device.type == "cpu":
            torch.default_generator.manual_seed(seed)
        else:
            torch.get_device_module(self._device).manual_seed(seed)

    def take_loss(self) -> tuple[float, int]:
        """The summed loss since the last call, and the number of updates skipped in all."""
        loss = float(self._tally["loss"])
        self._tally["loss"].zero_()
        return loss, int(self._tally["skipped"])

    def check_health(self, step: int) -> None:
        if (streak := int(self._tally["streak"])) >= _MOST_SKIPS:
            raise TrainingError(
                f"The loss has not been finite for {streak} updates in a row, at step {step}. "
                f"Start a new run with train.lr below {self._settings.lr}, or with precision=fp32."
            )

    def state(self) -> Tensors:
        tensors = {f"tally/{name}": value.clone() for name, value in self._tally.items()}
        for name, parameter in self.network.named_parameters():
            tensors[f"weights/{name}"] = parameter
            for key, value in self._optimizer.state[parameter].items():
                tensors[f"{key}/{name}"] = value
        if scaler := self._scaler.state_dict():
            tensors["scaler"] = torch.tensor([scaler["scale"], scaler["_growth_tracker"]])
        return tensors

    def restore(self, tensors: Tensors) -> None:
        self.network.load_state_dict(section(tensors, "weights"))
        for name, parameter in self.network.named_parameters():
            keys = [key for key in ("step", "exp_avg", "exp_avg_sq") if f"{key}/{name}" in tensors]
            self._optimizer.state[parameter] = {
                key: tensors[f"{key}/{name}"].to(self._device, copy=True) for key in keys
            }
        for name, value in section(tensors, "tally").items():
            self._tally[name].copy_(value)
        if "scaler" in tensors and (scaler := self._scaler.state_dict()):
            scale, growth = tensors["scaler"].tolist()
            self._scaler.load_state_dict(scaler | {"scale": scale, "_growth_tracker": int(growth)})


def _optimizer(network: Network, weight_decay: float) -> torch.optim.Optimizer:
    others = [p for name, p in network.named_parameters() if not name.startswith("tables.")]
    groups: list[dict[str, Any]] = [
        {"params": list(network.tables), "pace": 2.0},  # most rows are seldom updated
        {"params": [p for p in others if p.dim() > 1], "pace": 1.0},
        {"params": [p for p in others if p.dim() == 1], "pace": 1.0, "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=weight_decay, fused=True)


def section(tensors: Tensors, name: str) -> Tensors:
    prefix = f"{name}/"
    return {key.removeprefix(prefix): t for key, t in tensors.items() if key.startswith(prefix)}


class _Exchange:
    """Averages gradients with DistributedDataParallel, after a process has all of its own.

    DDP exchanges during a backward pass, so it is given one of its own that adds nothing. A
    process can then run out of memory and retry, or have no pairs, without stranding the others.
    """

    def __init__(self, network: Network, cluster: Cluster) -> None:
        self._cluster = cluster
        with cluster.talking():
            self._group = dist.new_group(backend="nccl" if network.output_bias.is_cuda else "gloo")
            self._parallel = DistributedDataParallel(_Zero(network), process_group=self._group)

    def average(self, loss: Tensor) -> None:
        """Average the gradients and sum `loss`, in place."""
        with self._cluster.talking():
            self._parallel(0.0).backward()
            dist.all_reduce(loss, group=self._group)


class _Zero(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, zero: float) -> Tensor:
        return zero * torch.stack([parameter.sum() for parameter in self.parameters()]).sum()
