"""The counters that record how far a run has come, and the best validation so far."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from seq2seq.evaluation.scoring import LOSS, Criterion


class DevScore(NamedTuple):
    """The result of one validation."""

    scores: dict[str, float]  # by the metrics' names
    loss: float
    seconds: float  # how long the validation took
    tokenize: str | None = None  # BLEU's tokeniser
    # With several directions, the scores and the loss are means, and these are each one's by name.
    directions: dict[str, dict[str, Any]] | None = None


@dataclass
class Progress:
    """With the weights and the optimiser, this is all that resuming needs.

    It holds no random state, because each step's seed and batch follow from these counters.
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
    logged_tokens: int = 0  # `tokens` when the training loss was last logged
    logged_seconds: float = 0.0  # `seconds` when the training loss was last logged
    metrics_size: int = 0  # the size of metrics.jsonl, in bytes
    best: dict[str, Any] | None = None  # the best model's step, dev scores, loss and tokeniser
    lowest_loss: float | None = None
    stale: int = 0  # validations since either the score or the loss improved
    plateaus: int = 0  # validations that did not lower the loss
    finished_under: list[Any] | None = None  # once the run has finished, the budget that it had
    stage: int = 0  # the index of the current stage in the plan
    is_set_up: bool = True  # whether the set-up of that stage has been done

    def advance(self, tokens: int, batches_in_epoch: int) -> None:
        """Count a step over `tokens` target tokens, in an epoch of `batches_in_epoch` steps."""
        self.step += 1
        self.tokens += tokens
        self.position += 1
        if self.position == batches_in_epoch:
            self.epoch += 1
            self.position = 0
        self.epochs = self.epoch + self.position / batches_in_epoch

    def rescale_position(self, batches_in_epoch: int) -> None:
        """Keep the same fraction of the epoch done when an epoch has `batches_in_epoch` steps."""
        position = round((self.epochs - self.epoch) * batches_in_epoch)
        self.position = min(position, batches_in_epoch - 1)

    def finish_set_up(self, seconds: float) -> None:
        """Record that the current stage's set-up is done, and that it took `seconds`."""
        self.is_set_up = True
        self.seconds += seconds
        self.logged_seconds += seconds

    def clear_finished(self) -> None:
        """Mark a finished run as unfinished, so that it can continue under a larger budget."""
        if self.finished_under:
            self.finished_under = None
            self.stale = 0

    def record(self, score: DevScore, criterion: Criterion) -> bool:
        """Count a validation, and return whether its `score` is the best so far by `criterion`."""
        self.validation_seconds += score.seconds
        self.longest_validation = max(self.longest_validation, score.seconds)
        self.stale += 1
        if not math.isfinite(score.loss):
            return False
        if self.lowest_loss is None or score.loss < self.lowest_loss:
            self.lowest_loss = score.loss
            self.stale = 0
        else:
            self.plateaus += 1
        candidate: dict[str, Any] = {"step": self.step, **score.scores, "loss": score.loss}
        candidate["tokenize"] = score.tokenize
        if score.directions:
            candidate["directions"] = score.directions
        # BLEU's tokeniser changes if MeCab was installed or removed before the run resumed. The
        # scores are then not comparable, so the loss decides.
        if self.best and self.best.get("tokenize", score.tokenize) != score.tokenize:
            criterion = Criterion(LOSS)
        if not self.best or _rank(candidate, criterion) > _rank(self.best, criterion):
            self.stale = 0
        elif not _is_perfect(candidate, criterion):
            return False
        self.best = candidate
        return True


def _is_perfect(validation: dict[str, float], criterion: Criterion) -> bool:
    """Return whether `validation` has the best possible score.

    The dev set then cannot tell models apart, and the later one has learnt more of the corpus. The
    loss is no guide, since label smoothing raises it on sentences that the model gets right.
    """
    return math.isclose(criterion.merit(validation), 100 if criterion.higher_is_better else 0)


def _rank(validation: dict[str, float], criterion: Criterion) -> tuple[float, float]:
    """Return a sort key that is higher for a better `validation`. The loss breaks ties."""
    return criterion.merit(validation), -validation["loss"]
