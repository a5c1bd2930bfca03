"""`seq2seq compare`."""

import json

from seq2seq.cli.loading import chosen_paths
from seq2seq.errors import ConfigError
from seq2seq.evaluation import comparison
from seq2seq.settings.schema import Request


def run(request: Request) -> None:
    if not request.config.run:
        raise ConfigError("Name the runs to compare, as in: seq2seq compare runs/a runs/b")
    result = comparison.compare(comparison.find_runs(chosen_paths(request.config)))
    write = {"text": comparison.as_text, "csv": comparison.as_csv}.get(request.config.format)
    print(write(result) if write else json.dumps(result))
