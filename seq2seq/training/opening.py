"""Opening a run folder: preparing and planning a new run, or finding where an old one stopped."""

import logging
import shutil
from dataclasses import asdict
from pathlib import Path

from seq2seq import runs, storage
from seq2seq.corpus import preparation, statistics, store
from seq2seq.errors import ConfigError
from seq2seq.evaluation.metrics import Scorer
from seq2seq.hardware import choose_device
from seq2seq.runs import Run
from seq2seq.settings.checking import flatten, updated
from seq2seq.settings.schema import Config, Request
from seq2seq.training import checkpoints, defaults, resuming
from seq2seq.training.cluster import Cluster
from seq2seq.training.monitor import summary_writer
from seq2seq.translation.model_folder import Model

log = logging.getLogger(__name__)

START = "start"  # in a fine-tuning run, a copy of the model that it began with


def choose_run(config: Config) -> Run:
    if config.run is not None and not isinstance(config.run, str):
        raise ConfigError("Training takes one run= folder. A list of runs is for translating.")
    if config.run is not None:
        return Run(Path(config.run))
    return resuming.unfinished_twin(config) or Run(runs.new_folder())


def open_run(run: Run, request: Request, cluster: Cluster) -> Path | None:
    """Bring the folder's settings and data up to date. Returns the checkpoint to go on from."""
    config = resuming.reconcile(run, request) if run.exists else request.config
    choose_device(config.device, cluster.local_size - 1)
    Scorer(config.evaluate, None)  # a missing extra fails now, and not at the first validation
    if config.train.tensorboard:
        summary_writer()
    if not run.exists:
        _create(run, request, cluster.size)
        return None
    resuming.data_of(run, config)
    checkpoint, progress = checkpoints.newest_whole(run.checkpoints) or (None, None)
    if checkpoint is None and run.scores.exists():
        raise ConfigError(
            f"{run.path} is finished, and its checkpoints are gone. To train further, give a new "
            f"run= folder and train.init_from={run.path}."
        )
    if progress:
        resuming.check_budget(run, config, progress)
    if config.search != run.config().search:  # the test set must be scored again
        storage.remove(run.scores)
    run.write_config(config)
    return checkpoint


def _create(run: Run, request: Request, processes: int) -> None:
    config, start = request.config, None
    if config.train.init_from:
        start = Model.load(config.train.init_from)
        config = _inheriting(request, start)
    defaults.check_shape(config.model)
    data = preparation.prepare(config, start.vocabulary if start else None)
    log.info(statistics.summary(data.report))
    for warning in statistics.warnings(data.report):
        log.warning(warning)
    if start and (was := start.vocabulary.target) != data.vocabulary.target:
        log.warning(f"The model translated into {was}; it will learn {data.vocabulary.target}.")
    config = defaults.fit(config, data, choose_device(config.device), processes)
    run.mark(request.config)
    with storage.writing(run.data):
        bulk = shutil.ignore_patterns(store.TOKENS, store.LENGTHS)
        storage.remove(run.data)
        with storage.replacing(run.data) as scratch:
            shutil.copytree(data.folder, scratch, ignore=bulk)
    if start:
        start.save(run.path / START, start.network.state_dict())
    run.write_config(config)


def _inheriting(request: Request, start: Model) -> Config:
    """The settings, with the shape, tokenizer and normaliser of the model to fine-tune."""
    asked = flatten(request.config)
    shape = {f"model.{key}": value for key, value in asdict(start.network.shape).items()}
    fixed = {key: value for key, value in shape.items() if key in asked and key != "model.dropout"}
    fixed |= {"normalize.form": start.vocabulary.form, "tokenizer.vocab_size": None}
    fixed |= {"tokenizer.kind": start.vocabulary.lang.tokenizer.kind, "tokenizer.min_count": None}
    for key in request.given & fixed.keys():
        if asked[key] not in (None, fixed[key]):
            raise ConfigError(
                f"{key}={asked[key]} cannot apply to the model in train.init_from, which keeps its "
                "own shape, vocabulary and normaliser. Leave it out."
            )
    if "max_length" not in request.given:
        fixed["max_length"] = start.max_length
    config = updated(request.config, fixed)
    if config.data.train is not None:
        config.data.default_to(start.vocabulary.source, start.vocabulary.target)
    return config
