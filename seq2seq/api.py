"""The commands `train`, `evaluate` and `compare` as functions, for scripts and notebooks."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from seq2seq.cli import compare as compare_command
from seq2seq.cli import evaluate as evaluate_command
from seq2seq.cli.arguments import parse
from seq2seq.cli.configuring import request_for
from seq2seq.console import showing_log
from seq2seq.cores import spinning_briefly
from seq2seq.errors import ConfigError
from seq2seq.extras.reports import report, tables
from seq2seq.readers.in_memory import with_pairs_saved
from seq2seq.settings.checking import flatten
from seq2seq.settings.composition import configured_sweep
from seq2seq.settings.schema import Request

if TYPE_CHECKING:
    from seq2seq.jobs.scoring import Result

Setting = str | Sequence[str] | Mapping[str, Any]
PathLike = str | os.PathLike[str]


def train(*overrides: Setting, quiet: bool = False, **settings: Any) -> "Result | None":
    """Do what `seq2seq train` does, and return the run's folder, scores and curves.

    Settings are words as on the command line, or Python values, nested or with dotted keys:

        train("data=multi30k", "train.max_minutes=5")
        train(data={"train": pairs, "source": "en", "target": "fr"}, run="runs/mine")

    Progress is printed, unless `quiet`. Under torchrun, only rank 0 gets a result.
    """
    with spinning_briefly():
        from seq2seq.jobs import train as training  # Imported here because it imports torch.

    with showing_log(quiet):
        return training.train(_request("train", overrides, settings))


class Scores(dict[str, Any]):
    """What `seq2seq evaluate format=json` prints. It displays as the command's text."""

    def __repr__(self) -> str:
        return evaluate_command.as_text(self)


def evaluate(*overrides: Setting | PathLike, quiet: bool = False, **settings: Any) -> Scores:
    """Do what `seq2seq evaluate` does, and return the scores.

    The first argument may be the run: a path, or what `train` returned. The other `overrides`,
    `quiet` and `settings` are as for `train`.

        evaluate("runs/mine", data={"test": pairs})["bleu"]
    """
    others: list[Any] = list(overrides)
    if others and _is_path(others[0]):
        settings = {"run": others.pop(0), **settings}
    with showing_log(quiet):
        scores = evaluate_command.scores_for(_request("evaluate", others, settings))
        evaluate_command.log_warnings(scores)
    return Scores(scores)


class Comparison(dict[str, Any]):
    """What `seq2seq compare format=json` prints. It displays as a table."""

    def __repr__(self) -> str:
        return tables.as_text(self)

    def _repr_html_(self) -> str:
        return report.comparison_tables(self)


def compare(
    *systems: PathLike | Sequence[PathLike], source: str | None = None, target: str | None = None
) -> Comparison:
    """Do what `seq2seq compare` does. The first of `systems` is the baseline.

    Each is a run, a folder of runs, a file of translations, or what `train` returned. Runs of
    several directions are compared in the one that `source` and `target` choose.
    """
    groups = [[item] if isinstance(item, str | os.PathLike) else item for item in systems]
    paths = [path for group in groups for path in group]
    request = _request("compare", [], {"run": paths, "data.source": source, "data.target": target})
    with showing_log():
        return Comparison(compare_command.comparison_for(request))


def _is_path(item: Any) -> bool:
    """Return whether `item` is a path. A string with `=` is a setting, unless that file exists."""
    if isinstance(item, str):
        return ("=" not in item and not item.startswith("-")) or os.path.exists(item)  # noqa: PTH110
    return isinstance(item, os.PathLike)


def _request(command: str, overrides: Sequence[Setting], settings: dict[str, Any]) -> Request:
    words: list[str] = []
    values: dict[str, Any] = {}
    for item in (*overrides, settings):
        if isinstance(item, Mapping):
            values |= with_pairs_saved(flatten(item))
        else:
            words += [item] if isinstance(item, str) else item
    arguments = parse(words, values)
    if arguments.cfg or arguments.info:
        raise ConfigError("--cfg and --info are for the command line.")
    if arguments.multirun or (command == "train" and configured_sweep(arguments.overrides)[0]):
        raise ConfigError(
            "These settings ask for a sweep, which only the command line runs. From Python, call "
            "`train` in a loop, without -m and with hydra.mode=RUN."
        )
    return request_for(command, arguments)
