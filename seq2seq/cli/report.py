"""`seq2seq report`."""

from pathlib import Path

from seq2seq.cli.loading import chosen_paths
from seq2seq.cli.output import Output
from seq2seq.evaluation import comparison, report
from seq2seq.settings.schema import Request


def run(request: Request) -> None:
    """Write the report on the run or runs that `request` names, and print where it is."""
    config = request.config
    paths = chosen_paths(config)
    runs = comparison.find_runs(paths)
    if len(runs) == 1:
        default = runs[0].path / report.FILE_NAME
    elif len(paths) == 1:
        default = paths[0] / report.FILE_NAME
    else:
        default = Path("comparison.html")
    output = Output(config.output or str(default), request, own=default)
    if len(runs) == 1:
        page = report.run_report(runs[0], config.device)
    else:
        page = report.comparison_report(runs)
    with output.open() as file:
        file.write(page)
    if output.path:
        print(output.name)
