"""The model folder: everything needed to translate, and nothing that points outside it."""

import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from seq2seq import storage
from seq2seq.errors import ConfigError, StorageError
from seq2seq.model.architecture import Architecture
from seq2seq.settings.checking import updated
from seq2seq.settings.schema import Config, SearchConfig
from seq2seq.text.vocabulary import Vocabulary

FORMAT = 2
DESCRIPTION = "model.json"
WEIGHTS = "weights.safetensors"


@dataclass
class ModelDescription:
    """All of a model except its weights."""

    architecture: Architecture
    vocabulary: Vocabulary
    max_length: int
    search: SearchConfig  # the defaults for translating with it

    def write(self, folder: Path) -> None:
        """Write the vocabulary and `model.json` into `folder`."""
        text_files = self.vocabulary.save(folder)
        description = {
            "format_version": FORMAT,
            "architecture": asdict(self.architecture),
            "max_length": self.max_length,
            "search": asdict(self.search),
            "checksums": {path.name: storage.sha256(path) for path in text_files},
        }
        storage.write_json(folder / DESCRIPTION, description)

    @classmethod
    def read(cls, folder: Path) -> "ModelDescription":
        """Read what `write` wrote into `folder`, and check it."""
        stored = storage.read_json(folder / DESCRIPTION)
        with storage.reading_stored(folder / DESCRIPTION):
            storage.check_format(folder, stored["format_version"], FORMAT)
            for name, checksum in dict(stored["checksums"]).items():
                if storage.sha256(folder / Path(name).name) != checksum:
                    raise ValueError(f"{name} is not the file that the model was saved with")
            return cls._checked(stored, Vocabulary.load(folder))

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
        return cls(architecture, vocabulary, int(stored["max_length"]), config.search)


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
