"""The named data sets: where they are, and downloading them."""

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
from seq2seq.readers.files import CHUNK, digest

log = logging.getLogger(__name__)

_PAUSES = (1, 3, 9)  # seconds before each further attempt at a download
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_ENGLISH_FRENCH = ("en", "fr")


@dataclass(frozen=True)
class DataSet:
    """Where a named data set is published."""

    folder: str  # in the cache and in a mirror
    address: str
    splits: dict[str, dict[str, str]]  # each split's files, with their SHA-256
    languages: tuple[str, str] = _ENGLISH_FRENCH


_MULTI30K = (
    "https://raw.githubusercontent.com/multi30k/dataset/"
    "a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/"
)
DATA_SETS = {
    "tatoeba": DataSet(
        "tatoeba",
        "https://storage.googleapis.com/download.tensorflow.org/data/",
        {
            "train": {
                "fra-eng.zip": "036e7dc4e83d393db24720ca0c7b7ddcb4b6b6053960438a5c0e1d6d8f2528f5"
            }
        },
    ),
    "multi30k": DataSet(
        "multi30k",
        f"{_MULTI30K}raw/",
        {
            "train": {
                "train.en.gz": "d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f",
                "train.fr.gz": "622e75069e9f4c577425c4f277116ce66e63a2401c0a2312d90073cb12379a3c",
            },
            "dev": {
                "val.en.gz": "14f7d25ddd868909a9213e361768460edcacdd6ab9d1e77b92560dc10c10dc28",
                "val.fr.gz": "ca3106f1a72390591d25f6c45cb4cd39dec4cd3f123e099748a3ce5256c160e9",
            },
            "test": {
                "test_2016_flickr.en.gz": (
                    "611d361c6334bc7246101d48097c13cf5c4413c5befc793cc629934359d532d9"
                ),
                "test_2016_flickr.fr.gz": (
                    "6d326e188d259fb1d04ac19eae3af956559b3a0b93d7635e56c90987c40c8b90"
                ),
            },
        },
    ),
    "multi30k_tok": DataSet(
        "multi30k",
        f"{_MULTI30K}tok/",
        {
            "train": {
                "train.lc.norm.tok.en": (
                    "08925f8e0572bcd5a006702fc5fe20e2d77c6917d4eebd576fc20de6693c2119"
                ),
                "train.lc.norm.tok.fr": (
                    "8fa41bb718412bcb7c5dfa58603842810a01543eae86a51279f9886b901266e1"
                ),
            },
            "dev": {
                "val.lc.norm.tok.en": (
                    "46573ce391ae227f1c72f873392436a20ef18e0a6d518098cfbd70b77c8572ec"
                ),
                "val.lc.norm.tok.fr": (
                    "b303e301aa21fe7822a846b2b3fb2d5a1121ec807cd5b1d006fb7b2b5507168a"
                ),
            },
            "test": {
                "test_2016_flickr.lc.norm.tok.en": (
                    "5b7f32627cf99eced828311b955dae9800bb52bc8b91cf8b6526829e605b29d2"
                ),
                "test_2016_flickr.lc.norm.tok.fr": (
                    "1463bd5960f9bfe098ec3cd752d3df0c49c84dc646fb518964a29232658cd836"
                ),
            },
        },
    ),
    "chren": DataSet(
        "chren",
        "https://raw.githubusercontent.com/ZhangShiyue/ChrEn/"
        "fc13eff4ace54f657459b8a4facdd811a44a8d9b/data/parallel/",
        {
            "train": {
                "train.chr": "42a94da47dbfa2b67be85a5f813a43e2d3b6456d7d2bb94870e278d8e5ce8d70",
                "train.en": "797b1fb523135c61a2021aae7185ce0ba50752df084bff2e7597db6ce69664c7",
            },
            "dev": {
                "dev.chr": "7a3f7da75bfb8f06403fd9f4bf2fc378e2b6183c7c9a7eaadc6972df257728d8",
                "dev.en": "dffafdee460b1c009026a49e2432db3739743f75e8730aa8b452b5b8a3526383",
            },
            "test": {
                "test.chr": "2587883d8d8f9e3bbc0eb3286af741ac7773fda40863a82c26ecac7123c2bfd7",
                "test.en": "74c34ac3da2383e0884de005d1950b0ed0c41f85fc4f0cf06ca6503aa0f3d5f0",
            },
        },
        languages=("chr", "en"),
    ),
}


def languages_of(name: str) -> tuple[str, str]:
    """Return the languages of the data set `name`, in the order of its files or columns."""
    return DATA_SETS[name].languages if name in DATA_SETS else _ENGLISH_FRENCH


def fetch(name: str) -> dict[str, list[Path]]:
    """Return the files of each split of the data set `name`, downloading them if need be."""
    if name == "sample":
        return {"train": [storage.shipped("data") / "sample.tsv"]}
    data_set = DATA_SETS[name]
    return {
        split: [_fetch_file(data_set, *item) for item in checksums.items()]
        for split, checksums in data_set.splits.items()
    }


def checksums(name: str, fetched: dict[str, list[Path]]) -> dict[Path, str]:
    """Return the verified checksums of the `fetched` files of the data set `name`."""
    if name not in DATA_SETS:
        return {}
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
                f"{data_set.address + name} as DIR/{data_set.folder}/{name} and set "
                "SEQ2SEQ_MIRROR=DIR."
            ) from error
    return path


def _url(data_set: DataSet, name: str) -> str:
    """The file's address, or its mirror's. A mirror that is a folder may hold it gzipped."""
    mirror = os.environ.get("SEQ2SEQ_MIRROR")
    if not mirror:
        return data_set.address + name
    if "://" in mirror:
        return f"{mirror.rstrip('/')}/{data_set.folder}/{name}"
    plain = storage.expanded(mirror).resolve() / data_set.folder / name
    packed = plain.with_name(f"{name}.gz")
    return (packed if packed.exists() and not plain.exists() else plain).as_uri()


def _download_with_retries(url: str, path: Path) -> None:
    for seconds in _PAUSES:
        try:
            return _download(url, path)
        except (URLError, ConnectionError, TimeoutError, SSLError, HTTPException) as error:
            is_final = isinstance(error, HTTPError) and error.code not in _PASSING_STATUSES
            if is_final or url.startswith("file:"):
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
            while chunk := response.read(CHUNK):
                bar.update(file.write(chunk))
        if file.tell() < size:
            raise ConnectionError(f"the download broke off after {file.tell():,} of {size:,} bytes")
