"""`seq2seq report`."""

from pathlib import Path

from seq2seq.cli.loading import chosen_paths
from seq2seq.evaluation import comparison, report
from seq2seq.settings.schema import Request


def run(request: Request) -> None:
    config = request.config
    paths = chosen_paths(config)
    runs, output = comparison.find_runs(paths), Path(config.output) if config.output else None
    if len(runs) == 1:
        print(report.write_run_report(runs[0], config.device, output))
    else:
        default = paths[0] / "report.html" if len(paths) == 1 else Path("comparison.html")
        print(report.write_comparison_report(runs, output or default))
