"""`seq2seq train -m`: Hydra's own multirun, so its sweepers and launchers work."""

import logging
import math
import os
import re
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from seq2seq import runs, storage
from seq2seq.errors import ConfigError, Seq2SeqError, StorageError, TrainingError
from seq2seq.evaluation import comparison, tables
from seq2seq.evaluation.scoring import Criterion
from seq2seq.settings import composition, sweeps
from seq2seq.settings.checking import updated
from seq2seq.settings.overrides import Arguments, key_of, literal
from seq2seq.settings.schema import Config, ModelConfig, Request

log = logging.getLogger(__name__)

_FAILURES = "failures"  # the folder with a file for each run that failed
_PLACES = "places"  # the folder with a file for each run that lies outside the sweep's folder


def run(arguments: Arguments) -> None:
    """Run the sweep that `arguments` describe, and print its runs, best first."""
    configs = list(_variations(arguments))
    _check_values(configs)
    # `run` may differ from job to job, as in run='runs/s${seed}' seed=1,2.
    typed = " ".join(text for text in arguments.overrides if key_of(text) == "run")
    names_each_run = "${" in typed and (
        "${hydra" in typed or len({str(c.run) for c in configs}) > 1
    )
    folder = _folder(arguments, names_each_run)
    left_out = ["hydra.sweep.dir"] if names_each_run else ["hydra.sweep.dir", "run"]
    swept = [text for text in arguments.overrides if key_of(text) not in left_out]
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
        key = "hydra.sweep.dir" if names_each_run else "run"
        log.info(f"To resume the whole sweep, repeat the command with {key}={folder}")
        raise
    _print_results(folder)


def _print_results(folder: Path) -> None:
    places = [Path(storage.read_json(path)) for path in sorted(folder.glob(f"{_PLACES}/*.json"))]
    elsewhere = [runs.Run(place) for place in places if runs.Run(place).exists]
    if finished := elsewhere or runs.runs_in(folder)[::-1]:
        print(tables.as_text(comparison.compare(finished, test=False)))
        names = shlex.join(map(str, [run.path for run in elsewhere] or [folder]))
        log.info(f"For test scores and significance: seq2seq compare {names}")
    if failures := sorted((folder / _FAILURES).glob("*.txt")):
        reasons = "\n".join(f"{path.stem}: {storage.read_lines(path)[0]}" for path in failures)
        raise TrainingError(f"{len(failures)} of the runs in {folder} failed.\n{reasons}")


def train_one(composed: DictConfig) -> float:
    """Train one job of a sweep from its `composed` config, and return its dev `train.metric`.

    A job that fails is recorded and returns the worst score, so that the others can continue.
    """
    from seq2seq.training.train import train

    job = HydraConfig.get()
    folder = Path(job.sweep.dir) / str(job.sweep.subdir)
    overrides = list(job.overrides.task)
    worst_score = 0.0
    name = re.sub(r"[/\\]", "_", str(job.sweep.subdir))
    try:
        request = composition.to_request(composed, overrides)
        if "run" in map(key_of, overrides):
            folder = Path(request.config.run)
            storage.write_json(Path(job.sweep.dir) / _PLACES / f"{name}.json", str(folder))
        log.info(f"\n{folder}: {' '.join(overrides)}")
        criterion = Criterion(request.config.train.metric)
        worst_score = 0.0 if criterion.higher_is_better else math.inf
        result = train(Request(updated(request.config, {"run": str(folder)}), request.given))
    except Exception as error:
        log.warning(f"{folder} failed: {error}", exc_info=not isinstance(error, Seq2SeqError))
        reason = f"{' '.join(overrides)}: {error}"
        storage.write_lines(Path(job.sweep.dir) / _FAILURES / f"{name}.txt", [reason])
        return worst_score
    return criterion.figure(result.scores["dev"]) if result else worst_score


def _folder(arguments: Arguments, names_each_run: bool) -> Path:
    overrides = sweeps.first_job(arguments.overrides)
    if names_each_run:
        overrides = [text for text in overrides if key_of(text) != "run"]
    elif any(
        len(own) > 1 and key_of(own[0]) == "run" for own in sweeps.choices(arguments.overrides)
    ):
        raise ConfigError("A sweep takes one run= folder, and puts its runs inside it.")
    with composition.composing(overrides, arguments.config_dir) as composed:
        given = composition.to_request(composed, overrides).config.run
        path = composition.run_folder(given, composed, "hydra.sweep.dir")
    if path is not None and not isinstance(path, str):
        raise ConfigError("A sweep takes one run= folder, and puts its runs inside it.")
    folder = Path(path) if path else runs.new_folder("sweep_")
    is_sweep = (folder / "multirun.yaml").is_file() or runs.Run(folder / "0").exists
    if folder.exists() and not is_sweep and (folder.is_file() or any(folder.iterdir())):
        raise StorageError(f"{folder} exists and is not a sweep. Give run= a new or empty folder.")
    return folder


def _check_values(configs: list[Config]) -> None:
    """Fail on a bad value now, not hours into the sweep."""
    for config in configs:
        Criterion(config.train.metric)
        if (config.model.attention, config.model.cell) != (ModelConfig.attention, ModelConfig.cell):
            from seq2seq.model.network import check_architecture  # it imports torch

            check_architecture(config.model)


def _variations(arguments: Arguments) -> Iterator[Config]:
    """The first job's settings, and those with each other value of one key."""
    choices = sweeps.choices(arguments.overrides)
    first = [own[0] for own in choices]
    jobs = [
        [*first[:n], other, *first[n + 1 :]] for n, own in enumerate(choices) for other in own[1:]
    ]
    for overrides in [first, *jobs]:
        with composition.composing(overrides, arguments.config_dir) as composed:
            config = composition.to_request(composed, overrides).config
        yield config
