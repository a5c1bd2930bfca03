"""Starting from a trained model.

In its own directions it is fine-tuned, and some of its original data is replayed so that it does
not forget it. To a new direction it is transferred: only its weights carry over.
"""

import logging
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from seq2seq import storage
from seq2seq.corpus import store
from seq2seq.corpus.cleaning import Pair
from seq2seq.corpus.inheritance import is_transfer
from seq2seq.corpus.mixture import Ids, Mixture
from seq2seq.corpus.sentence_keys import sentence_key
from seq2seq.corpus.store import EncodedPairs, Prepared, PreparedDirection
from seq2seq.errors import ConfigError, Seq2SeqError
from seq2seq.model.network import Network
from seq2seq.model.resizing import parameters_for
from seq2seq.runs import Run, run_at
from seq2seq.settings.schema import Config
from seq2seq.text.directions import listing
from seq2seq.text.vocabulary import Vocabulary, find_vocabulary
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

    def save(self, folder: Path, n_words: int) -> None:
        """Write the data into a new `folder`. `n_words` is the size of the vocabulary."""
        storage.remove(folder)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with storage.replacing(folder) as scratch:
            scratch.mkdir()
            if self.test:
                store.write_split(scratch, "test", self.test)
            if self.train:
                store.write_pairs(scratch, self.train, n_words)


def for_directions_of(data: Prepared, model: Model) -> Model:
    """Return the `model` to start from. If it has every direction of `data`, it keeps no more."""
    parents = _parents(model.description, data)
    if not parents:
        log.warning(
            f"The model translates {listing(model.description.directions)}. It will learn "
            f"{listing([vocabulary.direction for vocabulary in data.vocabularies])}."
        )
        return model
    if added := data.lang.n_words - model.description.lang.n_words:
        log.info(f"The vocabulary grows by {added:,} tokens, for text that it could not write.")
    directions = [parent.direction for parent in parents]
    if others := [other for other in model.description.directions if other not in directions]:
        log.warning(f"The new model will not translate {listing(others)}, as it has no such pairs.")
    return model.restricted(directions)


def _parents(start: ModelDescription, data: Prepared) -> list[Vocabulary]:
    """Return a vocabulary of `start` for each direction of `data`, or none unless each has one."""
    found = [find_vocabulary(start.vocabularies, new.direction) for new in data.vocabularies]
    distinct = {parent.direction: parent for parent in found if parent}
    return list(distinct.values()) if len(distinct) == len(found) else []


def transfers(start: ModelDescription, data: Prepared) -> bool:
    """Return whether `data` has a direction that is new to the model `start`."""
    return is_transfer(start.vocabularies, [new.direction for new in data.vocabularies])


def load_general_data(
    config: Config, start_model: Model, data: Prepared, open_data: DataOpener
) -> list[GeneralData]:
    """Return, for each direction, the test set of the starting model's run and pairs to replay.

    Args:
        data: The corpus of the fine-tuning run.
        open_data: Opens the corpus of the starting model's run.
    """
    path, replay = config.train.init_from, config.train.replay
    assert path is not None
    parents = _parents(start_model.description, data)
    if not parents:
        if replay:
            raise ConfigError(
                f"train.replay={replay} needs a model of the same languages. To keep its own "
                "directions too, list their languages, and add their pairs to data.train."
            )
        return []

    run = run_at(Path(path))
    views = [run and run.in_direction(parent.direction.name) for parent in parents]
    tests = [
        store.read_split(view.data, "test") if view and (view.data / "test.source").exists() else []
        for view in views
    ]
    if replay == 0:
        return [GeneralData(test, []) for test in tests]
    try:
        if run is None:
            raise ConfigError(f"{path} is a bare model, without the run that it came from.")
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            old_data = open_data(run, run.config(), Path(scratch))
            samples = [
                _sample_for_replay(run, old_data, parent, part, data)
                for parent, part in zip(parents, data.directions, strict=True)
            ]
    except Seq2SeqError as error:
        if replay:
            raise ConfigError(f"train.replay={replay} needs the old data. {error}") from error
        log.warning(
            "The old training data cannot be replayed, so the model will forget more of it. "
            f"To prevent that, add general text with data.extra. The reason: {error}"
        )
        return [GeneralData(test, []) for test in tests]
    return list(map(GeneralData, tests, samples))


def default_replay(general: list[GeneralData]) -> float:
    """Return the value of `train.replay` for a run that has this `general` data."""
    return DEFAULT_REPLAY if any(part.train for part in general) else 0.0


def inherit_weights(network: Network, run: Run, data: Prepared) -> None:
    """Give `network` every weight of the starting model of `run` that applies to `data`."""
    start = Model.load(run.start_model)
    trained = {name: weight.detach() for name, weight in start.network.named_parameters()}
    weights = parameters_for(trained, start.description.lang, data.lang)
    if transfers(start.description, data):
        del weights["output_bias"]  # it holds how frequent each token was in the old language
    network.load_state_dict(network.state_dict() | weights)


def candidate_model(run: Run, config: Config, data: Prepared) -> Path | None:
    """Return the starting model of `run` if it has the directions of `data`.

    Only then does it compete with the fine-tuned models to be the run's best model.
    """
    if config.train.init_from and _parents(ModelDescription.read(run.start_model), data):
        return run.start_model
    return None


def training_pairs(run: Run, config: Config, data: PreparedDirection) -> Mixture:
    """Return the training pairs of one direction, mixed with any pairs that `run` replays."""
    pairs = Mixture.of(data, config.data.weights)
    folder = run.in_direction(data.vocabulary.direction.name).general
    if not (config.train.replay and (folder / store.LENGTHS).exists()):
        return pairs
    old = EncodedPairs(folder, data.vocabulary.lang.n_words)
    tokens = config.train.replay * pairs.tokens_per_epoch()
    return pairs.plus(old, tokens / float(old.lengths[:, 1].sum()))


def _sample_for_replay(
    run: Run,
    old_data: Prepared,
    model_vocabulary: Vocabulary,
    new: PreparedDirection,
    data: Prepared,
) -> list[tuple[Ids, Ids]]:
    """Sample the pairs of the earlier `run`, whose corpus is `old_data`, for the direction `new`.

    A pair is left out if it shares a sentence with any dev or test set of the new `data`, or with
    the training sources of `new`. It is also left out if it has a token that `model_vocabulary`
    lacks, which happens if `run` was itself a fine-tuning run and kept its starting model.
    """
    vocabulary = find_vocabulary(old_data.vocabularies, model_vocabulary.direction)
    if vocabulary is None:  # `run` was stopped before it had a model of its own languages
        return []
    (old_part,) = (part for part in old_data.directions if part.vocabulary is vocabulary)
    old = training_pairs(run, run.config(), old_part)
    sets = [part.dev + store.read_split(part.folder, "test") for part in data.directions]
    held_out = [side for pairs in sets for pair in pairs for side in pair]
    # The old pairs are stored as ids, in which rare words may be UNK. To be compared with them, the
    # held-out sentences are encoded and decoded too.
    excluded = {sentence_key(vocabulary.lang.decode(vocabulary.encode(text))) for text in held_out}
    excluded.update(np.load(new.folder / store.KEYS).tolist())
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
