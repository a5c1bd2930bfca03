"""Scoring the network on the dev set while it trains."""

import logging
import math
from pathlib import Path

import torch

from seq2seq.corpus.cleaning import Pair
from seq2seq.errors import DataError
from seq2seq.evaluation.scoring import Criterion, Scorer
from seq2seq.settings.schema import Config
from seq2seq.training.progress import DevScore
from seq2seq.training.runtime.stopwatch import Stopwatch
from seq2seq.translation.pytorch.backend import TorchBackend
from seq2seq.translation.pytorch.model import Model
from seq2seq.translation.translator import MAX_SCORED_TOKENS, Translator

log = logging.getLogger(__name__)


class Validator:
    """Validates a model on the pairs of a dev set."""

    def __init__(self, model: Model, dev: list[Pair], config: Config) -> None:
        self.criterion = Criterion(config.train.metric)
        self.model = model
        description = model.description
        vocabulary = description.vocabulary
        self._threads = torch.get_num_threads()  # the training loop may use fewer
        self._translator = self._translator_for(model)
        self._scorer = Scorer(config.evaluate, vocabulary.target, vocabulary.form)
        self._sources = [source for source, _ in dev]
        self._references = [target for _, target in dev]
        self._tokenize, self.tokenizer_warning = self._scorer.tokenizer_for(self._references)

        limit = max(MAX_SCORED_TOKENS, description.max_length)
        lengths = [[len(vocabulary.encode(side)) for side in pair] for pair in dev]
        scored = [index for index, own in enumerate(lengths) if max(own) <= limit]
        self._scored_pairs = [dev[index] for index in scored]
        self._scored_tokens = sum(lengths[index][1] for index in scored)
        if not scored:
            raise DataError(
                f"Every dev pair is over {limit:,} tokens long. Split them into sentences."
            )
        if too_long := len(dev) - len(scored):
            log.warning(
                f"The dev loss leaves out {too_long:,} of the dev pairs, which are over {limit:,} "
                "tokens long. They are still translated and scored. Split them into sentences."
            )

    def validate(self) -> DevScore:
        """Return the loss for each token, without smoothing, and the scores of greedy search."""
        return self._validate(self._translator)

    def validate_start(self, path: Path) -> DevScore:
        """Validate the starting model of fine-tuning at `path`, with its vocabulary and lexicon.

        The new data changes those before the first step, and the translations with them. The loss
        is that of the changed model, since losses over unlike tokens do not compare.
        """
        start = Model.load(path)
        start.network.to(self.model.network.device)
        return self._validate(self._translator_for(start))

    def _translator_for(self, model: Model) -> Translator:
        description = model.description
        lang = description.vocabulary.lang
        backend = TorchBackend([model.network], lang, description.max_length, self._threads)
        return Translator(backend, description)

    def _validate(self, translator: Translator) -> DevScore:
        stopwatch = Stopwatch()
        self.model.network.eval()
        loss = -sum(self._translator.score(self._scored_pairs)) / self._scored_tokens
        if math.isfinite(loss):
            translations = translator.translate(
                self._sources, beam_size=1, verbatim=True, protect=False, sample=False
            )
        else:  # a search would fail
            translations = [""] * len(self._sources)
        self.model.network.train()
        scores = self.criterion.dev_scores(self._scorer, translations, [self._references])
        return DevScore(scores, loss, stopwatch.lap(), self._tokenize)
