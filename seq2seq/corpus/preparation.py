"""Preparing a corpus for training: clean it, split it, learn a vocabulary and encode it.

The result is cached under a hash of the corpus and the settings, so the work is done only once.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seq2seq.corpus import data_checks, store
from seq2seq.corpus.cleaned_pairs import CleanedPairs, clean_corpus
from seq2seq.corpus.cleaning import UNUSED
from seq2seq.corpus.encoding import choose_max_length, encode
from seq2seq.corpus.held_out import HeldOut, split_held_out
from seq2seq.corpus.inputs import Corpus
from seq2seq.corpus.monolingual import prepare_monolingual
from seq2seq.corpus.report import DataReport
from seq2seq.corpus.report_building import build_report
from seq2seq.corpus.store import Prepared
from seq2seq.corpus.tokenizer_learning import Inherited
from seq2seq.corpus.vocabulary_learning import Extension, TrainingText, learn_vocabulary
from seq2seq.errors import ConfigError
from seq2seq.settings.schema import Config

_CACHE_VERSION = 24  # increase this with any change that prepares the same files differently


def prepare(
    config: Config,
    corpus: Corpus,
    inherited: Inherited | None = None,
    extensions: Sequence[Extension] = (),
) -> Prepared:
    """Return `corpus` ready to train on, from the cache if it has been prepared before.

    Args:
        inherited: What to reuse from an existing model. By default a new vocabulary is learnt.
        extensions: Optional steps that add training pairs, or files to keep beside the model.
    """
    inherited = inherited or Inherited()
    _check_weights(config)
    key = _cache_key(config, corpus, inherited, extensions)

    def build(folder: Path) -> None:
        report = _build(config, corpus, inherited, extensions, folder)
        replace(report, fingerprint=store.fingerprint(folder), key=key).save(folder)

    return store.open_or_build(key, build, corpus.is_private)


def _build(
    config: Config,
    corpus: Corpus,
    inherited: Inherited,
    extensions: Sequence[Extension],
    folder: Path,
) -> DataReport:
    """Write the prepared corpus into `folder`, and return the data report."""
    cleaned = clean_corpus(corpus, config, folder / "cleaned.tsv")
    held_out = split_held_out(cleaned, corpus, config, inherited)
    text = _select_training_text(cleaned, held_out, config.data.train_size)

    vocabulary, augmented = learn_vocabulary(text, corpus.languages, config, inherited, extensions)
    max_length = config.max_length or choose_max_length(text, vocabulary, inherited)
    encoded = encode(text, augmented, vocabulary, max_length, config, inherited, folder)
    cleaned.path.unlink()

    corpus.notes += data_checks.check_dropped_pairs(cleaned, corpus, config)
    corpus.notes += data_checks.check_preprocessing_marks(text.sample, corpus.languages)

    encoded.vocabulary.save(folder)
    held_out.save(folder)
    store.write_source_keys(folder, cleaned.keys[encoded.kept_rows, 0], inherited.seen)

    report = build_report(corpus, cleaned, held_out, encoded)
    if corpus.read_monolingual:
        lines = corpus.read_monolingual()
        report.monolingual = prepare_monolingual(lines, config, encoded, text, held_out, folder)
    return report


def _select_training_text(
    cleaned: CleanedPairs, held_out: HeldOut, train_size: float | None
) -> TrainingText:
    """Return the pairs that are left to train on. `train_size` does not limit a dictionary."""
    rows = np.flatnonzero(cleaned.is_kept)
    rows, dictionary_rows = np.split(rows, [rows.searchsorted(cleaned.dictionary_start)])
    if not len(rows):
        raise cleaned.drops.nothing_left()
    if train_size is not None:
        rows = _random_subset(cleaned, rows, train_size)
    return TrainingText(cleaned, rows, dictionary_rows, held_out.dev)


def _random_subset(cleaned: CleanedPairs, rows: NDArray[np.intp], size: float) -> NDArray[np.intp]:
    """Keep a fraction of `rows`, or a number of them if `size` is over 1, and drop the others.

    The order is fixed, so a smaller subset is always contained in a larger one.
    """
    count = max(1, round(size * len(rows))) if size <= 1 else int(size)
    if count > len(rows):
        raise ConfigError(
            f"data.train_size={count} is more than the {len(rows):,} training pairs that there "
            "are. Give fewer, or data.train_size=1 for all."
        )
    kept, unused = np.split(np.random.default_rng(0).permutation(rows), [count])
    cleaned.drop(unused, UNUSED)
    return np.sort(kept)


def _check_weights(config: Config) -> None:
    weights = config.data.weights
    count = 1 + len(config.data.extra)
    if weights is not None and len(weights) != count:
        raise ConfigError(
            f"data.weights has {len(weights)} numbers for {count} corpora. "
            "Give one for data.train, then one for each of data.extra."
        )


def _cache_key(
    config: Config, corpus: Corpus, inherited: Inherited, extensions: Sequence[Extension]
) -> str:
    """Return a hash of everything that affects the prepared data."""
    inputs = [corpus.files, corpus.inventory, [type(part).__name__ for part in extensions]]
    settings = [
        {**asdict(config.data), "weights": None},  # the weights apply only in training
        asdict(config.clean),
        config.normalize.form,
        config.max_length,
        _vocabulary_inputs(config, inherited),
    ]
    return _sha256(json.dumps([_CACHE_VERSION, inputs, settings]).encode())[:24]


def _vocabulary_inputs(config: Config, inherited: Inherited) -> list[Any]:
    """Return the tokenizer's settings and what is inherited, as values for the cache key."""
    values: list[Any]
    if vocabulary := inherited.vocabulary:
        values = [
            vocabulary.form,
            vocabulary.n_outputs,
            list(vocabulary.lang.word2int),
            asdict(vocabulary.lexicon),
            {name: _sha256(content) for name, content in vocabulary.attachments.items()},
            asdict(config.tokenizer),
            inherited.fine_tunes,
            inherited.min_max_length,
            inherited.held_out,
        ]
    elif inherited.tokenizer:
        values = [asdict(config.tokenizer), _sha256(inherited.tokenizer.model)]
    else:
        values = [asdict(config.tokenizer)]
    if inherited.seen is not None:
        values.append(_sha256(inherited.seen.tobytes()))
    return values


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
