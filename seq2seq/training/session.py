"""Training from start to end: open the run, set up each process, loop, and score."""

import logging
import os
import shlex
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import torch

from seq2seq import storage
from seq2seq.corpus.store import Prepared
from seq2seq.errors import StorageError
from seq2seq.hardware import choose_device, set_threads
from seq2seq.runs import Run
from seq2seq.settings.schema import Config, Request
from seq2seq.training import checkpoints, defaults, interrupts, opening, resuming
from seq2seq.training.cluster import Cluster, join
from seq2seq.training.feed import feed
from seq2seq.training.finishing import Result, finish, read_result
from seq2seq.training.initial import new_model
from seq2seq.training.keeper import Keeper
from seq2seq.training.loop import Trainer
from seq2seq.training.monitor import monitoring
from seq2seq.training.progress import Progress, Schedule
from seq2seq.training.updater import Updater, section
from seq2seq.training.validation import Validator

log = logging.getLogger(__name__)


def train(request: Request) -> Result | None:
    """Train, or go on training. Only the leading process returns a result."""
    with ExitStack() as stack:
        cluster = stack.enter_context(join(_processes(request)))

        def open_run() -> list[str]:
            run = opening.choose_run(request.config)
            stack.enter_context(run.locked())
            checkpoint = opening.open_run(run, request, cluster)
            return [str(run.path), str(checkpoint or "")]

        folder, checkpoint = cluster.from_leader(open_run, patient=True)
        run = Run(Path(folder))
        if not run.exists:
            raise StorageError(
                f"Process {cluster.rank} cannot see {folder}. Put it on a shared disk."
            )
        config = run.config()
        stack.enter_context(_tuned(config, cluster))
        data = resuming.data_of(run, config)
        trainer = _set_up(run, config, data, cluster, checkpoint)
        progress = trainer.progress
        if progress.finished_under != trainer.schedule.budget:
            _train(trainer, run, config, data)
        cluster.largest(0)  # no process leaves while another still needs it
        if not cluster.leads:
            return None
        if not run.scores.exists():
            torch.set_float32_matmul_precision("highest")  # as `evaluate` will have it
            return finish(run, config, progress)
        log.info(
            f"{run.path} is finished, after {progress.step:,} steps. To train further, give it a "
            f"larger budget (train.max_minutes, max_epochs or max_steps), or start a new run with "
            f"train.init_from={shlex.quote(folder)}."
        )
        return read_result(run)


def _processes(request: Request) -> int:
    config = request.config
    resumes = isinstance(config.run, str) and Run(Path(config.run)).exists
    if resumes and "train.processes" not in request.given:
        config = Run(Path(config.run)).config()
    return config.train.processes


@contextmanager
def _tuned(config: Config, cluster: Cluster) -> Iterator[None]:
    """Set torch's process-wide switches for training, and put them back afterwards."""
    device = choose_device(config.device, cluster.local_rank)
    threads, matmul = torch.get_num_threads(), torch.get_float32_matmul_precision()
    set_threads(config.threads, cluster.local_size)
    torch.set_flush_denormal(True)  # tiny gradients otherwise slow a CPU many times over
    # oneDNN keeps a kernel for each shape of batch, and its usual 1,024 take hundreds of megabytes.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.set_float32_matmul_precision("highest" if config.precision == "fp32" else "high")
    try:
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(False)
        torch.set_float32_matmul_precision(matmul)


def _set_up(run: Run, config: Config, data: Prepared, cluster: Cluster, checkpoint: str) -> Trainer:
    """A trainer as it stood at `checkpoint`, or with none, at the start."""
    device = choose_device(config.device, cluster.local_rank)
    tensors, progress = checkpoints.load(Path(checkpoint)) if checkpoint else ({}, Progress())
    started = time.monotonic()
    model = new_model(run, config, data, fresh=not checkpoint)
    initialising = time.monotonic() - started
    updater = Updater(model.network.to(device), config, cluster)
    if checkpoint:
        updater.restore(tensors)
    else:  # choosing the first weights is training too
        (progress.seconds,) = cluster.largest(initialising)
    best = section(tensors, "best")
    return Trainer(
        cluster,
        Schedule(config.train, defaults.validations(config, data, device)),
        progress,
        updater,
        Validator(model, data.dev, config.evaluate),
        Keeper(run, model, updater, progress, config.train, best) if cluster.leads else None,
    )


def _train(trainer: Trainer, run: Run, config: Config, data: Prepared) -> None:
    cluster, progress, network = trainer.cluster, trainer.progress, trainer.updater.network
    device = network.output_bias.device
    if progress.finished_under:  # it has been given a larger budget
        progress.finished_under, progress.stale = None, 0
    with _kept_safe(run), interrupts.deferred() as signals, ExitStack() as stack:
        if cluster.leads:
            storage.remove(run.scores)
            size = sum(parameter.numel() for parameter in network.parameters())
            where = f"{device}, {cluster.size} x {torch.get_num_threads()} threads"
            verb = f"Resuming at step {progress.step:,}" if progress.step else "Training"
            log.info(f"{verb} in {run.path}: {size:,} parameters on {where}")
            watching = monitoring(
                run, progress, trainer.schedule.spent(progress), config.train.tensorboard
            )
            trainer.monitor = stack.enter_context(watching)
        planner = defaults.planner(config, data)
        batches = feed(data.train, planner, cluster, device, progress.epoch, progress.position)
        if signal := trainer.train(batches, signals):
            cluster.largest(0)  # wait for the leader's checkpoint
            message = f"Stopped and saved at step {progress.step:,}. {_how_to_resume(run)}"
            raise interrupts.Interrupted(message, signal)


@contextmanager
def _kept_safe(run: Run) -> Iterator[None]:
    try:
        yield
    except StorageError as error:
        kept = any(run.checkpoints.glob("step-*.safetensors"))
        state = "The last good checkpoint is kept." if kept else "There is no checkpoint yet."
        raise StorageError(f"{error}\n{state} {_how_to_resume(run)}") from error


def _how_to_resume(run: Run) -> str:
    return f"To go on: seq2seq train {shlex.quote(f'run={run.path}')}"
