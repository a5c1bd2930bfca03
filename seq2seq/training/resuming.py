"""Deciding whether a command may continue a run, and with what settings and data."""

import logging
from typing import Any

from seq2seq import runs, storage
from seq2seq.corpus import preparation, store
from seq2seq.corpus.sources import Sources
from seq2seq.corpus.store import Prepared
from seq2seq.errors import ConfigError, DataError, StorageError
from seq2seq.runs import Run
from seq2seq.settings.checking import flatten, updated
from seq2seq.settings.schema import BUDGET_KEYS, Config, Request
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.training.progress import Progress, Schedule

log = logging.getLogger(__name__)

_FREE = (
    *BUDGET_KEYS,
    *("device", "precision", "threads", "format", "search.", "serve.", "train.processes"),
    *("train.patience", "train.validate_every", "train.log_every", "train.tensorboard"),
    *("train.checkpoint_seconds", "train.keep_checkpoints", "train.cuda_graphs"),
)
# Files may move: it is their content that must not change.
_PATHS = ("data.train", "data.dev", "data.test", "data.extra")


def unfinished_twin(config: Config) -> Run | None:
    """The newest unfinished run in runs/ that was started with these very settings."""
    for run in runs.runs_in(runs.ROOT):
        if run.path.parent != runs.ROOT or run.scores.exists():
            continue
        try:
            if updated(run.requested(), {"run": None}) == config:
                return run
        except StorageError as error:
            log.warning(f"Passing over {run.path}: {error}")
    return None


def reconcile(run: Run, request: Request) -> Config:
    """The run's settings, with those of the user's changes that cannot corrupt it."""
    stored, first = flatten(run.config()), flatten(run.requested())
    asked = {k: v for k, v in flatten(request.config).items() if k in request.given and k != "run"}
    # Asking again for "chosen for you" is no change from what was chosen.
    changes = {k: v for k, v in asked.items() if v != stored[k] and not (v is first[k] is None)}
    if refused := [key for key in changes if not key.startswith(_FREE) and key not in _PATHS]:
        listing = "; ".join(f"{key} was {stored[key]}, now {changes[key]}" for key in refused)
        raise ConfigError(
            f"{run.path} cannot go on with other settings: {listing}. Leave them as they were, or "
            f"give a new run= folder, with train.init_from={run.path} to start from its model."
        )
    if changes.keys() & set(BUDGET_KEYS):  # a new budget replaces the whole of the old
        changes |= {key: asked.get(key) for key in BUDGET_KEYS if asked.get(key) != stored[key]}
        if not any((stored | changes)[key] for key in BUDGET_KEYS):
            raise ConfigError("A run needs a budget: train.max_minutes, max_epochs or max_steps.")
    for key, value in changes.items():
        log.info(f"Changing {key} from {stored[key]} to {value}")
    return updated(run.config(), changes)


def data_of(run: Run, config: Config) -> Prepared:
    """The run's training data, from the cache or encoded again, and checked to be the same."""
    report = storage.read_json(run.data / store.REPORT)
    changed = _changed_files(report["files"], Sources.find(config).files())
    prepared = None if changed else preparation.reopen(report["key"])
    if prepared is None or prepared.report["fingerprint"] != report["fingerprint"]:
        prepared = preparation.prepare(config, Vocabulary.load(run.data))
    if prepared.report["fingerprint"] != report["fingerprint"]:
        raise DataError(
            f"The data is not what {run.path} was started on: {changed or 'its reading'} differs. "
            f"Restore it, or give a new run= folder, with train.init_from={run.path} to start "
            "from its model."
        )
    return prepared


def _changed_files(before: list[dict[str, Any]], now: list[dict[str, Any]]) -> str:
    def missing_from(others: list[dict[str, Any]], files: list[dict[str, Any]]) -> list[str]:
        known = {(file["role"], file["sha256"]) for file in others}
        return [file["file"] for file in files if (file["role"], file["sha256"]) not in known]

    return ", ".join(missing_from(before, now) or missing_from(now, before))


def check_budget(run: Run, config: Config, progress: Progress) -> None:
    """Refuse a new budget that is already spent: it would end the run without its decay."""
    schedule = Schedule(config.train, 1)
    if schedule.budget != Schedule(run.config().train, 1).budget and schedule.spent(progress) == 1:
        raise ConfigError(
            f"{run.path} has already had {progress.seconds / 60:.1f} minutes, "
            f"{progress.epochs:.1f} epochs and {progress.step} steps. A budget is the total, "
            "so give a larger one."
        )
