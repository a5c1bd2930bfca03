"""`seq2seq compare`."""

import json
from collections.abc import Callable
from pathlib import Path

from seq2seq.cli.loading import chosen_paths
from seq2seq.errors import ConfigError
from seq2seq.extras.reports import comparison, tables
from seq2seq.runs import Run
from seq2seq.settings.schema import Request

_WRITERS: dict[str, Callable[[comparison.Comparison], str]] = {
    "text": tables.as_text,
    "json": json.dumps,
    "csv": tables.as_csv,
    "markdown": tables.as_markdown,
    "latex": tables.as_latex,
}


def run(request: Request) -> None:
    """Print a comparison of the runs and files of translations that `request` names."""
    print(_WRITERS[request.config.format](comparison_for(request)))


def comparison_for(request: Request) -> comparison.Comparison:
    """Compare the runs and files of translations that `request` names."""
    if not request.config.run:
        raise ConfigError("Name the runs to compare, as in: seq2seq compare runs/a runs/b")
    systems: list[Run | Path] = []
    for path in chosen_paths(request.config):
        systems += [path] if path.is_file() else comparison.find_runs([path])
    runs = [system for system in systems if isinstance(system, Run)]
    views = iter(comparison.in_one_direction(runs, *request.config.data.languages))
    return comparison.compare([next(views) if system in runs else system for system in systems])
