"""Running the loop on a run's pairs, in one stage or two.

1. With `train.both_directions`, the model learns the reverse direction too.
2. It learns the wanted direction alone. With `data.monolingual`, it first back-translates, and then
   learns from the real and the synthetic pairs.
"""

import logging
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from signal import SIGINT

import torch

from seq2seq import storage
from seq2seq.corpus.mixture import Mixture, in_both_directions
from seq2seq.errors import StorageError
from seq2seq.hardware import using_threads
from seq2seq.runs import Run
from seq2seq.settings.schema import Config
from seq2seq.training import (
    auto_settings,
    back_translation,
    checkpoints,
    interrupts,
    replay,
)
from seq2seq.training.batches import batch_sampler, training_batches
from seq2seq.training.loop import Trainer
from seq2seq.training.monitor import monitoring
from seq2seq.training.run_setup import OpenRun

log = logging.getLogger(__name__)


def first_pairs(opened: OpenRun) -> Mixture:
    """Return what the `opened` run starts to train on."""
    pairs = replay.training_pairs(opened.run, opened.config, opened.data)
    return in_both_directions(pairs) if _reverse_share(opened.config) else pairs


def run_stages(trainer: Trainer, opened: OpenRun) -> None:
    """Have `trainer` train the `opened` run to its end."""
    config = opened.config
    progress = trainer.progress
    real = replay.training_pairs(opened.run, config, opened.data)
    # Reversed pairs and monolingual text have tokens that the real targets lack.
    early = replace(trainer, writes_all_tokens=True)
    both = in_both_directions(real)
    until = _reverse_share(config)
    if config.data.monolingual:
        if not (progress.back_translated or progress.finished_under):
            # This stage's model is to translate, so its learning rate decays to zero.
            schedule = trainer.schedule.shortened(until)
            _run_loop(replace(early, schedule=schedule), opened, both, is_last=False)
        mixed = _with_synthetic_pairs(real, trainer, opened)
        progress.start_again()
        _run_loop(early, opened, mixed)
        return

    progress.start_again()
    # Which stage is due follows from the budget that is spent, so a checkpoint need not say.
    if trainer.cluster.all_reduce_max(trainer.schedule.spent(progress))[0] < until:
        _run_loop(early, opened, both, is_last=False, until=until)
        if progress.finished_under:
            return
        if trainer.cluster.is_leader:
            log.info("From here on, training is in the wanted direction alone.")
    _run_loop(trainer, opened, real)


def _reverse_share(config: Config) -> float:
    return config.train.both_directions or 0.0


def _with_synthetic_pairs(real: Mixture, trainer: Trainer, opened: OpenRun) -> Mixture:
    progress = trainer.progress
    ratio = opened.config.train.synthetic_ratio or 1.0
    share = back_translation.TRANSLATED_SHARE * min(1.0, ratio)
    synthetic = back_translation.BackTranslation(opened.run.back_translation)
    back_translate = partial(_back_translate, synthetic, trainer, opened, share)
    seconds = trainer.cluster.run_on_leader(back_translate, may_take_hours=True)
    if not progress.back_translated:
        if trainer.cluster.is_leader:
            log.info("Training goes on with the real and the synthetic pairs.")
        progress.back_translated = True
        progress.seconds += seconds
        progress.logged_seconds += seconds
    return synthetic.mixed_into(real, opened.data, ratio)


def _back_translate(
    synthetic: back_translation.BackTranslation, trainer: Trainer, opened: OpenRun, share: float
) -> float:
    """Go on translating, up to that `share` of the run's tokens. Returns all its seconds so far."""
    device = trainer.network.device
    tokens = auto_settings.planned_tokens(opened.config, opened.data, device, 1)
    try:
        with _explaining_storage_errors(opened.run):
            if not synthetic.model.exists():
                trainer.validator.model.save(synthetic.model, trainer.network.state_dict())
            synthetic.complete(opened.data, tokens * share, device)
    except KeyboardInterrupt as interruption:
        message = f"Stopped while back-translating. {_how_to_resume(opened.run)}"
        raise interrupts.Interrupted(message, SIGINT) from interruption
    return float(synthetic.state()["seconds"])


def _run_loop(
    trainer: Trainer, opened: OpenRun, pairs: Mixture, is_last: bool = True, until: float = 1.0
) -> None:
    run = opened.run
    config = opened.config
    cluster = trainer.cluster
    progress = trainer.progress
    progress.fit_position(len(batch_sampler(config, pairs).batches(progress.epoch)))
    with _explaining_storage_errors(run), interrupts.deferred() as signals, ExitStack() as stack:
        if cluster.is_leader:
            storage.remove(run.scores)
            if not opened.is_announced:
                _announce(trainer, run)
                opened.is_announced = True
            spent = trainer.schedule.spent(progress)
            monitor = monitoring(run, progress, spent, config.train.tensorboard)
            trainer.monitor = stack.enter_context(monitor)
        on_gpu = trainer.network.device.type == "cuda"
        batches = training_batches(config, pairs, progress, cluster, pin_memory=on_gpu)
        with using_threads(trainer.batch_runner.torch_threads):
            signal = trainer.train(batches, signals, until)
        if not (signal or is_last):  # one may have come during the stage's last step
            signal = int(cluster.all_reduce_max(signals.received)[0])
        if signal:
            cluster.barrier()  # wait for the leader's checkpoint
            message = f"Stopped and saved at step {progress.step:,}. {_how_to_resume(run)}"
            raise interrupts.Interrupted(message, signal)


def _announce(trainer: Trainer, run: Run) -> None:
    step = trainer.progress.step
    action = f"Resuming at step {step:,}" if step else "Training"
    size = sum(parameter.numel() for parameter in trainer.network.parameters())
    threads = f"{trainer.cluster.size} x {torch.get_num_threads()} threads"
    log.info(f"{action} in {run.path}: {size:,} parameters on {trainer.network.device}, {threads}")


@contextmanager
def _explaining_storage_errors(run: Run) -> Iterator[None]:
    """Add to an error such as a full disk what has been kept, and how to resume."""
    try:
        yield
    except StorageError as error:
        has_checkpoint = checkpoints.newest_first(run.checkpoints)
        state = (
            "The last good checkpoint is kept." if has_checkpoint else "There is no checkpoint yet."
        )
        raise StorageError(f"{error}\n{state} {_how_to_resume(run)}") from error


def _how_to_resume(run: Run) -> str:
    return f"To go on: seq2seq train {shlex.quote(f'run={run.path}')}"
