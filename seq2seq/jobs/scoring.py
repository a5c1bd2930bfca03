"""The end of a run: scoring the best model on the test set, and writing the report."""

import logging
import shlex
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from seq2seq import storage
from seq2seq.corpus import store
from seq2seq.errors import Seq2SeqError, TrainingError
from seq2seq.evaluation.metrics import metrics_in
from seq2seq.evaluation.scoring import scoring_settings
from seq2seq.evaluation.testset import TestSet
from seq2seq.extras.reports import report
from seq2seq.extras.reports.model_scores import evaluate_model, with_known_words
from seq2seq.extras.typed_text.translator import Translator
from seq2seq.jobs.search_tuning import tune_search, tune_unsure
from seq2seq.runs import Run
from seq2seq.settings.schema import Config
from seq2seq.training.progress import Progress
from seq2seq.training.recipes.back_translation import BackTranslation
from seq2seq.training.schedule import Schedule
from seq2seq.translation.model_folder import ModelDescription

log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class Result:
    """A finished run. It can be given wherever the path of a run can."""

    run: Path
    dev_bleu: float  # the best model's, by greedy search; hyperparameter searches maximise it
    scores: dict[str, Any]  # as in scores.json: `bleu`, `chrf` and `signature` are the test set's
    history: list[dict[str, Any]] = field(default_factory=list)  # the lines of metrics.jsonl

    def __float__(self) -> float:
        return self.dev_bleu

    def __fspath__(self) -> str:
        return str(self.run)

    def __repr__(self) -> str:
        figures = [f"{name}={self.scores[name]:.2f}" for name in metrics_in(self.scores)]
        return f"Result(run={str(self.run)!r}, dev_bleu={self.dev_bleu:.2f}, {', '.join(figures)})"

    def _repr_html_(self) -> str:
        return report.run_summary(self.run, self.scores, self.history)


def score_run(run: Run, config: Config, progress: Progress) -> dict[str, Any]:
    """Tune the search of the best model of `run`, score it on the test set, and save the scores."""
    if progress.best is None:
        raise TrainingError(
            f"No validation of {run.path} gave a finite loss. Train again with a lower train.lr."
        )
    tuned, tuning_notes = _tune_model(run, config, progress.tokens)
    test = TestSet.of_run(run)
    settings = scoring_settings(config)
    log.info(f"Scoring the model of step {progress.best['step']:,} on the test set")
    translator = Translator.load(run.model, config.device)
    scores, translations = evaluate_model(translator, test, settings, [run])
    vocabulary = ModelDescription.read(run.model).vocabulary
    scores = with_known_words(scores, translations, test, vocabulary)
    scores["notes"] += tuning_notes
    if progress.best["step"] == 0:
        scores["notes"].append(
            "Fine-tuning never beat the starting model on the dev set, so this run keeps that "
            "model. Try a lower train.lr, or more data."
        )
    scores["tuned_search"] = tuned
    scores["dev"] = {**progress.best, "set": TestSet.of_run(run, "dev").fingerprint}
    counters = ("step", "epochs", "tokens", "seconds", "validation_seconds", "saving_seconds")
    scores["training"] = {
        **{name: getattr(progress, name) for name in counters},
        "parameters": sum(parameter.numel() for parameter in translator.network.parameters()),
        "stopped_early": Schedule(config.train).out_of_patience(progress),
    }
    scores |= _baseline_scores(run, config, translator, asdict(config.search) | tuned)
    storage.write_lines(run.translations, translations)
    storage.remove(run.report)  # any existing report describes an earlier model
    storage.write_json(run.scores, scores)  # this marks the run as finished
    return scores


def write_report(run: Run, device: str, scores: dict[str, Any]) -> None:
    """Write the report of a finished `run`. A failure is a warning, since the run is complete."""
    log.info("Writing the report")
    try:
        page = report.run_report(run, device, scores)
        storage.write_bytes(run.report, page.encode(errors="backslashreplace"))
    except Exception as error:
        log.warning(
            f"The model and its scores are saved, but the report could not be written: {error}\n"
            f"To try again: seq2seq report {shlex.quote(f'run={run.path}')}",
            exc_info=not isinstance(error, Seq2SeqError),
        )


def _tune_model(run: Run, config: Config, tokens: int) -> tuple[dict[str, Any], list[str]]:
    """Store in the run's model the search settings that suit the dev set.

    Returns:
        The settings that changed, and notes about them for the user.
    """
    description = ModelDescription.read(run.model)
    if description.search != config.search:  # it was tuned before, or the settings have changed
        replace(description, search=config.search).write(run.model)
    translator = Translator.load(run.model, config.device)
    dev = TestSet.of_run(run, "dev")
    notes: list[str] = []
    tuned = tune_search(translator, dev, config, tokens, notes)
    tuned_config = replace(config, search=replace(config.search, **tuned))
    tuned = tuned | tune_unsure(translator, dev, tuned_config)
    if tuned:
        replace(description, search=replace(config.search, **tuned)).write(run.model)
    return tuned, notes


def _baseline_scores(
    run: Run, config: Config, translator: Translator, search: dict[str, Any]
) -> dict[str, Any]:
    """Score the models from before fine-tuning and back-translation, with the same `search`."""
    settings = replace(scoring_settings(config), robustness=False)

    def scored(model: Translator, test: TestSet) -> dict[str, float]:
        scores, _ = evaluate_model(model, test, settings, [], **search)
        return {name: scores[name] for name in metrics_in(scores)}

    baselines: dict[str, Any] = {}
    test = TestSet.of_run(run)
    if config.train.init_from:
        log.info("Scoring the model from before fine-tuning")
        start = Translator.load(run.start_model, config.device)
        baselines["before"] = scored(start, test)
        if (run.general / "test.source").exists():
            general = TestSet.of_pairs(str(run.general), store.read_split(run.general, "test"))
            baselines["general"] = {
                "before": scored(start, general),
                "after": scored(translator, general),
            }
    if config.data.monolingual:
        log.info("Scoring the model from before back-translation")
        synthetic = BackTranslation(run.back_translation)
        before = scored(Translator.load(synthetic.model, config.device), test)
        baselines["back_translation"] = {"lines": synthetic.state()["lines"], "before": before}
    return baselines


def read_result(run: Run) -> Result:
    """Return the result of a finished `run`."""
    scores = run.read_scores()
    return Result(run.path, scores["dev"]["bleu"], scores, run.history())
