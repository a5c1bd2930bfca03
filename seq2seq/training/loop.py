"""The training loop: forward, loss, backward and step; then log, validate, save and stop."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from seq2seq.batching.collate import Batch
from seq2seq.model.fast_loss import fused_loss
from seq2seq.model.loss import cross_entropy_loss
from seq2seq.model.network import Network
from seq2seq.model.scheduled_sampling import decode_with_own_guesses
from seq2seq.settings.schema import Config
from seq2seq.training import clock
from seq2seq.training.batch_runner import BatchRunner
from seq2seq.training.batches import StepData
from seq2seq.training.checkpoints import Checkpointer
from seq2seq.training.distributed import Cluster, GradientAverager
from seq2seq.training.initialization import seed_step
from seq2seq.training.interrupts import Signals
from seq2seq.training.monitor import Monitor
from seq2seq.training.optimizer import Optimizer
from seq2seq.training.precision import Precision
from seq2seq.training.progress import DevScore, Progress
from seq2seq.training.schedule import Schedule
from seq2seq.training.validation import Validator

_CHECK_EVERY = 10  # steps between checks that the loss is finite, for which a GPU must be awaited


@dataclass
class Trainer:
    """Trains a network. With several processes, each has one trainer."""

    config: Config
    network: Network
    optimizer: Optimizer
    precision: Precision
    schedule: Schedule
    progress: Progress
    validator: Validator
    batch_runner: BatchRunner
    cluster: Cluster
    averager: GradientAverager | None  # only with several processes
    checkpointer: Checkpointer | None  # only in the leading process
    monitor: Monitor | None = None  # likewise
    writes_all_tokens: bool = False  # and not only those of the real targets

    def train(self, batches: Iterator[StepData], signals: Signals, until: float = 1.0) -> int:
        """Train on `batches` until the budget or the patience ends, or one of `signals` arrives.

        A stage that is not the last stops earlier, once the share `until` of the budget is spent.

        Returns:
            The number of that signal, or 0 if the run is finished.
        """
        progress = self.progress
        schedule = self.schedule
        started = clock.now() - progress.seconds
        while True:
            data = next(batches)
            validations_before = schedule.validations_due(progress)
            lr = schedule.learning_rate(progress)
            self.train_step(data, lr)
            progress.advance(data.tokens, data.batches_in_epoch)
            # Every process takes the leader's time and the same signal, so that all decide alike.
            seconds = clock.now() - started if self.cluster.is_leader else 0.0
            progress.seconds, signal = self.cluster.all_reduce_max(seconds, signals.received)

            is_last_step = schedule.spent(progress) == 1
            self._log(lr, is_last_step)
            is_best = False
            if is_last_step or schedule.validations_due(progress) > validations_before:
                is_best = self._validate()
            if until < 1:  # only the last stage may run out of patience
                progress.stale = 0
            if is_last_step or schedule.out_of_patience(progress):
                progress.finished_under = schedule.budget
            if self.checkpointer and is_best:
                self.checkpointer.save_best_model()
            if signal or progress.finished_under or schedule.spent(progress) >= until:
                break
            if self.checkpointer and self.checkpointer.is_due():
                self.checkpointer.save()
        if self.checkpointer:
            progress.seconds = clock.now() - started
            self.checkpointer.save()
        return 0 if progress.finished_under else int(signal)

    def train_step(self, data: StepData, lr: float) -> None:
        """Update the weights once, from `data` and with the learning rate `lr`."""
        # The batch runner calls this again, with smaller pieces, if the device runs out of memory.
        loss = self.batch_runner.retrying(self.compute_gradients, data)
        if self.averager:
            self.averager.all_reduce(loss)
        self.optimizer.step(lr, loss)

    def compute_gradients(self, data: StepData) -> Tensor:
        """Leave this process's gradients for `data` on the weights, and return its summed loss."""
        seed_step(self.config.seed, self.progress.step, self.cluster.rank, self.network.device)
        self.optimizer.zero_grad(set_to_none=not self.batch_runner.uses_graphs)
        # Gradients are averaged over processes, so this gives every target token the same weight.
        token_weight = self.cluster.size / data.tokens
        loss = torch.zeros((), device=self.network.device)
        for batch in self.batch_runner.pieces(data):  # one, unless gradients are accumulated
            loss += self.batch_runner.run(self.forward_backward, batch, token_weight)
        return loss

    def forward_backward(self, batch: Batch, token_weight: float | Tensor) -> Tensor:
        """Add the gradient of `batch`'s loss, times `token_weight`. Returns that loss."""
        with self.precision.autocast():
            outputs = self._decode(batch)
            loss = self._loss(outputs, batch.target_tokens)
        self.precision.scale(loss * token_weight).backward()
        return loss.detach()

    def _decode(self, batch: Batch) -> Tensor:
        share = self.config.train.teacher_forcing
        if share < 1:
            return decode_with_own_guesses(self.network, batch, share, self.writes_all_tokens)
        return self.network(batch).outputs

    def _loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        weight, bias = self.network.output_layer(self.writes_all_tokens)
        smoothing = self.config.train.label_smoothing
        if not self.config.train.fast_paths:
            return cross_entropy_loss(outputs, weight, bias, targets, smoothing)
        share = self.schedule.softmax_share(self.progress)
        return fused_loss(outputs, weight, bias, targets, smoothing, share)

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

    def _validate(self) -> bool:
        score = DevScore(*self.cluster.run_on_leader(self.validator.validate))
        is_best = self.progress.record(score, self.validator.criterion)
        if self.monitor:
            self.monitor.log_validation(score, is_best)
        return is_best
