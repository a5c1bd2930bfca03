"""Resuming a run, and which of its settings may then change."""

import logging

from seq2seq import migrations, storage
from seq2seq.corpus.store import Prepared
from seq2seq.devices import choose_device
from seq2seq.errors import ConfigError, DataError
from seq2seq.jobs import run_data
from seq2seq.jobs.changed_data import changed_files
from seq2seq.jobs.search_tuning import may_tune
from seq2seq.runs import Run
from seq2seq.settings.checking import flatten, updated
from seq2seq.settings.schema import BUDGET_KEYS, PATH_KEYS, Config, Request
from seq2seq.training import checks, defaults
from seq2seq.training.open_run import OpenRun
from seq2seq.training.progress import Progress
from seq2seq.training.runtime import checkpoints
from seq2seq.training.runtime.distributed import Cluster
from seq2seq.training.schedule import Schedule

log = logging.getLogger(__name__)

# The keys, or prefixes of keys, that may change when a run resumes. Data files may move, because
# their content is checked.
_MAY_CHANGE = (
    *BUDGET_KEYS,
    *("device", "precision", "threads", "format", "search.", "serve.", "train.processes"),
    *("train.patience", "train.validate_every", "train.log_every", "train.tensorboard"),
    *("train.checkpoint_seconds", "train.keep_checkpoints", "train.cuda_graphs"),
    *("train.fast_paths", "train.tune_search", "train.sampled_softmax"),
)
_DATA_PATHS = tuple(key for key in PATH_KEYS if key.startswith("data."))


def resume(run: Run, request: Request, cluster: Cluster) -> OpenRun:
    """Open `run` at its newest checkpoint, with the changes that `request` makes."""
    has_checkpoints = any(run.checkpoints.glob("step-*.safetensors"))
    if run.has_trained and not (run.exists and has_checkpoints):
        raise ConfigError(
            f"{run.path} has been trained, but its "
            f"{'checkpoints are' if run.exists else 'config.yaml is'} gone, so it cannot resume. "
            f"To train further, give a new run= folder and train.init_from={run.path}."
        )
    before = run.config()
    config = with_allowed_changes(run, before, request)
    checks.check_settings(config, cluster)
    if not migrations.lacks_token_ids(run.data):
        check_data_files(run, config, request)
    data = run_data.open_checked(run, config)
    checks.check_memory(config, data)
    config = _with_softmax_for_device(run, config, data, request)
    checkpoint = checkpoints.load_newest(run.checkpoints)
    if checkpoint:
        check_new_budget(run, before, config, checkpoint.progress)
    if (config.search, config.train.tune_search) != (before.search, before.train.tune_search):
        storage.remove(run.scores)  # the test set must be scored again
    run.write_config(config)
    return OpenRun(run, config, data, checkpoint)


def _with_softmax_for_device(run: Run, config: Config, data: Prepared, request: Request) -> Config:
    """Fit `train.sampled_softmax` again if `run` moves between a CPU and a GPU, unless it is given.

    A sampled softmax is much faster on a CPU, and keeps a GPU from using CUDA graphs.
    """
    if run.requested().train.sampled_softmax or request.config.train.sampled_softmax:
        return config
    device = choose_device(config.device)
    was_on_cpu = all(start["hardware"].startswith("CPU") for start in run.starts()[-1:])
    rate = defaults.sample_rate(config, data, device)
    if was_on_cpu == (device.type == "cpu") or rate == config.train.sampled_softmax:
        return config
    log.info(f"Changing train.sampled_softmax to {rate}, to suit {device}")
    return updated(config, {"train.sampled_softmax": rate})


def with_allowed_changes(run: Run, config: Config, request: Request) -> Config:
    """Return the `config` of `run` with the changes of `request`. Refuse any that would harm it."""
    stored = flatten(config)
    first_request = flatten(run.requested())
    given = {key: value for key, value in flatten(request.config).items() if key in request.given}
    changes = {}
    for key, value in given.items():
        # The stored value may differ from the first command's, because it was fitted or inherited.
        # Giving the first command's value again is not a change.
        was_resolved = value is None or not key.startswith((*_MAY_CHANGE, *_DATA_PATHS))
        is_repeated = was_resolved and value == first_request[key]
        if key != "run" and value != stored[key] and not is_repeated:
            changes[key] = value

    may_change: tuple[str, ...] = _MAY_CHANGE
    if migrations.lacks_token_ids(run.data):  # today's readers may ask for a setting
        may_change += ("clean.", "data.columns", "data.encoding")
    refused = [key for key in changes if not key.startswith(may_change) and key not in _DATA_PATHS]
    if refused:
        listing = "; ".join(f"{key} was {stored[key]}, now {changes[key]}" for key in refused)
        raise ConfigError(
            f"{run.path} cannot resume with other settings: {listing}. Leave them as they were, or "
            f"give a new run= folder, with train.init_from={run.path} to start from its model."
        )
    if changes.keys() & BUDGET_KEYS:  # a new budget replaces all limits of the old one
        changes |= {key: given.get(key) for key in BUDGET_KEYS if given.get(key) != stored[key]}
        if not any(given.get(key) for key in BUDGET_KEYS):
            raise ConfigError("A run needs a budget: train.max_minutes, max_epochs or max_steps.")
    if not may_tune(request) and "train.tune_search" not in given and config.train.tune_search:
        changes["train.tune_search"] = False
    for key, value in changes.items():
        log.info(f"Changing {key} from {stored[key]} to {value}")
    return updated(config, changes)


def check_new_budget(run: Run, before: Config, config: Config, progress: Progress) -> None:
    """Refuse a new budget that is already spent, since the learning rate could not decay in it."""
    schedule = Schedule(config.train)
    if schedule.budget != Schedule(before.train).budget and schedule.fraction_spent(progress) == 1:
        raise ConfigError(
            f"{run.path} has already had {progress.seconds / 60:.1f} minutes, "
            f"{progress.epochs:.1f} epochs and {progress.step} steps. A budget is the total, "
            "so give a larger one."
        )


def check_data_files(run: Run, config: Config, request: Request) -> None:
    """Stop if `request` names data files whose content is not what `run` was started on."""
    values = flatten(config)
    if not any(values[key] for key in _DATA_PATHS):
        return
    try:
        changed = changed_files(run, config)
    except DataError as error:
        if config.data != run.config().data:
            raise
        log.info(f"The run resumes with its copy of the pairs. Its files cannot be read: {error}")
        return
    if changed and request.given.intersection(_DATA_PATHS):
        raise DataError(
            f"The data is not what {run.path} was started on: {changed} differs. To resume with "
            f"the run's copy of the pairs, give only run={run.path}. To train on the new "
            f"ones, give a new run= folder, and perhaps train.init_from={run.path}."
        )
    if changed:
        log.warning(f"{changed} has changed. The run resumes with its copy of the old pairs.")
