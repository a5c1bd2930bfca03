"""Building a run's model, and training it through each stage of the run's plan.

`loop.py` has the training loop of one stage. `jobs/train.py` has the whole job around this one,
from reading the files to writing the report.
"""

import logging
import shlex
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from signal import SIGINT

import torch

from seq2seq import storage
from seq2seq.corpus import store
from seq2seq.corpus.mixture import Mixture
from seq2seq.devices import using_threads
from seq2seq.errors import StorageError
from seq2seq.model.architecture import Architecture
from seq2seq.model.consistency import check_architecture
from seq2seq.model.fast.cross_entropy import fastest_criterion
from seq2seq.model.fast.kernels import use_kernels, use_sparse_gradients
from seq2seq.model.loss import CrossEntropy, cross_entropy
from seq2seq.model.network import Network, build_network
from seq2seq.model.weights import load_weights
from seq2seq.runs import Run
from seq2seq.settings.schema import TrainConfig
from seq2seq.training import defaults
from seq2seq.training.batches import training_batches
from seq2seq.training.freezing import freeze
from seq2seq.training.loop import Trainer
from seq2seq.training.monitor import monitoring
from seq2seq.training.open_run import OpenRun
from seq2seq.training.optimizer import Optimizer
from seq2seq.training.plan import Plan, Stage, basic_plan, tagged_pairs
from seq2seq.training.progress import Progress
from seq2seq.training.recipes import back_translation, fine_tuning
from seq2seq.training.runtime import signals, switches
from seq2seq.training.runtime.checkpoints import Checkpoint, Checkpointer, keep_start_model
from seq2seq.training.runtime.distributed import Cluster
from seq2seq.training.runtime.precision import Precision
from seq2seq.training.runtime.speed_ups import choose_speed_up
from seq2seq.training.runtime.stopwatch import Stopwatch, noticing_suspension
from seq2seq.training.runtime.two_threads import TwoThreads
from seq2seq.training.schedule import Schedule
from seq2seq.training.validation import Validator
from seq2seq.translation.model_folder import ModelDescription
from seq2seq.translation.trained_model import Model

log = logging.getLogger(__name__)


def train_run(opened: OpenRun, cluster: Cluster, device: torch.device) -> Progress:
    """Train a run until its budget is spent. Its folder then holds the best model."""
    progress = opened.checkpoint.progress if opened.checkpoint else Progress()
    if not opened.is_finished:
        with (
            _explaining_how_to_resume(opened.run),
            switches.flushing_denormals(),
            noticing_suspension(),
        ):
            _train(opened, progress, cluster, device)
    elif opened.checkpoint and cluster.is_leader:
        # The run may have been killed before it wrote its model, or the model may have been lost.
        _write_best_model(opened, opened.checkpoint)
    cluster.finish()
    return progress


def _train(opened: OpenRun, progress: Progress, cluster: Cluster, device: torch.device) -> None:
    run, config, data = opened.run, opened.config, opened.data

    # Decide which pairs to train on in each stage.
    mixtures = [fine_tuning.training_pairs(run, config, part) for part in data.directions]
    pairs = tagged_pairs(data.vocabularies, mixtures, config.train.sampling_temperature)
    plan = basic_plan(data.vocabularies, pairs, config.train.both_directions)
    if config.data.monolingual:
        plan = back_translation.add_to_plan(plan, pairs, run, config, data)

    # Build the model. Initialising it counts towards a time budget.
    stopwatch = Stopwatch()
    model = _build_model(opened)
    if not opened.checkpoint:
        _initialize_weights(model, opened, mixtures, plan)
        (progress.seconds,) = cluster.all_reduce_max(stopwatch.lap())
    network = model.network
    criterion = _set_up_network(network, config.train, device)
    cluster.broadcast_weights(network)

    # Build the parts that train it, and restore their state if the run is resuming.
    precision = Precision(config, device)
    optimizer = Optimizer(network, data.lang, config.train, precision.scaler)
    validator = Validator(model, [part.dev for part in data.directions], config)
    checkpointer = Checkpointer(run, model, optimizer, precision, progress, config.train)
    if opened.checkpoint:
        checkpointer.restore(opened.checkpoint, write_model=cluster.is_leader)
        opened.checkpoint = None  # frees its tensors
    if cluster.is_leader:
        storage.remove(run.scores)  # the run is no longer finished
        _log_start(run, validator, progress, cluster)
    start_model = fine_tuning.candidate_model(run, config, data)
    # Processes on different machines must still validate at the same steps.
    (validations,) = cluster.all_reduce_max(defaults.validation_count(config, data, device))

    # Train each stage.
    stopwatch = Stopwatch()
    for stage in _remaining_stages(plan, checkpointer, cluster, stopwatch):
        schedule = Schedule.of_stage(stage, config.train, int(validations))
        if progress.step and schedule.stage_is_over(progress):
            continue
        trainer = Trainer(
            config=config,
            stage=stage,
            schedule=schedule,
            network=network,
            criterion=criterion,
            optimizer=optimizer,
            precision=precision,
            progress=progress,
            validator=validator,
            cluster=cluster,
            speed_up=choose_speed_up(network, config, cluster.size),
            checkpointer=checkpointer if cluster.is_leader else None,
            stopwatch=stopwatch,
            start_model=start_model,
        )
        _train_stage(trainer, run)
        del trainer  # frees any CUDA graphs before the next stage needs their memory


def _build_model(opened: OpenRun) -> Model:
    """Build the run's model on the CPU, and load the weights of its checkpoint if it has one."""
    config = opened.config
    vocabularies = opened.data.vocabularies
    architecture = Architecture.of(config.model, vocabularies)
    torch.default_generator.manual_seed(config.seed)
    network = build_network(architecture)
    if opened.checkpoint:
        load_weights(network, opened.checkpoint.weights, opened.checkpoint.path)
    assert config.max_length is not None
    description = ModelDescription(architecture, vocabularies, config.max_length, config.search)
    views = store.directions_of(opened.run)
    tuned = {direction: view.tuned_search() for direction, view in views.items()}
    return Model(network, description.with_search(config.search, tuned))


def _initialize_weights(model: Model, opened: OpenRun, pairs: list[Mixture], plan: Plan) -> None:
    """Give the `model` of a new run its initial weights, and each direction's lexicon."""
    network, data = model.network, opened.data
    n_words = network.shape.n_words
    check_architecture(network.shape)
    # The first stage may have reversed pairs too, so its target tokens are counted separately.
    network.initialize(torch.from_numpy(plan[0].pairs().target_counts(n_words)))
    if opened.config.train.init_from:
        fine_tuning.inherit_weights(network, opened.run, data)
    counts = [torch.from_numpy(part.target_counts(n_words)) for part in pairs]
    network.fill_lexicon(data.vocabularies, torch.stack(counts))


def _set_up_network(network: Network, settings: TrainConfig, device: torch.device) -> CrossEntropy:
    """Make `network` ready to train on `device`, and return the cross-entropy to train it with."""
    criterion: CrossEntropy = cross_entropy
    if settings.fast_paths:
        use_kernels(network)
        criterion = fastest_criterion(
            network, settings.sampled_softmax or 1.0, settings.sample_source
        )
    freeze(network.to(device), settings.freeze)
    if settings.sparse_embeddings and settings.fast_paths and device.type == "cpu":
        use_sparse_gradients(network)
    return criterion


def _remaining_stages(
    plan: Plan, checkpointer: Checkpointer, cluster: Cluster, stopwatch: Stopwatch
) -> Iterator[Stage]:
    """Yield the stages of `plan` from the current one on, each after running its set-up."""
    progress = checkpointer.progress
    progress.clear_finished()
    progress.stage = min(progress.stage, len(plan) - 1)
    for number, stage in enumerate(plan):
        if number < progress.stage or progress.finished_under:
            continue
        if number > progress.stage:
            progress.stage = number
            progress.is_set_up = stage.set_up is None
            if cluster.is_leader:
                # Once this is saved, even a larger budget does not reopen the previous stage.
                checkpointer.save()
                log.info(stage.announcement)
        if stage.set_up and not progress.is_set_up:
            set_up = partial(_timed_set_up, stage.set_up, checkpointer.model, stopwatch)
            progress.finish_set_up(cluster.run_on_leader(set_up, may_take_hours=True))
        yield stage


def _timed_set_up(set_up: Callable[[Model], float], model: Model, stopwatch: Stopwatch) -> float:
    """Run a stage's `set_up`. Return its duration plus that of the checkpoints just before it."""
    seconds = stopwatch.lap() + set_up(model)
    # Discard this lap. `set_up` reports its time itself, as it may have begun before a restart.
    stopwatch.lap()
    return seconds


def _train_stage(trainer: Trainer, run: Run) -> None:
    """Run the training loop of one stage. Raise `Interrupted` if a signal stops it."""
    config, progress, cluster = trainer.config, trainer.progress, trainer.cluster
    on_gpu = trainer.network.device.type == "cuda"
    with ExitStack() as stack:
        pending_signals = stack.enter_context(signals.deferred())
        stack.enter_context(switches.float32_precision(allow_tf32=config.precision != "fp32"))
        if isinstance(trainer.speed_up, TwoThreads):
            stack.enter_context(using_threads(trainer.speed_up.torch_threads))
        if cluster.is_leader:
            fraction_spent = trainer.schedule.fraction_spent(progress)
            monitor = monitoring(run, progress, fraction_spent, config.train.tensorboard)
            trainer.monitor = stack.enter_context(monitor)

        batches = training_batches(config, trainer.stage.pairs(), progress, cluster, on_gpu)
        if signal := trainer.train(batches, pending_signals):
            cluster.barrier()  # wait until the leader has written its checkpoint
            raise signals.Interrupted(f"Stopped and saved at step {progress.step:,}.", signal)


def _write_best_model(opened: OpenRun, checkpoint: Checkpoint) -> None:
    """Write the model folder of a finished run from its last `checkpoint`."""
    model = _build_model(opened)
    if opened.config.train.init_from and not checkpoint.best_weights:
        keep_start_model(opened.run, model)
    else:
        model.save(opened.run.model, checkpoint.best_weights or checkpoint.weights)


def _log_start(run: Run, validator: Validator, progress: Progress, cluster: Cluster) -> None:
    for warning in validator.warnings:
        log.warning(warning)
    network = validator.model.network
    action = f"Resuming at step {progress.step:,}" if progress.step else "Training"
    size = sum(parameter.numel() for parameter in network.parameters())
    threads = f"{cluster.size} x {torch.get_num_threads()} threads"
    log.info(f"{action} in {run.path}: {size:,} parameters on {network.device}, {threads}")


@contextmanager
def _explaining_how_to_resume(run: Run) -> Iterator[None]:
    """Add the command that resumes `run` to an interruption, or to an error such as a full disk."""
    hint = f"To resume: seq2seq train {shlex.quote(f'run={run.path}')}"
    try:
        yield
    except KeyboardInterrupt as stop:
        number = stop.number if isinstance(stop, signals.Interrupted) else SIGINT
        raise signals.Interrupted(f"{str(stop) or 'Stopped.'} {hint}", number) from stop
    except StorageError as error:
        kept = (
            "The last good checkpoint is kept." if run.has_trained else "No checkpoint was saved."
        )
        raise StorageError(f"{error}\n{kept} {hint}") from error
