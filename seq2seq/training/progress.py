"""How far a run has come, and what its budget makes of that."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from seq2seq.settings.schema import TrainConfig

_FIRST_VALIDATION = 1.5  # seconds, as a guess until one has been timed


class DevScore(NamedTuple):
    bleu: float
    loss: float
    seconds: float  # that it took


@dataclass
class Progress:
    """With the weights and the optimiser, all that resuming needs.

    There is no random state here: each step's seed and batch follow from these counters.
    """

    step: int = 0
    epoch: int = 0
    position: int = 0  # batches done in this epoch
    epochs: float = 0.0
    tokens: int = 0
    seconds: float = 0.0
    validation_seconds: float = 0.0
    saving_seconds: float = 0.0
    longest_validation: float = 0.0  # seconds
    logged_tokens: int = 0  # as of the last line in metrics.jsonl
    logged_seconds: float = 0.0
    metrics_size: int = 0  # bytes
    best: dict[str, float] | None = None  # step, bleu and loss
    lowest_loss: float | None = None
    stale: int = 0  # validations since either BLEU or loss improved
    finished_under: list[Any] | None = None  # the budget that it ran to the end of

    def advance(self, tokens: int, batches_in_epoch: int) -> None:
        self.step += 1
        self.tokens += tokens
        self.position += 1
        if self.position == batches_in_epoch:
            self.epoch, self.position = self.epoch + 1, 0
        self.epochs = self.epoch + self.position / batches_in_epoch

    def record(self, score: DevScore) -> bool:
        """Take note of a validation, and tell whether it is the best so far."""
        self.validation_seconds += score.seconds
        self.longest_validation = max(self.longest_validation, score.seconds)
        self.stale += 1
        if not math.isfinite(score.loss):
            return False
        if self.lowest_loss is None or score.loss < self.lowest_loss:
            self.lowest_loss, self.stale = score.loss, 0
        if self.best and (score.bleu, -score.loss) <= (self.best["bleu"], -self.best["loss"]):
            return False
        self.best, self.stale = {"step": self.step, "bleu": score.bleu, "loss": score.loss}, 0
        return True


@dataclass(frozen=True)
class Schedule:
    """Everything that is timed by the budget. The first limit to be reached ends the run."""

    settings: TrainConfig
    validations: int  # evenly spaced, unless `validate_every` is set

    @property
    def budget(self) -> list[Any]:
        train = self.settings
        return [train.max_minutes, train.max_epochs, train.max_steps, train.patience]

    def spent(self, progress: Progress) -> float:
        """The share of the budget that is gone. Time is set aside for the last validation."""
        guess = min(_FIRST_VALIDATION, 6 * (self.settings.max_minutes or 0))  # a tenth at most
        seconds = progress.seconds + (progress.longest_validation or guess)
        limits = zip((seconds / 60, progress.epochs, progress.step), self.budget, strict=False)
        return min(1.0, max(used / limit for used, limit in limits if limit))

    def learning_rate(self, progress: Progress) -> float:
        """A linear warm-up, a plateau, then a line down to zero at the end of the budget."""
        warm = min(1.0, (progress.step + 1) / (self.settings.warmup_steps or 1))
        left = min(1.0, (1 - self.spent(progress)) / (1 - (self.settings.hold or 0.0)))
        return (self.settings.lr or 0.0) * warm * left

    def softmax_share(self, progress: Progress) -> float:
        """The run ends on the exact loss, which undoes the bias of the sampled one."""
        return (self.settings.sampled_softmax or 1.0) if self.spent(progress) < 0.9 else 1.0

    def validates(self, progress: Progress, spent_before: float) -> bool:
        spent = self.spent(progress)
        if self.settings.validate_every:
            return spent == 1 or progress.step % self.settings.validate_every == 0
        return spent == 1 or int(spent * self.validations) > int(spent_before * self.validations)

    def out_of_patience(self, progress: Progress) -> bool:
        return progress.stale >= (self.settings.patience or math.inf)
