"""Read, clean, split and encode a corpus, once: the result is cached by content and settings."""

import hashlib
import json
import logging
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from seq2seq import storage
from seq2seq.corpus import encoding, statistics, store
from seq2seq.corpus.cleaning import Pair
from seq2seq.corpus.sources import Sources
from seq2seq.corpus.splitting import default_size, hold_out, sentence_key
from seq2seq.corpus.spool import Spool
from seq2seq.corpus.store import Prepared
from seq2seq.errors import ConfigError, DamagedError
from seq2seq.readers.files import digest
from seq2seq.settings.schema import Config
from seq2seq.text.normalization import normalize
from seq2seq.text.vocabulary import Vocabulary, copied_words

log = logging.getLogger(__name__)

_RECIPE = 3  # raise this with any change that prepares the same files differently
_SAMPLE = 50_000  # pairs from which subwords are learnt
_MOST_HELD_OUT = {"test": 2000, "dev": 1000}


def prepare(config: Config, vocabulary: Vocabulary | None = None) -> Prepared:
    """The data that `config` names, encoded with `vocabulary` or with one learnt from it."""
    sources = Sources.find(config)
    _check_weights(config)
    files = sources.files()
    key = _cache_key(config, files, vocabulary)
    folder = _cached(key)
    with storage.writing(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if prepared := reopen(key):
                return prepared
            log.info("Preparing the data")
            for leftover in [folder, *folder.parent.glob(f".{key}.*")]:
                storage.remove(leftover)
            with storage.replacing(folder) as scratch:
                scratch.mkdir()
                report = _build(config, sources, vocabulary, scratch)
                storage.write_json(scratch / store.REPORT, {**report, "files": files, "key": key})
    return Prepared.open(folder)


def reopen(key: str) -> Prepared | None:
    """What `prepare` cached under `key`, if it is still there and whole."""
    try:
        return Prepared.open(_cached(key)) if _cached(key).is_dir() else None
    except DamagedError as error:
        log.warning(f"The cached data is damaged and will be prepared again: {error.__cause__}")
        return None


def _cached(key: str) -> Path:
    return storage.cache_folder() / "prepared" / key


def _check_weights(config: Config) -> None:
    weights, count = config.data.weights, 1 + len(config.data.extra)
    if weights is not None and len(weights) != count:
        raise ConfigError(
            f"data.weights has {len(weights)} numbers for {count} corpora. "
            "Give one for data.train, then one for each of data.extra."
        )


def _cache_key(config: Config, files: list[dict[str, str]], vocabulary: Vocabulary | None) -> str:
    data = {**asdict(config.data), "weights": None}
    learning: list[Any] = [asdict(config.tokenizer), encoding.most_merges(config)]
    if vocabulary:
        learning = [vocabulary.form, vocabulary.n_outputs, list(vocabulary.lang.word2int)]
    settings = [data, asdict(config.clean), config.normalize.form, config.max_length, learning]
    return hashlib.sha256(json.dumps([_RECIPE, files, settings]).encode()).hexdigest()[:24]


def _build(
    config: Config, sources: Sources, given: Vocabulary | None, folder: Path
) -> dict[str, Any]:
    form = given.form if given else config.normalize.form
    spool = Spool(folder / "spool.tsv", sources, form, config.clean)
    held_out, in_training = _split(spool, sources, config, form)
    rows = np.flatnonzero(in_training)
    chosen = np.random.default_rng(0).permutation(rows)[:_SAMPLE]
    sample = [entry.pair for entry in spool.at(chosen)]
    name = "-".join(sources.languages)
    lang = given.lang if given else encoding.new_lang(name, sample, len(rows), config)
    encoded = encoding.encode(spool.at(rows), lang, given is None, config, folder, spool.drops)
    (folder / "spool.tsv").unlink()
    fits = encoded.lengths.max(axis=1) <= config.max_length
    if not fits.any():
        raise spool.drops.nothing_left(encoded.lengths.max(axis=1))

    n_outputs = max(encoded.n_outputs, given.n_outputs if given else 0)
    copied = given.copied if given else copied_words(sample)
    vocabulary = Vocabulary(*sources.languages, form, encoded.lang, n_outputs, copied)
    vocabulary.save(folder)
    np.save(folder / store.LENGTHS, encoded.lengths[fits])
    np.save(folder / store.KEYS, np.unique(spool.keys[rows[fits], 0]))
    for split, pairs in held_out.items():
        store.write_split(folder, split, pairs)
    kept = np.diff(np.searchsorted(rows[fits], [0, *spool.ends])).tolist()
    report = statistics.describe(
        config, sources, spool, kept, held_out, vocabulary, encoded.lengths
    )
    return {**report, "fingerprint": _fingerprint(folder)}


def _split(
    spool: Spool, sources: Sources, config: Config, form: str
) -> tuple[dict[str, list[Pair]], NDArray[np.bool_]]:
    """The dev and test pairs, and which of the spool's pairs are left for training."""
    left = np.ones(len(spool.keys), dtype=bool)

    def drop(pairs: Iterable[Pair], reason: str) -> None:
        keys = [sentence_key(normalize(side, form)) for pair in pairs for side in pair if side]
        shared = left & np.isin(spool.keys, np.array(keys, dtype=np.uint64)).any(axis=1)
        for entry in spool.entries(shared):
            spool.drops.add(reason, entry.original, entry.line, entry.file)
        left[shared] = False
        if not left.any():
            raise spool.drops.nothing_left()

    held_out = {split: sources.whole(split) for split in sources.held_out}
    drop([pair for pairs in held_out.values() for pair in pairs if config.clean.overlap], "overlap")
    # Only the first corpus gives dev and test pairs: it is the one that the model is for.
    candidates = np.flatnonzero(left[: spool.ends[0]])
    asked = {"test": config.data.test_size, "dev": config.data.dev_size}
    sizes = {
        split: asked[split] or default_size(len(candidates), most)
        for split, most in _MOST_HELD_OUT.items()
        if split not in held_out
    }
    if sizes:
        for split, rows in hold_out(spool.keys[candidates], sizes).items():
            held_out[split] = [entry.original for entry in spool.at(candidates[rows])]
            left[candidates[rows]] = False
        drop([pair for split in sizes for pair in held_out[split]], "near_held_out")
    return held_out, left


def _fingerprint(folder: Path) -> str:
    """A name for exactly what a run will train and be scored on."""
    names = [store.TOKENS, "dev.source", "dev.target", "test.source", "test.target"]
    parts = [digest(folder / name) for name in names]
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:24]
