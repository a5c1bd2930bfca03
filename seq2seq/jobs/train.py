"""The whole job of `seq2seq train`: read, prepare, build, train, score and report.

`training/train.py` builds the model and trains it, and `training/loop.py` has the training step.
"""

import logging
import shlex
from typing import Any

from seq2seq.corpus import report_text
from seq2seq.devices import describe_device
from seq2seq.jobs import inheritance, preparing, repeating, resuming, run_data, scoring
from seq2seq.jobs.run_choice import choose_run, process_count, request_for_new_run
from seq2seq.jobs.scoring import Result
from seq2seq.jobs.search_tuning import may_tune
from seq2seq.runs import Run
from seq2seq.settings.schema import Request
from seq2seq.training import checks, defaults, open_run
from seq2seq.training.open_run import OpenRun
from seq2seq.training.recipes import fine_tuning
from seq2seq.training.runtime import distributed, switches
from seq2seq.training.runtime.distributed import Cluster
from seq2seq.training.train import train_run
from seq2seq.translation.trained_model import Model

log = logging.getLogger(__name__)


def train(request: Request) -> Result | None:
    """Train or resume the run that `request` describes, then score it and write its report.

    With several processes, all of them train. Only the leader (rank 0) prepares the data, scores
    the model and returns a result.
    """

    def start_or_resume(run: Run) -> OpenRun:
        if new_request := request_for_new_run(run, request):
            return start_run(run, new_request, cluster)
        return resuming.resume(run, request, cluster)

    with (
        switches.restoring_environment(),
        distributed.join(process_count(request)) as cluster,
        open_run.in_cluster(cluster, lambda: choose_run(request.config), start_or_resume) as opened,
        switches.set_for_training(opened.config, cluster) as device,
    ):
        run, config = opened.run, opened.config
        if cluster.is_leader and not opened.is_finished:
            repeating.record_start(run, config, request, describe_device(device))

        progress = train_run(opened, cluster, device)
        if not cluster.is_leader:
            return None

        if run.scores.exists():  # an earlier command has already finished and scored this run
            log.info(
                f"{run.path} is finished, after {progress.step:,} steps. To train further, give it "
                "a larger budget (train.max_minutes, max_epochs or max_steps), or start a new run "
                f"with train.init_from={shlex.quote(str(run.path))}."
            )
        else:
            scores = scoring.score_run(run, config, progress)
            scoring.write_report(run, config.device, scores)
        return scoring.read_result(run)


def start_run(run: Run, request: Request, cluster: Cluster) -> OpenRun:
    """Read and prepare the data of a new `run`, complete its settings, and fill its folder."""
    # A model in train.init_from, or a vocabulary in tokenizer.model, fixes some of the settings.
    config, inherited, parents = inheritance.inherit(request)
    checks.check_settings(config, cluster)
    start_model = Model.load(config.train.init_from) if config.train.init_from else None

    # Read the files, then clean, split and encode their pairs.
    corpora = preparing.read_corpora(config, parents)
    data = preparing.prepare(config, corpora, inherited)
    repeating.check_against_record(request, config, data.report)
    report_text.log_summary(data.report)
    decided: dict[str, Any] = {"train.tune_search": may_tune(request)}
    general, is_transfer = [], False
    if start_model:
        start_model = fine_tuning.for_directions_of(data, start_model)
        is_transfer = fine_tuning.transfers(start_model.description, data)
        general = fine_tuning.load_general_data(config, start_model, data, run_data.open_checked)
        decided["train.replay"] = fine_tuning.default_replay(general)

    # Fit the settings that the user left unset to the corpus, the budget and the device.
    config = defaults.choose(config, data, cluster.size, decided, is_transfer)
    checks.check_memory(config, data)
    return open_run.create(run, request.config, config, data, start_model, general)
