"""An NVIDIA card, simulated on the CPU, so that the code for a GPU runs in every test run.

Tensors "on the card" are CPU tensors whose storage is marked. As on a real card, it is an error to
mix them with others, to call `.numpy()` on them, or to wait for one while a graph is captured. A
graph replays the operations that it recorded, on the same tensors. Not simulated: cuDNN, mixed
precision, streams, and running out of memory.
"""

import weakref
from contextlib import ExitStack, contextmanager, nullcontext
from functools import wraps
from types import SimpleNamespace
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

CUDA = torch.device("cuda", 0)
WAITING = {"item", "tolist", "nonzero", "equal", "__bool__", "__int__", "__float__", "__index__"}
MAY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "_pad_packed_sequence"}


def tensors_in(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, Tensor)]


def on_card(tensor):
    return not tensor.is_sparse and getattr(tensor.untyped_storage(), "on_card", False)


class Card(TorchFunctionMode):
    """Intercepts each call of a torch function, and decides whether it runs on the card."""

    def __init__(self):
        super().__init__()
        self.is_working = False  # whether new tensors are on the card
        self.capture = None  # the graph that is being captured
        self.forbids_waiting = False
        self.graphs = weakref.WeakSet()
        self.replays = 0
        self.largest_fetch = 0  # the size of the largest tensor that was copied to the host

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        name = func.__name__
        if self.is_working or name == "_parse_to":
            return func(*args, **kwargs)
        if name == "__get__" and func.__self__.__name__ in ("device", "is_cuda"):
            is_device = func.__self__.__name__ == "device"
            return (CUDA if is_device else True) if on_card(args[0]) else func(*args)
        if name in ("to", "cpu", "cuda"):
            return self._move(name, *args, **kwargs)
        is_here = any(map(on_card, tensors_in([args, kwargs])))
        if is_here:
            self._check(name, args, kwargs)
        if kwargs.get("device") is not None:
            is_here = torch.device(kwargs["device"]).type == "cuda"
            kwargs["device"] = "cpu" if is_here else kwargs["device"]
        with self.working(is_here):
            return func(*args, **kwargs)

    def _check(self, name, args, kwargs):
        tensors = tensors_in([args, kwargs])
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert a cuda:0 tensor to numpy")
        is_indexing = name in ("__getitem__", "__setitem__") and on_card(args[0])
        if is_indexing:  # indices may come from the host, but are then waited for
            tensors = tensors_in([args[0], args[2:]])
            indices = [leaf for leaf in tree_leaves(args[1]) if hasattr(leaf, "dtype")]
            if any(
                not torch.is_tensor(i) or i.dtype == torch.bool or not on_card(i) for i in indices
            ):
                self._wait(name)
        if (
            name in ("lstm", "gru")
            and len(args) > 1
            and getattr(args[1], "dtype", 0) == torch.int64
        ):
            assert not on_card(tensors.pop(1)), "batch_sizes must be on the CPU"
        if name not in MAY_MIX and any(t.dim() and not on_card(t) for t in tensors):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")
        if name in WAITING:
            self._wait(name)

    def _move(self, name, tensor, *args, copy=False, **kwargs):
        device, dtype = torch.device(name if name != "to" else "cpu"), None
        if name == "to":
            device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
        is_here = on_card(tensor) if device is None else device.type == "cuda"
        moves = is_here != on_card(tensor)
        if moves and not (is_here and kwargs.get("non_blocking") and not self.capture):
            self._wait("a copy between the host and the card")
        if moves and not is_here:
            self.largest_fetch = max(self.largest_fetch, tensor.numel())
        with self.working(is_here):
            return tensor.to(dtype or tensor.dtype, copy=copy or moves)

    def _wait(self, what):
        if self.capture or self.forbids_waiting:
            raise RuntimeError(f"{what} waits for the card, which is not allowed now")

    @contextmanager
    def working(self, is_working=True):
        before, self.is_working = self.is_working, is_working
        try:
            yield
        finally:
            self.is_working = before


class Kernels(TorchDispatchMode):
    """Intercepts the low-level operations behind those calls, including the backward pass."""

    def __init__(self, card):
        super().__init__()
        self.card = card

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        graph = self.card.capture if self.card.is_working else None
        if graph and func._schema.is_mutable:
            written = tensors_in(kwargs.get("out", args[0]))
            graph.undo += [(tensor.detach(), tensor.clone()) for tensor in written]
        result = func(*args, **kwargs)
        if self.card.is_working:
            given = {tensor.untyped_storage() for tensor in tensors_in([args, kwargs])}
            for tensor in tensors_in(result):
                if (
                    tensor.untyped_storage() not in given
                    or func is torch.ops.aten.lift_fresh.default
                ):
                    tensor.untyped_storage().on_card = True
        if graph and not func.is_view and torch.Tag.inplace_view not in func.tags:
            graph.operations.append(
                (func, *tree_map_only(Tensor, Tensor.detach, (args, kwargs, result)))
            )
        return result


class Graph:
    """Stands in for `torch.cuda.CUDAGraph`: it records operations, and replays them."""

    def __init__(self, card):
        self.card, self.operations, self.undo = card, [], []
        card.graphs.add(self)

    @contextmanager
    def capturing(self, *_):
        self.card.capture = self
        try:
            yield
        finally:
            self.card.capture = None
        with self.card.working(), torch.no_grad():  # capturing computes nothing
            while self.undo:
                Tensor.copy_(*self.undo.pop())

    def replay(self):
        self.card.replays += 1
        with self.card.working(), torch.no_grad():
            for func, args, kwargs, recorded in self.operations:
                results = tensors_in(func(*args, **kwargs))
                for old, new in zip(tensors_in(recorded), results, strict=True):
                    if old.untyped_storage() is not new.untyped_storage():
                        old.copy_(new)


@contextmanager
def simulated_card():
    """Make `device=cuda` work, and yield the `Card`."""
    card = Card()
    facts = {
        "is_available": True,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "device_count": 1,
        "current_device": 0,
        "get_arch_list": ["sm_90"],
        "get_device_capability": (9, 0),
        "get_device_properties": SimpleNamespace(
            name="simulated", total_memory=2**34, multi_processor_count=132
        ),
        "Stream": None,
        "graph_pool_handle": None,
        "device": nullcontext(),
        "stream": nullcontext(),
    }
    cuda = {name: lambda *_, value=value, **__: value for name, value in facts.items()}
    cuda |= {
        "CUDAGraph": lambda: Graph(card),
        "graph": Graph.capturing,
        "synchronize": lambda: card._wait("synchronize"),
        "set_sync_debug_mode": lambda mode: setattr(card, "forbids_waiting", mode == "error"),
        "manual_seed": torch.default_generator.manual_seed,
        "get_rng_state": lambda *_: torch.get_rng_state(),
        "set_rng_state": lambda *_: None,
    }

    def as_one_kernel(function):
        """Treat `function` as one operation, since its C++ groups tensors by their real device."""
        return wraps(function)(card.working()(function))

    with ExitStack() as stack:
        stack.enter_context(mock.patch.multiple(torch.cuda, **cuda))
        for owner, name in [
            (torch.optim.AdamW, "step"),
            (torch.nn.utils, "clip_grad_norm_"),
            (torch.amp.GradScaler, "unscale_"),
            (torch.amp.GradScaler, "step"),
            (torch.amp.GradScaler, "update"),
        ]:
            stack.enter_context(mock.patch.object(owner, name, as_one_kernel(getattr(owner, name))))
        stack.enter_context(
            mock.patch.object(torch.backends.cudnn, "is_acceptable", lambda _: False)
        )
        stack.enter_context(mock.patch.object(torch.accelerator, "is_available", lambda: False))
        stack.callback(torch._C._set_mkldnn_enabled, torch._C._get_mkldnn_enabled())
        torch._C._set_mkldnn_enabled(False)
        with card, Kernels(card):
            yield card
