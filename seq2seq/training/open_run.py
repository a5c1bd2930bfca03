"""A run that is ready to train: its folder, its settings, its data and any checkpoint."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from seq2seq import runs, storage
from seq2seq.corpus import store
from seq2seq.corpus.report import DataReport
from seq2seq.corpus.store import Prepared
from seq2seq.errors import StorageError
from seq2seq.runs import Run
from seq2seq.settings.schema import Config
from seq2seq.training.recipes.fine_tuning import GeneralData
from seq2seq.training.runtime import checkpoints
from seq2seq.training.runtime.checkpoints import Checkpoint
from seq2seq.training.runtime.distributed import Cluster
from seq2seq.training.schedule import Schedule
from seq2seq.translation.trained_model import Model


@dataclass
class OpenRun:
    """Everything that `train_run` needs to train a run."""

    run: Run
    config: Config  # with a value for every fitted setting
    data: Prepared
    checkpoint: Checkpoint | None = None  # the one to resume from, if any

    @property
    def is_finished(self) -> bool:
        """Whether its checkpoint has used up the budget in its settings."""
        budget = Schedule(self.config.train).budget
        return self.checkpoint is not None and self.checkpoint.progress.finished_under == budget


def create(
    run: Run,
    requested: Config,
    config: Config,
    data: Prepared,
    start_model: Model | None = None,
    general: Sequence[GeneralData] = (),
) -> OpenRun:
    """Fill the folder of a new `run`. The run gets a copy of `data`, so it needs no other files.

    Args:
        run: The folder. Whatever an earlier attempt left there is deleted.
        requested: The settings as the user gave them.
        config: The settings with a value for every fitted one.
        start_model: In fine-tuning, the model to start from.
        general: In fine-tuning, the data to keep from that model's run, for each direction.
    """
    with storage.writing(run.path):
        run.path.mkdir(parents=True, exist_ok=True)
    run.clear()
    if _has_private_origin(config, data):  # the model and the report quote the corpus too
        storage.make_private(run.path)
    run.write_request(requested)
    with storage.replacing(run.data) as scratch:
        shutil.copytree(data.folder, scratch)
    if start_model:
        start_model.save(run.start_model, start_model.network.state_dict())
    for view, kept in zip(store.directions_of(run).values(), general, strict=False):
        kept.save(view.general, data.lang.n_words)
    run.write_config(config)
    return OpenRun(run, config, Prepared.open(run.data))


def _has_private_origin(config: Config, data: Prepared) -> bool:
    """Return whether other users may not read the run's data, or the model that it fine-tunes."""
    origins = [data.folder]
    if config.train.init_from:
        parent = runs.run_at(Path(config.train.init_from))
        origins.append(parent.path if parent else Path(config.train.init_from))
        if parent and parent.data.is_dir():  # its files may have become private since it was made
            origins += [Path(file["file"]) for file in DataReport.load(parent.data).files]
    return any(map(storage.is_private, origins))


@contextmanager
def in_cluster(
    cluster: Cluster, choose_run: Callable[[], Run], set_up: Callable[[Run], OpenRun]
) -> Iterator[OpenRun]:
    """Open the same run in every process of `cluster`.

    The leader calls `choose_run`, locks that folder and calls `set_up`. The other processes wait,
    and then read the folder. The lock is held until the block ends.
    """
    with ExitStack() as stack:
        opened = None

        def open_as_leader() -> tuple[str, str | None]:
            nonlocal opened
            run = choose_run()
            stack.enter_context(run.locked())
            opened = set_up(run)
            return str(run.path), str(opened.checkpoint.path) if opened.checkpoint else None

        folder, checkpoint = cluster.run_on_leader(open_as_leader, may_take_hours=True)
        yield opened or _open_as_follower(Run(Path(folder)), checkpoint, cluster)


def _open_as_follower(run: Run, checkpoint: str | None, cluster: Cluster) -> OpenRun:
    if not run.exists:
        raise StorageError(
            f"Process {cluster.rank} cannot see {run.path}. Put it on a shared disk."
        )
    data = Prepared.open(run.data)
    return OpenRun(
        run, run.config(), data, checkpoints.load(Path(checkpoint)) if checkpoint else None
    )
