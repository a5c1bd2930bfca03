"""`seq2seq train -m`: Hydra's own multirun, so its sweepers and launchers work."""

import logging
import math
import os
import sys
from itertools import islice
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from omegaconf import DictConfig

from seq2seq import runs, storage
from seq2seq.errors import ConfigError, Seq2SeqError, StorageError, TrainingError
from seq2seq.evaluation import comparison, tables
from seq2seq.evaluation.criterion import Criterion
from seq2seq.settings import composition
from seq2seq.settings.checking import updated
from seq2seq.settings.overrides import Arguments, key_of, literal
from seq2seq.settings.schema import Request

log = logging.getLogger(__name__)

_FAILURES = "failures"  # the folder with a file for each run that failed
_MAX_CHECKED_VALUES = 20  # for each key, since composing a config is slow


def run(arguments: Arguments) -> None:
    """Run the sweep that `arguments` describe, and print its runs, best first."""
    composition.check_keys(arguments.overrides, arguments.config_dir)
    folder = _folder(arguments)
    swept = [text for text in arguments.overrides if key_of(text) != "run"]
    _check_values(swept, arguments.config_dir)
    storage.remove(folder / _FAILURES)
    sweep_settings = [
        f"hydra.sweep.dir={literal(folder)}",
        *composition.search_path(arguments.config_dir),
    ]
    # Hydra's entry point takes its arguments from sys.argv, and hides errors unless told not to.
    sys.argv = ["seq2seq", "--multirun", *sweep_settings, *swept]
    os.environ["HYDRA_FULL_ERROR"] = "1"
    try:
        with composition.as_config_errors():
            hydra.main(str(composition.CONFIGS), "config", version_base="1.3")(train_one)()
    except KeyboardInterrupt:
        log.info(f"To resume the whole sweep, repeat the command with run={folder}")
        raise
    _print_results(folder)


def _print_results(folder: Path) -> None:
    if finished := runs.runs_in(folder):
        print(tables.as_text(comparison.compare(finished[::-1], test=False)))
        log.info(f"For test scores and significance: seq2seq compare {folder}")
    if failures := sorted((folder / _FAILURES).glob("*.txt")):
        reasons = "\n".join(f"{path.stem}: {storage.read_lines(path)[0]}" for path in failures)
        raise TrainingError(f"{len(failures)} of the runs in {folder} failed.\n{reasons}")


def train_one(composed: DictConfig) -> float:
    """Train one job of a sweep from its `composed` config, and return its dev `train.metric`.

    A job that fails is recorded and returns the worst score, so that the others can continue.
    """
    from seq2seq.training.train import train

    job = HydraConfig.get()
    folder = Path(job.sweep.dir) / job.sweep.subdir
    overrides = list(job.overrides.task)
    worst_score = 0.0
    log.info(f"\n{folder}: {' '.join(overrides)}")
    try:
        request = composition.to_request(composed, overrides)
        criterion = Criterion(request.config.train.metric)
        worst_score = 0.0 if criterion.higher_is_better else math.inf
        result = train(Request(updated(request.config, {"run": str(folder)}), request.given))
    except Exception as error:
        log.warning(f"{folder} failed: {error}", exc_info=not isinstance(error, Seq2SeqError))
        reason = f"{' '.join(overrides)}: {error}"
        storage.write_lines(Path(job.sweep.dir) / _FAILURES / f"{folder.name}.txt", [reason])
        return worst_score
    return criterion.figure(result.scores["dev"]) if result else worst_score


def _folder(arguments: Arguments) -> Path:
    chosen = [text for text in arguments.overrides if key_of(text) == "run"]
    path = composition.compose_request(chosen).config.run
    if path is not None and not isinstance(path, str):
        raise ConfigError("A sweep takes one run= folder, and puts its runs inside it.")
    folder = Path(path) if path else runs.new_folder("sweep_")
    is_sweep = (folder / "multirun.yaml").is_file() or runs.Run(folder / "0").exists
    if folder.exists() and not is_sweep and (folder.is_file() or any(folder.iterdir())):
        raise StorageError(f"{folder} exists and is not a sweep. Give run= a new or empty folder.")
    return folder


def _check_values(overrides: list[str], config_dir: str | None) -> None:
    """Fail on a bad value now, not hours into the sweep."""
    with composition.as_config_errors():
        parsed = OverridesParser.create().parse_overrides(overrides)
    for override in parsed:
        for value in _values_to_check(override):
            word = f"{override.get_key_element()}={value}"
            config = composition.compose_request([word], config_dir).config
            Criterion(config.train.metric)
            if word.lstrip("+").startswith(("model.attention=", "model.cell=")):
                from seq2seq.model.network import check_architecture  # it imports torch

                check_architecture(config.model)


def _values_to_check(override: Override) -> list[str]:
    """Leave out Hydra's own keys, and values that are not known until the sweep starts."""
    if override.get_key_element().lstrip("+").startswith("hydra"):
        return []
    typed = str(override.input_line)
    if override.is_interval_sweep() or "${" in typed or "glob(" in typed:
        return []
    if override.is_sweep_override():
        return list(islice(override.sweep_string_iterator(), _MAX_CHECKED_VALUES))
    return [override.get_value_element_as_str()]
