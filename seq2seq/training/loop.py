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
from seq2seq.training.runtime.cuda_graphs import CudaGraphs, GraphError
from seq2seq.training.runtime.distributed import Cluster
from seq2seq.training.runtime.precision import Precision
from seq2seq.training.runtime.signals import Signals
from seq2seq.training.runtime.speed_ups import SpeedUp
from seq2seq.training.runtime.stopwatch import Stopwatch
from seq2seq.training.schedule import Schedule
from seq2seq.training.validation import Validator

log = logging.getLogger(__name__)

# Steps between checks that the loss is finite. Each check makes the host wait for the GPU.
DIVERGENCE_CHECK_INTERVAL = 10
# Maximum tokens in a CPU micro-batch. Running out of memory on Linux kills the process, so we
# cannot retry.
MAX_CPU_TOKENS = 20_000


@dataclass
class Trainer:
    """Trains a network through one stage of a run. Each process has one trainer."""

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
    speed_up: SpeedUp | None  # a faster way to run `forward_backward` on this device
    checkpointer: Checkpointer | None  # None in all processes except the leader
    stopwatch: Stopwatch  # shared by the stages, so that the checkpoints between them are timed
    start_model: Path | None  # the model being fine-tuned, if it competes to be the best model
    monitor: Monitor | None = None  # None in all processes except the leader
    split_factor: int = 1  # multiplies the number of micro-batches, and doubles if memory runs out

    def train(self, batches: Iterator[StepData], signals: Signals) -> int:
        """Train on `batches` until the stage ends or one of `signals` arrives.

        Returns:
            The number of the signal that interrupted the run, or 0.
        """
        progress, schedule = self.progress, self.schedule
        if self.config.train.init_from and not progress.step and not progress.best:
            self._begin_fine_tuning()

        for data in batches:
            validations_before = schedule.validations_due(progress)
            lr = schedule.learning_rate(progress)
            self.train_step(data, lr)
            progress.advance(data.tokens, data.batches_in_epoch)
            signal = self._synchronize(signals)

            budget_is_spent = schedule.fraction_spent(progress) == 1
            self._log(lr, is_last_step=budget_is_spent)

            is_best = False
            if budget_is_spent or schedule.validations_due(progress) > validations_before:
                is_best = self._validate(self.validator.validate)
            self._mark_if_finished(budget_is_spent)
            if self.checkpointer and is_best:
                self.checkpointer.save_best_model()

            stage_is_over = budget_is_spent or schedule.stage_is_over(progress)
            if signal or stage_is_over or progress.finished_under:
                break
            if self.checkpointer and self.checkpointer.is_due():
                self.checkpointer.save()

        signal = self._synchronize(signals)
        if self.checkpointer:
            self.checkpointer.save()
        return 0 if progress.finished_under else signal

    def train_step(self, data: StepData, lr: float) -> None:
        """Update the weights once. If memory runs out, try again in a way that needs less."""
        loss = None
        while loss is None:
            try:
                self.optimizer.allocate_state()
                loss = self.compute_gradients(data)
            except GraphError as error:
                self.speed_up = None
                log.warning(f"{error} Training continues without CUDA graphs, and is slower.")
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                self._reduce_memory_use(data, error)
        self.cluster.all_reduce_gradients(self.network, loss)
        self.optimizer.step(self.progress.step, lr, loss)

    def compute_gradients(self, data: StepData) -> Tensor:
        """Compute the gradients of this process's shard of `data`, and return its summed loss."""
        self._seed_step()
        # A CUDA graph writes to the same gradient tensors each time.
        self.optimizer.zero_grad(set_to_none=not isinstance(self.speed_up, CudaGraphs))
        token_weight = 1 / data.tokens  # the gradient is that of the mean loss per target token
        loss = torch.zeros((), device=self.network.device)
        for micro_batch in self._micro_batches(data):  # one, unless gradients are accumulated
            batch = micro_batch.to(self.network.device)
            if self.speed_up:
                loss += self.speed_up.run(self.forward_backward, batch, token_weight)
            else:
                loss += self.forward_backward(batch, token_weight)
        return loss

    def forward_backward(self, batch: Batch, token_weight: float | Tensor) -> Tensor:
        """Return the summed loss of `batch`, and accumulate its gradient times `token_weight`."""
        settings = self.config.train
        with self.precision.autocast():
            loss = batch_loss(
                self.network,
                batch,
                settings.label_smoothing,
                settings.teacher_forcing,
                self.stage.uses_full_vocabulary,
                self.criterion,
            )
        self.precision.scaler.scale(loss * token_weight).backward()
        return loss.detach()

    def _seed_step(self) -> None:
        """Seed dropout from the step number, so that a checkpoint needs no random state."""
        entropy = [self.config.seed, self.progress.step, self.cluster.rank]
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        if self.network.device.type == "cpu":
            torch.default_generator.manual_seed(seed)
        else:
            torch.get_device_module(self.network.device).manual_seed(seed)

    def _micro_batches(self, data: StepData) -> list[Batch]:
        if data.batch is None:
            return []
        count = self.config.train.accumulate * self.split_factor
        if self.network.device.type == "cpu":
            count = max(count, math.ceil(len(data.batch.target_slots) / MAX_CPU_TOKENS))
        return split_batch(data.batch, count)

    def _reduce_memory_use(self, data: StepData, error: Exception) -> None:
        """Give up CUDA graphs, or else halve the micro-batches, for the rest of this stage."""
        count = self.config.train.accumulate * self.split_factor
        if isinstance(self.speed_up, CudaGraphs):
            self.speed_up = None
            log.warning("Out of memory: training continues without CUDA graphs.")
        elif data.batch and count < len(data.batch.source):
            self.split_factor *= 2
            log.warning(f"Out of memory: each batch is now split into {2 * count} micro-batches.")
        else:
            raise TrainingError(
                "The device has too little memory for even one pair. Lower max_length, "
                "choose a smaller model, or free the device."
            ) from error

    def _synchronize(self, signals: Signals) -> int:
        """Count the elapsed time, and return the signal that any process has received, or 0.

        All processes use the leader's clock, so that they make the same decisions. Ctrl-Z suspends
        only the leader, and the others would otherwise count the time that they waited for it.
        """
        seconds = self.progress.seconds + self.stopwatch.lap() if self.cluster.is_leader else 0.0
        self.progress.seconds, signal = self.cluster.all_reduce_max(seconds, signals.received)
        return int(signal)

    def _log(self, lr: float, is_last_step: bool) -> None:
        """Report the progress, after checking now and then that training has not diverged."""
        step = self.progress.step
        if is_last_step or step % DIVERGENCE_CHECK_INTERVAL == 0:
            self.optimizer.stop_if_diverged(step)
        if not self.monitor:
            return
        fraction_spent = self.schedule.fraction_spent(self.progress)
        self.monitor.show_progress(fraction_spent)
        if is_last_step or step % self.config.train.log_every == 0:
            loss = self.optimizer.take_summed_loss()
            self.monitor.log_training(loss, self.optimizer.skipped_updates, lr, fraction_spent)

    def _validate(self, validate: Callable[[], DevScore]) -> bool:
        """Run `validate` on the leader, and return whether this is the best model so far."""
        score = DevScore(*self.cluster.run_on_leader(validate))
        is_best = self.progress.record(score, self.validator.criterion)
        if self.monitor:
            self.monitor.log_validation(score, is_best)
        return is_best

    def _mark_if_finished(self, budget_is_spent: bool) -> None:
        """Mark the run as finished if its whole budget is spent, or if it should stop early."""
        progress, schedule = self.progress, self.schedule
        if self.stage.until < 1:  # early stopping applies only to the last stage
            progress.stale = 0
        # The schedule of a stage that anneals covers only that stage's part of the budget.
        if (budget_is_spent and not self.stage.anneals) or schedule.out_of_patience(progress):
            progress.finished_under = schedule.budget
            if self.monitor and not budget_is_spent:
                self.monitor.log_early_stop(schedule.fraction_spent(progress))

    def _begin_fine_tuning(self) -> None:
        """Validate and save the starting model, which the run keeps until a better one is found."""
        if self.start_model:
            self._validate(partial(self.validator.validate_start, self.start_model))
        if self.checkpointer:
            self.checkpointer.save_start_model()
