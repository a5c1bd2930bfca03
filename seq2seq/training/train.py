"""Training from start to end: open the run, build the model, follow the plan, and score."""

import logging
import shlex
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from signal import SIGINT

import torch

from seq2seq import storage
from seq2seq.cores import thread_count
from seq2seq.corpus.mixture import Mixture
from seq2seq.corpus.token_lexicon import token_translations
from seq2seq.errors import StorageError
from seq2seq.hardware import choose_device, describe_device, using_threads
from seq2seq.model.architecture import Architecture
from seq2seq.model.fast.sparse import use_sparse_gradients
from seq2seq.model.fast.verification import use_verified_kernels
from seq2seq.model.network import build_network
from seq2seq.model.weights import load_weights
from seq2seq.runs import Run
from seq2seq.settings.schema import Request
from seq2seq.training import auto_settings, repeating, run_setup
from seq2seq.training.batches import training_batches
from seq2seq.training.freezing import freeze
from seq2seq.training.loop import Trainer
from seq2seq.training.monitor import monitoring
from seq2seq.training.optimizer import Optimizer
from seq2seq.training.plan import Plan, plan_on
from seq2seq.training.progress import Progress
from seq2seq.training.recipes import back_translation, fine_tuning
from seq2seq.training.results import Result, read_result, score_run, tuned_search
from seq2seq.training.run_setup import OpenRun
from seq2seq.training.runtime import processes, signals, switches
from seq2seq.training.runtime.checkpoints import Checkpoint, Checkpointer, keep_start_model
from seq2seq.training.runtime.precision import Precision
from seq2seq.training.runtime.processes import Cluster
from seq2seq.training.runtime.speed_ups import choose_speed_up
from seq2seq.training.runtime.stopwatch import Stopwatch, noticing_suspension
from seq2seq.training.runtime.two_threads import TwoThreads
from seq2seq.training.schedule import Schedule
from seq2seq.training.validation import Validator
from seq2seq.translation.model_folder import ModelDescription
from seq2seq.translation.pytorch.model import Model

log = logging.getLogger(__name__)


def train(request: Request) -> Result | None:
    """Train the run that `request` names, or resume it. Only the leading process has a result."""
    with (
        switches.own_environment(),
        processes.join(run_setup.process_count(request)) as cluster,
        run_setup.open_run(request, cluster) as opened,
    ):
        run = opened.run
        config = opened.config
        progress = opened.checkpoint.progress if opened.checkpoint else Progress()
        device = choose_device(config.device, cluster.local_rank)
        with switches.set_for_training(device, thread_count(config.threads, cluster.local_size)):
            if progress.finished_under != Schedule(config.train).budget:
                if cluster.is_leader:
                    repeating.record_start(run, config, request, describe_device(device))
                with (
                    _saying_how_to_resume(run),
                    switches.flushing_denormals(),
                    noticing_suspension(),
                ):
                    _follow(_plan(opened), opened, progress, cluster, device)
            elif opened.checkpoint and cluster.is_leader:  # its model may be unwritten, or lost
                _write_best_model(opened, opened.checkpoint)
            cluster.barrier()  # no process leaves while another still needs it
            if not cluster.is_leader:
                return None
            if not run.scores.exists():
                return score_run(run, config, progress)
        log.info(
            f"{run.path} is finished, after {progress.step:,} steps. To train further, give it a "
            f"larger budget (train.max_minutes, max_epochs or max_steps), or start a new run with "
            f"train.init_from={shlex.quote(str(run.path))}."
        )
        return read_result(run)


def _real_pairs(opened: OpenRun) -> Mixture:
    return fine_tuning.with_replay(opened.run, opened.config, opened.data)


def _plan(opened: OpenRun) -> Plan:
    config = opened.config
    plan = plan_on(_real_pairs(opened), config.train.both_directions)
    if config.data.monolingual:
        plan = back_translation.plan(plan, opened.run, config, opened.data)
    return plan


def _follow(
    plan: Plan, opened: OpenRun, progress: Progress, cluster: Cluster, device: torch.device
) -> None:
    """Train through what is left of `plan`."""
    config = opened.config
    stopwatch = Stopwatch()
    model = _build_model(opened, plan)
    if not opened.checkpoint:  # choosing the first weights counts towards a time budget
        (progress.seconds,) = cluster.all_reduce_max(stopwatch.lap())
    network = model.network.to(device)
    cluster.share_weights(network)
    freeze(network, config.train.freeze)
    if config.train.sparse_embeddings and config.train.fast_paths and device.type == "cpu":
        use_sparse_gradients(network)
    precision = Precision(config, device)
    optimizer = Optimizer(network, opened.data.vocabulary.lang, config.train, precision.scaler)
    validator = Validator(model, opened.data.dev, config)
    start_model = fine_tuning.candidate_model(opened.run, config, opened.data)
    checkpointer = Checkpointer(opened.run, model, optimizer, precision, progress, config.train)
    if opened.checkpoint:
        checkpointer.restore(opened.checkpoint, writes=cluster.is_leader)
        opened.checkpoint = None  # frees its tensors
    if cluster.is_leader:
        storage.remove(opened.run.scores)
        if validator.tokenizer_warning:
            log.warning(validator.tokenizer_warning)
        _announce(opened.run, model, progress, cluster)

    progress.start_again()
    progress.stage = min(progress.stage, len(plan) - 1)
    # Processes on unlike machines must still validate at the same steps.
    (validations,) = cluster.all_reduce_max(
        auto_settings.validation_count(config, opened.data, device)
    )
    stopwatch = Stopwatch()
    for number, stage in enumerate(plan):
        if number < progress.stage or progress.finished_under:
            continue
        if number > progress.stage:
            progress.stage = number
            progress.is_set_up = stage.set_up is None
            if cluster.is_leader:
                checkpointer.save()  # there is no way back, even under a larger budget
                log.info(stage.announcement)
        if stage.set_up and not progress.is_set_up:
            set_up = partial(_timed_set_up, stage.set_up, model, stopwatch)
            progress.finish_set_up(cluster.run_on_leader(set_up, may_take_hours=True))
        schedule = Schedule.of_stage(stage, config.train, int(validations))
        if progress.step and schedule.stage_is_over(progress):
            continue
        trainer = Trainer(
            config=config,
            stage=stage,
            schedule=schedule,
            network=network,
            optimizer=optimizer,
            precision=precision,
            progress=progress,
            validator=validator,
            cluster=cluster,
            speed_up=choose_speed_up(network, config, cluster.size),
            checkpointer=checkpointer if cluster.is_leader else None,
            monitor=None,
            stopwatch=stopwatch,
            start_model=start_model,
        )
        _train_stage(trainer, opened.run)
        del trainer  # with its CUDA graphs, before the next stage needs their memory


def _timed_set_up(set_up: Callable[[Model], float], model: Model, stopwatch: Stopwatch) -> float:
    """Run a stage's `set_up`, and return its seconds with those of the saves before it."""
    seconds = stopwatch.lap() + set_up(model)
    stopwatch.lap()  # `set_up` keeps its own time, since it may have begun in an earlier process
    return seconds


def _build_model(opened: OpenRun, plan: Plan) -> Model:
    """The model on the CPU, with the weights that training starts or resumes from."""
    config = opened.config
    vocabulary = opened.data.vocabulary
    architecture = Architecture.of(config.model, vocabulary)
    torch.default_generator.manual_seed(config.seed)
    network = build_network(architecture)
    if opened.checkpoint:
        load_weights(network, opened.checkpoint.weights, opened.checkpoint.path)
    elif config.train.init_from:
        network.load_state_dict(fine_tuning.first_weights(opened.run, architecture))
    else:
        network.initialize(_target_counts(plan[0].pairs(), architecture))
    if network.lexicon and not opened.checkpoint:
        if architecture.has_shortlist:
            counts = _target_counts(_real_pairs(opened), architecture)
            network.lexicon.choose_common(counts[: architecture.n_outputs])
        network.lexicon.fill(token_translations(vocabulary))
    if config.train.fast_paths:
        use_verified_kernels(network)
    assert config.max_length is not None
    search = replace(config.search, **tuned_search(opened.run))
    return Model(network, ModelDescription(architecture, vocabulary, config.max_length, search))


def _write_best_model(opened: OpenRun, checkpoint: Checkpoint) -> None:
    model = _build_model(opened, [])
    if opened.config.train.init_from and not checkpoint.best_weights:
        keep_start_model(opened.run, model)
    else:
        model.save(opened.run.model, checkpoint.best_weights or checkpoint.weights)


def _target_counts(pairs: Mixture, architecture: Architecture) -> torch.Tensor:
    return torch.from_numpy(pairs.target_counts(architecture.n_words))


def _train_stage(trainer: Trainer, run: Run) -> None:
    config = trainer.config
    progress = trainer.progress
    cluster = trainer.cluster
    on_gpu = trainer.network.device.type == "cuda"
    with ExitStack() as stack:
        received = stack.enter_context(signals.deferred())
        stack.enter_context(switches.float32_precision(allow_tf32=config.precision != "fp32"))
        if isinstance(trainer.speed_up, TwoThreads):
            stack.enter_context(using_threads(trainer.speed_up.torch_threads))
        if cluster.is_leader:
            spent = trainer.schedule.spent(progress)
            monitor = monitoring(run, progress, spent, config.train.tensorboard)
            trainer.monitor = stack.enter_context(monitor)
        batches = training_batches(config, trainer.stage.pairs(), progress, cluster, on_gpu)
        if signal := trainer.train(batches, received):
            cluster.barrier()  # wait for the leader's checkpoint
            raise signals.Interrupted(f"Stopped and saved at step {progress.step:,}.", signal)


def _announce(run: Run, model: Model, progress: Progress, cluster: Cluster) -> None:
    action = f"Resuming at step {progress.step:,}" if progress.step else "Training"
    size = sum(parameter.numel() for parameter in model.network.parameters())
    threads = f"{cluster.size} x {torch.get_num_threads()} threads"
    log.info(f"{action} in {run.path}: {size:,} parameters on {model.network.device}, {threads}")


@contextmanager
def _saying_how_to_resume(run: Run) -> Iterator[None]:
    """Add to an interruption, or an error such as a full disk, how to go on."""
    advice = f"To go on: seq2seq train {shlex.quote(f'run={run.path}')}"
    try:
        yield
    except KeyboardInterrupt as stop:
        number = stop.number if isinstance(stop, signals.Interrupted) else SIGINT
        raise signals.Interrupted(f"{str(stop) or 'Stopped.'} {advice}", number) from stop
    except StorageError as error:
        kept = "The last good checkpoint is kept." if run.has_trained else "It has no checkpoint."
        raise StorageError(f"{error}\n{kept} {advice}") from error
