"""The run folder: where things are in it, who may write to it, and which run is the newest."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from seq2seq import storage
from seq2seq.errors import ConfigError, StorageError
from seq2seq.settings.checking import flatten, updated
from seq2seq.settings.schema import Config
from seq2seq.settings.yaml_files import as_yaml, read_yaml

FORMAT = 1
ROOT = Path("runs")
_LOCK = ".lock"


@dataclass(frozen=True)
class Run:
    path: Path

    @property
    def data(self) -> Path:
        return self.path / "data"

    @property
    def model(self) -> Path:
        return self.path / "model"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.jsonl"

    @property
    def scores(self) -> Path:
        return self.path / "scores.json"

    @property
    def translations(self) -> Path:
        """Of the test set, as scored at the end of training."""
        return self.path / "test.translations"

    @property
    def exists(self) -> bool:
        """`run.json` marks a folder as ours; `config.yaml`, written last, as wholly set up."""
        return (self.path / "run.json").is_file() and (self.path / "config.yaml").is_file()

    def mark(self, requested: Config) -> None:
        storage.write_json(
            self.path / "run.json", {"format_version": FORMAT, "requested": _stored(requested)}
        )

    def requested(self) -> Config:
        """The settings as the user gave them, before any was fitted to the job."""
        with storage.reading_stored(self.path / "run.json"):
            return self._config(self._description()["requested"])

    def write_config(self, config: Config) -> None:
        storage.write_bytes(self.path / "config.yaml", as_yaml(_stored(config)).encode())

    def config(self) -> Config:
        self._description()
        return self._config(read_yaml(self.path / "config.yaml"))

    def _config(self, stored: dict[str, Any]) -> Config:
        try:
            return updated(Config(), flatten(stored) | {"run": str(self.path)})
        except ConfigError as error:
            raise StorageError(f"In the settings of {self.path}: {error}") from error

    def _description(self) -> Any:
        description = storage.read_json(self.path / "run.json")
        with storage.reading_stored(self.path / "run.json"):
            storage.check_format(self.path, description["format_version"], FORMAT)
        return description

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Own the folder. The system holds the lock, and drops it when the process dies."""
        self._refuse_foreign()
        lock = FileLock(self.path / _LOCK)
        with storage.writing(self.path):
            created = not self.path.exists()
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(timeout=0)
            except Timeout as error:
                raise StorageError(
                    f"Another process is training in {self.path}. Stop it, or choose another run=."
                ) from error
        try:
            for pattern in (f".*{storage.PARTIAL}", f"*/.*{storage.PARTIAL}"):
                for leftover in list(self.path.glob(pattern)):
                    storage.remove(leftover)
            yield
        finally:
            never_started = created and self._is_vacant()
            lock.release()
            if never_started:
                storage.remove(self.path)

    def _is_vacant(self) -> bool:
        names = [item.name for item in self.path.iterdir()]
        return all(name == _LOCK or name.endswith(storage.PARTIAL) for name in names)

    def _refuse_foreign(self) -> None:
        if (self.path / "run.json").is_file():
            self._description()
        elif self.path.exists() and not (self.path.is_dir() and self._is_vacant()):
            raise StorageError(
                f"{self.path} exists and is not a run. Give run= a new or empty folder; "
                "to go on from a model, use train.init_from=."
            )


def _stored(config: Config) -> dict[str, Any]:
    """The settings less the folder's own path, so that the folder can move."""
    return {key: value for key, value in asdict(config).items() if key != "run"}


def new_folder(prefix: str = "") -> Path:
    """The random part keeps apart runs that start in the same second."""
    return ROOT / f"{prefix}{datetime.now():%Y-%m-%d_%H-%M-%S}_{secrets.token_hex(2)}"


def runs_in(folder: Path) -> list[Run]:
    """The runs in a folder and in its sweeps, the most recently trained first."""
    marks = [*folder.glob("*/run.json"), *folder.glob("*/*/run.json")]
    runs = [run for mark in marks if (run := Run(mark.parent)).exists]
    return sorted(runs, key=_last_trained, reverse=True)


def _last_trained(run: Run) -> float:
    return (run.metrics if run.metrics.exists() else run.path / "config.yaml").stat().st_mtime


def newest() -> Run:
    """The most recently trained run that has a model."""
    for run in runs_in(ROOT):
        if run.model.is_dir():
            return run
    raise StorageError(f"There is no trained run in {ROOT}/. Name one with run=, or train one.")
