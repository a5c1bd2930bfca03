"""Scoring the network on the dev set while it trains."""

import math
import time
from dataclasses import dataclass

from seq2seq.corpus.cleaning import Pair
from seq2seq.evaluation.metrics import Scorer
from seq2seq.settings.schema import EvaluateConfig
from seq2seq.training.progress import DevScore
from seq2seq.translation.pytorch.backend import TorchBackend
from seq2seq.translation.pytorch.model import Model
from seq2seq.translation.translator import Translator


@dataclass
class Validator:
    """Validates a model on the pairs of a dev set."""

    model: Model
    dev: list[Pair]
    settings: EvaluateConfig

    def validate(self) -> DevScore:
        """Return the loss for each token, without smoothing, and the scores of greedy search."""
        started = time.monotonic()
        network = self.model.network
        description = self.model.description
        vocabulary = description.vocabulary
        backend = TorchBackend([network], vocabulary.lang, description.max_length)
        translator = Translator(backend, description)
        sources = [source for source, _ in self.dev]
        references = [target for _, target in self.dev]

        network.eval()
        token_count = sum(len(vocabulary.encode(target)) for target in references)
        loss = -sum(translator.score(self.dev)) / token_count
        if math.isfinite(loss):
            translations = translator.translate(sources, beam_size=1, protect=False, sample=False)
        else:  # a search would fail
            translations = [""] * len(sources)
        network.train()

        scorer = Scorer(self.settings, vocabulary.target, vocabulary.form)
        scores = scorer.validation_scores(translations, [references])
        return DevScore(scores, loss, time.monotonic() - started)
