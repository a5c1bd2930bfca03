"""What `train.metric` means: the figure that picks the best model and ranks runs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from seq2seq.errors import ConfigError
from seq2seq.evaluation.calculator import References
from seq2seq.evaluation.metrics import MAIN_METRIC, METRICS, SENTENCE_METRIC
from seq2seq.evaluation.scorer import Scorer
from seq2seq.settings.schema import Config, EvaluateConfig

AUTO = "auto"
LOSS = "loss"
_LOW_BLEU = 5.0  # below this, BLEU rests on a handful of matching 4-grams


@dataclass(frozen=True)
class Criterion:
    """A value of `train.metric`: `auto`, `loss` or a key of `METRICS`."""

    name: str

    def __post_init__(self) -> None:
        choices = [AUTO, *METRICS, LOSS]
        if self.name not in choices:
            raise ConfigError(
                f"train.metric={self.name} is not valid: it must be one of {', '.join(choices)}."
            )

    @property
    def higher_is_better(self) -> bool:
        """Whether a higher `figure` is the better one."""
        return self.name == AUTO or (self.name != LOSS and METRICS[self.name].higher_is_better)

    def metric_for(self, scores: Mapping[str, Any]) -> str:
        """Return the key of `METRICS` by which to judge translations that have these `scores`."""
        if self.name in METRICS:
            return self.name
        is_low = scores[MAIN_METRIC] < _LOW_BLEU
        return SENTENCE_METRIC if is_low else MAIN_METRIC

    def figure(self, scores: Mapping[str, Any]) -> float:
        """Return the one number that stands for a validation's `scores`.

        Under `auto` that is BLEU. In place of a BLEU under 5 it is chrF / 20, at most 5.
        """
        if self.name != AUTO:
            return float(scores[self.name])
        if self.metric_for(scores) == MAIN_METRIC or SENTENCE_METRIC not in scores:
            return float(scores[MAIN_METRIC])
        return float(scores[SENTENCE_METRIC]) * _LOW_BLEU / 100

    def merit(self, scores: Mapping[str, Any]) -> float:
        """Return the `figure` of `scores`, with the sign that makes higher better."""
        return self.figure(scores) if self.higher_is_better else -self.figure(scores)

    def dev_scores(
        self, scorer: Scorer, hypotheses: list[str], references: References
    ) -> dict[str, float]:
        """Have `scorer` score `hypotheses` against `references` by what validation needs."""
        scores = {
            name: scorer.measure(name, hypotheses, references).score()
            for name, metric in METRICS.items()
            if metric.in_validation
        }
        if (name := self.metric_for(scores)) not in scores:
            scores[name] = scorer.measure(name, hypotheses, references).score()
        return scores


def scoring_settings(config: Config) -> EvaluateConfig:
    """Return how a run with `config` is scored on a test set: by `train.metric` too."""
    if config.train.metric not in METRICS:
        return config.evaluate
    return replace(config.evaluate, metrics=[*config.evaluate.metrics, config.train.metric])
