"""Scoring the network on the dev set while it trains."""

import logging
import math
from pathlib import Path

import torch

from seq2seq.corpus.cleaning import Pair
from seq2seq.corpus.collate import collate_fn
from seq2seq.corpus.sampler import batches_by_length
from seq2seq.errors import DataError
from seq2seq.evaluation.scoring import Criterion, Scorer
from seq2seq.model.loss import batch_loss
from seq2seq.search.steps import Ids
from seq2seq.settings.schema import Config, SearchConfig
from seq2seq.text.lang import UNK
from seq2seq.training.progress import DevScore
from seq2seq.training.runtime.stopwatch import Stopwatch
from seq2seq.translation.torch_decoder import NetworkDecoder
from seq2seq.translation.trained_model import Model
from seq2seq.translation.translator import MAX_SCORED_TOKENS, PlainTranslator

log = logging.getLogger(__name__)

# The maximum number of logits in a batch, which is its target tokens times the output layer's size.
MAX_CPU_LOGITS = 4_000_000
MAX_GPU_LOGITS = 100_000_000


class Validator:
    """Validates a model on a dev set. The network is given each line as it stands."""

    def __init__(self, model: Model, dev: list[Pair], config: Config) -> None:
        self.criterion = Criterion(config.train.metric)
        self.model = model
        description = model.description
        vocabulary = description.vocabulary
        self._threads = torch.get_num_threads()  # the training loop may use fewer
        self._greedy = SearchConfig(
            beam_size=1, shortlist=config.search.shortlist, max_repeats=config.search.max_repeats
        )
        self._scorer = Scorer(config.evaluate, vocabulary.target, vocabulary.form)
        self._sources = [source for source, _ in dev]
        self._references = [target for _, target in dev]
        self._tokenize, self.tokenizer_warning = self._scorer.tokenizer_for(self._references)

        self._source_ids = [vocabulary.encode(source) for source in self._sources]
        # A token that occurs in no training target is outside the output layer, and counts as UNK.
        target_ids = (
            [token if token < vocabulary.n_outputs else UNK for token in vocabulary.encode(target)]
            for target in self._references
        )
        limit = max(MAX_SCORED_TOKENS, description.max_length)
        pairs = zip(self._source_ids, target_ids, strict=True)
        self._pairs = [pair for pair in pairs if max(map(len, pair)) <= limit]
        if not self._pairs:
            raise DataError(
                f"Every dev pair is over {limit:,} tokens long. Split them into sentences."
            )
        if too_long := len(dev) - len(self._pairs):
            log.warning(
                f"The dev loss leaves out {too_long:,} of the dev pairs, which are over {limit:,} "
                "tokens long. They are still translated and scored. Split them into sentences."
            )

    def validate(self) -> DevScore:
        """Return the mean loss per token, without smoothing, and the scores of greedy search."""
        return self._validate(self.model, self._source_ids)

    def validate_start(self, path: Path) -> DevScore:
        """Validate the starting model of fine-tuning at `path`, with its vocabulary and lexicon.

        The new data changes the vocabulary and the lexicon before the first step, and so changes
        the translations too. The loss is still that of the changed model, since losses over
        different tokens are not comparable.
        """
        start = Model.load(path)
        start.network.to(self.model.network.device)
        return self._validate(start, list(map(start.description.vocabulary.encode, self._sources)))

    def _validate(self, search_model: Model, sources: list[Ids]) -> DevScore:
        """Return the loss of the model in training, and the scores of `search_model`."""
        stopwatch = Stopwatch()
        self.model.network.eval()
        loss = self._loss()
        translations = [""] * len(sources)
        if math.isfinite(loss):  # a search fails on a network whose output is not finite
            description = search_model.description
            decoder = NetworkDecoder(search_model.network, self._threads)
            translator = PlainTranslator(decoder, description.vocabulary, description.max_length)
            translations = translator.translate_ids(sources, self._greedy)
        self.model.network.train()
        scores = self.criterion.dev_scores(self._scorer, translations, [self._references])
        return DevScore(scores, loss, stopwatch.lap(), self._tokenize)

    def _loss(self) -> float:
        network = self.model.network

        def summed_loss(pairs: list[tuple[Ids, Ids]]) -> list[float]:
            return [float(batch_loss(network, collate_fn(pairs).to(network.device)))]

        max_logits = MAX_GPU_LOGITS if network.device.type == "cuda" else MAX_CPU_LOGITS
        batch_tokens = max_logits // max(network.shape.n_outputs, 2000)
        plan = batches_by_length([max(map(len, pair)) for pair in self._pairs], batch_tokens)
        batches = [[self._pairs[row] for row in rows] for rows in plan]
        decoder = NetworkDecoder(network, self._threads)
        losses = decoder.map_batches(summed_loss, batches, parallel=True)
        return sum(map(sum, losses)) / sum(len(target) for _, target in self._pairs)
