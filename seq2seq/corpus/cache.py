"""The cache of prepared corpora. An entry is a folder, named by a hash of what went into it."""

import logging
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from seq2seq import storage
from seq2seq.corpus import store
from seq2seq.corpus.store import Prepared
from seq2seq.errors import DamagedError

log = logging.getLogger(__name__)


def open_entry(key: str) -> Prepared | None:
    """Return the corpus that is cached under `key`, unless it is missing or damaged."""
    folder = _folder(key)
    if not folder.is_dir():
        return None
    try:
        _verify(folder)
        return Prepared.open(folder)
    except DamagedError as error:
        log.warning(f"The cached data is damaged and will be prepared again: {error.__cause__}")
        return None


def open_or_build(key: str, build: Callable[[Path], None]) -> Prepared:
    """Return the corpus that is cached under `key`. If need be, `build` first fills a folder."""
    folder = _folder(key)
    with storage.writing(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if prepared := open_entry(key):
                return prepared
            log.info("Preparing the data")
            for leftover in [folder, *folder.parent.glob(f".{key}.*")]:
                storage.remove(leftover)
            with storage.replacing(folder) as scratch:
                scratch.mkdir()
                build(scratch)
                storage.write_json(scratch / store.CHECKSUMS, _checksums(scratch))
    return Prepared.open(folder)


def _folder(key: str) -> Path:
    return storage.cache_folder() / "prepared" / key


def _checksums(folder: Path) -> dict[str, str]:
    files = [path for path in sorted(folder.iterdir()) if path.name != store.CHECKSUMS]
    return {path.name: storage.sha256(path) for path in files if path.is_file()}


def _verify(folder: Path) -> None:
    with storage.reading_stored(folder):
        if (folder / store.CHECKSUMS).exists():
            expected = dict(storage.read_json(folder / store.CHECKSUMS))
            is_whole = bool(expected) and expected.items() <= _checksums(folder).items()
        else:  # release 0.1 wrote none
            report = storage.read_json(folder / store.REPORT)
            is_whole = report["fingerprint"] == store.fingerprint(folder)
        if not is_whole:
            raise ValueError(f"a file in {folder} does not match its checksum")
