"""What depends on how much of the budget is spent: the learning rate, validations and stopping."""

import math
from dataclasses import dataclass, replace
from typing import Any

from seq2seq.settings.schema import TrainConfig
from seq2seq.training.plan import Stage
from seq2seq.training.progress import Progress

ASSUMED_VALIDATION_SECONDS = 1.5  # used until a validation has been timed


@dataclass(frozen=True)
class Schedule:
    """A run's budget in minutes, epochs or steps. The first limit to be reached ends the run."""

    settings: TrainConfig
    validations: int = 1  # evenly spaced, unless `validate_every` is set
    stage_end: float | None = None  # the fraction of this budget at which the next stage begins

    @property
    def budget(self) -> list[Any]:
        """The settings that decide when the run ends."""
        train = self.settings
        return [train.max_minutes, train.max_epochs, train.max_steps, train.patience]

    @classmethod
    def of_stage(cls, stage: Stage, train: TrainConfig, validations: int) -> "Schedule":
        """Return the schedule of `stage`, given the whole run's `train` and `validations`."""
        if not stage.anneals:
            return cls(train, validations, stage.until if stage.until < 1 else None)
        fraction = stage.until
        shortened = replace(
            train,
            max_minutes=train.max_minutes and train.max_minutes * fraction,
            max_epochs=train.max_epochs and train.max_epochs * fraction,
            max_steps=train.max_steps and math.ceil(train.max_steps * fraction),
        )
        return cls(shortened, math.ceil(validations * fraction), stage_end=1.0)

    def stage_is_over(self, progress: Progress) -> bool:
        """Return whether `progress` has reached the end of a stage that another one follows."""
        return self.stage_end is not None and self.fraction_spent(progress) >= self.stage_end

    def fraction_spent(self, progress: Progress) -> float:
        """Return the fraction of the budget that `progress` has used, from 0 to 1.

        A time budget reserves time for the last validation. Until one has been timed, its duration
        is a guess, which is limited to a tenth of the budget.
        """
        guess = min(ASSUMED_VALIDATION_SECONDS, 6 * (self.settings.max_minutes or 0))
        return self._fraction(progress, reserved_seconds=progress.longest_validation or guess)

    def validations_due(self, progress: Progress) -> int:
        """Count the validations that are due up to `progress`, apart from the one at the end."""
        if self.settings.validate_every:
            return progress.step // self.settings.validate_every
        return int(self._fraction(progress, reserved_seconds=0) * self.validations)

    def _fraction(self, progress: Progress, reserved_seconds: float) -> float:
        train = self.settings
        fractions = []
        if train.max_minutes:
            fractions.append((progress.seconds + reserved_seconds) / 60 / train.max_minutes)
        if train.max_epochs:
            fractions.append(progress.epochs / train.max_epochs)
        if train.max_steps:
            fractions.append(progress.step / train.max_steps)
        return min(1.0, max(fractions))

    def learning_rate(self, progress: Progress) -> float:
        """Return the learning rate: a linear warm-up, then the decay of `train.schedule`."""
        train = self.settings
        warmup_fraction = (progress.step + 1) / (train.warmup_steps or 1)
        remaining = min(1.0, (1 - self.fraction_spent(progress)) / (1 - (train.hold or 0.0)))
        decay = {
            "linear": remaining,
            "cosine": (1 - math.cos(math.pi * remaining)) / 2,
            "inverse_sqrt": max(1.0, warmup_fraction) ** -0.5,
            "plateau": 0.5**progress.plateaus,
        }[train.schedule]
        return (train.lr or 0.0) * min(1.0, warmup_fraction) * decay

    def out_of_patience(self, progress: Progress) -> bool:
        """Return whether `progress` has had too many validations in a row without a gain."""
        return progress.stale >= (self.settings.patience or math.inf)
