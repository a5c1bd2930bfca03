"""Scoring the network on the dev set while it trains."""

import math
import time
from dataclasses import dataclass

from seq2seq.corpus.cleaning import Pair
from seq2seq.evaluation.metrics import Scorer
from seq2seq.settings.schema import EvaluateConfig
from seq2seq.training.progress import DevScore
from seq2seq.translation.model_folder import Model
from seq2seq.translation.translator import Translator


@dataclass
class Validator:
    model: Model
    dev: list[Pair]
    settings: EvaluateConfig

    def __call__(self) -> DevScore:
        """Loss for each token, without smoothing, and BLEU of plain greedy search."""
        started, vocabulary = time.monotonic(), self.model.vocabulary
        self.model.network.eval()
        translator = Translator([self.model])
        tokens = sum(len(vocabulary.encode(target)) for _, target in self.dev)
        loss, bleu = -sum(translator.score(self.dev)) / tokens, 0.0
        if math.isfinite(loss):
            sources, references = (list(side) for side in zip(*self.dev, strict=True))
            found = translator.translate(sources, beam_size=1, protect=False, sample=False)
            scorer = Scorer(self.settings, vocabulary.target, vocabulary.form)
            bleu = scorer.bleu(found, [references])
        self.model.network.train()
        return DevScore(bleu, loss, time.monotonic() - started)
