"""The weight update: gradient clipping, then the optimiser. Non-finite updates are skipped."""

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

MAX_CONSECUTIVE_SKIPS = 20  # fp16 loss scaling may skip up to 16 updates while it finds its scale
# The choices of `train.optimizer`. Each must have a fused version, which can skip an update.
OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adamw": partial(torch.optim.AdamW, betas=(0.9, 0.98)),
    "adam": partial(torch.optim.Adam, betas=(0.9, 0.98)),
    "sgd": torch.optim.SGD,
}
# Embeddings learn faster, because most of their rows are seldom updated.
EMBEDDING_LR_SCALE = 2.0


class Optimizer:
    """Updates a network's weights. On CUDA, `step` never waits for the device."""

    def __init__(
        self, network: Network, lang: Lang, settings: TrainConfig, scaler: torch.amp.GradScaler
    ) -> None:
        self._parameters = {name: p for name, p in network.named_parameters() if p.requires_grad}
        self._settings = settings
        self._scaler = scaler
        self._optimizers = _build_optimizers(self._parameters, lang, settings)
        # Before torch 2.13, fused optimisers on MPS ignore `found_inf`.
        self._skips_on_host = network.device.type != "cuda"
        # These counters stay on the device: the loss since it was last logged, the number of
        # skipped updates, and how many of the latest updates were skipped in a row.
        self._counters = {
            name: torch.zeros((), device=network.device) for name in ("loss", "skipped", "streak")
        }

    def zero_grad(self, set_to_none: bool) -> None:
        """Set the gradients to None, or else fill them with zeros in place."""
        for optimizer in self._optimizers:
            optimizer.zero_grad(set_to_none=set_to_none)

    def allocate_state(self) -> None:
        """Create the state that torch would create only in the first step.

        A batch is then fitted to the memory that is left, and an update cannot fail half done.
        """
        for optimizer in self._optimizers:
            for parameter in (p for group in optimizer.param_groups for p in group["params"]):
                if not optimizer.state.get(parameter):
                    optimizer.state[parameter] = _initial_state(optimizer, parameter)

    def step(self, number: int, lr: float, loss: Tensor) -> None:
        """Clip the gradients, and apply update `number` unless they or `loss` are not finite."""
        self._scaler.scale(loss)  # initialises the scaler in a process that has had no pair yet
        for optimizer in self._optimizers:
            self._scaler.unscale_(optimizer)
        not_finite = ~(self._clip_gradients() + loss).isfinite()
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["lr"] = lr * group["lr_scale"]
                group["step"] = number
            optimizer.found_inf = not_finite.float()  # type: ignore[attr-defined]
            if not (self._skips_on_host and not_finite):
                optimizer.step()
        self._scaler.update()

        self._counters["loss"] += loss.masked_fill(not_finite, 0)
        self._counters["skipped"] += not_finite
        self._counters["streak"].add_(1).mul_(not_finite)

    def _clip_gradients(self) -> Tensor:
        """Clip the gradients, and return their norm before clipping.

        torch's `clip_grad_norm_` cannot be used, because it does not accept sparse gradients.
        """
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
        loss = float(self._counters["loss"])
        self._counters["loss"].zero_()
        return loss

    @property
    def skipped_updates(self) -> int:
        """How many updates of the whole run were skipped."""
        return int(self._counters["skipped"])

    def stop_if_diverged(self, step: int) -> None:
        """Raise if too many updates in a row, up to `step`, were skipped."""
        if (streak := int(self._counters["streak"])) >= MAX_CONSECUTIVE_SKIPS:
            raise TrainingError(
                f"The loss has not been finite for {streak} updates in a row, at step {step}. "
                f"Start a new run with train.lr below {self._settings.lr}, or with precision=fp32."
            )

    def state(self) -> Tensors:
        """Return the optimiser's state, as tensors for a checkpoint."""
        tensors = {f"tally/{name}": value.clone() for name, value in self._counters.items()}
        for optimizer in self._optimizers:
            for name, parameter in self._parameters.items():
                for key, value in optimizer.state.get(parameter, {}).items():
                    tensors[f"{key}/{name}"] = value
        return tensors

    def restore(self, tensors: Tensors) -> None:
        """Load the optimiser's state from a checkpoint's `tensors`."""
        optimizer_of = {
            parameter: optimizer
            for optimizer in self._optimizers
            for group in optimizer.param_groups
            for parameter in group["params"]
        }
        for path, value in tensors.items():
            key, _, name = path.partition("/")
            if key not in ("weights", "best") and name in self._parameters:
                parameter = self._parameters[name]
                state = optimizer_of[parameter].state[parameter]
                state[key] = value.to(parameter.device, copy=True)
        for name, value in with_prefix_removed(tensors, "tally/").items():
            self._counters[name].copy_(value)


def _initial_state(optimizer: torch.optim.Optimizer, parameter: Tensor) -> dict[str, Tensor]:
    if isinstance(optimizer, EmbeddingOptimizer):
        return optimizer.initial_state(parameter)
    if not isinstance(optimizer, torch.optim.Adam):  # AdamW is a kind of Adam
        return {}
    moments = {name: torch.zeros_like(parameter) for name in ("exp_avg", "exp_avg_sq")}
    return {"step": parameter.new_zeros(()), **moments}


def _build_optimizers(
    parameters: dict[str, nn.Parameter], lang: Lang, settings: TrainConfig
) -> list[torch.optim.Optimizer]:
    """Build the optimiser that `settings` name, and a second one for any sparse embeddings."""
    embeddings = [p for name, p in parameters.items() if name.startswith("embeddings.")]
    others = [p for name, p in parameters.items() if not name.startswith("embeddings.")]
    groups: list[dict[str, Any]] = [
        {"params": [p for p in others if p.dim() > 1], "lr_scale": 1.0},
        {"params": [p for p in others if p.dim() <= 1], "lr_scale": 1.0, "weight_decay": 0.0},
    ]
    embedding_group = {"params": embeddings, "lr_scale": EMBEDDING_LR_SCALE}
    optimizers: list[torch.optim.Optimizer] = []
    if settings.sparse_embeddings and embeddings:
        affixes = affix_ids(lang).to(embeddings[0].device)
        decay = settings.embedding_decay or 0.0
        scale = settings.affix_lr_scale
        optimizers.append(EmbeddingOptimizer([embedding_group], decay, affixes, scale))
    else:
        groups.append(embedding_group)
    build = OPTIMIZERS[settings.optimizer]
    optimizers.append(build(groups, weight_decay=settings.weight_decay or 0.0, fused=True))
    return [
        optimizer
        for optimizer in optimizers
        if any(group["params"] for group in optimizer.param_groups)
    ]
