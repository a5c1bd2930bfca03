"""The cache of prepared corpora. An entry is a folder, named by a hash of what went into it."""

import logging
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from seq2seq import storage
from seq2seq.corpus.store import Prepared
from seq2seq.errors import DamagedError

log = logging.getLogger(__name__)


def open_entry(key: str) -> Prepared | None:
    """Return the corpus that is cached under `key`, unless it is missing or damaged."""
    folder = _folder(key)
    if not (folder / storage.CHECKSUMS).is_file():
        return None
    try:
        storage.verify_checksums(folder)
        return Prepared.open(folder)
    except DamagedError as error:
        log.warning(f"The cached data is damaged and will be prepared again: {error.__cause__}")
        return None


def open_or_build(key: str, build: Callable[[Path], None], private: bool) -> Prepared:
    """Return the corpus that is cached under `key`. If need be, `build` first fills a folder.

    With `private`, other users can at no time read that folder.
    """
    folder = _folder(key)
    with storage.writing(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            prepared = open_entry(key)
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


def _folder(key: str) -> Path:
    return storage.cache_folder() / "prepared" / key
