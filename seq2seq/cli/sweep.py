"""`seq2seq train -m`. It uses Hydra's multirun, so Hydra's sweepers and launchers work."""

import logging
import math
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep
from omegaconf import DictConfig, OmegaConf

from seq2seq import runs, storage
from seq2seq.cli import configuring
from seq2seq.cli.arguments import Arguments
from seq2seq.errors import ConfigError, Seq2SeqError, StorageError, TrainingError
from seq2seq.evaluation.scoring import Criterion
from seq2seq.extras.reports import comparison, tables
from seq2seq.settings import composition
from seq2seq.settings.checking import literal
from seq2seq.settings.schema import Config, ModelConfig, Overrides, key_of

log = logging.getLogger(__name__)

_FAILURES = "failures"  # the folder with a file for each run that failed
_PLACES = "places"  # the folder with a file for each run that lies outside the sweep's folder
# Only this many values of a swept key are checked in advance, since composing a config is slow.
_MAX_CHECKED_VALUES = 20


def run(arguments: Arguments) -> None:
    """Run the sweep that `arguments` describe, and print its runs, best first."""
    arguments = configuring.with_config_file_applied("train", arguments)
    overrides = arguments.overrides
    jobs = _variations(overrides)
    if arguments.cfg or arguments.info:
        print("# The first run of the sweep")
        configuring.show(replace(arguments, overrides=jobs[0]))
        return
    folder, names_each_run = _plan(jobs, arguments)
    storage.remove(folder / _FAILURES)
    values = overrides.values | {"hydra.sweep.dir": literal(folder)}
    task = partial(_train_one, overrides, names_each_run)
    try:
        with composition.new_hydra(replace(overrides, values=values)) as hydra:
            hydra.multirun(composition.PRIMARY, task, [*overrides.words, "hydra.mode=MULTIRUN"])
    except KeyboardInterrupt:
        key = "hydra.sweep.dir" if names_each_run else "run"
        log.info(f"To resume the whole sweep, repeat the command with {key}={folder}")
        raise
    _print_results(folder)


def _plan(jobs: list[Overrides], arguments: Arguments) -> tuple[Path, bool]:
    """Check the jobs. Return the sweep's folder, and whether `run` names each run instead."""
    # `run` may differ from job to job, as in run='runs/s${seed}' seed=1,2.
    places = {str(config.run) for config in _checked_configs(jobs, arguments)}
    names_each_run = len(places) > 1 or "${hydra" in str(arguments.overrides.values.get("run"))
    with composition.composing(jobs[0]) as composed:
        if names_each_run:
            composed.run = None
        path = composition.to_request(composed, jobs[0], "hydra.sweep.dir").config.run
    if isinstance(path, list) or "run" in map(key_of, arguments.overrides.words):
        raise ConfigError("A sweep takes one run= folder, and puts its runs inside it.")
    folder = Path(path) if path else runs.new_folder("sweep_")
    is_sweep = (folder / "multirun.yaml").is_file() or runs.Run(folder / "0").exists
    if folder.exists() and not is_sweep and (folder.is_file() or any(folder.iterdir())):
        raise StorageError(f"{folder} exists and is not a sweep. Give run= a new or empty folder.")
    return folder, names_each_run


def _variations(overrides: Overrides) -> list[Overrides]:
    """Return the first job of a sweep, and then that job with each other value of one key."""
    with composition.new_hydra(overrides) as hydra:
        parsed = OverridesParser.create(hydra.config_loader).parse_overrides(overrides.words)
        choices = list(map(_choices, overrides.words, parsed))
    first = [values[0] for values in choices]
    others = [
        [*first[:n], other, *first[n + 1 :]]
        for n, values in enumerate(choices)
        for other in values[1:]
    ]
    return [replace(overrides, words=words) for words in [first, *others]]


def _choices(word: str, override: Any) -> list[str]:
    if not override.is_sweep_override():
        return [word]
    sweep: Any = override.value()
    if isinstance(sweep, IntervalSweep):
        assert sweep.start is not None and sweep.end is not None
        # The midpoint keeps the type of the bounds, so int(interval(1, 8)) gives an integer.
        values = [type(sweep.start)((sweep.start + sweep.end) / 2)]
    else:
        values = list(islice(override.sweep_string_iterator(), _MAX_CHECKED_VALUES))
    if not values:
        raise ConfigError(f"{word} gives no values to sweep over.")
    return [f"{override.get_key_element()}={value}" for value in values]


def _checked_configs(jobs: list[Overrides], arguments: Arguments) -> Iterator[Config]:
    """Check and yield the settings of `jobs`, so that a bad value fails before any training."""
    previous = OmegaConf.create()
    for job in jobs:
        with composition.composing(job) as composed:
            OmegaConf.copy_cache(previous, composed)  # ${now:...} is the same in all jobs
            request = composition.to_request(composed, job, folder_key=None)
            previous = composed
            configuring.check("train", replace(arguments, overrides=job), composed, request)
        model = request.config.model
        Criterion(request.config.train.metric)
        # Only the names of the model's parts are checked here. Incompatible sizes fail their run
        # alone, and the sweep continues.
        names = ModelConfig(kind=model.kind, cell=model.cell, attention=model.attention)
        if names != ModelConfig():
            from seq2seq.model.network import network_class  # it imports torch

            network_class(names)
        yield request.config


def _print_results(folder: Path) -> None:
    places = [Path(storage.read_json(path)) for path in sorted(folder.glob(f"{_PLACES}/*.json"))]
    elsewhere = [runs.Run(place) for place in places if runs.Run(place).exists]
    if finished := elsewhere or runs.runs_in(folder)[::-1]:
        print(tables.as_text(comparison.compare(finished, test=False)))
        names = shlex.join(map(str, [run.path for run in elsewhere] or [folder]))
        log.info(f"For test scores and verdicts: seq2seq compare {names}")
    if failures := sorted((folder / _FAILURES).glob("*.txt")):
        reasons = "\n".join(f"{path.stem}: {storage.read_lines(path)[0]}" for path in failures)
        raise TrainingError(f"{len(failures)} of the runs in {folder} failed.\n{reasons}")


def _train_one(overrides: Overrides, names_each_run: bool, composed: DictConfig) -> float:
    """Train one job of a sweep from its `composed` config, and return its dev `train.metric`.

    A job that fails is recorded and returns the worst score, so that the others can continue.
    """
    from seq2seq.jobs.train import train

    job = HydraConfig.get()
    folder = Path(job.sweep.dir) / str(job.sweep.subdir)
    words = list(job.overrides.task)
    worst_score = 0.0
    name = re.sub(r"[/\\]", "_", str(job.sweep.subdir))
    try:
        request = composition.to_request(composed, replace(overrides, words=words), None)
        if names_each_run:
            folder = Path(request.config.run)
            storage.write_json(Path(job.sweep.dir) / _PLACES / f"{name}.json", str(folder))
        log.info(f"\n{folder}: {' '.join(words)}")
        criterion = Criterion(request.config.train.metric)
        worst_score = 0.0 if criterion.higher_is_better else math.inf
        request.config.run = str(folder)
        result = train(request)
    except Exception as error:
        log.warning(f"{folder} failed: {error}", exc_info=not isinstance(error, Seq2SeqError))
        reason = f"{' '.join(words)}: {error}"
        storage.write_lines(Path(job.sweep.dir) / _FAILURES / f"{name}.txt", [reason])
        return worst_score
    return criterion.figure(result.scores["dev"]) if result else worst_score
