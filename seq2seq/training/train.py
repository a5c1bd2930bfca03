"""Training from start to end: open the run, build the trainer, run the loop, and score."""

import logging
import shlex
from dataclasses import replace

import torch

from seq2seq.cores import thread_count
from seq2seq.hardware import choose_device
from seq2seq.model.architecture import Architecture
from seq2seq.model.fast_paths import PaddedEncoder, use_fast_paths
from seq2seq.model.network import Network
from seq2seq.model.weights import with_more_tokens
from seq2seq.settings.schema import Request
from seq2seq.training import (
    auto_settings,
    clock,
    distributed,
    run_setup,
    switches,
)
from seq2seq.training.batch_runner import BatchRunner
from seq2seq.training.checkpoints import Checkpointer
from seq2seq.training.cuda_graphs import CudaGraphs, can_use_graphs
from seq2seq.training.distributed import Cluster, GradientAverager
from seq2seq.training.initialization import initialize_from_counts
from seq2seq.training.loop import Trainer
from seq2seq.training.optimizer import Optimizer
from seq2seq.training.precision import Precision
from seq2seq.training.progress import Progress
from seq2seq.training.results import Result, read_result, score_run, tuned_search
from seq2seq.training.run_setup import OpenRun
from seq2seq.training.schedule import Schedule
from seq2seq.training.stages import first_pairs, run_stages
from seq2seq.training.two_threads import TwoThreads, can_halve_batches
from seq2seq.training.validation import Validator
from seq2seq.translation.model_folder import ModelDescription
from seq2seq.translation.pytorch.model import Model

log = logging.getLogger(__name__)


def train(request: Request) -> Result | None:
    """Train the run that `request` names, or resume it. Only the leading process has a result."""
    with (
        switches.own_environment(),
        clock.running(),
        distributed.join(run_setup.process_count(request)) as cluster,
        run_setup.open_run(request, cluster) as opened,
    ):
        run = opened.run
        config = opened.config
        device = choose_device(config.device, cluster.local_rank)
        with switches.set_for_training(device, thread_count(config.threads, cluster.local_size)):
            trainer = _build_trainer(opened, cluster, device)
            opened.checkpoint = None  # frees its tensors
            progress = trainer.progress
            has_stages_left = config.data.monolingual and not progress.back_translated
            if progress.finished_under != trainer.schedule.budget or has_stages_left:
                with switches.float32_precision(allow_tf32=config.precision != "fp32"):
                    run_stages(trainer, opened)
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


def _build_model(opened: OpenRun) -> Model:
    """The model on the CPU, with the weights that training starts or resumes from."""
    config = opened.config
    vocabulary = opened.data.vocabulary
    architecture = Architecture.of(config.model, vocabulary)
    torch.default_generator.manual_seed(config.seed)
    network = Network(architecture)
    if opened.checkpoint:
        network.load_state_dict(opened.checkpoint.weights)
    elif config.train.init_from:
        weights = Model.load(opened.run.start_model).network.state_dict()
        network.load_state_dict(with_more_tokens(weights, architecture.n_words))
    else:
        initialize_from_counts(network, first_pairs(opened), config.seed)
    if config.train.fast_paths:
        use_fast_paths(network)
    assert config.max_length is not None
    search = replace(config.search, **tuned_search(opened.run))
    return Model(network, ModelDescription(architecture, vocabulary, config.max_length, search))


def _build_trainer(opened: OpenRun, cluster: Cluster, device: torch.device) -> Trainer:
    """A trainer in the state of the run's checkpoint, or at its start."""
    config = opened.config
    checkpoint = opened.checkpoint
    started = clock.now()
    model = _build_model(opened)
    seconds_to_build = clock.now() - started
    network = model.network.to(device)
    precision = Precision(config, device)
    optimizer = Optimizer(network, config.train, precision.scaler)
    if checkpoint:
        optimizer.restore(checkpoint.tensors)
        precision.restore(checkpoint.tensors)
        progress = checkpoint.progress
    else:  # choosing the first weights counts towards a time budget
        progress = Progress(seconds=cluster.all_reduce_max(seconds_to_build)[0])

    checkpointer = None
    if cluster.is_leader:
        best = checkpoint.best_weights if checkpoint else {}
        checkpointer = Checkpointer(
            opened.run, model, optimizer, precision, progress, config.train, best
        )
    graphs = CudaGraphs(device) if can_use_graphs(network, config.train, cluster.size) else None
    # MPS compiles and keeps a graph for each shape that it meets.
    pads = device.type == "mps" and isinstance(network.encoder, PaddedEncoder)
    halves = can_halve_batches(config, device, torch.get_num_threads())
    two_threads = TwoThreads(network) if halves else None
    return Trainer(
        config=config,
        network=network,
        optimizer=optimizer,
        precision=precision,
        schedule=Schedule(
            config.train, auto_settings.validation_count(config, opened.data, device)
        ),
        progress=progress,
        validator=Validator(model, opened.data.dev, config),
        batch_runner=BatchRunner(device, config.train.accumulate, graphs, pads, two_threads),
        cluster=cluster,
        averager=GradientAverager(network, cluster) if cluster.size > 1 else None,
        checkpointer=checkpointer,
    )
