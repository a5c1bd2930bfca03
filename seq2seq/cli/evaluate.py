"""`seq2seq evaluate`."""

import json
import logging
from pathlib import Path
from typing import Any

from seq2seq.cli.loading import chosen_paths, load_translator, run_at, search_settings
from seq2seq.cli.streams import output_to
from seq2seq.errors import ConfigError, DataError, StorageError
from seq2seq.evaluation.evaluate import describe, evaluate, evaluate_model
from seq2seq.evaluation.metrics import Scorer
from seq2seq.evaluation.testset import TestSet
from seq2seq.readers.reading import read_lines
from seq2seq.runs import Run
from seq2seq.settings.checking import updated
from seq2seq.settings.schema import DataConfig, Request

log = logging.getLogger(__name__)


def run(request: Request) -> None:
    scores = _of_file(request) if request.config.evaluate.hypotheses else _of_model(request)
    print(
        json.dumps(scores) if request.config.format == "json" else describe(scores, by_length=True)
    )
    for warning in scores["warnings"]:
        log.warning(warning)


def _of_model(request: Request) -> dict[str, Any]:
    config = request.config
    translator, run = load_translator(config), run_at(chosen_paths(config)[0])
    settings = (
        updated(run.config().evaluate, request.given_in("evaluate")) if run else config.evaluate
    )
    if run and config.data.test:
        _read_as_trained(request, run.config().data)
    config.data.default_to(translator.source, translator.target)
    test = _test_set(request, run).with_references(config.evaluate.references, config.data.encoding)
    scores, translations = evaluate_model(
        translator, test, settings, run, **search_settings(request)
    )
    folder = run.path / "evaluations" if run else Path("evaluations")
    path = config.output or str(folder / f"{Path(test.name).name}.translations")
    tests = config.data.test if isinstance(config.data.test, list) else [config.data.test]
    try:
        with output_to(path, [*tests, *config.evaluate.references, config.glossary]) as output:
            output.writelines(f"{line}\n" for line in translations)
    except StorageError as error:
        if config.output:
            raise
        log.warning(f"{error} To save the translations elsewhere, set output=.")
        return scores
    log.info(f"The translations are in {path}")
    return scores | {"translations": path}


def _read_as_trained(request: Request, trained: DataConfig) -> None:
    """Read a file that the run was trained with as it was read then."""
    config = request.config
    if config.data.test in (trained.train, trained.dev, trained.test):
        layout = ("source", "target", "reverse", "columns", "encoding")
        given = request.given_in("data")
        config.data = updated(
            config.data, {k: getattr(trained, k) for k in layout if k not in given}
        )
    elif trained.reverse and "data.reverse" not in request.given:
        log.warning(
            "This run was trained with data.reverse=true. If data.test is laid out like its "
            "training data, and names no languages, give data.reverse=true here too."
        )


def _of_file(request: Request) -> dict[str, Any]:
    config, target = request.config, request.config.data.target
    paths, encoding = config.evaluate.references, config.data.encoding
    if paths and not (config.run or _names_data(request)):
        test = TestSet(paths[0], None, [list(read_lines(paths[0], encoding))])
        paths = paths[1:]
    else:
        run = None if _names_data(request) else run_at(chosen_paths(config)[0])
        test = _test_set(request, run)
        target = target or test.target
    test = test.with_references(paths, encoding)
    translations = list(read_lines(config.evaluate.hypotheses, encoding))
    if len(translations) != len(test.references[0]):
        raise DataError(
            f"{config.evaluate.hypotheses} has {len(translations)} lines and {test.name} has "
            f"{len(test.references[0])}. Give one translation for each sentence, blank if need be."
        )
    return evaluate(translations, test, Scorer(config.evaluate, target))


def _names_data(request: Request) -> bool:
    return bool({"data.test", "data.name", "data.train"} & request.given)


def _test_set(request: Request, run: Run | None) -> TestSet:
    if _names_data(request):
        return TestSet.of_settings(request.config)
    if run is None:
        raise ConfigError("A bare model has no test set of its own. Name one with data.test=.")
    return TestSet.of_run(run)
