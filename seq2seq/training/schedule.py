"""Everything that is timed by the budget: the learning rate, validations and the end."""

import math
from dataclasses import dataclass, replace
from typing import Any

from seq2seq.settings.schema import TrainConfig
from seq2seq.training.plan import Stage
from seq2seq.training.progress import Progress

_FIRST_VALIDATION_SECONDS = 1.5  # a guess, until one has been timed


@dataclass(frozen=True)
class Schedule:
    """A run's budget in minutes, epochs or steps. The first limit to be reached ends the run."""

    settings: TrainConfig
    validations: int = 1  # evenly spaced, unless `validate_every` is set
    stage_end: float | None = None  # the share of this budget at which the next stage begins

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
        share = stage.until
        shortened = replace(
            train,
            max_minutes=train.max_minutes and train.max_minutes * share,
            max_epochs=train.max_epochs and train.max_epochs * share,
            max_steps=train.max_steps and math.ceil(train.max_steps * share),
        )
        return cls(shortened, math.ceil(validations * share), stage_end=1.0)

    def stage_is_over(self, progress: Progress) -> bool:
        """Return whether `progress` has reached the end of a stage that another one follows."""
        return self.stage_end is not None and self.spent(progress) >= self.stage_end

    def spent(self, progress: Progress) -> float:
        """Return the share of the budget that `progress` has used, from 0 to 1.

        Time is set aside for the last validation: at first a guess, of a tenth at most.
        """
        guess = min(_FIRST_VALIDATION_SECONDS, 6 * (self.settings.max_minutes or 0))
        return self._share(progress, seconds_set_aside=progress.longest_validation or guess)

    def validations_due(self, progress: Progress) -> int:
        """Count the validations that are due up to `progress`, apart from the one at the end."""
        if self.settings.validate_every:
            return progress.step // self.settings.validate_every
        return int(self._share(progress, seconds_set_aside=0) * self.validations)

    def _share(self, progress: Progress, seconds_set_aside: float) -> float:
        train = self.settings
        shares = []
        if train.max_minutes:
            shares.append((progress.seconds + seconds_set_aside) / 60 / train.max_minutes)
        if train.max_epochs:
            shares.append(progress.epochs / train.max_epochs)
        if train.max_steps:
            shares.append(progress.step / train.max_steps)
        return min(1.0, max(shares))

    def learning_rate(self, progress: Progress) -> float:
        """Return the rate at `progress`: a linear warm-up, and then as `train.schedule` says."""
        train = self.settings
        warmed = (progress.step + 1) / (train.warmup_steps or 1)
        left = min(1.0, (1 - self.spent(progress)) / (1 - (train.hold or 0.0)))
        decay = {
            "linear": left,
            "cosine": (1 - math.cos(math.pi * left)) / 2,
            "inverse_sqrt": max(1.0, warmed) ** -0.5,
            "plateau": 0.5**progress.plateaus,
        }[train.schedule]
        return (train.lr or 0.0) * min(1.0, warmed) * decay

    def out_of_patience(self, progress: Progress) -> bool:
        """Return whether `progress` has had too many validations in a row without a gain."""
        return progress.stale >= (self.settings.patience or math.inf)
