"""Checkpoints, and the best model so far. Each file is written whole or not at all."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from seq2seq import migrations, storage
from seq2seq.errors import DamagedError
from seq2seq.model.weights import Tensors, read_tensors, with_prefix_removed, write_tensors
from seq2seq.runs import Run
from seq2seq.settings.schema import TrainConfig
from seq2seq.training.optimizer import Optimizer
from seq2seq.training.progress import Progress
from seq2seq.training.runtime.precision import Precision
from seq2seq.training.runtime.stopwatch import Stopwatch
from seq2seq.translation.trained_model import Model

log = logging.getLogger(__name__)

MIN_INTERVAL = 30.0  # seconds between checkpoints; more if saving would take over 1/60 of the time


class Checkpoint(NamedTuple):
    """A checkpoint that has been read."""

    path: Path
    tensors: Tensors
    progress: Progress

    @property
    def weights(self) -> Tensors:
        """The network's weights at the checkpoint's step."""
        return with_prefix_removed(self.tensors, "weights/")

    @property
    def best_weights(self) -> Tensors:
        """The weights of the best model until then. Empty before the first validation."""
        return with_prefix_removed(self.tensors, "best/")


@dataclass
class Checkpointer:
    """Saves the state of a run while it trains."""

    run: Run
    model: Model
    optimizer: Optimizer
    precision: Precision
    progress: Progress
    settings: TrainConfig
    # In fine-tuning, these are empty for as long as the starting model is the best.
    best_weights: Tensors = field(default_factory=dict)
    _saved_at: float = 0.0  # the value of `progress.seconds` at the last checkpoint
    _last_duration: float = 0.0

    def restore(self, checkpoint: Checkpoint, write_model: bool) -> None:
        """Load the training state from `checkpoint`.

        With `write_model`, also reset the run's model folder to the checkpoint's best model, since
        a run that was killed may have left a model from a later step.
        """
        self.optimizer.restore(checkpoint.tensors)
        self.precision.restore(checkpoint.tensors)
        self.best_weights = checkpoint.best_weights
        self._saved_at = self.progress.seconds
        if write_model and self.best_weights:
            self.model.save(self.run.model, self.best_weights)
        elif write_model and self.settings.init_from:
            keep_start_model(self.run, self.model)

    def is_due(self) -> bool:
        """Return whether it is time for a checkpoint."""
        interval = self.settings.checkpoint_seconds
        if interval is None:
            interval = max(MIN_INTERVAL, 60 * self._last_duration)
        return self.progress.seconds - self._saved_at >= interval

    def save(self) -> None:
        """Write a checkpoint, and delete those that are no longer to be kept."""
        with self._timed():
            with storage.writing(self.run.metrics):
                storage.sync(self.run.metrics)  # the checkpoint records this file's size
            weights = self.model.network.state_dict()
            tensors = self.optimizer.state() | self.precision.state()
            tensors |= {f"weights/{name}": tensor for name, tensor in weights.items()}
            tensors |= {f"best/{name}": tensor for name, tensor in self.best_weights.items()}
            path = self.run.checkpoints / f"step-{self.progress.step:09d}.safetensors"
            header = {"progress": asdict(self.progress)}
            write_tensors(path, tensors, header)
            with storage.writing(self.run.checkpoints):
                for old in newest_first(self.run.checkpoints)[self.settings.keep_checkpoints :]:
                    old.unlink()
            # Until there is a best model, save the latest.
            if not (self.best_weights or self.settings.init_from):
                self.model.save(self.run.model, weights)
        self._saved_at = self.progress.seconds

    def save_best_model(self) -> None:
        """Make the current weights the run's model."""
        replaces_start = self.settings.init_from and not self.best_weights
        weights = self.model.network.state_dict()
        self.best_weights = {name: t.to("cpu", copy=True) for name, t in weights.items()}
        if not newest_first(self.run.checkpoints):  # a run with a model must be able to resume
            self.save()
        with self._timed():
            if replaces_start:
                _replace_model(self.run, self.model, self.best_weights)
            else:
                self.model.save(self.run.model, self.best_weights)

    def save_start_model(self) -> None:
        """Save the starting model of fine-tuning as the run's model."""
        self.save()  # a run with a model must be able to resume
        with self._timed():
            keep_start_model(self.run, self.model)

    @contextmanager
    def _timed(self) -> Iterator[None]:
        stopwatch = Stopwatch()
        yield
        self._last_duration = stopwatch.lap()
        self.progress.saving_seconds += self._last_duration


def keep_start_model(run: Run, trained: Model) -> None:
    """Save the starting model as the model of `run`, with the search settings of `trained`."""
    start = Model.load(run.start_model)
    defaults = trained.description
    start.description = replace(
        start.description, search=defaults.search, search_by_direction=defaults.search_by_direction
    )
    _replace_model(run, start, start.network.state_dict())


def _replace_model(run: Run, model: Model, weights: Tensors) -> None:
    """Replace the whole model folder, since the model in it may have another vocabulary."""
    with storage.replacing(run.model) as scratch:
        model.save(scratch, weights)
        storage.remove(run.model)


def load(path: Path) -> Checkpoint:
    """Read and verify the checkpoint at `path`."""
    tensors, header = read_tensors(path)
    return Checkpoint(path, tensors, Progress(**migrations.progress(header["progress"])))


def load_newest(folder: Path) -> Checkpoint | None:
    """Read the newest undamaged checkpoint in `folder`. Damaged ones are set aside."""
    damaged: list[Path] = []
    for path in newest_first(folder):
        try:
            checkpoint = load(path)
        except DamagedError as error:
            log.warning(f"{path} is damaged ({error.__cause__}); trying the checkpoint before it.")
            damaged.append(path)
            continue
        with storage.writing(folder):
            for newer in damaged:
                storage.rename(newer, newer.with_suffix(".damaged"))
        return checkpoint
    if damaged:
        raise DamagedError(
            f"Every checkpoint in {folder} is damaged. Restore one from a copy, or start a new "
            f"run from the best model, with train.init_from={folder.parent}."
        )
    return None


def newest_first(folder: Path) -> list[Path]:
    """List the checkpoints in `folder`, from the newest to the oldest."""
    return sorted(folder.glob("step-*.safetensors"), reverse=True)
