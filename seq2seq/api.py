"""`seq2seq.train`, for scripts and notebooks."""

from collections.abc import Mapping, Sequence
from typing import Any

from seq2seq.errors import ConfigError
from seq2seq.settings.composition import compose_request
from seq2seq.settings.overrides import from_values, parse
from seq2seq.training import train as training
from seq2seq.training.results import Result


def train(*overrides: str | Sequence[str] | Mapping[str, Any], **settings: Any) -> Result | None:
    """Do what `seq2seq train` does, and return the run's folder and scores.

    Settings are words as on the command line, or Python values, nested or with dotted keys:

        train("data=multi30k", "train.max_minutes=5")
        train(data={"train": path, "source": "en", "target": "fr"}, run="runs/mine")

    Progress is logged to the `seq2seq` logger. Under torchrun, only rank 0 gets a result.
    """
    words: list[str] = []
    values: list[str] = []
    for item in (*overrides, settings):
        if isinstance(item, Mapping):
            values += from_values(item)
        else:
            words += [item] if isinstance(item, str) else item
    parsed = parse(words)
    if parsed.multirun:
        raise ConfigError("To sweep from Python, call `train` in a loop.")
    return training.train(compose_request(parsed.overrides + values, parsed.config_dir))
