"""`seq2seq report`."""

from pathlib import Path

from seq2seq.cli.loading import chosen_paths
from seq2seq.cli.overwriting import check_output
from seq2seq.cli.streams import descriptor_named, output_to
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
    output = config.output or str(default)
    check_output(output, request, own_output=default)
    if len(runs) == 1:
        page = report.run_report(runs[0], config.device)
    else:
        page = report.comparison_report(runs)
    with output_to(output) as file:
        file.write(page)
    if output != "-" and descriptor_named(output) is None:
        print(output)
