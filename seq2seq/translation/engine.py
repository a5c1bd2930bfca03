"""Ids to ids: batching sentences, running a search on the device, and restoring their order."""

from collections.abc import Iterator

import torch

from seq2seq.batching.collate import Batch, collate_fn
from seq2seq.batching.sampler import by_length
from seq2seq.config import SearchConfig
from seq2seq.errors import TrainingError
from seq2seq.model.network import Network
from seq2seq.search.beam import beam_search
from seq2seq.search.sampling import sample
from seq2seq.search.steps import Guard, Hypothesis, has_loop
from seq2seq.text.lang import EOS, PAD, Lang
from seq2seq.translation.ensemble import Ensemble, Forced, force

Ids = list[int]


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
        found: dict[int, list[Hypothesis]] = {}
        width = max(settings.n_best if settings.sample else settings.beam_size, 2)
        for rows, batch in self._batches([(ids, [EOS]) for ids in sources], 32_000 // width):
            group = [sources[row] for row in rows]
            steps, guard = Ensemble(self._networks, batch), self._guard(group, settings)
            if settings.sample:
                results = sample(steps, guard, settings, [[seed, *ids] for ids in group])
            else:
                results = beam_search(steps, guard, settings)
            found.update(zip(rows, results, strict=True))
        if not all(found.values()):
            raise TrainingError("The model's output is not finite. Train with a lower train.lr.")
        return [found[row] for row in range(len(sources))]

    @torch.inference_mode()
    def force(self, pairs: list[tuple[Ids, Ids]]) -> list[Forced]:
        """For each pair, its target's log-probabilities [T] and attention [T, S]."""
        found = {}
        for rows, batch in self._batches(pairs, 1500):
            log_probs, attention = force(self._networks, batch)
            for place, row in enumerate(rows):
                n_source, n_target = map(len, pairs[row])
                weights = None if attention is None else attention[place, :n_target, :n_source]
                found[row] = Forced(log_probs[place, :n_target], weights)
        return [found[row] for row in range(len(pairs))]

    def _batches(self, pairs: list[tuple[Ids, Ids]], tokens: int) -> Iterator[tuple[Ids, Batch]]:
        """Batches, each with the places in `pairs` of its sorted rows."""
        for rows in by_length([max(map(len, pair)) for pair in pairs], tokens * self._scale):
            batch = collate_fn([pairs[row] for row in rows])
            yield [rows[i] for i in batch.restore.argsort().tolist()], batch.to(self._device)

    def _guard(self, sources: list[Ids], settings: SearchConfig) -> Guard:
        limits = [max(min(self._max_length, 8 * len(ids)), 2 * len(ids)) + 10 for ids in sources]
        repeats = settings.max_repeats
        loops = [bool(repeats and has_loop(ids, repeats)) for ids in sources]
        blank = self._lang.word2int.get("▁" if self._lang.tokenizer.kind == "subword" else " ", PAD)
        device = self._device
        return Guard(
            torch.tensor(limits, device=device), torch.tensor(loops, device=device), repeats, blank
        )
