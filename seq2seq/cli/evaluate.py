"""`seq2seq evaluate`."""

import json
import logging
from pathlib import Path
from typing import Any

from seq2seq.cli.loading import chosen_paths, load_translator, search_settings
from seq2seq.cli.overwriting import check_output
from seq2seq.cli.streams import output_to
from seq2seq.errors import ConfigError, StorageError
from seq2seq.evaluation import inputs
from seq2seq.evaluation.evaluate import describe, evaluate, evaluate_model
from seq2seq.evaluation.metrics import Scorer
from seq2seq.evaluation.testset import TestSet
from seq2seq.runs import run_at
from seq2seq.settings.checking import updated
from seq2seq.settings.schema import Request

log = logging.getLogger(__name__)

_FOLDER = "evaluations"


def run(request: Request) -> None:
    """Score the model, or the file of translations, that `request` names."""
    config = request.config
    if config.evaluate.hypotheses:
        scores = _score_file(request, config.evaluate.hypotheses)
    else:
        scores = _score_model(request)
    print(json.dumps(scores) if config.format == "json" else describe(scores, by_length=True))
    for warning in scores["warnings"]:
        log.warning(warning)


def _score_file(request: Request, path: str) -> dict[str, Any]:
    config = request.config
    if config.evaluate.robustness:
        raise ConfigError("evaluate.robustness needs a model. Leave out evaluate.hypotheses.")
    if inputs.names_data(request):
        test = inputs.choose_test_set(request, None)
    elif config.evaluate.references and not config.run:
        test = TestSet.of_references(config.evaluate.references, config.data.encoding)
    else:
        test = inputs.choose_test_set(request, run_at(chosen_paths(config)[0]))
    hypotheses = inputs.read_hypotheses(path, test, config.data.encoding)
    return evaluate(hypotheses, test, Scorer(config.evaluate, config.data.target or test.target))


def _score_model(request: Request) -> dict[str, Any]:
    config = request.config
    translator = load_translator(config)
    run = run_at(chosen_paths(config)[0])
    settings = config.evaluate
    if run:
        trained = run.config()
        settings = updated(trained.evaluate, request.given_in("evaluate"))
        inputs.adopt_training_layout(request, trained.data)
    config.data.default_to(translator.source, translator.target)
    test = inputs.choose_test_set(request, run)

    folder = run.path / _FOLDER if run else Path(_FOLDER)
    output = config.output or str(folder / f"{Path(test.name).name}.translations")
    can_save = True
    try:
        check_output(output, request, translator, also_read=test.files, own_output=folder)
    except StorageError as error:
        _warn_or_raise(error, request)
        can_save = False

    search = search_settings(request)
    scores, translations = evaluate_model(translator, test, settings, run, **search)
    if can_save:
        try:
            with output_to(output) as file:
                file.writelines(f"{line}\n" for line in translations)
            log.info(f"The translations are in {output}")
            scores["translations"] = output
        except StorageError as error:
            _warn_or_raise(error, request)
    return scores


def _warn_or_raise(error: StorageError, request: Request) -> None:
    """A run on a read-only disk can still be scored, unless the user asked for an output file."""
    if request.config.output:
        raise error
    log.warning(f"{error} To save the translations elsewhere, set output=.")
