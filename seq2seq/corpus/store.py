"""Prepared data on disk: a folder with memory-mapped token ids and the dev and test text.

With several directions, each has a subfolder for those, and the vocabulary is beside them.
The cache holds these folders, each named by a hash of its input files and settings.
"""

import hashlib
import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import ArrayLike, NDArray

from seq2seq import storage
from seq2seq.corpus.cleaning import Pair
from seq2seq.corpus.report import DataReport
from seq2seq.errors import DamagedError
from seq2seq.runs import Run
from seq2seq.text.directions import Direction
from seq2seq.text.lang import Lang
from seq2seq.text.vocabulary import Vocabulary, load_vocabularies

log = logging.getLogger(__name__)

TOKENS = "tokens.bin"
LENGTHS = "lengths.npy"
KEYS = "train-keys.npy"  # the `sentence_key` of each source that is trained on
SEEN_KEYS = "seen-keys.npy"  # the same, plus the keys of the runs that this one was fine-tuned from
REFERENCES = "test.references.json"
MONOLINGUAL = "monolingual.txt"


def id_type(n_words: int) -> type[np.uint16] | type[np.uint32]:
    """Return the smallest type that holds the ids of `n_words` tokens."""
    return np.uint16 if n_words <= 2**16 else np.uint32


class EncodedPairs:
    """A data set of (source ids, target ids). Only its index is held in memory."""

    def __init__(self, folder: Path, n_words: int) -> None:
        with storage.reading_stored(folder / TOKENS):
            self.lengths: NDArray[np.int32] = np.load(folder / LENGTHS)  # [N, 2]
            self._ends = self.lengths.sum(axis=1, dtype=np.int64).cumsum()
            shape = (int(self._ends[-1]),)
            self._tokens = np.asarray(
                np.memmap(folder / TOKENS, id_type(n_words), "r", shape=shape)
            )

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: int) -> tuple[NDArray[Any], NDArray[Any]]:
        end = self._ends[index]
        middle = end - self.lengths[index, 1]
        return self._tokens[middle - self.lengths[index, 0] : middle], self._tokens[middle:end]


def write_pairs(folder: Path, pairs: Iterable[tuple[ArrayLike, ArrayLike]], n_words: int) -> None:
    """Write `pairs` of ids below `n_words` into `folder`, to be opened as `EncodedPairs`."""
    lengths = []
    with (folder / TOKENS).open("wb") as file:
        for side in chain.from_iterable(pairs):
            ids = np.asarray(side, dtype=id_type(n_words))
            file.write(ids.tobytes())
            lengths.append(len(ids))
    np.save(folder / LENGTHS, np.array(lengths, dtype=np.int32).reshape(-1, 2))


@dataclass
class PreparedDirection:
    """The pairs of one direction, ready to train on."""

    folder: Path
    vocabulary: Vocabulary
    train: EncodedPairs
    dev: list[Pair]
    report: DataReport


@dataclass
class Prepared:
    """A corpus that is ready to train on, in one direction or in several."""

    folder: Path
    directions: list[PreparedDirection]
    report: DataReport

    @classmethod
    def open(cls, root: Path) -> "Prepared":
        """Open the prepared corpus in the folder `root`."""
        vocabularies = load_vocabularies(root)
        folders = direction_folders(root, [vocabulary.direction for vocabulary in vocabularies])
        directions = []
        for vocabulary, folder in zip(vocabularies, folders, strict=True):
            train = EncodedPairs(folder, vocabulary.lang.n_words)
            dev, report = read_split(folder, "dev"), DataReport.load(folder)
            directions.append(PreparedDirection(folder, vocabulary, train, dev, report))
        return cls(root, directions, DataReport.load(root))

    @property
    def vocabularies(self) -> list[Vocabulary]:
        """The vocabulary of each direction."""
        return [part.vocabulary for part in self.directions]

    @property
    def lang(self) -> Lang:
        """The tokens, which all directions share."""
        return self.directions[0].vocabulary.lang


def direction_folders(root: Path, directions: list[Direction]) -> list[Path]:
    """Return the folder of each of a corpus's `directions`. That of a single one is `root`."""
    return [root / direction.name for direction in directions] if directions[1:] else [root]


def directions_of(run: Run) -> dict[Direction, Run]:
    """Return each direction of `run`, with the view of the run that has its data and results."""
    report = DataReport.load(run.data)
    parts = report.directions.values() or [report]
    return {part.direction: run.in_direction(part.direction.name) for part in parts}


def write_source_keys(
    folder: Path, keys: NDArray[np.uint64], inherited_keys: NDArray[np.uint64] | None
) -> None:
    """Store the `keys` of the training sources, and any keys of a model that is fine-tuned."""
    np.save(folder / KEYS, np.unique(keys))
    if inherited_keys is not None:
        np.save(folder / SEEN_KEYS, np.union1d(keys, inherited_keys))


def seen_keys(folder: Path) -> NDArray[np.uint64]:
    """Return the keys of the training sources in `folder`, including those before fine-tuning."""
    path = folder / (SEEN_KEYS if (folder / SEEN_KEYS).exists() else KEYS)
    with storage.reading_stored(path):
        return np.asarray(np.load(path))


def read_references(folder: Path) -> list[list[str]]:
    """Return any additional references of the test set in `folder`."""
    return storage.read_json(folder / REFERENCES) if (folder / REFERENCES).exists() else []


def fingerprint(folder: Path) -> str:
    """Return a hash of the data in `folder` that a run is trained and scored on."""
    names = [TOKENS, "dev.source", "dev.target", "test.source", "test.target"]
    if (folder / MONOLINGUAL).exists():
        names.append(MONOLINGUAL)
    parts = [storage.sha256(folder / name) for name in names]
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:24]


def write_split(folder: Path, split: str, pairs: list[Pair]) -> None:
    """Write `pairs` into `folder` as its dev or test `split`."""
    storage.write_lines(folder / f"{split}.source", (source for source, _ in pairs))
    storage.write_lines(folder / f"{split}.target", (target for _, target in pairs))


def read_split(folder: Path, split: str) -> list[Pair]:
    """Read the pairs of the dev or test `split` in `folder`."""
    sides = [storage.read_lines(folder / f"{split}.{side}") for side in ("source", "target")]
    with storage.reading_stored(folder / f"{split}.target"):
        return list(zip(sides[0], sides[1], strict=True))


def open_cached(key: str) -> Prepared | None:
    """Return the corpus that is cached under `key`, unless it is missing or damaged."""
    folder = _cache_folder(key)
    if not (folder / storage.CHECKSUMS).is_file():
        return None
    try:
        storage.verify_checksums(folder)
        return Prepared.open(folder)
    except DamagedError as error:
        log.warning(f"The cached data is damaged and will be prepared again: {error.__cause__}")
        return None


def open_or_build(key: str, build: Callable[[Path], None], private: bool) -> Prepared:
    """Return the corpus that is cached under `key`. If it is missing, `build(folder)` writes it.

    With `private`, other users cannot read the folder, even while it is being written.
    """
    folder = _cache_folder(key)
    with storage.writing(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            prepared = open_cached(key)
            if prepared is None:
                log.info("Preparing the data")
                for leftover in [folder, *folder.parent.glob(f".{key}.*")]:
                    storage.remove(leftover)
                with storage.replacing(folder) as scratch:
                    scratch.mkdir(mode=0o700 if private else 0o777)
                    build(scratch)
                    storage.write_checksums(scratch)
            if private:
                storage.make_private(folder)
    return prepared or Prepared.open(folder)


def _cache_folder(key: str) -> Path:
    return storage.cache_folder() / "prepared" / key
