"""The model folder: everything needed to translate, and nothing that points outside it."""

import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from seq2seq import migrations, storage
from seq2seq.errors import ConfigError, StorageError
from seq2seq.model.architecture import Architecture
from seq2seq.settings.checking import updated
from seq2seq.settings.schema import Config, SearchConfig
from seq2seq.text.directions import Direction, choose_direction
from seq2seq.text.lang import Lang
from seq2seq.text.vocabulary import Vocabulary, load_vocabularies, save_vocabularies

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
    vocabularies: list[Vocabulary]  # one for each direction
    max_length: int
    search: SearchConfig  # the defaults for translating with it
    exported: str | None = None  # the precision, if it is a model for ONNX Runtime
    # With several directions, the changes to `search` that were tuned for each, by its name.
    search_by_direction: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def directions(self) -> list[Direction]:
        """The directions in which the model translates."""
        return [vocabulary.direction for vocabulary in self.vocabularies]

    @property
    def lang(self) -> Lang:
        """The tokens, which all directions share."""
        return self.vocabularies[0].lang

    def vocabulary(self, source: str | None = None, target: str | None = None) -> Vocabulary:
        """Return the vocabulary of the one direction that has these languages."""
        direction = choose_direction(self.directions, source, target)
        return self.vocabularies[self.directions.index(direction)]

    def search_for(self, direction: Direction) -> SearchConfig:
        """Return the defaults for translating in `direction`."""
        return updated(self.search, self.search_by_direction.get(direction.name, {}), "search.")

    def with_search(
        self, search: SearchConfig, tuned: dict[Direction, dict[str, Any]]
    ) -> "ModelDescription":
        """Return a copy whose defaults are `search`, with the changes `tuned` for any direction."""
        if len(self.vocabularies) == 1:
            changes = next(iter(tuned.values()), {})
            return replace(self, search=replace(search, **changes), search_by_direction={})
        by_name = {direction.name: changes for direction, changes in tuned.items() if changes}
        return replace(self, search=search, search_by_direction=by_name)

    def write(self, folder: Path) -> None:
        """Write the vocabulary and `model.json` into `folder`."""
        files = save_vocabularies(self.vocabularies, folder)
        if self.exported:
            files += [folder / ENCODER_GRAPH, folder / DECODER_GRAPH]
        description = {
            "format_version": migrations.FORMAT,
            "architecture": asdict(self.architecture),
            "max_length": self.max_length,
            "search": asdict(self.search),
            "search_by_direction": self.search_by_direction,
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
            return cls._checked(stored, load_vocabularies(folder))

    @classmethod
    def of(cls, path: str | os.PathLike[str]) -> "ModelDescription":
        """Read the description of the run, model folder or zip file at `path`."""
        with opened_model(path) as folder:
            return cls.read(folder)

    @classmethod
    def _checked(cls, stored: dict[str, Any], vocabularies: list[Vocabulary]) -> "ModelDescription":
        """The values must pass the same checks as settings do, and must fit the vocabulary."""
        shape = asdict(Architecture(**stored["architecture"]))
        sizes = (shape.pop("n_words"), shape.pop("n_outputs"), shape.pop("n_directions"))
        if sizes != (vocabularies[0].lang.n_words, vocabularies[0].n_outputs, len(vocabularies)):
            raise ValueError(
                "n_words, n_outputs and n_directions are not those of the vocabulary beside it"
            )
        if None in (*shape.values(), stored["max_length"]):
            raise ValueError("max_length or a value of the architecture is null")
        values = {f"model.{key}": value for key, value in shape.items()}
        values |= {f"search.{key}": value for key, value in dict(stored["search"]).items()}
        try:
            config = updated(Config(), {**values, "max_length": stored["max_length"]})
            tuned = dict(stored["search_by_direction"])
            for changes in tuned.values():
                updated(config.search, dict(changes), "search.")
        except ConfigError as error:
            raise ValueError(str(error).rstrip(".")) from error
        architecture = Architecture.of(config.model, vocabularies)
        max_length = int(stored["max_length"])
        return cls(architecture, vocabularies, max_length, config.search, stored["exported"], tuned)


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
