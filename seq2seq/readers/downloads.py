"""Downloading the named data sets, whose addresses and checksums are in `configs/data`."""

import gzip
import logging
import os
import time
import urllib.request
import zlib
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from ssl import SSLError
from urllib.error import HTTPError, URLError

from tqdm import tqdm

from seq2seq import storage
from seq2seq.console import shows_bars
from seq2seq.errors import DataError
from seq2seq.readers.files import CHUNK_SIZE, digest
from seq2seq.settings.schema import DOWNLOAD_CONFIGS
from seq2seq.settings.yaml_files import read_yaml

log = logging.getLogger(__name__)

RETRY_DELAYS = (1, 3, 9)  # seconds to wait before each retry of a download
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)


@dataclass(frozen=True)
class DataSet:
    """Where a named data set is published, as its file in `configs/data/downloads` gives it."""

    folder: str  # its folder in the cache and in a mirror
    url: str  # the address of each file, without the file's name
    splits: dict[str, dict[str, str]]  # the SHA-256 of each file of each split
    languages: list[str]  # in the order of its files or columns


DATA_SETS = {name: DataSet(**read_yaml(path)) for name, path in DOWNLOAD_CONFIGS.items()}


def fetch(name: str) -> dict[str, list[Path]]:
    """Return the files of each split of the data set `name`, downloading them if necessary."""
    data_set = DATA_SETS[name]
    return {
        split: [_fetch_file(data_set, file, checksum) for file, checksum in files.items()]
        for split, files in data_set.splits.items()
    }


def checksums(name: str, fetched: dict[str, list[Path]]) -> dict[Path, str]:
    """Return the verified checksums of the `fetched` files of the data set `name`."""
    pinned = DATA_SETS[name].splits
    return {path: pinned[split][path.name] for split, paths in fetched.items() for path in paths}


def _fetch_file(data_set: DataSet, name: str, checksum: str) -> Path:
    path = storage.cache_folder() / "downloads" / data_set.folder / name
    if path.is_file() and digest(path) == checksum:
        return path
    url = _url(data_set, name)
    with storage.replacing(path) as scratch:
        try:
            _download_with_retries(url, scratch)
            if url.endswith(f"{name}.gz"):
                scratch.write_bytes(gzip.decompress(scratch.read_bytes()))
            if digest(scratch) != checksum:
                raise ValueError("its checksum is not the expected one")
        except (OSError, ValueError, EOFError, zlib.error, HTTPException) as error:
            raise DataError(
                f"Cannot get {name} from {url}: {error}. Try again, or save "
                f"{data_set.url + name} as DIR/{data_set.folder}/{name} and set "
                "SEQ2SEQ_MIRROR=DIR."
            ) from error
    return path


def _url(data_set: DataSet, name: str) -> str:
    """Return the file's address, in the mirror if one is set. A local mirror may gzip it."""
    mirror = os.environ.get("SEQ2SEQ_MIRROR")
    if not mirror:
        return data_set.url + name
    if "://" in mirror:
        return f"{mirror.rstrip('/')}/{data_set.folder}/{name}"
    plain = storage.expanded(mirror).resolve() / data_set.folder / name
    gzipped = plain.with_name(f"{name}.gz")
    return (gzipped if gzipped.exists() and not plain.exists() else plain).as_uri()


def _download_with_retries(url: str, path: Path) -> None:
    for seconds in RETRY_DELAYS:
        try:
            return _download(url, path)
        except (URLError, ConnectionError, TimeoutError, SSLError, HTTPException) as error:
            is_permanent = isinstance(error, HTTPError) and error.code not in _TRANSIENT_STATUSES
            if is_permanent or url.startswith("file:"):
                raise
            log.warning(f"Downloading {url} failed ({error}). Trying again in {seconds} s.")
            time.sleep(seconds)
    return _download(url, path)


def _download(url: str, path: Path) -> None:
    with urllib.request.urlopen(url, timeout=30) as response, path.open("wb") as file:
        size = int(response.headers.get("Content-Length") or 0)
        name = url.rpartition("/")[2]
        with tqdm(
            total=size or None, desc=name, unit="B", unit_scale=True, disable=not shows_bars()
        ) as bar:
            while chunk := response.read(CHUNK_SIZE):
                bar.update(file.write(chunk))
        if file.tell() < size:
            raise ConnectionError(f"the download broke off after {file.tell():,} of {size:,} bytes")
