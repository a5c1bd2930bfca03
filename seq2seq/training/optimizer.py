"""AdamW with gradient clipping. An update whose loss or gradient is not finite is skipped."""

from typing import Any

import torch
from torch import Tensor, nn

from seq2seq.errors import TrainingError
from seq2seq.model.network import Network
from seq2seq.model.weights import Tensors, with_prefix_removed
from seq2seq.settings.schema import TrainConfig

_MOST_SKIPS = 20  # in a row; loss scaling may need up to 16 to find its level
_ADAM_STATE = ("step", "exp_avg", "exp_avg_sq")


class Optimizer:
    """Updates a network's weights. On CUDA, `step` never waits for the device."""

    def __init__(
        self, network: Network, settings: TrainConfig, scaler: torch.amp.GradScaler
    ) -> None:
        self._parameters = dict(network.named_parameters())
        self._settings = settings
        self._scaler = scaler
        self._adam = torch.optim.AdamW(
            _parameter_groups(network),
            betas=(0.9, 0.98),
            weight_decay=settings.weight_decay or 0.0,
            fused=True,
        )
        # Before torch 2.13, fused AdamW on MPS ignores `found_inf`.
        self._skips_on_host = network.device.type != "cuda"
        # Counted on the device: the loss since it was last logged, all skipped updates, and the
        # current streak of them.
        self._tally = {
            name: torch.zeros((), device=network.device) for name in ("loss", "skipped", "streak")
        }

    def zero_grad(self, set_to_none: bool) -> None:
        """Clear the gradients; in place unless `set_to_none`."""
        self._adam.zero_grad(set_to_none=set_to_none)

    def step(self, lr: float, loss: Tensor) -> None:
        """Clip the gradients and, if they and `loss` are finite, update at the rate `lr`."""
        for group in self._adam.param_groups:
            group["lr"] = lr * group["lr_scale"]
        self._scaler.scale(loss)  # initialises the scaler in a process that has had no pair yet
        self._scaler.unscale_(self._adam)
        norm = nn.utils.clip_grad_norm_(self._parameters.values(), self._settings.clip)
        not_finite = ~(norm + loss).isfinite()
        # Fused AdamW skips the update on the device if `found_inf` is set. A scaler sets it itself.
        if not self._scaler.is_enabled():
            self._adam.found_inf = not_finite.float()  # type: ignore[attr-defined]
        if not (self._skips_on_host and not_finite):
            self._scaler.step(self._adam)
        self._scaler.update()

        self._tally["loss"] += loss.masked_fill(not_finite, 0)
        self._tally["skipped"] += not_finite
        self._tally["streak"].add_(1).mul_(not_finite)

    def take_summed_loss(self) -> float:
        """Return the sum of the finite losses since the last call."""
        loss = float(self._tally["loss"])
        self._tally["loss"].zero_()
        return loss

    @property
    def skipped_updates(self) -> int:
        """How many updates of the whole run were skipped."""
        return int(self._tally["skipped"])

    def stop_if_diverged(self, step: int) -> None:
        """Raise if too many updates in a row, up to `step`, were skipped."""
        if (streak := int(self._tally["streak"])) >= _MOST_SKIPS:
            raise TrainingError(
                f"The loss has not been finite for {streak} updates in a row, at step {step}. "
                f"Start a new run with train.lr below {self._settings.lr}, or with precision=fp32."
            )

    def state(self) -> Tensors:
        """Return what a checkpoint must hold of the optimiser."""
        tensors = {f"tally/{name}": value.clone() for name, value in self._tally.items()}
        for name, parameter in self._parameters.items():
            for key, value in self._adam.state[parameter].items():
                tensors[f"{key}/{name}"] = value
        return tensors

    def restore(self, tensors: Tensors) -> None:
        """Take the state from a checkpoint's `tensors`."""
        for name, parameter in self._parameters.items():
            self._adam.state[parameter] = {
                key: tensors[f"{key}/{name}"].to(parameter.device, copy=True)
                for key in _ADAM_STATE
                if f"{key}/{name}" in tensors
            }
        for name, value in with_prefix_removed(tensors, "tally/").items():
            self._tally[name].copy_(value)


def _parameter_groups(network: Network) -> list[dict[str, Any]]:
    others = [p for name, p in network.named_parameters() if not name.startswith("tables.")]
    return [
        # Embeddings learn twice as fast, because most of their rows are seldom updated.
        {"params": list(network.tables), "lr_scale": 2.0},
        {"params": [p for p in others if p.dim() > 1], "lr_scale": 1.0},
        {"params": [p for p in others if p.dim() <= 1], "lr_scale": 1.0, "weight_decay": 0.0},
    ]
