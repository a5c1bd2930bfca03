"""`seq2seq evaluate`."""

import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from seq2seq.cli.loading import (
    chosen_paths,
    load_translator,
    model_in_use,
    models_in_use,
    search_settings,
)
from seq2seq.cli.output import Output
from seq2seq.corpus.report import DataReport
from seq2seq.errors import ConfigError, StorageError
from seq2seq.evaluation.evaluate import evaluate, over_directions
from seq2seq.evaluation.scoring import Scorer, scoring_settings
from seq2seq.evaluation.testset import TestSet
from seq2seq.extras.reports.model_scores import evaluate_model, with_known_words
from seq2seq.extras.reports.summary import describe
from seq2seq.extras.typed_text.translator import Translator
from seq2seq.jobs import migrations
from seq2seq.readers.evaluation_sets import (
    each_test_set,
    read_hypotheses,
    read_references,
    read_test_set,
    with_references,
)
from seq2seq.readers.sources import ModelInUse
from seq2seq.runs import Run, run_at
from seq2seq.settings.checking import updated
from seq2seq.settings.schema import Config, EvaluateConfig, Request

log = logging.getLogger(__name__)

_FOLDER = "evaluations"
_LAYOUT_KEYS = ("source", "target", "reverse", "columns", "encoding")


def run(request: Request) -> None:
    """Score the model, or the file of translations, that `request` names."""
    scores = scores_for(request)
    print(json.dumps(scores) if request.config.format == "json" else as_text(scores))
    log_warnings(scores)


def scores_for(request: Request) -> dict[str, Any]:
    """Return the scores that `request` asks for. Those of several test sets are under "tests".

    If it names no data, each direction that it allows is scored on the run's own test set.
    """
    config = request.config
    test_configs = each_test_set(config)
    if len(test_configs) > 1 and (
        config.output or config.evaluate.hypotheses or config.evaluate.references
    ):
        raise ConfigError(
            f"data.test lists {len(test_configs)} test sets, and output, evaluate.hypotheses and "
            "evaluate.references are for one. Leave those out, or evaluate each set by itself."
        )
    if config.evaluate.hypotheses:
        return _score_file(request, test_configs[0], config.evaluate.hypotheses)
    if _names_data(request) or config.output or config.evaluate.references:
        models = [model_in_use(request, reads_files=_names_data(request))]
    else:
        models = models_in_use(request, reads_files=False)
    translator = load_translator(config, None if models[1:] else models[0].vocabulary.direction)
    by_direction = {}
    for model in models:
        direction = model.vocabulary.direction
        results = _score_model(request, test_configs, translator.direction(*direction), model)
        by_direction[direction.name] = results[0] if len(results) == 1 else {"tests": results}
    return over_directions(by_direction)


def as_text(scores: dict[str, Any]) -> str:
    """Format the result of `scores_for` for the terminal."""
    if "tests" not in scores:
        return describe(scores, in_full=True)
    parts = (f"{test['name']}\n{describe(test, in_full=False)}" for test in scores["tests"])
    return "\n\n".join(parts)


def log_warnings(scores: dict[str, Any]) -> None:
    """Log the warnings in the `scores` of `scores_for`."""
    for test in scores.get("tests", [scores]):
        for warning in test["warnings"]:
            log.warning(f"{test['name']}: {warning}" if "tests" in scores else warning)


def _score_file(request: Request, config: Config, path: str) -> dict[str, Any]:
    """Score the file of translations at `path`.

    If the request names a run, that run's scoring settings are used, so that the two compare.
    """
    if config.evaluate.robustness:
        raise ConfigError("evaluate.robustness needs a model. Leave out evaluate.hypotheses.")
    run = model = None
    if not (_names_data(request) or config.run) and config.evaluate.references:
        test = read_references(config)
    elif _names_data(request) and not config.run:
        test = _test_set(request, config, None, None)
    else:
        model = model_in_use(request, reads_files=_names_data(request))
        run = _runs(request, model)[0]
        test = _test_set(request, config, run, model)
    settings = _settings(request, run)
    form = run.config().normalize.form if run else "unicode"
    target = test.target if _names_data(request) else config.data.target or test.target
    hypotheses = read_hypotheses(test, path, config.data.encoding)
    scores = evaluate(hypotheses, test, Scorer(settings, target, form))
    if model is None:
        return scores
    return with_known_words(
        scores, hypotheses, test, migrations.with_lexicon(model.vocabulary, run)
    )


def _runs(request: Request, model: ModelInUse) -> list[Run | None]:
    """Return the run of each model that `request` names, in the direction of `model`."""
    found = map(run_at, chosen_paths(request.config))
    return [run and run.in_direction(model.vocabulary.direction.name) for run in found]


def _layout_keys(run: Run) -> tuple[str, ...]:
    """Return the `data` settings that tell how the files of `run` were read for its direction."""
    return ("encoding",) if run.direction else _LAYOUT_KEYS


def _names_data(request: Request) -> bool:
    return bool({"data.test", "data.name", "data.train"} & request.given)


def _names_corpus_of(run: Run, request: Request) -> bool:
    """Whether `request` names the corpus that the test set of `run` was held out of."""
    asked = request.config.data
    trained = run.config().data
    same = ("name", "train", "test", *request.given_in("data").keys() & _layout_keys(run))
    is_same = all(getattr(asked, key) == getattr(trained, key) for key in same)
    return is_same and DataReport.load(run.data).test.held_out


def _settings(request: Request, run: Run | None) -> EvaluateConfig:
    if run is None:
        return request.config.evaluate
    return updated(scoring_settings(run.config()), request.given_in("evaluate"))


def _test_set(
    request: Request, config: Config, run: Run | None, model: ModelInUse | None
) -> TestSet:
    """Return the test set that `config` names, or else the run's, with any extra references."""
    if not _names_data(request) or (run and _names_corpus_of(run, request)):
        if run is None:
            raise ConfigError("A bare model has no test set. Name one with data.test=.")
        return with_references(TestSet.of_run(run), config)
    trained = run.config().data if run else None
    location = config.data.test or config.data.train
    if (
        run
        and model
        and trained
        and location
        and location in (trained.train, trained.dev, trained.test)
    ):
        # A file that the run was trained with is read as it was read then.
        given = request.given_in("data")
        layout = {key: getattr(trained, key) for key in _layout_keys(run) if key not in given}
        config = replace(config, data=updated(config.data, layout))
        model = model._replace(may_be_reversed=False)
    return with_references(read_test_set(config, model), config)


def _score_model(
    request: Request, test_configs: list[Config], translator: Translator, model: ModelInUse
) -> list[dict[str, Any]]:
    """Score the model on each config's test set. All sets are read before any is translated."""
    config = request.config
    found = _runs(request, model)
    run = found[0]
    runs = [member for member in found if member and member.data.is_dir()]
    settings = _settings(request, run)
    tests = [_test_set(request, test_config, run, model) for test_config in test_configs]
    vocabulary = migrations.with_lexicon(model.vocabulary, run)

    folder = run.path / _FOLDER if run else Path(_FOLDER)
    languages = (translator.source, translator.target)
    prefix = f"{run.direction}." if run and run.direction else ""
    names = [prefix + Path(test.name).name for test in tests]
    results = []
    for number, (test, name) in enumerate(zip(tests, names, strict=True), 1):
        distinct_name = name if names.count(name) == 1 else f"{number}-{name}"
        path = config.output or str(folder / f"{distinct_name}.translations")
        try:
            output = Output(path, request, languages, allowed=folder)
        except StorageError as error:
            _warn_or_raise(error, request)
            output = None
        search = search_settings(request)
        scores, translations = evaluate_model(translator, test, settings, runs, **search)
        scores = with_known_words(scores, translations, test, vocabulary)
        if output and _try_to_save(translations, output, request):
            scores["translations"] = path
        results.append({"name": test.name, **scores})
    return results


def _try_to_save(translations: list[str], output: Output, request: Request) -> bool:
    try:
        with output.open() as file:
            file.writelines(f"{line}\n" for line in translations)
    except StorageError as error:
        _warn_or_raise(error, request)
        return False
    log.info(f"The translations are in {output.name}")
    return True


def _warn_or_raise(error: StorageError, request: Request) -> None:
    """Warn that the translations cannot be saved, or raise if the user asked for an output file.

    This way a run on a read-only disk can still be scored.
    """
    if request.config.output:
        raise error
    log.warning(f"{error} To save the translations elsewhere, set output=.")
