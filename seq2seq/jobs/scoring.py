"""The end of a run: scoring the best model on the test set, and writing the report."""

import logging
import shlex
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from seq2seq import storage
from seq2seq.corpus import store
from seq2seq.corpus.inheritance import is_transfer
from seq2seq.corpus.report import DataReport
from seq2seq.errors import Seq2SeqError, TrainingError
from seq2seq.evaluation.evaluate import over_directions
from seq2seq.evaluation.metrics import metrics_in
from seq2seq.evaluation.scoring import scoring_settings
from seq2seq.evaluation.testset import TestSet
from seq2seq.extras.reports import report
from seq2seq.extras.reports.model_scores import evaluate_model, with_known_words
from seq2seq.extras.typed_text.translator import Translator
from seq2seq.jobs.search_tuning import tune_search, tune_unsure
from seq2seq.runs import Run
from seq2seq.settings.schema import Config
from seq2seq.text.directions import Direction
from seq2seq.text.vocabulary import find_vocabulary
from seq2seq.training.progress import Progress
from seq2seq.training.recipes.back_translation import BackTranslation
from seq2seq.training.schedule import Schedule
from seq2seq.translation.model_folder import ModelDescription

log = logging.getLogger(__name__)

_KEPT_START_MODEL = (
    "Fine-tuning never beat the starting model on the dev set, so this run keeps that model. Try "
    "a lower train.lr, or more data."
)


@dataclass(frozen=True, repr=False)
class Result:
    """A finished run. It can be given wherever the path of a run can."""

    run: Path
    dev_bleu: float  # the best model's, by greedy search; hyperparameter searches maximise it
    scores: dict[str, Any]  # as in scores.json: `bleu`, `chrf` and `signature` are the test set's
    # With several directions those are means, and `scores["directions"]` has each one's scores.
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
    views = store.directions_of(run)
    tuned, notes = _tune_model(run, config, progress.tokens)
    log.info(f"Scoring the model of step {progress.best['step']:,} on the test set")
    translator = Translator.load(run.model, config.device)
    counters = ("step", "epochs", "tokens", "seconds", "validation_seconds", "saving_seconds")
    training = {
        **{name: getattr(progress, name) for name in counters},
        "parameters": sum(parameter.numel() for parameter in translator.network.parameters()),
        "stopped_early": Schedule(config.train).out_of_patience(progress),
    }
    best = dict(progress.best)
    dev_by_direction = best.pop("directions", {})
    vocabularies = ModelDescription.read(run.model).vocabularies

    by_direction = {}
    for (direction, view), vocabulary in zip(views.items(), vocabularies, strict=True):
        directed = translator.direction(*vocabulary.direction)
        test = TestSet.of_run(view)
        scores, translations = evaluate_model(directed, test, scoring_settings(config), [view])
        scores = with_known_words(scores, translations, test, vocabulary)
        scores["notes"] += notes[direction] + [_KEPT_START_MODEL] * (best["step"] == 0)
        scores["tuned_search"] = tuned[direction]
        scores["dev"] = best | dev_by_direction.get(direction.name, {})
        scores["dev"]["set"] = TestSet.of_run(view, "dev").fingerprint
        scores["training"] = training
        search = asdict(config.search) | tuned[direction]
        by_direction[direction.name] = scores | _baseline_scores(view, config, directed, search)
        with storage.writing(view.translations):
            view.translations.parent.mkdir(parents=True, exist_ok=True)
        storage.write_lines(view.translations, translations)

    scores = over_directions(by_direction)
    if len(views) > 1:
        dev_sets = ",".join(part["dev"]["set"] for part in by_direction.values())
        scores |= {"dev": best | {"set": dev_sets}, "training": training, "tuned_search": {}}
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


def _tune_model(
    run: Run, config: Config, tokens: int
) -> tuple[dict[Direction, dict[str, Any]], dict[Direction, list[str]]]:
    """Store in the run's model the search settings that suit the dev set of each direction.

    Returns:
        For each direction, the settings that changed, and notes about them for the user.
    """
    stored = ModelDescription.read(run.model)
    description = stored.with_search(config.search, {})
    if stored != description:  # it was tuned before, or the settings have changed
        description.write(run.model)
    translator = Translator.load(run.model, config.device)
    views = store.directions_of(run)
    # The directions share the time that tuning may take. Together they get twice as much as one,
    # because a search without the shortlist computes the outputs of all their languages.
    minutes = config.train.max_minutes and config.train.max_minutes * min(2 / len(views), 1)
    config = replace(config, train=replace(config.train, max_minutes=minutes))
    tuned = {}
    notes: dict[Direction, list[str]] = {direction: [] for direction in views}
    for (direction, view), codes in zip(views.items(), translator.directions, strict=True):
        directed = translator.direction(*codes)
        dev = TestSet.of_run(view, "dev")
        changes = tune_search(directed, dev, config, tokens // len(views), notes[direction])
        tuned_config = replace(config, search=replace(config.search, **changes))
        tuned[direction] = changes | tune_unsure(directed, dev, tuned_config)
    if any(tuned.values()):
        description.with_search(config.search, tuned).write(run.model)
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
    start = (
        _in_same_direction(run.start_model, translator, config) if config.train.init_from else None
    )
    if start:
        log.info("Scoring the model from before fine-tuning")
        baselines["before"] = scored(start, test)
        if (run.general / "test.source").exists():
            general = TestSet.of_pairs(str(run.general), store.read_split(run.general, "test"))
            baselines["general"] = {
                "before": scored(start, general),
                "after": scored(translator, general),
            }
    if DataReport.load(run.data).monolingual:
        log.info("Scoring the model from before back-translation")
        synthetic = BackTranslation(run.back_translation)
        model = Translator.load(synthetic.model, config.device)
        before = scored(model.direction(translator.source, translator.target), test)
        baselines["back_translation"] = {"lines": synthetic.state()["lines"], "before": before}
    return baselines


def _in_same_direction(path: Path, translator: Translator, config: Config) -> Translator | None:
    """Load the model at `path` in the direction of `translator`, unless that is new to it."""
    vocabularies = ModelDescription.read(path).vocabularies
    if is_transfer(vocabularies, translator.directions):
        return None
    found = find_vocabulary(vocabularies, translator.directions[0]) or vocabularies[0]
    return Translator.load(path, config.device, source=found.source, target=found.target)


def read_result(run: Run) -> Result:
    """Return the result of a finished `run`."""
    scores = run.read_scores()
    return Result(run.path, scores["dev"]["bleu"], scores, run.history())
