"""The model folder: everything needed to translate, and nothing that points outside it."""

import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from seq2seq import migrations, storage
from seq2seq.errors import ConfigError, StorageError
from seq2seq.model.architecture import Architecture
from seq2seq.settings.checking import updated
from seq2seq.settings.schema import Config, SearchConfig
from seq2seq.text.vocabulary import Vocabulary

DESCRIPTION = "model.json"
WEIGHTS = "weights.safetensors"
# An exported model has these two in place of the weights.
ENCODER_GRAPH = "encoder.onnx"
DECODER_GRAPH = "decoder.onnx"
_MAX_UNPACKED_BYTES = 2**32


@dataclass
class ModelDescription:
    """All of a model except its weights."""

    architecture: Architecture
    vocabulary: Vocabulary
    max_length: int
    search: SearchConfig  # the defaults for translating with it
    exported: str | None = None  # the precision, if it is a model for ONNX Runtime

    def write(self, folder: Path) -> None:
        """Write the vocabulary and `model.json` into `folder`."""
        files = self.vocabulary.save(folder)
        if self.exported:
            files += [folder / ENCODER_GRAPH, folder / DECODER_GRAPH]
        description = {
            "format_version": migrations.FORMAT,
            "architecture": asdict(self.architecture),
            "max_length": self.max_length,
            "search": asdict(self.search),
            "checksums": {path.name: storage.sha256(path) for path in files},
            "exported": self.exported,
        }
        storage.write_json(folder / DESCRIPTION, description)

    @classmethod
    def read(cls, folder: Path) -> "ModelDescription":
        """Read what `write` wrote into `folder`, and check it."""
        stored = storage.read_json(folder / DESCRIPTION)
        with storage.reading_stored(folder / DESCRIPTION):
            migrations.check_format(folder, stored["format_version"])
            stored = migrations.model_description(stored)
            for name, checksum in dict(stored["checksums"]).items():
                if storage.sha256(folder / Path(name).name) != checksum:
                    raise ValueError(f"{name} is not the file that the model was saved with")
            return cls._checked(stored, Vocabulary.load(folder))

    @classmethod
    def of(cls, path: str | os.PathLike[str]) -> "ModelDescription":
        """Read the description of the run, model folder or zip file at `path`."""
        with opened_model(path) as folder:
            return cls.read(folder)

    @classmethod
    def _checked(cls, stored: dict[str, Any], vocabulary: Vocabulary) -> "ModelDescription":
        """The values must pass the same checks as settings do, and must fit the vocabulary."""
        shape = asdict(Architecture(**stored["architecture"]))
        sizes = (shape.pop("n_words"), shape.pop("n_outputs"))
        if sizes != (vocabulary.lang.n_words, vocabulary.n_outputs):
            raise ValueError("n_words and n_outputs are not those of the vocabulary beside it")
        if None in (*shape.values(), stored["max_length"]):
            raise ValueError("max_length or a value of the architecture is null")
        values = {f"model.{key}": value for key, value in shape.items()}
        values |= {f"search.{key}": value for key, value in dict(stored["search"]).items()}
        try:
            config = updated(Config(), {**values, "max_length": stored["max_length"]})
        except ConfigError as error:
            raise ValueError(str(error).rstrip(".")) from error
        architecture = Architecture.of(config.model, vocabulary)
        max_length = int(stored["max_length"])
        return cls(architecture, vocabulary, max_length, config.search, stored["exported"])


@contextmanager
def opened_model(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield the model folder of `path`, which may also be a zip file of one."""
    path = storage.expanded(path)
    if not os.path.isfile(path):  # noqa: PTH113 - pathlib's raises on a very long name
        yield find_model(path)
        return
    with TemporaryDirectory(prefix=f"{path.name[:50]}-") as folder:
        _unpack(path, Path(folder))
        yield Path(folder)


def _unpack(path: Path, folder: Path) -> None:
    """The model may be in a folder inside the archive, as when a file manager has zipped it."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {PurePosixPath(item.filename): item for item in archive.infolist()}
            homes = [name.parent for name in members if name.name == DESCRIPTION]
            if len(homes) != 1:
                raise zipfile.BadZipFile(f"it holds {len(homes)} models")
            files = [i for name, i in members.items() if name.parent == homes[0] and not i.is_dir()]
            if sum(item.file_size for item in files) > _MAX_UNPACKED_BYTES:
                raise zipfile.BadZipFile("it unpacks to over 4 GB")
            for item in files:
                item.filename = PurePosixPath(item.filename).name
                archive.extract(item, folder)
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError) as error:
        raise StorageError(
            f"{path} cannot be read as a model ({error}). Name a run folder, a model folder, "
            "or the whole zip file that `seq2seq export` wrote."
        ) from error


def find_model(path: str | os.PathLike[str]) -> Path:
    """Return the model folder that `path` is, or that the run at `path` holds."""
    path = storage.expanded(path)
    for folder in (path / "model", path):
        if (folder / DESCRIPTION).is_file() or (folder / WEIGHTS).is_file():
            return folder
    if (path / "config.yaml").is_file():
        raise StorageError(
            f"{path} has no model yet. Wait for its first validation, or if it is not running, "
            f"continue it with: seq2seq train run={path}"
        )
    problem = "holds no model" if path.exists() else "does not exist"
    raise StorageError(f"{path} {problem}. Name a run folder or a model folder.")
