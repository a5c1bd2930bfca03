"""Preparing a corpus for training: clean it, split it, learn a vocabulary and encode it.

The result is cached under a hash of the corpus and the settings, so the work is done only once.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seq2seq.corpus import data_checks, store
from seq2seq.corpus.cleaned_pairs import CleanedPairs, clean_corpus
from seq2seq.corpus.cleaning import UNUSED
from seq2seq.corpus.encoding import choose_max_length, encode
from seq2seq.corpus.held_out import HeldOut, split_held_out
from seq2seq.corpus.inheritance import Inherited
from seq2seq.corpus.inputs import Corpus
from seq2seq.corpus.monolingual import prepare_monolingual
from seq2seq.corpus.report import DataReport
from seq2seq.corpus.report_building import build_report, total_report
from seq2seq.corpus.store import Prepared
from seq2seq.corpus.vocabulary_learning import Extension, TrainingText, learn_vocabularies
from seq2seq.errors import ConfigError
from seq2seq.settings.schema import Config
from seq2seq.text.vocabulary import save_vocabularies

_CACHE_VERSION = 28  # increase this with any change that prepares the same files differently


def prepare(
    config: Config,
    corpora: list[Corpus],
    inherited: Inherited | None = None,
    extensions: Sequence[Extension] = (),
) -> Prepared:
    """Return `corpora` ready to train on, from the cache if they have been prepared before.

    Args:
        corpora: The text of each direction.
        inherited: What to reuse from an existing model. By default a new vocabulary is learnt.
        extensions: Optional steps that add training pairs, or files to keep beside the model.
    """
    inherited = (inherited or Inherited()).for_directions([c.languages for c in corpora])
    _check_weights(config)
    key = _cache_key(config, corpora, inherited, extensions)

    def build(folder: Path) -> None:
        report = _build(config, corpora, inherited, extensions, folder)
        replace(report, key=key).save(folder)

    return store.open_or_build(key, build, any(corpus.is_private for corpus in corpora))


def _build(
    config: Config,
    corpora: list[Corpus],
    inherited: Inherited,
    extensions: Sequence[Extension],
    root: Path,
) -> DataReport:
    """Write the prepared `corpora` into the folder `root`, and return the data report."""
    folders = store.direction_folders(root, [corpus.languages for corpus in corpora])
    cleaned = []
    for corpus, folder in zip(corpora, folders, strict=True):
        folder.mkdir(exist_ok=True)
        cleaned.append(clean_corpus(corpus, config, folder / "cleaned.tsv"))
    held_out = split_held_out(cleaned, corpora, config, inherited)
    texts = list(map(partial(_select_training_text, config), corpora, cleaned, held_out))

    learnt = learn_vocabularies(texts, config, inherited, extensions)
    max_length = config.max_length or choose_max_length(learnt, inherited)
    encoded = encode(learnt, max_length, config, inherited, folders)
    save_vocabularies([part.vocabulary for part in encoded], root)

    reports = []
    for corpus, text, sets, ids, folder in zip(
        corpora, texts, held_out, encoded, folders, strict=True
    ):
        text.delete()
        corpus.notes += data_checks.check_dropped_pairs(text.cleaned, corpus, config)
        corpus.notes += data_checks.check_preprocessing_marks(text.sample, corpus.languages)
        sets.save(folder)
        store.write_source_keys(folder, text.cleaned.keys[ids.kept_rows, 0], inherited.seen)
        report = build_report(corpus, text.cleaned, sets, ids)
        if corpus.read_monolingual:
            lines = corpus.read_monolingual()
            report.monolingual = prepare_monolingual(lines, config, ids, text, held_out, folder)
        report.fingerprint = store.fingerprint(folder)
        report.save(folder)
        reports.append(report)
    return total_report(reports)


def _select_training_text(
    config: Config, corpus: Corpus, cleaned: CleanedPairs, held_out: HeldOut
) -> TrainingText:
    """Return the pairs that are left to train on. `data.train_size` does not limit a dictionary."""
    rows = np.flatnonzero(cleaned.is_kept)
    rows, dictionary_rows = np.split(rows, [rows.searchsorted(cleaned.dictionary_start)])
    if not len(rows):
        raise cleaned.drops.nothing_left()
    if config.data.train_size is not None:
        rows = _random_subset(cleaned, rows, config.data.train_size)
    return TrainingText(corpus.languages, cleaned, rows, dictionary_rows, held_out.dev)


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
    config: Config, corpora: list[Corpus], inherited: Inherited, extensions: Sequence[Extension]
) -> str:
    """Return a hash of everything that affects the prepared data."""
    files = [(corpus.languages, corpus.files, corpus.inventory) for corpus in corpora]
    inputs = [files, [type(part).__name__ for part in extensions]]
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
    if vocabularies := inherited.parents or list(filter(None, [inherited.vocabulary])):
        values = [
            vocabularies[0].form,
            vocabularies[0].n_outputs,
            list(vocabularies[0].lang.word2int),
            [(part.direction, asdict(part.lexicon)) for part in vocabularies],
            [{name: _sha256(file) for name, file in v.attachments.items()} for v in vocabularies],
            asdict(config.tokenizer),
            bool(inherited.parents),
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
