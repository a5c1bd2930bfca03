"""The training loop: forward, loss, backward and step; then log, validate, save and stop."""

import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from seq2seq.corpus.collate import Batch, split_batch
from seq2seq.devices import is_out_of_memory
from seq2seq.errors import TrainingError
from seq2seq.model.loss import CrossEntropy, batch_loss
from seq2seq.model.network import Network
from seq2seq.settings.schema import Config
from seq2seq.training.batches import StepData
from seq2seq.training.monitor import Monitor
from seq2seq.training.optimizer import Optimizer
from seq2seq.training.plan import Stage
from seq2seq.training.progress import DevScore, Progress
from seq2seq.training.runtime.checkpoints import Checkpointer
from seq2seq.training.runtime.cuda_graphs import CudaGraphs
from seq2seq.training.runtime.distributed import Cluster
from seq2seq.training.runtime.precision import Precision
from seq2seq.training.runtime.signals import Signals
from seq2seq.training.runtime.speed_ups import SpeedUp
from seq2seq.training.runtime.stopwatch import Stopwatch
from seq2seq.training.schedule import Schedule
from seq2seq.training.validation import Validator

log = logging.getLogger(__name__)

_CHECK_EVERY = 10  # steps between checks that the loss is finite, for which a GPU must be awaited
# Maximum tokens in a CPU micro-batch. Running out of memory on Linux kills the process, so we
# cannot retry.
MAX_CPU_TOKENS = 20_000


@dataclass
class Trainer:
    """Trains a network through one stage. With several processes, each has one trainer."""

    config: Config
    stage: Stage
    schedule: Schedule
    network: Network
    criterion: CrossEntropy
    optimizer: Optimizer
    precision: Precision
    progress: Progress
    validator: Validator
    cluster: Cluster
    speed_up: SpeedUp | None
    checkpointer: Checkpointer | None  # only in the leading process
    stopwatch: Stopwatch  # shared by the stages, so that the saves between them are counted
    start_model: Path | None  # the one that fine-tuning starts from, if it may stay the best
    monitor: Monitor | None = None  # only in the leading process
    splits: int = 1  # how many times smaller the micro-batches have become, to fit in memory

    def train(self, batches: Iterator[StepData], signals: Signals) -> int:
        """Train on `batches` until the stage ends. If one of `signals` comes first, return it."""
        progress = self.progress
        schedule = self.schedule
        if self.config.train.init_from and not progress.step and not progress.best:
            if self.start_model:
                self._validate(partial(self.validator.validate_start, self.start_model))
            if self.checkpointer:
                self.checkpointer.save_start_model()
        while True:
            data = next(batches)
            validations_before = schedule.validations_due(progress)
            lr = schedule.learning_rate(progress)
            self.train_step(data, lr)
            progress.advance(data.tokens, data.batches_in_epoch)
            signal = self._synchronize(signals)

            is_spent = schedule.spent(progress) == 1
            self._log(lr, is_spent)
            is_best = False
            if is_spent or schedule.validations_due(progress) > validations_before:
                is_best = self._validate(self.validator.validate)
            if self.stage.until < 1:  # only the last stage may run out of patience
                progress.stale = 0
            if (is_spent and not self.stage.anneals) or schedule.out_of_patience(progress):
                progress.finished_under = schedule.budget
                if self.monitor and not is_spent:
                    self.monitor.log_early_stop(schedule.spent(progress))
            if self.checkpointer and is_best:
                self.checkpointer.save_best_model()
            if signal or is_spent or progress.finished_under or schedule.stage_is_over(progress):
                break
            if self.checkpointer and self.checkpointer.is_due():
                self.checkpointer.save()

        signal = self._synchronize(signals)
        if self.checkpointer:
            self.checkpointer.save()
        return 0 if progress.finished_under else signal

    def train_step(self, data: StepData, lr: float) -> None:
        """Update the weights once, from `data` and with the learning rate `lr`."""
        loss = None
        while loss is None:
            try:
                loss = self.compute_gradients(data)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                self._reduce_memory_use(data, error)
        self.cluster.all_reduce_gradients(self.network, loss)
        self.optimizer.step(self.progress.step, lr, loss)

    def compute_gradients(self, data: StepData) -> Tensor:
        """Leave this process's gradients for `data` on the weights, and return its summed loss."""
        self._seed_step()
        # A CUDA graph writes to the same gradient tensors each time.
        self.optimizer.zero_grad(set_to_none=not isinstance(self.speed_up, CudaGraphs))
        token_weight = 1 / data.tokens
        loss = torch.zeros((), device=self.network.device)
        for micro_batch in self._micro_batches(data):  # one, unless gradients are accumulated
            batch = micro_batch.to(self.network.device)
            if self.speed_up:
                loss += self.speed_up.run(self.forward_backward, batch, token_weight)
            else:
                loss += self.forward_backward(batch, token_weight)
        return loss

    def forward_backward(self, batch: Batch, token_weight: float | Tensor) -> Tensor:
        """Add the gradient of `batch`'s loss, times `token_weight`. Returns that loss."""
        settings = self.config.train
        with self.precision.autocast():
            loss = batch_loss(
                self.network,
                batch,
                settings.label_smoothing,
                settings.teacher_forcing,
                self.stage.writes_all_tokens,
                self.criterion,
            )
        self.precision.scale(loss * token_weight).backward()
        return loss.detach()

    def _synchronize(self, signals: Signals) -> int:
        """Count the elapsed time, and return the signal that any process has received, or 0.

        All processes take the leader's time, so that they decide alike. Ctrl-Z suspends only the
        leader, and the others would count their wait for it.
        """
        seconds = self.progress.seconds + self.stopwatch.lap() if self.cluster.is_leader else 0.0
        self.progress.seconds, signal = self.cluster.all_reduce_max(seconds, signals.received)
        return int(signal)

    def _seed_step(self) -> None:
        """A step's dropout depends on nothing before it, so a checkpoint needs no random state."""
        entropy = [self.config.seed, self.progress.step, self.cluster.rank]
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        if self.network.device.type == "cpu":
            torch.default_generator.manual_seed(seed)
        else:
            torch.get_device_module(self.network.device).manual_seed(seed)

    def _micro_batches(self, data: StepData) -> list[Batch]:
        if data.batch is None:
            return []
        count = self.config.train.accumulate * self.splits
        if self.network.device.type == "cpu":
            count = max(count, math.ceil(len(data.batch.target_slots) / MAX_CPU_TOKENS))
        return split_batch(data.batch, count)

    def _reduce_memory_use(self, data: StepData, error: Exception) -> None:
        count = self.config.train.accumulate * self.splits
        if isinstance(self.speed_up, CudaGraphs):
            self.speed_up = None
            log.warning("Out of memory: from now on batches are packed, without CUDA graphs.")
        elif data.batch and count < len(data.batch.source):
            self.splits *= 2
            log.warning(f"Out of memory: from now on each batch is split into {2 * count} parts.")
        else:
            raise TrainingError(
                "The device has too little memory for even one pair. Lower max_length, "
                "choose a smaller model, or free the device."
            ) from error

    def _log(self, lr: float, is_last_step: bool) -> None:
        step = self.progress.step
        if is_last_step or step % _CHECK_EVERY == 0:
            self.optimizer.stop_if_diverged(step)
        if not self.monitor:
            return
        spent = self.schedule.spent(self.progress)
        self.monitor.show_progress(spent)
        if is_last_step or step % self.config.train.log_every == 0:
            loss = self.optimizer.take_summed_loss()
            self.monitor.log_training(loss, self.optimizer.skipped_updates, lr, spent)

    def _validate(self, validate: Callable[[], DevScore]) -> bool:
        """Run `validate` on the leader, and return whether this is the best model so far."""
        score = DevScore(*self.cluster.run_on_leader(validate))
        is_best = self.progress.record(score, self.validator.criterion)
        if self.monitor:
            self.monitor.log_validation(score, is_best)
        return is_best
