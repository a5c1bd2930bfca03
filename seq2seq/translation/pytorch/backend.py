"""Batching sentences, running the networks on their device, and restoring the sentences' order."""

from collections.abc import Callable
from typing import TypeVar

import torch

from seq2seq.batching.collate import Batch, collate_fn
from seq2seq.batching.sampler import batches_by_length
from seq2seq.errors import ConfigError, TrainingError
from seq2seq.model.network import Network
from seq2seq.search.beam import beam_search
from seq2seq.search.constraints import Constraints, has_loop
from seq2seq.search.hypothesis import Hypothesis
from seq2seq.search.sampling import sample
from seq2seq.settings.schema import SearchConfig
from seq2seq.text.lang import EOS, PAD, Lang
from seq2seq.translation.backend import Forced, Ids, pause
from seq2seq.translation.pytorch.ensemble import Ensemble, force

Result = TypeVar("Result")

# Tokens in a batch on a CPU. In search, that is source tokens times hypotheses.
_SEARCH_TOKENS = 32_000
_FORCED_TOKENS = 1500
_GPU_FACTOR = 16


class TorchBackend:
    """The `Backend` for one network or an ensemble. It keeps no state between calls."""

    def __init__(self, networks: list[Network], lang: Lang, max_length: int) -> None:
        self.networks = networks
        self._device = networks[0].device
        self._max_length = max_length
        self._space_token = lang.word2int.get(lang.tokenizer.space, PAD)

    @property
    def has_attention(self) -> bool:
        """Whether any of the networks has attention."""
        return any(network.decoder.attention for network in self.networks)

    @torch.inference_mode()
    def search(
        self, sources: list[Ids], settings: SearchConfig, seed: int
    ) -> list[list[Hypothesis]]:
        """As `Backend.search`."""

        def search_batch(indices: list[int], batch: Batch) -> list[list[Hypothesis]]:
            batch_sources = [sources[index] for index in indices]
            steps = Ensemble(self.networks, batch)
            constraints = self._constraints(batch_sources, settings)
            if settings.sample:
                return sample(steps, constraints, settings, [[seed, *ids] for ids in batch_sources])
            return beam_search(steps, constraints, settings)

        width = max(settings.n_best if settings.sample else settings.beam_size, 2)
        pairs = [(source, [EOS]) for source in sources]
        found = self._in_batches(pairs, _SEARCH_TOKENS // width, search_batch)
        if not all(found):
            raise TrainingError("The model's output is not finite. Train with a lower train.lr.")
        return found

    @torch.inference_mode()
    def force(self, pairs: list[tuple[Ids, Ids]], attention: bool) -> list[Forced]:
        """As `Backend.force`."""

        def force_batch(indices: list[int], batch: Batch) -> list[Forced]:
            padded = force(self.networks, batch)
            log_probs = padded.log_probs.numpy()
            weights = (
                padded.attention.numpy() if attention and padded.attention is not None else None
            )
            results = []
            for row, index in enumerate(indices):
                source, target = pairs[index]
                own = None if weights is None else weights[row, : len(target), : len(source)]
                results.append(Forced(log_probs[row, : len(target)], own))
            return results

        return self._in_batches(pairs, _FORCED_TOKENS, force_batch)

    def _in_batches(
        self,
        pairs: list[tuple[Ids, Ids]],
        batch_tokens: int,
        run_batch: Callable[[list[int], Batch], list[Result]],
    ) -> list[Result]:
        """One result for each pair. `run_batch` gets a batch and the indices of its pairs."""
        if self._device.type == "cuda":
            batch_tokens *= _GPU_FACTOR
        results: dict[int, Result] = {}
        waiting = batches_by_length([max(map(len, pair)) for pair in pairs], batch_tokens)
        while waiting:
            pause()
            indices = waiting.pop()
            batch = collate_fn([pairs[index] for index in indices])
            indices = [indices[row] for row in batch.restore.argsort().tolist()]
            try:
                found = run_batch(indices, batch.to(self._device))
                results.update(zip(indices, found, strict=True))
            except torch.OutOfMemoryError as error:
                if len(indices) == 1:
                    raise ConfigError(
                        f"{self._device} has too little free memory. Free it, or use device=cpu."
                    ) from error
                waiting += [indices[::2], indices[1::2]]
        return [results[index] for index in range(len(pairs))]

    def _constraints(self, sources: list[Ids], settings: SearchConfig) -> Constraints:
        repeats = settings.max_repeats
        lengths = [max(min(self._max_length, 8 * len(ids)), 2 * len(ids)) + 10 for ids in sources]
        loops = [bool(repeats and has_loop(ids, repeats)) for ids in sources]
        return Constraints(
            max_lengths=torch.tensor(lengths, device=self._device),
            may_loop=torch.tensor(loops, device=self._device),
            max_repeats=repeats,
            space_token=self._space_token,
        )
