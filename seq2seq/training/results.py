"""The end of a run: scoring the best model on the test set, and writing the report."""

import logging
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from seq2seq import storage
from seq2seq.errors import TrainingError
from seq2seq.evaluation import report
from seq2seq.evaluation.evaluate import evaluate_model
from seq2seq.evaluation.metrics import METRICS
from seq2seq.evaluation.testset import TestSet
from seq2seq.runs import Run
from seq2seq.settings.schema import Config
from seq2seq.training.progress import Progress
from seq2seq.translation.translator import Translator

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Result:
    """A finished run."""

    run: Path
    dev_bleu: float  # of the best model, by greedy search: the figure to tune by
    scores: dict[str, Any]  # as in scores.json: `bleu`, `chrf` and `signature` are the test set's

    def __float__(self) -> float:
        return self.dev_bleu


def score_run(run: Run, config: Config, progress: Progress) -> Result:
    """Score the best model of `run`, which has `config` and ended at `progress`, and report."""
    if progress.best is None:
        raise TrainingError(
            f"No validation of {run.path} gave a finite loss. Train again with a lower train.lr."
        )
    test = TestSet.of_run(run)
    log.info(f"Scoring the model of step {progress.best['step']:,} on the test set")
    scores, translations = evaluate_model(
        Translator.load(run.model, config.device), test, config.evaluate, run
    )
    scores["dev"] = {**progress.best, "set": TestSet.of_run(run, "dev").fingerprint}
    counters = ("step", "epochs", "tokens", "seconds", "validation_seconds", "saving_seconds")
    scores["training"] = {name: getattr(progress, name) for name in counters}
    scores["training"]["stopped_early"] = progress.stale >= (config.train.patience or float("inf"))
    if config.train.init_from:
        start = Translator.load(run.start_model, config.device)
        before, _ = evaluate_model(
            start, test, replace(config.evaluate, robustness=False), None, **asdict(config.search)
        )
        scores["before"] = {name: before[name] for name in METRICS if name in before}
    storage.write_lines(run.translations, translations)
    report.write_run_report(run, config.device, scores=scores)
    storage.write_json(run.scores, scores)  # last, since it marks the run as finished
    return read_result(run)


def read_result(run: Run) -> Result:
    """Return the result of a finished `run`."""
    scores = storage.read_json(run.scores)
    return Result(run.path, scores["dev"]["bleu"], scores)
