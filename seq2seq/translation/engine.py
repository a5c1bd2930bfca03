"""Ids to ids: batching sentences, running a search on the device, and restoring their order."""

from collections.abc import Callable
from typing import TypeVar

import torch

from seq2seq.batching.collate import Batch, collate_fn
from seq2seq.batching.sampler import by_length
from seq2seq.errors import ConfigError, TrainingError
from seq2seq.model.network import Network
from seq2seq.search.beam import beam_search
from seq2seq.search.sampling import sample
from seq2seq.search.steps import Guard, Hypothesis, has_loop
from seq2seq.settings.schema import SearchConfig
from seq2seq.text.lang import EOS, PAD, Lang
from seq2seq.translation.ensemble import Ensemble, Forced, force

Ids = list[int]
Result = TypeVar("Result")


class Engine:
    """Keeps nothing from one call to the next, so threads may share it."""

    def __init__(self, networks: list[Network], lang: Lang, max_length: int) -> None:
        self._networks, self._lang, self._max_length = networks, lang, max_length
        self._device = networks[0].output_bias.device
        self._scale = 16 if self._device.type == "cuda" else 1

    @torch.inference_mode()
    def search(
        self, sources: list[Ids], settings: SearchConfig, seed: int
    ) -> list[list[Hypothesis]]:
        def search(rows: Ids, batch: Batch) -> list[list[Hypothesis]]:
            group = [sources[row] for row in rows]
            steps, guard = Ensemble(self._networks, batch), self._guard(group, settings)
            if settings.sample:
                return sample(steps, guard, settings, [[seed, *ids] for ids in group])
            return beam_search(steps, guard, settings)

        width = max(settings.n_best if settings.sample else settings.beam_size, 2)
        found = self._in_batches([(ids, [EOS]) for ids in sources], 32_000 // width, search)
        if not all(found):
            raise TrainingError("The model's output is not finite. Train with a lower train.lr.")
        return found

    @torch.inference_mode()
    def force(self, pairs: list[tuple[Ids, Ids]]) -> list[Forced]:
        """For each pair, its target's log-probabilities [T] and attention [T, S]."""

        def unpadded(rows: Ids, batch: Batch) -> list[Forced]:
            log_probs, weights = force(self._networks, batch)
            sizes = [tuple(map(len, pairs[row])) for row in rows]
            return [
                Forced(log_probs[n, :t], None if weights is None else weights[n, :t, :s])
                for n, (s, t) in enumerate(sizes)
            ]

        return self._in_batches(pairs, 1500, unpadded)

    def _in_batches(
        self, pairs: list[tuple[Ids, Ids]], tokens: int, work: Callable[[Ids, Batch], list[Result]]
    ) -> list[Result]:
        """One result for each pair. `work` gets a batch, and the places of its rows in `pairs`."""
        results: dict[int, Result] = {}
        waiting = by_length([max(map(len, pair)) for pair in pairs], tokens * self._scale)
        while waiting:
            rows = waiting.pop()
            batch = collate_fn([pairs[row] for row in rows])
            rows = [rows[i] for i in batch.restore.argsort().tolist()]
            try:
                results.update(zip(rows, work(rows, batch.to(self._device)), strict=True))
            except torch.OutOfMemoryError as error:
                if len(rows) == 1:
                    raise ConfigError(
                        f"{self._device} has too little free memory. Free it, or use device=cpu."
                    ) from error
                waiting += [rows[::2], rows[1::2]]
        return [results[row] for row in range(len(pairs))]

    def _guard(self, sources: list[Ids], settings: SearchConfig) -> Guard:
        limits = [max(min(self._max_length, 8 * len(ids)), 2 * len(ids)) + 10 for ids in sources]
        repeats = settings.max_repeats
        loops = [bool(repeats and has_loop(ids, repeats)) for ids in sources]
        blank = self._lang.word2int.get("▁" if self._lang.tokenizer.kind == "subword" else " ", PAD)
        device = self._device
        return Guard(
            torch.tensor(limits, device=device), torch.tensor(loops, device=device), repeats, blank
        )
