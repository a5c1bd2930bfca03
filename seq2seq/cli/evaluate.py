"""`seq2seq evaluate`."""

import json
import logging
from pathlib import Path
from typing import Any

from seq2seq.cli.loading import chosen_paths, load_translator, search_settings
from seq2seq.cli.output import Output
from seq2seq.errors import ConfigError, StorageError
from seq2seq.evaluation import inputs
from seq2seq.evaluation.evaluate import describe, evaluate, evaluate_model
from seq2seq.evaluation.scoring import Scorer, scoring_settings
from seq2seq.evaluation.testset import TestSet
from seq2seq.runs import run_at
from seq2seq.settings.checking import updated
from seq2seq.settings.schema import Request

log = logging.getLogger(__name__)

_FOLDER = "evaluations"


def run(request: Request) -> None:
    """Score the model, or the file of translations, that `request` names."""
    scores = scores_for(request)
    print(json.dumps(scores) if request.config.format == "json" else as_text(scores))
    log_warnings(scores)


def scores_for(request: Request) -> dict[str, Any]:
    """Return the scores that `request` asks for. Those of several test sets are under "tests"."""
    config = request.config
    each = inputs.one_for_each_test_set(request)
    if len(each) > 1 and (
        config.output or config.evaluate.hypotheses or config.evaluate.references
    ):
        raise ConfigError(
            f"data.test lists {len(each)} test sets, and output, evaluate.hypotheses and "
            "evaluate.references are for one. Leave those out, or evaluate each set by itself."
        )
    if config.evaluate.hypotheses:
        results = [_score_file(each[0], config.evaluate.hypotheses)]
    else:
        results = _score_model(request, each)
    return results[0] if len(results) == 1 else {"tests": results}


def as_text(scores: dict[str, Any]) -> str:
    """Write the `scores` of `scores_for` for the terminal."""
    if "tests" not in scores:
        return describe(scores, by_length=True)
    return "\n\n".join(
        f"{own['name']}\n{describe(own, by_length=False)}" for own in scores["tests"]
    )


def log_warnings(scores: dict[str, Any]) -> None:
    """Log the warnings in the `scores` of `scores_for`."""
    for own in scores.get("tests", [scores]):
        for warning in own["warnings"]:
            log.warning(f"{own['name']}: {warning}" if "tests" in scores else warning)


def _score_file(request: Request, path: str) -> dict[str, Any]:
    config = request.config
    if config.evaluate.robustness:
        raise ConfigError("evaluate.robustness needs a model. Leave out evaluate.hypotheses.")
    scorer = None
    if inputs.names_data(request):
        test = inputs.choose_test_set(request, None)
    elif config.evaluate.references and not config.run:
        test = TestSet.of_references(config.evaluate.references, config.data.encoding)
    else:
        run = run_at(chosen_paths(config)[0])
        test = inputs.choose_test_set(request, run)
        if run:  # scored as the run itself was, so that the two compare
            trained = run.config()
            settings = updated(scoring_settings(trained), request.given_in("evaluate"))
            scorer = Scorer(settings, config.data.target or test.target, trained.normalize.form)
    hypotheses = inputs.read_hypotheses(path, test, config.data.encoding)
    scorer = scorer or Scorer(config.evaluate, test.target or config.data.target)
    return evaluate(hypotheses, test, scorer)


def _score_model(request: Request, each: list[Request]) -> list[dict[str, Any]]:
    """Score the model on the test set of `each` request. All are read before any is translated."""
    config = request.config
    translator = load_translator(config)
    run = run_at(chosen_paths(config)[0])
    settings = config.evaluate
    if run:
        trained = run.config()
        settings = updated(scoring_settings(trained), request.given_in("evaluate"))
        for own in each:
            inputs.adopt_training_layout(own, trained.data)
    tests = []
    for own in each:
        own.config.data.default_to(translator.source, translator.target)
        tests.append(inputs.choose_test_set(own, run))

    folder = run.path / _FOLDER if run else Path(_FOLDER)
    languages = (translator.source, translator.target)
    names = [Path(test.name).name for test in tests]
    results = []
    for number, (test, name) in enumerate(zip(tests, names, strict=True), 1):
        distinct_name = name if names.count(name) == 1 else f"{number}-{name}"
        path = config.output or str(folder / f"{distinct_name}.translations")
        try:
            output = Output(path, request, languages, own=folder)
        except StorageError as error:
            _warn_or_raise(error, request)
            output = None
        search = search_settings(request)
        scores, translations = evaluate_model(translator, test, settings, run, **search)
        if output and _saved(translations, output, request):
            scores["translations"] = path
        results.append({"name": test.name, **scores})
    return results


def _saved(translations: list[str], output: Output, request: Request) -> bool:
    try:
        with output.open() as file:
            file.writelines(f"{line}\n" for line in translations)
    except StorageError as error:
        _warn_or_raise(error, request)
        return False
    log.info(f"The translations are in {output.name}")
    return True


def _warn_or_raise(error: StorageError, request: Request) -> None:
    """A run on a read-only disk can still be scored, unless the user asked for an output file."""
    if request.config.output:
        raise error
    log.warning(f"{error} To save the translations elsewhere, set output=.")
