"""The data sets that go by name: where they are, and fetching them."""

import http.client
import os
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from seq2seq import storage
from seq2seq.corpus.files import CHUNK, digest
from seq2seq.errors import DataError

LANGUAGES = ("en", "fr")  # of every named data set


@dataclass(frozen=True)
class DataSet:
    address: str
    splits: dict[str, dict[str, str]]  # each split's files, with their SHA-256


DATA_SETS = {
    "tatoeba": DataSet(
        "https://storage.googleapis.com/download.tensorflow.org/data/",
        {
            "train": {
                "fra-eng.zip": "036e7dc4e83d393db24720ca0c7b7ddcb4b6b6053960438a5c0e1d6d8f2528f5"
            }
        },
    ),
    "multi30k": DataSet(
        "https://raw.githubusercontent.com/multi30k/dataset/"
        "a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/",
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
}


def fetch(name: str) -> dict[str, list[Path]]:
    """The files of each split of a named data set, downloaded if need be."""
    if name == "sample":
        return {"train": [storage.shipped("data") / "sample.tsv"]}
    data_set = DATA_SETS[name]
    return {
        split: [_fetch_file(name, data_set.address, *item) for item in checksums.items()]
        for split, checksums in data_set.splits.items()
    }


def _fetch_file(data_set: str, address: str, name: str, checksum: str) -> Path:
    path = storage.cache_folder() / "downloads" / data_set / name
    if path.is_file() and digest(path) == checksum:
        return path
    url = address + name
    if mirror := os.environ.get("SEQ2SEQ_MIRROR"):
        root = mirror if "://" in mirror else storage.expanded(mirror).resolve().as_uri()
        url = f"{root.rstrip('/')}/{data_set}/{name}"
    with storage.replacing(path) as scratch:
        try:
            _download(url, scratch)
            if digest(scratch) != checksum:
                raise ValueError("its checksum is not the expected one")
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise DataError(
                f"Cannot get {name} from {url}: {error}. Try again, or save {address + name} as "
                f"DIR/{data_set}/{name} and set SEQ2SEQ_MIRROR=DIR."
            ) from error
    return path


def _download(url: str, path: Path) -> None:
    with urllib.request.urlopen(url, timeout=30) as response, path.open("wb") as file:
        size = int(response.headers.get("Content-Length") or 0)
        name = url.rpartition("/")[2]
        with tqdm(total=size or None, desc=name, unit="B", unit_scale=True, disable=None) as bar:
            while chunk := response.read(CHUNK):
                bar.update(file.write(chunk))
        if file.tell() < size:
            raise ValueError(f"the download broke off after {file.tell():,} of {size:,} bytes")
