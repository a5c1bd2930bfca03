"""The back end that runs PyTorch networks, on any device."""

from collections.abc import Callable
from functools import partial

import torch

from seq2seq.batching.collate import collate_fn
from seq2seq.errors import ConfigError
from seq2seq.hardware import is_out_of_memory, using_threads
from seq2seq.model.network import Network
from seq2seq.text.lang import EOS, Lang
from seq2seq.translation.backend import (
    Backend,
    Forced,
    Ids,
    Item,
    Result,
    in_threads,
    pause,
    usable_threads,
)
from seq2seq.translation.pytorch.ensemble import Ensemble, force

# The sizes of batches on a GPU.
_GPU_SEARCH_TOKENS = 512_000
_GPU_FORCED_TOKENS = 24_000


class TorchBackend(Backend):
    """One network, or an ensemble."""

    def __init__(
        self, networks: list[Network], lang: Lang, max_length: int, threads: int | None = None
    ) -> None:
        super().__init__(lang, max_length, any(own.decoder.attention for own in networks))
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

    def steps(self, sources: list[Ids]) -> Ensemble:
        """As `Backend.steps`."""
        batch = collate_fn([(source, [EOS]) for source in sources])
        return Ensemble(self.networks, batch.to(self._device))

    def force_batch(self, pairs: list[tuple[Ids, Ids]], attention: bool) -> list[Forced]:
        """As `Backend.force_batch`."""
        batch = collate_fn(pairs)
        padded = force(self.networks, batch.to(self._device))
        log_probs = padded.log_probs.numpy()
        weights = padded.attention.numpy() if attention and padded.attention is not None else None
        results = []
        for row, (source, target) in zip(batch.restore.tolist(), pairs, strict=True):
            own = None if weights is None else weights[row, : len(target), : len(source)]
            results.append(Forced(log_probs[row, : len(target)], own))
        return results

    def run_batches(
        self, run: Callable[[list[Item]], list[Result]], batches: list[list[Item]]
    ) -> list[list[Result]]:
        """As `Backend.run_batches`. A batch that does not fit in memory is halved."""
        total = self._threads or torch.get_num_threads()
        threads = usable_threads(total, len(batches)) if self._device.type == "cpu" else 1
        within_each = total // threads
        with using_threads(within_each):
            set_up = partial(torch.set_num_threads, within_each)
            return in_threads(partial(self._run_in_parts, run), batches, threads, set_up)

    @torch.inference_mode()
    def _run_in_parts(
        self, run: Callable[[list[Item]], list[Result]], batch: list[Item]
    ) -> list[Result]:
        pause()
        try:
            return run(batch)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            if len(batch) == 1:
                raise ConfigError(
                    f"{self._device} has too little free memory. Free it, or use device=cpu."
                ) from error
        half = len(batch) // 2
        return self._run_in_parts(run, batch[:half]) + self._run_in_parts(run, batch[half:])
