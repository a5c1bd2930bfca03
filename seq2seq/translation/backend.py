"""Token ids in, token ids out: batching and search, over whatever runs the network."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from seq2seq.batching.sampler import batches_by_length
from seq2seq.errors import TrainingError
from seq2seq.search.beam import beam_search
from seq2seq.search.constraints import Constraints, has_loop
from seq2seq.search.rows import Hypothesis
from seq2seq.search.sampling import sample
from seq2seq.settings.schema import SearchConfig
from seq2seq.text.lang import PAD, Lang
from seq2seq.translation.ensemble import Ensemble, Forced, Ids, Member

Item = TypeVar("Item")
Result = TypeVar("Result")

_USUAL_OUTPUTS = 4000
_LOGITS_PER_TOKEN = 1000  # in the size of a batch to score, so many count as one token
# A narrower search gets no larger batches, since most of its memory is the encoded source.
_LEAST_WIDTH = 5


class Backend(ABC):
    """Runs a model. It keeps no state between calls, so threads may share it."""

    search_tokens = 16_000  # in a batch: source tokens times hypotheses
    forced_tokens = 3000
    before_step: Callable[[], None] | None = None  # it may block, or raise to abandon the work

    def __init__(self, members: list[Member], lang: Lang, max_length: int) -> None:
        self.members = members
        self.has_attention = any(member.has_attention for member in members)
        self._n_outputs = max(member.n_outputs for member in members)
        self._max_length = max_length
        self._space_token = lang.word2int.get(lang.tokenizer.space, PAD)

    @property
    def module(self) -> Any:
        """The `nn.Module` that it runs, or None if it does not use PyTorch."""
        return None

    @abstractmethod
    def run_batches(
        self, run: Callable[[list[Item]], list[Result]], batches: list[list[Item]]
    ) -> list[list[Result]]:
        """Return `run(batch)` for each of `batches`. It gives one result for each item."""

    def search(
        self, sources: list[Ids], settings: SearchConfig, seed: int
    ) -> list[list[Hypothesis]]:
        """Return the hypotheses of each of `sources` under `settings`. Sampling uses `seed`."""

        shortlist = settings.shortlist and len(self.members) == 1 and self.members[0].has_shortlist

        def search_batch(batch: list[Ids]) -> list[list[Hypothesis]]:
            steps = Ensemble(self.members, batch, self.before_step, shortlist)
            constraints = self._constraints(batch, settings)
            if settings.sample:
                found = sample(steps, constraints, settings, [[seed, *ids] for ids in batch])
            else:
                found = beam_search(steps, constraints, settings)
            return [
                [own._replace(tokens=steps.tokens_of(sentence, own.tokens)) for own in hypotheses]
                for sentence, hypotheses in enumerate(found)
            ]

        width = max(settings.n_best if settings.sample else settings.beam_size, _LEAST_WIDTH)
        batch_tokens = self.search_tokens if shortlist else self._for_all_tokens(self.search_tokens)
        lengths = [len(source) for source in sources]
        found = self._in_batches(search_batch, sources, lengths, batch_tokens // width)
        if not all(found):
            raise TrainingError("The model's output is not finite. Train with a lower train.lr.")
        return found

    def force(self, pairs: list[tuple[Ids, Ids]], attention: bool) -> list[Forced]:
        """Score the target of each of `pairs` given its source, and if asked give `attention`."""

        def force_batch(batch: list[tuple[Ids, Ids]]) -> list[Forced]:
            ensemble = Ensemble(self.members, [source for source, _ in batch], self.before_step)
            return ensemble.force([target for _, target in batch], attention)

        cost_of_logits = self._n_outputs // _LOGITS_PER_TOKEN  # each pair has a row of them
        lengths = [max(map(len, pair)) + cost_of_logits for pair in pairs]
        return self._in_batches(force_batch, pairs, lengths, self.forced_tokens)

    def usable_threads(self, threads: int, batch_count: int) -> int:
        """Return how many of `threads` can each take some of so many batches."""
        return 1 if self.before_step else max(1, min(threads, batch_count))

    def _for_all_tokens(self, batch_tokens: int) -> int:
        """A larger vocabulary gets smaller batches, so that the logits take no more memory."""
        return batch_tokens * _USUAL_OUTPUTS // max(self._n_outputs, _USUAL_OUTPUTS)

    def _in_batches(
        self,
        run: Callable[[list[Item]], list[Result]],
        items: list[Item],
        lengths: list[int],
        batch_tokens: int,
    ) -> list[Result]:
        """Give `run` items of similar length together, longest first, and restore their order."""
        plan = [indices[::-1] for indices in reversed(batches_by_length(lengths, batch_tokens))]
        found = self.run_batches(run, [[items[index] for index in indices] for indices in plan])
        results: dict[int, Result] = {}
        for indices, own in zip(plan, found, strict=True):
            results.update(zip(indices, own, strict=True))
        return [results[index] for index in range(len(items))]

    def _constraints(self, sources: list[Ids], settings: SearchConfig) -> Constraints:
        repeats = settings.max_repeats
        lengths = [max(min(self._max_length, 8 * len(ids)), 2 * len(ids)) + 10 for ids in sources]
        loops = [bool(repeats and has_loop(ids, repeats)) for ids in sources]
        return Constraints(np.array(lengths), np.array(loops), repeats, self._space_token)


def in_threads(
    run: Callable[[Item], Result],
    batches: list[Item],
    threads: int,
    set_up: Callable[[], None] | None = None,
) -> list[Result]:
    """Return `run(batch)` for each of `batches`, from so many `threads`. Each first calls `set_up`.

    On a CPU this is faster than sharing out each operation, above all beside a busy program.
    """
    if threads == 1:
        return [run(batch) for batch in batches]
    with ThreadPoolExecutor(threads, initializer=set_up) as pool:
        return list(pool.map(run, batches))
