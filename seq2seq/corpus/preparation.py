"""Clean, split and encode a corpus, once: the result is cached by content and settings."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seq2seq import storage
from seq2seq.corpus import encoding, statistics, store
from seq2seq.corpus.cleaned_pairs import CleanedPairs, Entry
from seq2seq.corpus.cleaning import REASONS, TOO_LONG, UNUSED, Pair
from seq2seq.corpus.inputs import Corpus
from seq2seq.corpus.learning import Extension, TrainingText, learn_vocabulary
from seq2seq.corpus.monolingual import prepare_monolingual
from seq2seq.corpus.report import DataReport
from seq2seq.corpus.splitting import default_size, hold_out, sentence_key
from seq2seq.corpus.store import Prepared
from seq2seq.corpus.vocabularies import Inherited
from seq2seq.errors import ConfigError, DataError
from seq2seq.settings.schema import CleanConfig, Config
from seq2seq.text import preprocessing_marks
from seq2seq.text.normalization import normalize

_RECIPE = 24  # raise this with any change that prepares the same files differently
_MOST_HELD_OUT = {"test": 2000, "dev": 1000}


def prepare(
    config: Config,
    corpus: Corpus,
    inherited: Inherited | None = None,
    extensions: Sequence[Extension] = (),
) -> Prepared:
    """Return `corpus`, ready to train on as `config` says.

    Its vocabulary is learnt, unless it is `inherited`. The `extensions` may add pairs and files.
    """
    inherited = inherited or Inherited()
    _check_weights(config)
    key = _cache_key(config, corpus, inherited, extensions)

    def build(folder: Path) -> None:
        report = _build(config, corpus, inherited, extensions, folder)
        replace(report, fingerprint=store.fingerprint(folder), key=key).save(folder)

    return store.open_or_build(key, build, corpus.is_private)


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
    data = {**asdict(config.data), "weights": None}
    learning: list[Any] = [asdict(config.tokenizer)]
    if inherited.tokenizer:
        learning.append(hashlib.sha256(inherited.tokenizer.model).hexdigest())
    if vocabulary := inherited.vocabulary:
        learning = [vocabulary.form, vocabulary.n_outputs, list(vocabulary.lang.word2int)]
        learning += [
            asdict(vocabulary.lexicon),
            {
                name: hashlib.sha256(file).hexdigest()
                for name, file in vocabulary.attachments.items()
            },
            asdict(config.tokenizer),
        ]
        learning += [inherited.fine_tunes, inherited.least_max_length, inherited.held_out]
    if inherited.seen is not None:
        learning.append(hashlib.sha256(inherited.seen.tobytes()).hexdigest())
    files = [corpus.files, corpus.inventory, [type(part).__name__ for part in extensions]]
    settings = [data, asdict(config.clean), config.normalize.form, config.max_length, learning]
    return hashlib.sha256(json.dumps([_RECIPE, files, settings]).encode()).hexdigest()[:24]


def _build(
    config: Config,
    corpus: Corpus,
    inherited: Inherited,
    extensions: Sequence[Extension],
    folder: Path,
) -> DataReport:
    """Prepare the corpus in `folder`, and return the data report."""
    cleaned = CleanedPairs(folder / "cleaned.tsv", corpus, config)
    held_out, references, in_training = _split(cleaned, corpus, config, inherited)
    rows = np.flatnonzero(in_training)
    rows, dictionary_rows = np.split(rows, [rows.searchsorted(cleaned.dictionary_start)])
    rows = _subset(cleaned, rows, config.data.train_size)
    text = TrainingText(cleaned, rows, list(cleaned.pairs_at(dictionary_rows)), held_out["dev"])
    vocabulary, extra = learn_vocabulary(text, corpus.languages, config, inherited, extensions)

    asked = config
    if config.max_length is None:
        samples = [text.sample] if len(cleaned.ends) == 1 else _samples(cleaned, rows)
        fitted = encoding.fitted_max_length(samples, vocabulary.lang, inherited.least_max_length)
        config = replace(config, max_length=fitted)
    rows = np.concatenate([rows, dictionary_rows])
    everything = chain(cleaned.at(rows), (Entry(pair, pair, "", 0) for pair in extra))
    is_new = inherited.vocabulary is None
    encoded = encoding.encode(everything, vocabulary.lang, is_new, config, folder, cleaned.filter)
    (folder / "cleaned.tsv").unlink()
    kept_rows = rows[encoded.kept[: len(rows)]]
    if not len(kept_rows):
        raise cleaned.drops.nothing_left()
    corpus.notes += _check_losses(cleaned, corpus, asked)
    for language, side in zip(corpus.languages, zip(*text.sample[:2000], strict=True), strict=True):
        what = f"the {language} training text"
        corpus.notes += preprocessing_marks.warnings_about(what, side)

    vocabulary.lang = encoded.lang
    vocabulary.n_outputs = max(vocabulary.n_outputs, encoded.n_outputs)
    vocabulary.save(folder)
    np.save(folder / store.LENGTHS, encoded.lengths[encoded.kept])
    _save_sets(folder, held_out, references, np.unique(cleaned.keys[kept_rows, 0]), inherited)
    kept = np.diff(np.searchsorted(kept_rows, [0, *cleaned.ends])).tolist()
    lengths = encoded.lengths[: len(rows) - len(dictionary_rows)]
    report = statistics.describe(config, corpus, cleaned, kept, held_out, vocabulary, lengths)
    if corpus.read_monolingual:
        further = [("", line) for reference in references for line in reference]
        unseen = held_out | {"test": held_out["test"] + further}
        report.monolingual = prepare_monolingual(
            corpus.read_monolingual(), config, vocabulary, text.sample, unseen, folder
        )
    return replace(report, augmented=int(encoded.kept[len(rows) :].sum()))


def _save_sets(
    folder: Path,
    held_out: dict[str, list[Pair]],
    references: list[list[str]],
    keys: NDArray[np.uint64],
    inherited: Inherited,
) -> None:
    """Write the dev and test sets, and the `keys` of the sources that are trained on."""
    np.save(folder / store.KEYS, keys)
    if inherited.seen is not None:
        np.save(folder / store.SEEN_KEYS, np.union1d(keys, inherited.seen))
    if references:
        storage.write_json(folder / store.REFERENCES, references)
    for split, pairs in held_out.items():
        store.write_split(folder, split, pairs)


def _subset(cleaned: CleanedPairs, rows: NDArray[np.intp], size: float | None) -> NDArray[np.intp]:
    """Keep a share or a count of `rows`. A smaller subset is always part of a larger one."""
    if not len(rows):
        raise cleaned.drops.nothing_left()
    if size is None:
        return rows
    count = max(1, round(size * len(rows))) if size <= 1 else int(size)
    if count > len(rows):
        raise ConfigError(
            f"data.train_size={count} is more than the {len(rows):,} training pairs that there "
            "are. Give fewer, or data.train_size=1 for all."
        )
    kept, unused = np.split(np.random.default_rng(0).permutation(rows), [count])
    for entry in cleaned.at(unused):
        cleaned.drops.add(UNUSED, entry.original, entry.line, entry.file)
    return np.sort(kept)


def _samples(cleaned: CleanedPairs, rows: NDArray[np.intp]) -> list[list[Pair]]:
    """Some of the training `rows` of each corpus that has any."""
    groups = [rows[(start <= rows) & (rows < end)] for start, end in pairwise([0, *cleaned.ends])]
    shuffled = (np.random.default_rng(0).permutation(group) for group in groups if len(group))
    return [list(cleaned.pairs_at(group[: encoding.LENGTH_SAMPLE])) for group in shuffled]


def _check_losses(cleaned: CleanedPairs, corpus: Corpus, config: Config) -> list[str]:
    """Stop if limits that the user did not set drop most of a corpus. Warn if other rules do."""
    is_default = {
        TOO_LONG: config.max_length is None,
        "ratio": config.clean.max_ratio == CleanConfig().max_ratio,
        "slipped": True,
    }
    warnings = []
    for files, count in zip(corpus.train, cleaned.rows_read, strict=True):
        lost = Counter(
            {why: sum(cleaned.drops.by_file[file.name, why] for file in files) for why in REASONS}
        )
        usable = count - lost.pop("duplicate") - lost.pop("empty") - lost.pop(UNUSED)
        if not usable:
            warnings.append(
                f"{files[0].name} adds nothing: its pairs lack a side, or are duplicates."
            )
        elif 2 * lost.total() > usable:
            meaning, remedy = REASONS[lost.most_common(1)[0][0]]
            problem = (
                f"{lost.total():,} of the {usable:,} pairs in {files[0].name} are dropped, most of "
                f"them as: {meaning}. {remedy}."
            )
            if 2 * sum(lost[why] for why in is_default if is_default[why]) > usable:
                raise DataError(problem)
            warnings.append(problem)
    return warnings


def _split(
    cleaned: CleanedPairs, corpus: Corpus, config: Config, inherited: Inherited
) -> tuple[dict[str, list[Pair]], list[list[str]], NDArray[np.bool_]]:
    """The dev and test pairs, further references for the latter, and the pairs left to train."""
    form = config.normalize.form
    left = cleaned.is_kept

    def drop(sentences: Iterable[str], reason: str) -> None:
        keys = [sentence_key(normalize(text, form)) for text in sentences if text]
        is_shared = np.isin(cleaned.keys, np.array(keys, dtype=np.uint64))
        cleaned.drop(is_shared[:, 0] | is_shared[:, 1], reason)
        if not left.any():
            raise cleaned.drops.nothing_left()

    held_out = inherited.held_out or {
        split: corpus.whole(split, config.data.check_alignment) for split in corpus.held_out
    }
    references = corpus.read_references(len(held_out.get("test", ())))
    unseen = [split for split in held_out if config.clean.overlap or split not in corpus.held_out]
    pairs = [pair for split in unseen for pair in held_out[split]]
    drop(chain(*pairs, *(references if config.clean.overlap else [])), "overlap")
    # Only the first corpus gives dev and test pairs: it is the one that the model is for.
    candidates = np.flatnonzero(left[: cleaned.ends[0]])
    asked = {"test": config.data.test_size, "dev": config.data.dev_size}
    sizes = {
        split: asked[split] or default_size(len(candidates), most)
        for split, most in _MOST_HELD_OUT.items()
        if split not in held_out
    }
    if sizes:
        keys = cleaned.exact_keys[candidates]
        seen = np.zeros(len(candidates), dtype=bool)
        if inherited.seen is not None:
            for own in (keys[:, 0], cleaned.keys[candidates, 0]):  # as in `are_among`
                seen |= np.isin(own, inherited.seen)
        for split, rows in hold_out(keys, sizes, seen).items():
            held_out[split] = [entry.original for entry in cleaned.at(candidates[rows])]
            left[candidates[rows]] = False
        drop(
            (side for split in sizes for pair in held_out[split] for side in pair), "near_held_out"
        )
    return held_out, references, left
