"""The training loop: step, log, validate, save, stop."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from seq2seq.training.cluster import Cluster
from seq2seq.training.feed import Work
from seq2seq.training.interrupts import Signals
from seq2seq.training.keeper import Keeper
from seq2seq.training.monitor import Monitor
from seq2seq.training.progress import DevScore, Progress, Schedule
from seq2seq.training.updater import Updater
from seq2seq.training.validation import Validator

_HEALTH_EVERY = 10  # steps; looking makes a GPU wait


@dataclass
class Trainer:
    cluster: Cluster
    schedule: Schedule
    progress: Progress
    updater: Updater
    validator: Validator
    keeper: Keeper | None  # these two are the leader's alone
    monitor: Monitor | None = None

    def train(self, feed: Iterator[Work], signals: Signals) -> int:
        """Train until the budget or patience ends (0), or a signal comes (its number)."""
        progress, schedule, settings = self.progress, self.schedule, self.schedule.settings
        started = time.monotonic() - progress.seconds
        for work in feed:
            spent, lr = schedule.spent(progress), schedule.learning_rate(progress)
            self.updater.update(work, progress.step, lr, schedule.softmax_share(progress))
            progress.advance(work.tokens, work.batches_in_epoch)
            # Every process takes the same clock and signal, and so the same decisions.
            progress.seconds, signal = self.cluster.largest(
                time.monotonic() - started, signals.received
            )
            over = schedule.spent(progress) == 1
            if over or progress.step % _HEALTH_EVERY == 0:
                self.updater.check_health(progress.step)
            if self.monitor:
                self.monitor.step(schedule.spent(progress))
                if over or progress.step % settings.log_every == 0:
                    self.monitor.training(*self.updater.take_loss(), lr, schedule.spent(progress))
            if schedule.validates(progress, spent):
                self._validate()
            if over or schedule.out_of_patience(progress):
                progress.finished_under, signal = schedule.budget, 0
            stop = bool(signal or progress.finished_under)
            if self.keeper and (stop or self.keeper.is_due()):
                progress.seconds = time.monotonic() - started if stop else progress.seconds
                self.keeper.checkpoint()
            if stop:
                break
        return int(signal)

    def _validate(self) -> None:
        score = DevScore(*self.cluster.from_leader(self.validator))
        is_best = self.progress.record(score)
        if self.monitor:
            self.monitor.validation(score, is_best)
        if self.keeper and is_best:
            self.keeper.keep_best()
