"""Fine-tuning. The model is trained on some of its old data too (replay), or it would forget."""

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
from seq2seq.corpus.splitting import sentence_key
from seq2seq.corpus.store import EncodedPairs, Prepared
from seq2seq.errors import ConfigError, Seq2SeqError
from seq2seq.model.architecture import Architecture
from seq2seq.model.weights import Tensors, with_more_tokens
from seq2seq.runs import Run, run_at
from seq2seq.settings.schema import Config
from seq2seq.text import languages
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.translation.model_folder import ModelDescription
from seq2seq.translation.trained_model import Model

log = logging.getLogger(__name__)

_DEFAULT_REPLAY = 1.0
_MOST_PAIRS = 50_000

# Opens the corpus of a run that has these settings. It may use a scratch folder.
DataOpener = Callable[[Run, Config, Path], Prepared]


class General(NamedTuple):
    """What a fine-tuning run keeps of the run that it starts from."""

    test: list[Pair]
    train: list[tuple[Ids, Ids]]
    replay: float = 0.0  # the value of `train.replay`

    def save(self, folder: Path, n_words: int) -> None:
        """Write this as `folder`. The ids are below `n_words`."""
        storage.remove(folder)
        with storage.replacing(folder) as scratch:
            scratch.mkdir()
            if self.test:
                store.write_split(scratch, "test", self.test)
            if self.train:
                store.write_pairs(scratch, self.train, n_words)


def load_start(config: Config) -> Model | None:
    """Load the model that `config` fine-tunes, if it does."""
    return Model.load(config.train.init_from) if config.train.init_from else None


def find_general(config: Config, start: Model, data: Prepared, open_data: DataOpener) -> General:
    """Return what a fine-tuning run keeps of the data that its model was trained on.

    Args:
        config: The run's settings.
        start: The model that it starts from.
        data: Its own corpus.
        open_data: Opens the corpus of the earlier run.
    """
    old = start.description.vocabulary
    path = config.train.init_from
    assert path is not None
    asked = config.train.replay
    new = data.vocabulary
    is_same_job = _has_same_languages(old, new)
    if old.target != new.target:
        log.warning(f"The model translated into {old.target}; it will learn {new.target}.")
    if added := new.lang.n_words - old.lang.n_words:
        log.info(f"The vocabulary grows by {added:,} tokens, for text that it could not write.")
    run = run_at(Path(path))
    test = []
    if run and is_same_job and (run.data / "test.source").exists():
        test = store.read_split(run.data, "test")
    if asked == 0 or (asked is None and not is_same_job):
        return General(test, [])
    try:
        if run is None:
            raise ConfigError(f"{path} is a bare model, without the run that it came from.")
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            pairs = _sample(run, open_data(run, run.config(), Path(scratch)), old, data)
    except Seq2SeqError as error:
        if asked:
            raise ConfigError(f"train.replay={asked} needs the old data. {error}") from error
        log.warning(
            "The old training data cannot be replayed, so the model will forget more of it. "
            f"To prevent that, add general text with data.extra. The reason: {error}"
        )
        return General(test, [])
    return General(test, pairs, (asked or _DEFAULT_REPLAY) if pairs else 0.0)


def first_weights(run: Run, architecture: Architecture) -> Tensors:
    """Return the weights that `run` starts from, grown to the vocabulary of its `architecture`."""
    return with_more_tokens(Model.load(run.start_model).network.state_dict(), architecture.n_words)


def candidate_model(run: Run, config: Config, data: Prepared) -> Path | None:
    """Return the starting model of `run`, if it may stay the best: it translates as `data` does."""
    if not config.train.init_from:
        return None
    old = ModelDescription.read(run.start_model).vocabulary
    return run.start_model if _has_same_languages(old, data.vocabulary) else None


def _has_same_languages(old: Vocabulary, new: Vocabulary) -> bool:
    sides = ((old.source, new.source), (old.target, new.target))
    return all(languages.canonical(a) == languages.canonical(b) for a, b in sides)


def with_replay(run: Run, config: Config, data: Prepared) -> Mixture:
    """Return the training pairs of `data`, and any that `run` replays under `config`."""
    pairs = Mixture.of(data, config.data.weights)
    if not config.train.replay:
        return pairs
    old = EncodedPairs(run.general, data.vocabulary.lang.n_words)
    tokens = config.train.replay * pairs.tokens_per_epoch()
    return pairs.plus(old, tokens / float(old.lengths[:, 1].sum()))


def _sample(
    run: Run, old_data: Prepared, known: Vocabulary, data: Prepared
) -> list[tuple[Ids, Ids]]:
    """Pairs that `run` was trained on, except those that `data` holds out or translates anew.

    They fit the vocabulary `known` of its model. If `run` kept the model that it started from, its
    pairs may have tokens that this lacks.
    """
    old = with_replay(run, run.config(), old_data)
    vocabulary = old_data.vocabulary
    held_out = [side for pair in data.dev + store.read_split(data.folder, "test") for side in pair]
    # The old pairs are ids, in which rare words may be UNK. So the new ones go through ids too.
    taken = {sentence_key(vocabulary.lang.decode(vocabulary.encode(text))) for text in held_out}
    taken.update(np.load(data.folder / store.KEYS).tolist())
    fitting = np.flatnonzero(old.lengths.max(axis=1) <= data.report.max_length)
    rows = np.random.default_rng(0).permutation(fitting)[:_MOST_PAIRS]
    return [
        (pair[0].copy(), pair[1].copy())
        for pair in map(old.__getitem__, rows.tolist())
        if pair[0].max() < known.lang.n_words
        and pair[1].max() < known.n_outputs
        and taken.isdisjoint(sentence_key(vocabulary.lang.decode(side.tolist())) for side in pair)
    ]
