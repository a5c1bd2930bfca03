"""The back end that runs PyTorch networks, on any device."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from seq2seq.batching.collate import collate_fn
from seq2seq.errors import ConfigError
from seq2seq.hardware import is_out_of_memory, using_threads
from seq2seq.model.fast.grid import Grid
from seq2seq.model.network import Network, State
from seq2seq.search.steps import Ints, NextTokens
from seq2seq.text.lang import EOS, Lang
from seq2seq.translation.backend import Backend, Item, Result, in_threads
from seq2seq.translation.ensemble import Ids, Layout, column_tokens

# The sizes of batches on a GPU.
_GPU_SEARCH_TOKENS = 512_000
_GPU_FORCED_TOKENS = 128_000


class TorchBackend(Backend):
    """One network, or an ensemble."""

    def __init__(
        self, networks: list[Network], lang: Lang, max_length: int, threads: int | None = None
    ) -> None:
        super().__init__([TorchMember(network) for network in networks], lang, max_length)
        self.networks = networks
        self._threads = threads
        self._device = networks[0].device
        if self._device.type == "cuda":
            self.search_tokens = _GPU_SEARCH_TOKENS
            self.forced_tokens = _GPU_FORCED_TOKENS

    @property
    def module(self) -> torch.nn.Module:
        """As `Backend.module`."""
        return self.networks[0] if len(self.networks) == 1 else torch.nn.ModuleList(self.networks)

    def run_batches(
        self, run: Callable[[list[Item]], list[Result]], batches: list[list[Item]]
    ) -> list[list[Result]]:
        """As `Backend.run_batches`. A batch that does not fit in memory is halved."""
        total = self._threads or torch.get_num_threads()
        threads = self.usable_threads(total, len(batches)) if self._device.type == "cpu" else 1
        within_each = total // threads
        with using_threads(within_each):
            set_up = partial(torch.set_num_threads, within_each)
            return in_threads(partial(self._run_in_parts, run), batches, threads, set_up)

    @torch.inference_mode()
    def _run_in_parts(
        self, run: Callable[[list[Item]], list[Result]], batch: list[Item]
    ) -> list[Result]:
        try:
            return run(batch)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            if len(batch) == 1:
                raise ConfigError(
                    f"{self._device} has too little free memory. Free some, or use another device."
                ) from error
        half = len(batch) // 2
        return self._run_in_parts(run, batch[:half]) + self._run_in_parts(run, batch[half:])


class TorchMember:
    """A `Network` as a `Member` of an ensemble."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._is_on_cpu = network.device.type == "cpu"
        self.has_attention = network.has_attention
        # A GPU computes the whole output layer at once, and a shortlist is not known to help it.
        self.has_shortlist = network.shape.has_shortlist and self._is_on_cpu
        self.n_outputs = network.shape.n_outputs
        self.next_tokens = NextTokens if self._is_on_cpu else NextTokensOnDevice

    def start(self, sources: list[Ids], shortlist: bool) -> tuple[State, Ints | None]:
        """As `Member.start`."""
        device = self._network.device
        batch = collate_fn([(source, [EOS]) for source in sources]).to(device)
        state = self._network.start(batch.packed_source, batch.source)
        if not torch.equal(batch.restore, torch.arange(len(sources), device="cpu")):
            restore = batch.restore.to(device)
            state = state.of_sentences(restore).of_hypotheses(restore)
        if not (shortlist and self._network.lexicon):
            return state, None
        listed = self._network.shortlist(state.source)
        tokens = column_tokens(listed.tokens.numpy(), self._network.lexicon.common.numpy())
        return state._replace(shortlist=listed), tokens

    def step(
        self, state: State, parents: Ints, tokens: Ints, layout: Layout
    ) -> tuple[Any, Any, State]:
        """As `Member.step`."""
        if layout.kept is not None:
            state = state.of_sentences(self._on_device(layout.kept))
        rows, last_tokens, slots = self._on_device(np.stack([parents, tokens, layout.slots]))
        grid = Grid(slots, len(layout.held), layout.width)
        log_probs, weights, state = self._network.step(last_tokens, state.of_hypotheses(rows), grid)
        if self._is_on_cpu:  # where NumPy picks the best tokens faster than torch does
            return log_probs.numpy(), None if weights is None else weights.numpy(), state
        return log_probs, weights, state

    def _on_device(self, indices: Ints) -> Tensor:
        return torch.from_numpy(indices).to(self._network.device)


class NextTokensOnDevice(NextTokens):
    """Log-probabilities that are a tensor on a GPU. Tokens are chosen there."""

    library = torch

    @staticmethod
    def fetched(values: Tensor) -> NDArray[Any]:
        """As `NextTokens.fetched`."""
        return values.cpu().numpy()

    def _sent(self, values: NDArray[np.float64]) -> Tensor:
        return torch.from_numpy(values.astype(np.float32)).to(self.log_probs.device)

    def _top(self, count: int) -> tuple[Tensor, Tensor]:
        return self.log_probs.topk(count, sorted=False)

    def _sorted(self, count: int) -> tuple[Tensor, Tensor]:
        return self.log_probs.topk(count)
