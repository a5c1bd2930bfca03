"""Creating or resuming a run: its folder, its settings, its data and its checkpoint, each once."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from seq2seq import migrations, runs, storage
from seq2seq.cores import thread_count
from seq2seq.corpus import preparation, run_data, statistics
from seq2seq.corpus.store import Prepared
from seq2seq.errors import ConfigError, DataError, StorageError
from seq2seq.evaluation.scoring import Criterion, Scorer
from seq2seq.hardware import check_processes, choose_device, total_memory
from seq2seq.model.architecture import Architecture
from seq2seq.model.attention import is_built_in
from seq2seq.model.network import network_class, rough_parameter_count
from seq2seq.runs import Run
from seq2seq.settings.checking import flatten, updated
from seq2seq.settings.schema import BUDGET_KEYS, Config, Request
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.training import auto_settings, inheritance
from seq2seq.training.monitor import summary_writer_class
from seq2seq.training.progress import Progress
from seq2seq.training.recipes import back_translation, fine_tuning
from seq2seq.training.runtime import checkpoints
from seq2seq.training.runtime.checkpoints import Checkpoint
from seq2seq.training.runtime.processes import Cluster
from seq2seq.training.schedule import Schedule
from seq2seq.training.search_tuning import TUNED_KEYS
from seq2seq.translation.pytorch.model import Model

log = logging.getLogger(__name__)

# The keys, or prefixes of keys, that may change when a run resumes. Data files may move, because
# their content is checked.
_MAY_CHANGE = (
    *BUDGET_KEYS,
    *("device", "precision", "threads", "format", "search.", "serve.", "train.processes"),
    *("train.patience", "train.validate_every", "train.log_every", "train.tensorboard"),
    *("train.checkpoint_seconds", "train.keep_checkpoints", "train.cuda_graphs"),
    *("train.fast_paths", "train.tune_search"),
)
_DATA_PATHS = ("data.train", "data.dev", "data.test", "data.extra", "data.monolingual")
_BYTES_FOR_A_WEIGHT = 16  # it, its gradient and Adam's two moments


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
    _check_before_work(config, cluster)
    start = Model.load(config.train.init_from) if config.train.init_from else None
    data = preparation.prepare(config, inherited)
    log.info(statistics.summary(data.report))
    for warning in statistics.warnings(data.report):
        log.warning(warning)
    general = None
    if start:
        _announce_changes(start.description.vocabulary, data.vocabulary)
        general, amount = fine_tuning.find_general(config, start.description.vocabulary, data)
        config = updated(config, {"train.replay": amount})
    if config.train.tune_search is None:
        config = updated(config, {"train.tune_search": request.given.isdisjoint(TUNED_KEYS)})
    of_recipe = back_translation.fitted_settings(data)
    config = auto_settings.choose(
        config, data, choose_device(config.device), cluster.size, of_recipe
    )
    _check_memory(config, data)

    run.clear()
    origins = [data.folder, *([Path(config.train.init_from)] if config.train.init_from else [])]
    if any(map(storage.is_private, origins)):  # the model and the report quote the corpus too
        storage.make_private(run.path)
    run.write_request(request.config)
    data = run_data.copy_into(run, data)
    if start and general:
        start.save(run.start_model, start.network.state_dict())
        general.save(run.general, data.vocabulary.lang.n_words)
    run.write_config(config)
    return OpenRun(run, config, data, None)


def _check_memory(config: Config, data: Prepared) -> None:
    """Refuse a model that cannot fit. Linux would kill the process without a word."""
    shape = Architecture.of(config.model, data.vocabulary)
    device = choose_device(config.device)
    count = rough_parameter_count(shape)
    needed = count * _BYTES_FOR_A_WEIGHT
    if needed > (available := total_memory(device)):
        raise ConfigError(
            f"A model of about {count:,.0f} parameters needs {needed / 2**30:,.0f} GB, and "
            f"{device} has {available / 2**30:,.0f} GB. Use fewer layers, or lower "
            f"model.hidden_size={shape.hidden_size}, model.encoder_size={shape.encoder_size} or "
            f"model.embedding_size={shape.embedding_size}."
        )


def _announce_changes(old: Vocabulary, new: Vocabulary) -> None:
    if old.target != new.target:
        log.warning(f"The model translated into {old.target}; it will learn {new.target}.")
    if added := new.lang.n_words - old.lang.n_words:
        log.info(f"The vocabulary grows by {added:,} tokens, for text that it could not write.")


def _resume(run: Run, request: Request, cluster: Cluster) -> OpenRun:
    has_checkpoints = any(run.checkpoints.glob("step-*.safetensors"))
    if run.has_trained and not (run.exists and has_checkpoints):
        raise ConfigError(
            f"{run.path} has been trained, but its "
            f"{'checkpoints are' if run.exists else 'config.yaml is'} gone, so it cannot go on. To "
            f"train further, give a new run= folder and train.init_from={run.path}."
        )
    before = run.config()
    config = _with_allowed_changes(run, before, request)
    _check_before_work(config, cluster)
    if not migrations.lacks_token_ids(run.data):
        _check_data_files(run, config, request)
    data = run_data.open_checked(run, config)
    _check_memory(config, data)
    checkpoint = checkpoints.load_newest(run.checkpoints)
    if checkpoint:
        _check_new_budget(run, before, config, checkpoint.progress)
    if (config.search, config.train.tune_search) != (before.search, before.train.tune_search):
        storage.remove(run.scores)  # the test set must be scored again
    run.write_config(config)
    return OpenRun(run, config, data, checkpoint)


def _check_data_files(run: Run, config: Config, request: Request) -> None:
    """A run goes on with its own copy of the pairs. Nobody may think that it uses other ones."""
    values = flatten(config)
    if not any(values[key] for key in _DATA_PATHS):
        return
    try:
        changed = run_data.changed_files(run, config)
    except DataError as error:
        if config.data != run.config().data:
            raise
        log.info(f"The run goes on with its own copy of the pairs. Of its files: {error}")
        return
    if changed and request.given.intersection(_DATA_PATHS):
        raise DataError(
            f"The data is not what {run.path} was started on: {changed} differs. To go on with "
            f"the run's own copy of the pairs, give only run={run.path}. To train on the new "
            f"ones, give a new run= folder, and perhaps train.init_from={run.path}."
        )
    if changed:
        log.warning(f"{changed} has changed. The run goes on with its own copy of the old pairs.")


def _open_as_follower(run: Run, checkpoint: str | None, cluster: Cluster) -> OpenRun:
    if not run.exists:
        raise StorageError(
            f"Process {cluster.rank} cannot see {run.path}. Put it on a shared disk."
        )
    config = run.config()
    data = Prepared.open(run.data)
    return OpenRun(run, config, data, checkpoints.load(Path(checkpoint)) if checkpoint else None)


def _check_before_work(config: Config, cluster: Cluster) -> None:
    """Fail now, and not hours later, on a missing device or extra, or an impossible model."""
    choose_device(config.device, cluster.local_size - 1)
    thread_count(config.threads)
    network_class(config.model)
    if config.train.processes > 1 and not is_built_in(config.model.attention):
        raise ConfigError(
            f"The further processes of train.processes do not know model.attention="
            f"{config.model.attention}. Use one process, or start your script with torchrun."
        )
    Scorer(config.evaluate, None)
    Criterion(config.train.metric)
    back_translation.check(config)
    if config.precision == "int8":
        raise ConfigError("precision=int8 is for `seq2seq export`. Train in fp32, bf16 or fp16.")
    if config.train.replay and not config.train.init_from:
        raise ConfigError("train.replay is for fine-tuning. Give train.init_from, or leave it out.")
    if config.train.tensorboard:
        summary_writer_class()


def _with_allowed_changes(run: Run, config: Config, request: Request) -> Config:
    """The run's `config` with the user's changes. Any that would corrupt the run is refused."""
    stored = flatten(config)
    first_request = flatten(run.requested())
    given = {key: value for key, value in flatten(request.config).items() if key in request.given}
    changes = {}
    for key, value in given.items():
        # What the first command left open or could not have was settled then.
        is_settled = value is None or not key.startswith((*_MAY_CHANGE, *_DATA_PATHS))
        is_repeated = is_settled and value == first_request[key]
        if key != "run" and value != stored[key] and not is_repeated:
            changes[key] = value

    may_change: tuple[str, ...] = _MAY_CHANGE
    if migrations.lacks_token_ids(run.data):  # today's readers may ask for a setting
        may_change += ("clean.", "data.columns", "data.encoding")
    refused = [key for key in changes if not key.startswith(may_change) and key not in _DATA_PATHS]
    if refused:
        listing = "; ".join(f"{key} was {stored[key]}, now {changes[key]}" for key in refused)
        raise ConfigError(
            f"{run.path} cannot go on with other settings: {listing}. Leave them as they were, or "
            f"give a new run= folder, with train.init_from={run.path} to start from its model."
        )
    if changes.keys() & BUDGET_KEYS:  # a new budget replaces all limits of the old one
        changes |= {key: given.get(key) for key in BUDGET_KEYS if given.get(key) != stored[key]}
        if not any(given.get(key) for key in BUDGET_KEYS):
            raise ConfigError("A run needs a budget: train.max_minutes, max_epochs or max_steps.")
    if given.keys() & TUNED_KEYS and "train.tune_search" not in given and config.train.tune_search:
        changes["train.tune_search"] = False
    for key, value in changes.items():
        log.info(f"Changing {key} from {stored[key]} to {value}")
    return updated(config, changes)


def _check_new_budget(run: Run, before: Config, config: Config, progress: Progress) -> None:
    """Refuse a new budget that is already spent: the run would end before its rate had decayed."""
    schedule = Schedule(config.train)
    if schedule.budget != Schedule(before.train).budget and schedule.spent(progress) == 1:
        raise ConfigError(
            f"{run.path} has already had {progress.seconds / 60:.1f} minutes, "
            f"{progress.epochs:.1f} epochs and {progress.step} steps. A budget is the total, "
            "so give a larger one."
        )
