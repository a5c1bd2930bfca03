"""The core translator: it encodes sentences, searches in batches, and decodes the result.

It gives the model each sentence as it stands. `seq2seq.Translator` wraps it, to handle text as
people type it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from seq2seq.corpus.sampler import batches_by_length
from seq2seq.errors import TrainingError
from seq2seq.search import mbr
from seq2seq.search.beam import beam_search
from seq2seq.search.constraints import Constraints, has_loop
from seq2seq.search.next_tokens import Ints, NextTokens
from seq2seq.search.rows import Hypothesis
from seq2seq.search.sampling import sample
from seq2seq.search.scoring import score_targets
from seq2seq.search.steps import Ids, Item, Result, StepDecoder
from seq2seq.settings.schema import SearchConfig
from seq2seq.text.lang import EOS, PAD
from seq2seq.text.vocabulary import Vocabulary

MAX_SCORED_TOKENS = 4096  # of either side of a pair; attention grows with their product
# Batch sizes are meant for an output layer of this size. A larger one gets smaller batches.
TYPICAL_OUTPUTS = 4000
LOGITS_PER_TOKEN = 1000  # When a batch is sized for scoring, this many logits count as one token.
# A narrower search gets no larger batches, since most of its memory is the encoded source.
MIN_BATCH_WIDTH = 5


@dataclass
class PlainTranslator:
    """Translates and scores in one direction, with a model or an ensemble. Threads may share it."""

    decoder: StepDecoder
    vocabulary: Vocabulary
    max_length: int  # of the pairs that the model was trained on
    before_step: Callable[[], None] | None = None  # it may block, or raise to abandon the work
    tags: Ids | None = None  # to put before each source, in place of those of `vocabulary`

    def translate(
        self, sentences: Sequence[str], settings: SearchConfig, seed: int = 1
    ) -> list[str]:
        """Return the best translation of each of `sentences` under `settings`."""
        return self.translate_ids(list(map(self.vocabulary.encode, sentences)), settings, seed)

    def translate_ids(self, sources: list[Ids], settings: SearchConfig, seed: int = 1) -> list[str]:
        """Do what `translate` does, for `sources` that are already encoded."""
        lang = self.vocabulary.lang
        size = 2 * self.max_length  # a source that is far too long is translated in parts
        parts = [
            (row, [*ids[start : min(start + size, len(ids) - 1)], EOS])
            for row, ids in enumerate(sources)
            for start in range(0, len(ids) - 1, size)
        ]
        found = self.search([ids for _, ids in parts], replace(settings, n_best=1), seed)
        tokens: list[Ids] = [[] for _ in sources]
        for (row, _), hypotheses in zip(parts, found, strict=True):
            tokens[row] += self.choose(hypotheses).tokens
        return [lang.decode(ids) for ids in tokens]

    def search(
        self, sources: list[Ids], settings: SearchConfig, seed: int = 1, attention: bool = False
    ) -> list[list[Hypothesis]]:
        """Return the hypotheses of each of `sources`. Under `settings.mbr`, these are samples.

        Sampling uses `seed`. With `attention`, the hypotheses keep any attention weights.
        """
        if settings.mbr and not settings.sample:
            settings = mbr.sampling_settings(settings)
        shortlist = settings.shortlist and self.decoder.has_shortlist
        attention = attention and self.decoder.has_attention

        def search_batch(batch: list[Ids]) -> list[list[Hypothesis]]:
            state = self._start(batch, shortlist)
            constraints = self._constraints([self._tags + ids for ids in batch], settings)
            if settings.sample:
                seeds = [[seed, *ids] for ids in batch]
                return sample(self._step, state, constraints, settings, seeds, attention)
            return beam_search(self._step, state, constraints, settings, attention)

        batch_tokens = self.decoder.search_batch_tokens
        if not shortlist:
            batch_tokens = (
                batch_tokens * TYPICAL_OUTPUTS // max(self.decoder.n_outputs, TYPICAL_OUTPUTS)
            )
        width = max(settings.n_best if settings.sample else settings.beam_size, MIN_BATCH_WIDTH)
        lengths = [len(source) for source in sources]
        found = self._in_batches(search_batch, sources, lengths, batch_tokens // width)
        if not all(found):
            raise TrainingError("The model's output is not finite. Train with a lower train.lr.")
        return found

    def choose(self, samples: list[Hypothesis]) -> Hypothesis:
        """Return the one of `samples` that agrees most with the others."""
        if len(samples) == 1:
            return samples[0]
        decode = self.vocabulary.lang.decode
        return samples[mbr.consensus([decode(hypothesis.tokens) for hypothesis in samples])]

    def score(self, pairs: list[tuple[Ids, Ids]]) -> list[Any]:
        """Return the log-probability of each target token of each of `pairs`, given its source."""

        def score_batch(batch: list[tuple[Ids, Ids]]) -> list[Any]:
            state = self._start([source for source, _ in batch])
            return score_targets(self._step, state, [target for _, target in batch])

        cost_of_logits = self.decoder.n_outputs // LOGITS_PER_TOKEN  # each pair has a row of them
        lengths = [max(map(len, pair)) + cost_of_logits for pair in pairs]
        return self._in_batches(score_batch, pairs, lengths, self.decoder.scoring_batch_tokens)

    @cached_property
    def _tags(self) -> Ids:
        return self.vocabulary.tags if self.tags is None else self.tags

    def _start(self, sources: list[Ids], shortlist: bool = False) -> Any:
        return self.decoder.start([self._tags + source for source in sources], shortlist)

    def _step(
        self, state: Any, parents: Ints, tokens: Ints, sentences: Ints
    ) -> tuple[NextTokens, Any]:
        if self.before_step:
            self.before_step()
        next_tokens, state = self.decoder.step(state, parents, tokens, sentences)
        if next_tokens.attention is not None:  # callers know nothing of the tags
            next_tokens.attention = next_tokens.attention[:, len(self._tags) :]
        return next_tokens, state

    def _in_batches(
        self,
        run: Callable[[list[Item]], list[Result]],
        items: list[Item],
        lengths: list[int],
        batch_tokens: int,
    ) -> list[Result]:
        """Give `run` items of similar length together, longest first, and restore their order."""
        if not items:
            return []
        plan = [indices[::-1] for indices in reversed(batches_by_length(lengths, batch_tokens))]
        batches = [[items[index] for index in indices] for indices in plan]
        found = self.decoder.map_batches(run, batches, parallel=self.before_step is None)
        results: dict[int, Result] = {}
        for indices, batch_results in zip(plan, found, strict=True):
            results.update(zip(indices, batch_results, strict=True))
        return [results[index] for index in range(len(items))]

    def _constraints(self, sources: list[Ids], settings: SearchConfig) -> Constraints:
        lang = self.vocabulary.lang
        repeats = settings.max_repeats
        lengths = [max(min(self.max_length, 8 * len(ids)), 2 * len(ids)) + 10 for ids in sources]
        loops = [bool(repeats and has_loop(ids, repeats)) for ids in sources]
        space_token = lang.word2int.get(lang.tokenizer.space, PAD)
        return Constraints(np.array(lengths), np.array(loops), repeats, space_token)
