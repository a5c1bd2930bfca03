"""The run folder: its layout, its stored settings, its lock, and finding the newest run."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from seq2seq import migrations, storage
from seq2seq.errors import ConfigError, StorageError
from seq2seq.settings.checking import flatten, updated
from seq2seq.settings.schema import Config
from seq2seq.settings.yaml_files import as_yaml, read_yaml

ROOT = Path("runs")
_LOCK = ".lock"
_RECORD_PREFIX = "# Checked by --config: "  # starts the last line of config.yaml
_RUN_FILES = (
    _LOCK,
    "run.json",
    "config.yaml",
    "metrics.jsonl",
    "scores.json",
    "test.translations",
    "report.html",
)
_RUN_FOLDERS = (
    "data",
    "model",
    "start",
    "general",
    "back-translation",
    "checkpoints",
    "tensorboard",
    "evaluations",
    "directions",
)
_MODEL_FILES = (
    "model.json",
    "text.json",
    "*conventions.json",
    "*lexicon.json",
    "vocabulary.*",
    "weights.*",
    "*.onnx",
)


@dataclass(frozen=True)
class Run:
    """The folder that holds one training run: its settings, data, checkpoints and results.

    In a run of several directions, `in_direction` gives a view with the data and results of one.
    """

    path: Path
    direction: str | None = None  # the name of the direction that this is a view of

    def in_direction(self, name: str) -> "Run":
        """Return the view of the direction with that `name`. A run of one direction is its own."""
        return Run(self.path, name) if (self.path / "data" / name).is_dir() else self

    @property
    def _results(self) -> Path:
        return self.path / "directions" / self.direction if self.direction else self.path

    @property
    def data(self) -> Path:
        """The folder of the prepared corpus: ids, dev and test text, vocabulary and report."""
        return self.path / "data" / (self.direction or "")

    @property
    def model(self) -> Path:
        """The folder of the best model."""
        return self.path / "model"

    @property
    def start_model(self) -> Path:
        """In a fine-tuning run, a copy of the model that it began with."""
        return self.path / "start"

    @property
    def general(self) -> Path:
        """In a fine-tuning run, the folder with the original run's test set and replay pairs."""
        return self._results / "general"

    @property
    def back_translation(self) -> Path:
        """With `data.monolingual`, the folder with the synthetic pairs and the reverse model."""
        return self._results / "back-translation"

    @property
    def checkpoints(self) -> Path:
        """The folder of the checkpoints."""
        return self.path / "checkpoints"

    @property
    def metrics(self) -> Path:
        """The file with a line for each logged step and validation."""
        return self.path / "metrics.jsonl"

    @property
    def scores(self) -> Path:
        """The file of the test scores. It marks the run as finished."""
        return self.path / "scores.json"

    @property
    def translations(self) -> Path:
        """The file of the test set's translations, as scored at the end of training."""
        return self._results / "test.translations"

    @property
    def report(self) -> Path:
        """The file of the HTML report."""
        return self._results / "report.html"

    @property
    def exists(self) -> bool:
        """Whether the folder is a fully set up run. Setting up writes `config.yaml` last."""
        return (self.path / "run.json").is_file() and (self.path / "config.yaml").is_file()

    @property
    def has_trained(self) -> bool:
        """Whether the run has any result of training. If not, it is safe to start it again."""
        return self.model.exists() or self.scores.exists() or any(self.checkpoints.glob("step-*"))

    def history(self) -> list[dict[str, Any]]:
        """Return the complete lines of `metrics.jsonl`. Training may be writing another."""
        if not self.metrics.exists():
            return []
        with storage.reading_stored(self.metrics):
            lines = [json.loads(line) for line in storage.read_lines(self.metrics)]
            return [line | line.get("directions", {}).get(self.direction, {}) for line in lines]

    def clear(self) -> None:
        """Delete the files of an earlier attempt, except `run.json`. The user's files are kept."""
        with storage.writing(self.path):
            storage.remove(self.path / "config.yaml")  # first, since it marks the run as set up
            for name in {*_RUN_FILES, *_RUN_FOLDERS} - {_LOCK, "run.json"}:
                storage.remove(self.path / name)

    def write_request(self, requested: Config) -> None:
        """Mark the folder as a run, and store the settings as the user `requested` them."""
        storage.write_json(
            self.path / "run.json",
            {"format_version": migrations.FORMAT, "requested": _without_path(requested)},
        )

    def requested(self) -> Config:
        """Return the settings as the user gave them, before any unset value was chosen."""
        with storage.reading_stored(self.path / "run.json"):
            stored = flatten(self._description()["requested"])
            return self._config(migrations.requested_settings(stored))

    def starts(self) -> list[dict[str, Any]]:
        """Return the command, versions and hardware of each start or resumption of training."""
        return list(self._description().get("starts", []))

    def add_start(self, start: dict[str, Any], config: Config) -> None:
        """Record a `start` of training with `config`, unless it equals the previous start."""
        if [start] != self.starts()[-1:]:
            description = self._description() | {"starts": [*self.starts(), start]}
            storage.write_json(self.path / "run.json", description)
            self.write_config(config)

    def write_config(self, config: Config) -> None:
        """Store `config` as the run's settings, and mark the run as having the current format."""
        description = self._description() | {"format_version": migrations.FORMAT}
        storage.write_json(self.path / "run.json", description)
        text = as_yaml(_without_path(config))
        if starts := self.starts():  # so that config.yaml alone is enough to repeat the run
            record = {key: starts[0][key] for key in ("seq2seq", "code", "torch", "files")}
            text += f"{_RECORD_PREFIX}{json.dumps(record)}\n"
        storage.write_bytes(self.path / "config.yaml", text.encode())

    def config(self) -> Config:
        """Return the run's settings, with every value chosen."""
        self._description()
        return self._config(migrations.run_settings(flatten(read_yaml(self.path / "config.yaml"))))

    def read_scores(self) -> dict[str, Any]:
        """Return the test scores. The run must be finished."""
        with storage.reading_stored(self.scores):
            stored = storage.read_json(self.scores)
            if "directions" in stored:
                return dict(stored["directions"][self.direction] if self.direction else stored)
            return migrations.scores(stored)

    def tuned_search(self) -> dict[str, Any]:
        """Return the search settings that tuning changed at the end of this run, if any."""
        return dict(self.read_scores()["tuned_search"]) if self.scores.exists() else {}

    def _config(self, stored: dict[str, Any]) -> Config:
        try:
            return updated(Config(), stored | {"run": str(self.path)})
        except ConfigError as error:
            raise StorageError(f"In the settings of {self.path}: {error}") from error

    def _description(self) -> Any:
        description = storage.read_json(self.path / "run.json")
        with storage.reading_stored(self.path / "run.json"):
            migrations.check_format(self.path, description["format_version"])
        return description

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the folder. The operating system releases the lock if the process dies."""
        self._refuse_other_folder()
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
            never_started = created and self._is_empty()
            lock.release()
            if never_started:
                storage.remove(self.path)

    def _is_empty(self) -> bool:
        names = [item.name for item in self.path.iterdir()]
        return all(name == _LOCK or name.endswith(storage.PARTIAL) for name in names)

    def _refuse_other_folder(self) -> None:
        if (self.path / "run.json").is_file():
            self._description()
        elif self.path.exists() and not (self.path.is_dir() and self._is_empty()):
            raise StorageError(
                f"{self.path} exists and is not a run. Give run= a new or empty folder; "
                "to continue from a model, use train.init_from=."
            )


def _without_path(config: Config) -> dict[str, Any]:
    """Return the settings without the run's path, so that the folder can be moved."""
    return {key: value for key, value in asdict(config).items() if key != "run"}


def record_in(path: Path) -> dict[str, Any] | None:
    """Return the versions and checksums that a run wrote into the config file at `path`."""
    with storage.reading_stored(path):
        content = path.read_bytes()
        for line in content.decode(json.detect_encoding(content), "replace").splitlines():
            if line.startswith(_RECORD_PREFIX):
                record = json.loads(line.removeprefix(_RECORD_PREFIX))
                versions = {key: record[key] for key in ("seq2seq", "code", "torch")}
                return versions | {"files": dict(record["files"])}
    return None


def new_folder(prefix: str = "") -> Path:
    """Return a path for a new run, made of `prefix`, the time and a random suffix."""
    return ROOT / f"{prefix}{datetime.now():%Y-%m-%d_%H-%M-%S}_{secrets.token_hex(2)}"


def run_at(path: Path) -> Run | None:
    """Return the run at `path`, which may be a run folder or the `model` folder inside one."""
    if Run(path).exists:
        return Run(path)
    if path.name == "model" and Run(path.parent).exists:
        return Run(path.parent)
    return None


def stored_paths(folder: Path) -> list[Path]:
    """Return the paths that seq2seq manages in a run or model `folder`, and none for any other."""
    if os.path.isfile(folder / "run.json") and os.path.isfile(folder / "config.yaml"):
        return [folder / name for name in (*_RUN_FILES, *_RUN_FOLDERS)]
    if os.path.isfile(folder / "model.json") and os.path.isfile(folder / "text.json"):
        return [path for pattern in _MODEL_FILES for path in folder.glob(pattern)]
    return []


def runs_in(folder: Path) -> list[Run]:
    """List the runs in `folder` and in its sweeps, the most recently trained first."""
    paths = [*folder.glob("*/run.json"), *folder.glob("*/*/run.json")]
    runs = [run for path in paths if (run := Run(path.parent)).exists]
    return sorted(runs, key=_last_trained, reverse=True)


def _last_trained(run: Run) -> float:
    return (run.metrics if run.metrics.exists() else run.path / "config.yaml").stat().st_mtime


def newest() -> Run:
    """Return the most recently trained run that has a model."""
    for run in runs_in(ROOT):
        if run.model.is_dir():
            return run
    raise StorageError(f"There is no trained run in {ROOT}/. Name one with run=, or train one.")
