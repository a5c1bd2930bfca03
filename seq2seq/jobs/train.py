"""The whole job of `seq2seq train`: read, prepare, build, train, score and report."""

import logging
import shlex

from seq2seq.corpus import statistics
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

log = logging.getLogger(__name__)


def train(request: Request) -> Result | None:
    """Train the run that `request` names, or resume it. Only the leading process has a result."""

    def set_up(run: Run) -> OpenRun:
        new_request = request_for_new_run(run, request)
        if new_request is None:
            return resuming.resume(run, request, cluster)
        return read_and_prepare(run, new_request, cluster)

    with (
        switches.restoring_environment(),
        distributed.join(process_count(request)) as cluster,
        open_run.shared(lambda: choose_run(request.config), set_up, cluster) as opened,
        switches.set_for_training(opened.config, cluster) as device,
    ):
        run, config = opened.run, opened.config
        if cluster.is_leader and not opened.is_finished:
            repeating.record_start(run, config, request, describe_device(device))
        progress = train_run(opened, cluster, device)
        if not cluster.is_leader:
            return None
        if run.scores.exists():
            log.info(
                f"{run.path} is finished, after {progress.step:,} steps. To train further, give it "
                "a larger budget (train.max_minutes, max_epochs or max_steps), or start a new run "
                f"with train.init_from={shlex.quote(str(run.path))}."
            )
        else:
            scores = scoring.score_run(run, config, progress)
            scoring.write_report(run, config.device, scores)
        return scoring.read_result(run)


def read_and_prepare(run: Run, request: Request, cluster: Cluster) -> OpenRun:
    """Start a new `run`: read its files, prepare them, choose the open settings, and store all."""
    config, inherited, parent = inheritance.inherit(request)
    checks.check_settings(config, cluster)
    start = fine_tuning.load_start(config)

    corpus = preparing.read_corpus(config, parent)
    data = preparing.prepare(config, corpus, inherited)
    repeating.check_against_record(request, config, data.report)
    statistics.log_summary(data.report)
    general = (
        fine_tuning.find_general(config, start, data, run_data.open_checked) if start else None
    )

    decided = {"train.tune_search": may_tune(request), "train.replay": general and general.replay}
    config = defaults.choose(config, data, cluster.size, decided)
    checks.check_memory(config, data)
    return open_run.create(run, request.config, config, data, start, general)
