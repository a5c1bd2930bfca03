"""`seq2seq report`."""

import os
from pathlib import Path

from seq2seq import storage
from seq2seq.cli.loading import chosen_paths
from seq2seq.cli.output import Output, checked_path
from seq2seq.errors import ConfigError
from seq2seq.extras.reports import charts, comparison, report
from seq2seq.jobs import migrations
from seq2seq.runs import Run
from seq2seq.settings.schema import Request

_PAGE_TYPES = ("", "html", "htm")


def run(request: Request) -> None:
    """Write the HTML report or a figure for the runs that `request` names, and print its path."""
    config = request.config
    paths = chosen_paths(config)
    runs = comparison.find_runs(paths)
    if len(runs) > 1 or any(config.data.languages):
        runs = comparison.in_one_direction(runs, *config.data.languages)
    if len(runs) == 1:
        default = runs[0].report
    elif len(paths) == 1:
        default = paths[0] / "report.html"
    else:
        default = Path("comparison.html")
    name = config.output or str(default)
    file_type = Path(name).suffix.lower().removeprefix(".")
    if file_type in charts.FORMATS:
        _write_figure(runs, name, file_type, request)
        return
    output = Output(name, request, allowed=default)
    if file_type not in _PAGE_TYPES:
        raise ConfigError(
            f"output={name} is not a kind of file that `report` writes. End the name in .html for "
            f"the page, or in one of .{', .'.join(charts.FORMATS)} for a figure. For a table, use "
            "`compare`."
        )
    if len(runs) == 1:
        scores = migrations.scores(runs[0]) if runs[0].scores.is_file() else None
        page = report.run_report(runs[0], config.device, scores, config.x_axis)
    else:
        page = report.comparison_report(runs, config.x_axis)
    with output.open() as file:
        file.write(page)
    if output.path:
        print(output.name)


def _write_figure(runs: list[Run], name: str, file_type: str, request: Request) -> None:
    """Write a figure. It may replace one that seq2seq drew, but no other existing file."""
    path = Path(os.path.realpath(name))
    with storage.writing(path):
        content = path.read_bytes() if path.is_file() else b""
    if charts.CREATOR.encode() not in content:
        checked_path(name, request)
        if content:
            raise ConfigError(
                f"output={name} is not a figure that seq2seq drew, and would be lost. Name another "
                "file with output=."
            )
    storage.check_writable(path)
    storage.write_bytes(path, report.figure(runs, file_type, request.config.x_axis))
    print(name)
