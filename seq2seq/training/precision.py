"""Mixed precision: autocast for the forward pass, and loss scaling where fp16 needs it."""

import torch
from torch import Tensor

from seq2seq.model.weights import Tensors


class Precision:
    """The `precision` setting on one device. In fp32, every method leaves values as they are."""

    def __init__(self, name: str, device: torch.device) -> None:
        self._device = device
        self._dtype = _autocast_dtype(name, device)
        # Under autocast, cuDNN may run an LSTM in fp16 even when asked for bf16.
        may_use_fp16 = self._dtype == torch.float16 or bool(self._dtype and device.type == "cuda")
        self.scaler = torch.amp.GradScaler(device.type, enabled=may_use_fp16)

    def autocast(self) -> torch.autocast:
        """Return the context for a forward pass."""
        return torch.autocast(self._device.type, self._dtype, enabled=self._dtype is not None)

    def scale(self, loss: Tensor) -> Tensor:
        """Scale `loss` up before the backward pass, so that small fp16 gradients do not vanish."""
        return self.scaler.scale(loss)

    def state(self) -> Tensors:
        """Return what a checkpoint must hold of the loss scale."""
        state = self.scaler.state_dict()
        if not state:
            return {}
        return {"scaler": torch.tensor([state["scale"], state["_growth_tracker"]])}

    def restore(self, tensors: Tensors) -> None:
        """Take the loss scale from a checkpoint's `tensors`, if both it and this run have one."""
        state = self.scaler.state_dict()
        if state and "scaler" in tensors:
            scale, growth = tensors["scaler"].tolist()
            self.scaler.load_state_dict(state | {"scale": scale, "_growth_tracker": int(growth)})


def _autocast_dtype(name: str, device: torch.device) -> torch.dtype | None:
    if name == "auto" and device.type == "cuda":
        has_bf16 = torch.cuda.get_device_capability(device)[0] >= 8
        return torch.bfloat16 if has_bf16 else torch.float16
    return {"bf16": torch.bfloat16, "fp16": torch.float16}.get(name)
