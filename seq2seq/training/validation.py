"""Scoring the network on the dev set while it trains."""

import logging
import math
from pathlib import Path

import torch

from seq2seq.corpus.cleaning import Pair
from seq2seq.corpus.collate import collate_fn
from seq2seq.corpus.sampler import batches_by_length
from seq2seq.errors import DataError
from seq2seq.evaluation.scoring import Criterion, Output, Scorer, mean_scores
from seq2seq.model.loss import batch_loss
from seq2seq.search.steps import Ids
from seq2seq.settings.schema import Config, SearchConfig
from seq2seq.text.lang import UNK
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.training.progress import DevScore
from seq2seq.training.runtime.stopwatch import Stopwatch
from seq2seq.translation.torch_decoder import NetworkDecoder
from seq2seq.translation.trained_model import Model
from seq2seq.translation.translator import MAX_SCORED_TOKENS, PlainTranslator

log = logging.getLogger(__name__)

# The maximum number of logits in a batch, which is its target tokens times the output layer's size.
MAX_CPU_LOGITS = 4_000_000
MAX_GPU_LOGITS = 100_000_000


class DevSet:
    """The dev pairs of one direction, encoded for a model."""

    def __init__(
        self, pairs: list[Pair], vocabulary: Vocabulary, max_length: int, config: Config
    ) -> None:
        self.scorer = Scorer(config.evaluate, vocabulary.target, vocabulary.form)
        self.sources = [source for source, _ in pairs]
        self.references = [target for _, target in pairs]
        self.tokenize, warning = self.scorer.tokenizer_for(self.references)
        self.warnings = [warning] if warning else []

        self.source_ids = [vocabulary.encode(source) for source in self.sources]
        # A token that occurs in no training target is outside the output layer, and counts as UNK.
        target_ids = (
            [token if token < vocabulary.n_outputs else UNK for token in vocabulary.encode(target)]
            for target in self.references
        )
        limit = max(MAX_SCORED_TOKENS, max_length)
        self.loss_pairs = [
            (vocabulary.tags + source, target)
            for source, target in zip(self.source_ids, target_ids, strict=True)
            if max(len(source), len(target)) <= limit
        ]
        if not self.loss_pairs:
            raise DataError(
                f"Every dev pair is over {limit:,} tokens long. Split them into sentences."
            )
        if too_long := len(pairs) - len(self.loss_pairs):
            log.warning(
                f"The dev loss leaves out {too_long:,} of the dev pairs, which are over {limit:,} "
                "tokens long. They are still translated and scored. Split them into sentences."
            )


class Validator:
    """Validates a model on each direction's dev set. The network gets each line as it stands."""

    def __init__(self, model: Model, dev_sets: list[list[Pair]], config: Config) -> None:
        self.criterion = Criterion(config.train.metric)
        self.model = model
        description = model.description
        self._threads = torch.get_num_threads()  # the training loop may use fewer
        self._greedy = SearchConfig(
            beam_size=1, shortlist=config.search.shortlist, max_repeats=config.search.max_repeats
        )
        self._sets = [
            DevSet(pairs, vocabulary, description.max_length, config)
            for pairs, vocabulary in zip(dev_sets, description.vocabularies, strict=True)
        ]
        self.warnings = list(dict.fromkeys(text for dev in self._sets for text in dev.warnings))

    def validate(self) -> DevScore:
        """Return the mean loss per token, without smoothing, and the scores of greedy search."""
        return self._validate(self.model, [dev.source_ids for dev in self._sets])

    def validate_start(self, path: Path) -> DevScore:
        """Validate the starting model of fine-tuning at `path`, with its vocabulary and lexicon.

        The new data changes the vocabulary and the lexicon before the first step, and so changes
        the translations too. The loss is still that of the changed model, since losses over
        different tokens are not comparable.
        """
        start = Model.load(path)
        start.network.to(self.model.network.device)
        encode = start.description.vocabularies[0].encode
        return self._validate(start, [list(map(encode, dev.sources)) for dev in self._sets])

    def _validate(self, search_model: Model, sources: list[list[Ids]]) -> DevScore:
        """Return the loss of the model in training, and the scores of `search_model`."""
        stopwatch = Stopwatch()
        self.model.network.eval()
        losses = [self._loss(dev.loss_pairs) for dev in self._sets]
        description = search_model.description
        decoder = NetworkDecoder(search_model.network, self._threads)
        outputs: list[Output] = []
        for dev, vocabulary, ids in zip(self._sets, description.vocabularies, sources, strict=True):
            translations = [""] * len(ids)
            if math.isfinite(sum(losses)):  # a search fails on a network whose output is not finite
                translator = PlainTranslator(decoder, vocabulary, description.max_length)
                translations = translator.translate_ids(ids, self._greedy)
            outputs.append((dev.scorer, translations, [dev.references]))
        self.model.network.train()
        scores = self.criterion.dev_scores(outputs)
        results = zip(self.model.description.directions, scores, losses, self._sets, strict=True)
        by_direction = {
            direction.name: {**found, "loss": loss, "tokenize": dev.tokenize}
            for direction, found, loss, dev in results
        }
        return DevScore(
            scores=mean_scores(scores),
            loss=sum(losses) / len(losses),
            seconds=stopwatch.lap(),
            tokenize=",".join(dict.fromkeys(dev.tokenize for dev in self._sets)),
            directions=by_direction if len(by_direction) > 1 else None,
        )

    def _loss(self, pairs: list[tuple[Ids, Ids]]) -> float:
        network = self.model.network

        def summed_loss(batch: list[tuple[Ids, Ids]]) -> list[float]:
            return [float(batch_loss(network, collate_fn(batch).to(network.device)))]

        max_logits = MAX_GPU_LOGITS if network.device.type == "cuda" else MAX_CPU_LOGITS
        batch_tokens = max_logits // max(network.shape.n_outputs, 2000)
        plan = batches_by_length([max(map(len, pair)) for pair in pairs], batch_tokens)
        batches = [[pairs[row] for row in rows] for rows in plan]
        decoder = NetworkDecoder(network, self._threads)
        losses = decoder.map_batches(summed_loss, batches, parallel=True)
        return sum(map(sum, losses)) / sum(len(target) for _, target in pairs)
