"""Keeping a run safe while it trains: the best model, and checkpoints by the clock."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from seq2seq import storage
from seq2seq.model.weights import Tensors
from seq2seq.runs import Run
from seq2seq.settings.schema import TrainConfig
from seq2seq.training import checkpoints
from seq2seq.training.progress import Progress
from seq2seq.training.updater import Updater
from seq2seq.translation.model_folder import Model

_INTERVAL = 30.0  # seconds, unless saving would then take over 1/60 of the time


class Keeper:
    def __init__(
        self,
        run: Run,
        model: Model,
        updater: Updater,
        progress: Progress,
        settings: TrainConfig,
        best: Tensors,
    ) -> None:
        self._run, self._model, self._updater = run, model, updater
        self._progress, self._settings = progress, settings
        self._best = best  # empty before the first validation
        self._saved_at, self._took = progress.seconds, 0.0
        if best:  # a run that was killed may have left a model from after its checkpoint
            model.save(run.model, best)

    def keep_best(self) -> None:
        with self._timed():
            weights = self._model.network.state_dict()
            self._best = {name: tensor.to("cpu", copy=True) for name, tensor in weights.items()}
            self._model.save(self._run.model, self._best)

    def is_due(self) -> bool:
        asked = self._settings.checkpoint_seconds
        interval = max(_INTERVAL, 60 * self._took) if asked is None else asked
        return self._progress.seconds - self._saved_at >= interval

    def checkpoint(self) -> None:
        with self._timed():
            with storage.writing(self._run.metrics):
                storage.sync(self._run.metrics)  # the checkpoint counts its bytes
            tensors = self._updater.state() | {f"best/{name}": t for name, t in self._best.items()}
            keep = self._settings.keep_checkpoints
            checkpoints.save(self._run.checkpoints, tensors, self._progress, keep)
            if not self._best:  # until there is a best model, the latest will do
                self._model.save(self._run.model, self._model.network.state_dict())
        self._saved_at = self._progress.seconds

    @contextmanager
    def _timed(self) -> Iterator[None]:
        started = time.monotonic()
        yield
        self._took = time.monotonic() - started
        self._progress.saving_seconds += self._took
