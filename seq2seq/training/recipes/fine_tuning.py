"""Fine-tuning. Some of the model's original data is replayed, so that it does not forget it."""

import logging
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from seq2seq import storage
from seq2seq.corpus import store
from seq2seq.corpus.cleaning import Pair
from seq2seq.corpus.mixture import Ids, Mixture
from seq2seq.corpus.sentence_keys import sentence_key
from seq2seq.corpus.store import EncodedPairs, Prepared
from seq2seq.errors import ConfigError, Seq2SeqError
from seq2seq.model.architecture import Architecture
from seq2seq.model.weights import Tensors, with_more_tokens
from seq2seq.runs import Run, run_at
from seq2seq.settings.schema import Config
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.translation.model_folder import ModelDescription
from seq2seq.translation.trained_model import Model

log = logging.getLogger(__name__)

DEFAULT_REPLAY = 1.0
MAX_REPLAY_PAIRS = 50_000

# Opens a run's prepared corpus, given the run, its settings and a scratch folder that it may use.
DataOpener = Callable[[Run, Config, Path], Prepared]


class GeneralData(NamedTuple):
    """The general-domain data that a fine-tuning run keeps from the run that it starts from."""

    test: list[Pair]  # that run's test set, which shows how much the model has forgotten
    train: list[tuple[Ids, Ids]]  # the pairs to replay
    replay: float = 0.0  # the value of `train.replay`

    def save(self, folder: Path, n_words: int) -> None:
        """Write the data into a new `folder`. `n_words` is the size of the vocabulary."""
        storage.remove(folder)
        with storage.replacing(folder) as scratch:
            scratch.mkdir()
            if self.test:
                store.write_split(scratch, "test", self.test)
            if self.train:
                store.write_pairs(scratch, self.train, n_words)


def load_general_data(
    config: Config, start_model: Model, data: Prepared, open_data: DataOpener
) -> GeneralData:
    """Return the test set of the starting model's run, and a sample of its pairs to replay.

    Args:
        data: The corpus of the fine-tuning run.
        open_data: Opens the corpus of the starting model's run.
    """
    path, replay = config.train.init_from, config.train.replay
    assert path is not None
    old, new = start_model.description.vocabulary, data.vocabulary
    has_same_languages = old.has_same_languages(new)
    if old.target != new.target:
        log.warning(f"The model translated into {old.target}; it will learn {new.target}.")
    if added := new.lang.n_words - old.lang.n_words:
        log.info(f"The vocabulary grows by {added:,} tokens, for text that it could not write.")

    run = run_at(Path(path))
    test = []
    if run and has_same_languages and (run.data / "test.source").exists():
        test = store.read_split(run.data, "test")
    if replay == 0 or (replay is None and not has_same_languages):
        return GeneralData(test, [])
    try:
        if run is None:
            raise ConfigError(f"{path} is a bare model, without the run that it came from.")
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            pairs = _sample_for_replay(run, open_data(run, run.config(), Path(scratch)), old, data)
    except Seq2SeqError as error:
        if replay:
            raise ConfigError(f"train.replay={replay} needs the old data. {error}") from error
        log.warning(
            "The old training data cannot be replayed, so the model will forget more of it. "
            f"To prevent that, add general text with data.extra. The reason: {error}"
        )
        return GeneralData(test, [])
    return GeneralData(test, pairs, (replay or DEFAULT_REPLAY) if pairs else 0.0)


def initial_weights(run: Run, architecture: Architecture) -> Tensors:
    """Return the weights that `run` starts from, grown to the vocabulary of its `architecture`."""
    return with_more_tokens(Model.load(run.start_model).network.state_dict(), architecture.n_words)


def candidate_model(run: Run, config: Config, data: Prepared) -> Path | None:
    """Return the starting model of `run` if it has the languages of `data`.

    Only then does it compete with the fine-tuned models to be the run's best model.
    """
    if not config.train.init_from:
        return None
    old = ModelDescription.read(run.start_model).vocabulary
    return run.start_model if old.has_same_languages(data.vocabulary) else None


def training_pairs(run: Run, config: Config, data: Prepared) -> Mixture:
    """Return the training pairs of `data`, mixed with any pairs that `run` replays."""
    pairs = Mixture.of(data, config.data.weights)
    if not config.train.replay:
        return pairs
    old = EncodedPairs(run.general, data.vocabulary.lang.n_words)
    tokens = config.train.replay * pairs.tokens_per_epoch()
    return pairs.plus(old, tokens / float(old.lengths[:, 1].sum()))


def _sample_for_replay(
    run: Run, old_data: Prepared, model_vocabulary: Vocabulary, data: Prepared
) -> list[tuple[Ids, Ids]]:
    """Sample the training pairs of the earlier `run`, whose corpus is `old_data`.

    A pair is left out if it shares a sentence with the dev set, the test set or the training
    sources of the new `data`. It is also left out if it has a token that `model_vocabulary` lacks,
    which happens if `run` was itself a fine-tuning run and kept its starting model.
    """
    old = training_pairs(run, run.config(), old_data)
    vocabulary = old_data.vocabulary
    held_out = [side for pair in data.dev + store.read_split(data.folder, "test") for side in pair]
    # The old pairs are stored as ids, in which rare words may be UNK. To be compared with them, the
    # held-out sentences are encoded and decoded too.
    excluded = {sentence_key(vocabulary.lang.decode(vocabulary.encode(text))) for text in held_out}
    excluded.update(np.load(data.folder / store.KEYS).tolist())
    short_enough = np.flatnonzero(old.lengths.max(axis=1) <= data.report.max_length)
    rows = np.random.default_rng(0).permutation(short_enough)[:MAX_REPLAY_PAIRS]
    return [
        (pair[0].copy(), pair[1].copy())
        for pair in map(old.__getitem__, rows.tolist())
        if pair[0].max() < model_vocabulary.lang.n_words
        and pair[1].max() < model_vocabulary.n_outputs
        and excluded.isdisjoint(
            sentence_key(vocabulary.lang.decode(side.tolist())) for side in pair
        )
    ]
