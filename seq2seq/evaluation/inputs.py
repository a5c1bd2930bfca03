"""Which test set, and which translations, the settings of `evaluate` ask for."""

import logging
from dataclasses import replace

from seq2seq.errors import ConfigError, DataError
from seq2seq.evaluation.testset import TestSet
from seq2seq.readers.locating import separate
from seq2seq.readers.reading import read_lines
from seq2seq.readers.rows import Reading
from seq2seq.runs import Run
from seq2seq.settings.checking import updated
from seq2seq.settings.schema import DataConfig, Request

log = logging.getLogger(__name__)

_LAYOUT_KEYS = ("source", "target", "reverse", "columns", "encoding")


def names_data(request: Request) -> bool:
    """Return whether `request` names a corpus or a file of pairs to test on."""
    return bool({"data.test", "data.name", "data.train"} & request.given)


def one_for_each_test_set(request: Request) -> list[Request]:
    """Return a copy of `request` for each of the test sets that its `data.test` lists."""
    data = request.config.data
    return [
        replace(request, config=updated(request.config, {"data.test": location}))
        for location in separate(data.test or None, Reading(encoding=data.encoding))
    ]


def choose_test_set(request: Request, run: Run | None) -> TestSet:
    """Return the test set that the settings name, or else the run's own.

    Args:
        request: The settings. Files in `evaluate.references` are added as further references.
        run: The run that is evaluated, if there is one.
    """
    config = request.config
    if names_data(request):
        test = TestSet.of_settings(config)
    elif run:
        test = TestSet.of_run(run)
    else:
        raise ConfigError("A bare model has no test set of its own. Name one with data.test=.")
    return test.with_references(config.evaluate.references, config.data.encoding)


def adopt_training_layout(request: Request, trained: DataConfig) -> None:
    """If `data.test` is a file that the run was trained with, read it as it was read then.

    Args:
        request: The settings, whose `data` section is changed where the user gave no value.
        trained: The `data` section of the run.
    """
    config = request.config
    if config.data.test is None:
        return
    if config.data.test in (trained.train, trained.dev, trained.test):
        given = request.given_in("data")
        layout = {key: getattr(trained, key) for key in _LAYOUT_KEYS if key not in given}
        config.data = updated(config.data, layout)
    elif trained.reverse and "data.reverse" not in request.given:
        log.warning(
            "This run was trained with data.reverse=true. If data.test is laid out like its "
            "training data, and names no languages, give data.reverse=true here too."
        )


def read_hypotheses(path: str, test: TestSet, encoding: str | None) -> list[str]:
    """Read a file of translations.

    Args:
        path: The file.
        test: The test set, for each sentence of which the file must have a line.
        encoding: The file's encoding, or None to detect it.
    """
    hypotheses = list(read_lines(path, encoding))
    if len(hypotheses) != len(test.references[0]):
        raise DataError(
            f"{path} has {len(hypotheses)} lines and {test.name} has {len(test.references[0])}. "
            "Give one translation for each sentence, blank if need be."
        )
    return hypotheses
