"""Creating or resuming a run: its folder, its settings, its data and its checkpoint, each once."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from seq2seq import migrations, runs, storage
from seq2seq.corpus import preparation, run_data, statistics
from seq2seq.corpus.report import DataReport
from seq2seq.corpus.store import Prepared
from seq2seq.errors import ConfigError, StorageError
from seq2seq.hardware import check_processes, choose_device
from seq2seq.runs import Run
from seq2seq.settings.checking import flatten, updated
from seq2seq.settings.schema import Config, Request
from seq2seq.training import auto_settings, checks, inheritance, repeating, resuming
from seq2seq.training.recipes import back_translation, fine_tuning
from seq2seq.training.runtime import checkpoints
from seq2seq.training.runtime.checkpoints import Checkpoint
from seq2seq.training.runtime.processes import Cluster
from seq2seq.training.search_tuning import may_tune
from seq2seq.translation.pytorch.model import Model

log = logging.getLogger(__name__)


@dataclass
class OpenRun:
    """A run that is ready to train."""

    run: Run
    config: Config  # with every value chosen
    data: Prepared
    checkpoint: Checkpoint | None  # to resume from


@contextmanager
def open_run(request: Request, cluster: Cluster) -> Iterator[OpenRun]:
    """Create or resume the run that `request` names, and hold its lock.

    The leader of `cluster` does the work. The other processes then read what it settled on.
    """
    with ExitStack() as stack:
        opened = None

        def open_as_leader() -> tuple[str, str | None]:
            nonlocal opened
            run = _choose_run(request.config)
            stack.enter_context(run.locked())
            opened = _open(run, request, cluster)
            return str(run.path), str(opened.checkpoint.path) if opened.checkpoint else None

        folder, checkpoint = cluster.run_on_leader(open_as_leader, may_take_hours=True)
        yield opened or _open_as_follower(Run(Path(folder)), checkpoint, cluster)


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


def _choose_run(config: Config) -> Run:
    """The folder that `run=` names; or else an unfinished run with these settings, or a new one."""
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


def _open(run: Run, request: Request, cluster: Cluster) -> OpenRun:
    if run.has_trained:
        return _resume(run, request, cluster)
    if not (run.path / "run.json").is_file():
        return _create(run, request, cluster)
    # It ended before its first checkpoint, so there is nothing to lose by starting anew.
    if run.exists and request.given <= {"run"}:
        return _resume(run, request, cluster)
    if request.given.isdisjoint(("data.name", "data.train")):
        request = _as_changes_to(run.requested(), request)
    return _create(run, request, cluster)


def _as_changes_to(first: Config, request: Request) -> Request:
    """The settings of a `first` command, with those that `request` gives in their place."""
    defaults = flatten(Config())
    given = {key for key, value in flatten(first).items() if value != defaults[key]}
    values = flatten(request.config)
    changes = {key: values[key] for key in request.given}
    return replace(request, config=updated(first, changes), given=request.given | given)


def _create(run: Run, request: Request, cluster: Cluster) -> OpenRun:
    config, inherited = inheritance.inherit(request)
    checks.check_settings(config, cluster)
    start = Model.load(config.train.init_from) if config.train.init_from else None
    data = preparation.prepare(config, inherited)
    repeating.check_against_record(request, config, data.report)
    log.info(statistics.summary(data.report))
    for warning in statistics.warnings(data.report):
        log.warning(warning)
    general = None
    if start:
        general, amount = fine_tuning.find_general(config, start.description.vocabulary, data)
        config = updated(config, {"train.replay": amount})
    if config.train.tune_search is None:
        config = updated(config, {"train.tune_search": may_tune(request)})
    of_recipe = back_translation.fitted_settings(data)
    config = auto_settings.choose(
        config, data, choose_device(config.device), cluster.size, of_recipe
    )
    checks.check_memory(config, data)

    run.clear()
    origins = [data.folder]
    if config.train.init_from:
        parent = runs.run_at(Path(config.train.init_from))
        origins.append(parent.path if parent else Path(config.train.init_from))
        if parent and parent.data.is_dir():  # its own mode may be from before runs were private
            origins += [Path(file["file"]) for file in DataReport.load(parent.data).files]
    if any(map(storage.is_private, origins)):  # the model and the report quote the corpus too
        storage.make_private(run.path)
    run.write_request(request.config)
    data = run_data.copy_into(run, data)
    if start and general:
        start.save(run.start_model, start.network.state_dict())
        general.save(run.general, data.vocabulary.lang.n_words)
    run.write_config(config)
    return OpenRun(run, config, data, None)


def _resume(run: Run, request: Request, cluster: Cluster) -> OpenRun:
    has_checkpoints = any(run.checkpoints.glob("step-*.safetensors"))
    if run.has_trained and not (run.exists and has_checkpoints):
        raise ConfigError(
            f"{run.path} has been trained, but its "
            f"{'checkpoints are' if run.exists else 'config.yaml is'} gone, so it cannot go on. To "
            f"train further, give a new run= folder and train.init_from={run.path}."
        )
    before = run.config()
    config = resuming.with_allowed_changes(run, before, request)
    checks.check_settings(config, cluster)
    if not migrations.lacks_token_ids(run.data):
        resuming.check_data_files(run, config, request)
    data = run_data.open_checked(run, config)
    checks.check_memory(config, data)
    checkpoint = checkpoints.load_newest(run.checkpoints)
    if checkpoint:
        resuming.check_new_budget(run, before, config, checkpoint.progress)
    if (config.search, config.train.tune_search) != (before.search, before.train.tune_search):
        storage.remove(run.scores)  # the test set must be scored again
    run.write_config(config)
    return OpenRun(run, config, data, checkpoint)


def _open_as_follower(run: Run, checkpoint: str | None, cluster: Cluster) -> OpenRun:
    if not run.exists:
        raise StorageError(
            f"Process {cluster.rank} cannot see {run.path}. Put it on a shared disk."
        )
    config = run.config()
    data = Prepared.open(run.data)
    return OpenRun(run, config, data, checkpoints.load(Path(checkpoint)) if checkpoint else None)
