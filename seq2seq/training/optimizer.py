"""The update: gradient clipping, then the optimiser. One that is not finite is skipped."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from seq2seq.errors import TrainingError
from seq2seq.model.network import Network
from seq2seq.model.weights import Tensors, with_prefix_removed
from seq2seq.settings.schema import TrainConfig
from seq2seq.text.lang import Lang
from seq2seq.training.embedding_optimizer import EmbeddingOptimizer, affix_ids

_MOST_SKIPS = 20  # in a row; loss scaling may need up to 16 to find its level
# The choices of `train.optimizer`. Each must have a fused version, which can skip an update.
_OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adamw": partial(torch.optim.AdamW, betas=(0.9, 0.98)),
    "adam": partial(torch.optim.Adam, betas=(0.9, 0.98)),
    "sgd": torch.optim.SGD,
}
# Embeddings learn faster, because most of their rows are seldom updated.
_TABLE_LR_SCALE = 2.0


class Optimizer:
    """Updates a network's weights. On CUDA, `step` never waits for the device."""

    def __init__(
        self, network: Network, lang: Lang, settings: TrainConfig, scaler: torch.amp.GradScaler
    ) -> None:
        self._parameters = {name: p for name, p in network.named_parameters() if p.requires_grad}
        self._settings = settings
        self._scaler = scaler
        self._parts = _optimizers(self._parameters, lang, settings)
        # Before torch 2.13, fused optimisers on MPS ignore `found_inf`.
        self._skips_on_host = network.device.type != "cuda"
        # Counted on the device: the loss since it was last logged, all skipped updates, and the
        # current streak of them.
        self._tally = {
            name: torch.zeros((), device=network.device) for name in ("loss", "skipped", "streak")
        }

    def zero_grad(self, set_to_none: bool) -> None:
        """Clear the gradients; in place unless `set_to_none`."""
        for part in self._parts:
            part.zero_grad(set_to_none=set_to_none)

    def step(self, number: int, lr: float, loss: Tensor) -> None:
        """Clip the gradients and, if they and `loss` are finite, make update `number` at `lr`."""
        self._scaler.scale(loss)  # initialises the scaler in a process that has had no pair yet
        for part in self._parts:
            self._scaler.unscale_(part)
        not_finite = ~(self._clip_gradients() + loss).isfinite()
        for part in self._parts:
            for group in part.param_groups:
                group["lr"] = lr * group["lr_scale"]
                group["step"] = number
            part.found_inf = not_finite.float()  # type: ignore[attr-defined]
            if not (self._skips_on_host and not_finite):
                part.step()
        self._scaler.update()

        self._tally["loss"] += loss.masked_fill(not_finite, 0)
        self._tally["skipped"] += not_finite
        self._tally["streak"].add_(1).mul_(not_finite)

    def _clip_gradients(self) -> Tensor:
        """Return the norm that they had. torch's `clip_grad_norm_` takes no sparse gradients."""
        gradients = []
        for parameter in self._parameters.values():
            if parameter.grad is not None and parameter.grad.is_sparse:
                parameter.grad = parameter.grad.coalesce()
                gradients.append(parameter.grad.values())
            elif parameter.grad is not None:
                gradients.append(parameter.grad)
        norm = nn.utils.get_total_norm(gradients)
        torch._foreach_mul_(gradients, (self._settings.clip / (norm + 1e-6)).clamp(max=1))
        return norm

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
        for part in self._parts:
            for name, parameter in self._parameters.items():
                for key, value in part.state.get(parameter, {}).items():
                    tensors[f"{key}/{name}"] = value
        return tensors

    def restore(self, tensors: Tensors) -> None:
        """Take the state from a checkpoint's `tensors`."""
        owners = {p: part for part in self._parts for g in part.param_groups for p in g["params"]}
        for path, value in tensors.items():
            key, _, name = path.partition("/")
            if key not in ("weights", "best") and name in self._parameters:
                parameter = self._parameters[name]
                owners[parameter].state[parameter][key] = value.to(parameter.device, copy=True)
        for name, value in with_prefix_removed(tensors, "tally/").items():
            self._tally[name].copy_(value)


def _optimizers(
    parameters: dict[str, nn.Parameter], lang: Lang, settings: TrainConfig
) -> list[torch.optim.Optimizer]:
    """The one that `settings` name, and any of the embedding tables' own."""
    tables = [p for name, p in parameters.items() if name.startswith("embeddings.")]
    others = [p for name, p in parameters.items() if not name.startswith("embeddings.")]
    groups: list[dict[str, Any]] = [
        {"params": [p for p in others if p.dim() > 1], "lr_scale": 1.0},
        {"params": [p for p in others if p.dim() <= 1], "lr_scale": 1.0, "weight_decay": 0.0},
    ]
    table_group = {"params": tables, "lr_scale": _TABLE_LR_SCALE}
    parts: list[torch.optim.Optimizer] = []
    if settings.sparse_embeddings and tables:
        affixes = affix_ids(lang).to(tables[0].device)
        decay = settings.embedding_decay or 0.0
        parts.append(EmbeddingOptimizer([table_group], decay, affixes, settings.affix_lr_scale))
    else:
        groups.append(table_group)
    build = _OPTIMIZERS[settings.optimizer]
    parts.append(build(groups, weight_decay=settings.weight_decay or 0.0, fused=True))
    return [part for part in parts if any(group["params"] for group in part.param_groups)]
