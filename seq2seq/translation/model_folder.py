"""The model folder: everything needed to translate, and nothing that points outside it."""

import os
from dataclasses import asdict, dataclass
from pathlib import Path

import torch

from seq2seq import storage
from seq2seq.errors import StorageError
from seq2seq.model.network import Architecture, Network
from seq2seq.model.weights import Tensors, read_tensors, write_tensors
from seq2seq.readers.files import digest
from seq2seq.settings.checking import updated
from seq2seq.settings.schema import SearchConfig
from seq2seq.text.vocabulary import Vocabulary

FORMAT = 1
DESCRIPTION, WEIGHTS = "model.json", "weights.safetensors"


@dataclass
class Model:
    network: Network
    vocabulary: Vocabulary
    max_length: int
    search: SearchConfig  # the defaults for translating with it

    def save(self, folder: Path, weights: Tensors) -> None:
        """Write the folder, or bring it up to date. It is loadable at every instant."""
        if folder.is_dir():
            self._write(folder, weights)
            return
        with storage.replacing(folder) as scratch:
            scratch.mkdir()
            self._write(scratch, weights)

    def _write(self, folder: Path, weights: Tensors) -> None:
        # Within a run only the weights change, so replacing file by file never mixes two models.
        self.vocabulary.save(folder)
        text_files = [folder / "text.json", *sorted(folder.glob("vocabulary.*"))]
        description = {
            "format_version": FORMAT,
            "architecture": asdict(self.network.shape),
            "max_length": self.max_length,
            "search": asdict(self.search),
            "checksums": {path.name: digest(path) for path in text_files},
        }
        write_tensors(folder / WEIGHTS, weights, {"format_version": FORMAT})
        storage.write_json(folder / DESCRIPTION, description)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        """Load a model folder, or the model of a run folder, onto the CPU."""
        folder = find_model(storage.expanded(path))
        description = storage.read_json(folder / DESCRIPTION)
        with storage.reading_stored(folder / DESCRIPTION):
            storage.check_format(folder, description["format_version"], FORMAT)
            vocabulary = Vocabulary.load(folder)
            for name, checksum in description["checksums"].items():
                if digest(folder / Path(name).name) != checksum:
                    raise ValueError(f"{name} is not the file that the model was saved with")
            weights, _ = read_tensors(folder / WEIGHTS, FORMAT)
            network = _network(Architecture(**description["architecture"]), weights)
            search = updated(SearchConfig(), description["search"])
            return cls(network.eval(), vocabulary, description["max_length"], search)


def _network(shape: Architecture, weights: Tensors) -> Network:
    try:
        with torch.random.fork_rng(devices=[]):  # loading leaves the caller's seed alone
            network = Network(shape)
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise ValueError("it does not describe the weights beside it") from error
    return network


def find_model(path: Path) -> Path:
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
