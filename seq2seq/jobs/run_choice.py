"""Which run folder a request means, and whether that run starts anew or resumes."""

import logging
from dataclasses import replace
from pathlib import Path

from seq2seq import runs
from seq2seq.devices import check_processes
from seq2seq.errors import ConfigError, StorageError
from seq2seq.runs import Run
from seq2seq.settings.checking import flatten, updated
from seq2seq.settings.schema import Config, Request

log = logging.getLogger(__name__)


def process_count(request: Request) -> int:
    """Return how many processes are to train: as `request` says, or as its run last had."""
    path = request.config.run
    config = request.config
    if isinstance(path, str) and Run(Path(path)).exists:
        values = flatten(config)
        changes = {key: values[key] for key in request.given & {"device", "train.processes"}}
        config = updated(Run(Path(path)).config(), changes)
    check_processes(config.train.processes, config.device)
    return config.train.processes


def choose_run(config: Config) -> Run:
    """Return the run that `run=` names, an unfinished one with the same settings, or a new one."""
    if isinstance(config.run, str):
        return Run(Path(config.run))
    if config.run is not None:
        raise ConfigError("Training takes one run= folder. A list of runs is for translating.")
    for run in runs.runs_in(runs.ROOT):
        if run.path.parent != runs.ROOT or run.scores.exists():
            continue
        try:
            if updated(run.requested(), {"run": None}) == config:
                return run
        except StorageError as error:
            log.warning(f"Skipping {run.path}: {error}")
    return Run(runs.new_folder())


def request_for_new_run(run: Run, request: Request) -> Request | None:
    """Return the settings with which `run` is to start anew, or None if it is to resume."""
    if run.has_trained:
        return None
    if not (run.path / "run.json").is_file():
        return request
    # The run stopped before its first checkpoint, so it has nothing to lose and any setting may
    # change. A command that names no data changes the settings that the run was first given.
    if run.exists and request.given <= {"run"}:
        return None
    if request.given.isdisjoint(("data.name", "data.train")):
        return _as_changes_to(run.requested(), request)
    return request


def _as_changes_to(first: Config, request: Request) -> Request:
    """Return the settings of a `first` command, overridden by those that `request` gives."""
    defaults = flatten(Config())
    given = {key for key, value in flatten(first).items() if value != defaults[key]}
    values = flatten(request.config)
    changes = {key: values[key] for key in request.given}
    return replace(request, config=updated(first, changes), given=request.given | given)
