"""Mixed precision: autocast for the forward pass, and loss scaling where fp16 needs it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from seq2seq.model.fast.bf16 import Bf16Products, cpu_has_bf16
from seq2seq.model.weights import Tensors
from seq2seq.settings.schema import Config


def uses_bf16_products(config: Config, device: torch.device) -> bool:
    """Return whether `config` trains on `device` through the CPU's fast path for bf16."""
    is_wanted = config.precision in ("auto", "bf16") and config.train.fast_paths
    return is_wanted and device.type == "cpu" and cpu_has_bf16()


class Precision:
    """The `precision` setting on one device. In fp32, every method leaves values as they are."""

    def __init__(self, config: Config, device: torch.device) -> None:
        self._device = device
        self._uses_bf16_products = uses_bf16_products(config, device)
        self._dtype = _autocast_dtype(config.precision, device)
        # Under autocast, cuDNN may run an LSTM in fp16 even when asked for bf16.
        may_use_fp16 = self._dtype == torch.float16 or bool(self._dtype and device.type == "cuda")
        # It scales the loss up before the backward pass, so that fp16 gradients do not vanish.
        self.scaler = torch.amp.GradScaler(device.type, enabled=may_use_fp16)

    @contextmanager
    def autocast(self) -> Iterator[None]:
        """Enter the context for a forward pass."""
        with ExitStack() as stack:
            if self._uses_bf16_products:
                stack.enter_context(Bf16Products())
            elif self._dtype:
                stack.enter_context(torch.autocast(self._device.type, self._dtype))
                # oneDNN's LSTM fails in 16 bits on a CPU that has no instructions for them.
                stack.enter_context(torch.backends.mkldnn.flags(enabled=False, allow_tf32=None))
            yield

    def state(self) -> Tensors:
        """Return the state of the loss scaling, as tensors for a checkpoint."""
        state = self.scaler.state_dict()
        if not state:
            return {}
        return {"scaler": torch.tensor([state["scale"], state["_growth_tracker"]])}

    def restore(self, tensors: Tensors) -> None:
        """Load the loss scale from a checkpoint's `tensors`, if both it and this run have one."""
        state = self.scaler.state_dict()
        if state and "scaler" in tensors:
            scale, growth = tensors["scaler"].tolist()
            self.scaler.load_state_dict(state | {"scale": scale, "_growth_tracker": int(growth)})


def _autocast_dtype(name: str, device: torch.device) -> torch.dtype | None:
    if name == "auto" and device.type == "cuda":
        has_bf16 = torch.cuda.get_device_capability(device)[0] >= 8
        return torch.bfloat16 if has_bf16 else torch.float16
    return {"bf16": torch.bfloat16, "fp16": torch.float16}.get(name)
