"""`seq2seq train`."""

import json
import logging
import shlex

from seq2seq import storage
from seq2seq.corpus import store
from seq2seq.corpus.report import DataReport
from seq2seq.evaluation.testset import TestSet
from seq2seq.extras.reports.summary import describe
from seq2seq.jobs.scoring import Result
from seq2seq.jobs.train import train
from seq2seq.runs import Run
from seq2seq.settings.schema import Request

log = logging.getLogger(__name__)

_SAMPLES = 4


def run(request: Request) -> None:
    """Train or resume the run that `request` describes, and print its scores."""
    result = train(request)
    if result is None:  # with several processes, only rank 0 has a result
        return
    for warning in result.scores["warnings"]:
        log.warning(warning)
    if request.config.format == "json":
        print(json.dumps({"run": str(result.run), **result.scores}))
    else:
        print(_summary(result))


def _summary(result: Result) -> str:
    run = Run(result.run)
    views = store.directions_of(run)
    run_word = shlex.quote(f"run={run.path}")
    report = run.report if run.report.is_file() else f"seq2seq report {run_word}"
    (source, target), *others = views
    direction_words = f" data.source={source} data.target={target}" if others else ""
    count = max(1, _SAMPLES // len(views))
    lines = [
        *(lines for view in views.values() for lines in _sample_translations(view, count)),
        describe(result.scores, in_full=False),
        "",
        f"Report:     {report}",
        f"Translate:  seq2seq translate {run_word}{direction_words}",
    ]
    if DataReport.load(run.data).synthetic:
        lines.append("Real data:  seq2seq train data=tatoeba train.max_minutes=5")
    return "\n".join(lines)


def _sample_translations(run: Run, count: int) -> list[str]:
    """Show `count` sentences that are evenly spaced through the test set."""
    test = TestSet.of_run(run)
    assert test.sources is not None
    translations = storage.read_lines(run.translations)
    rows = list(zip(test.sources, translations, test.references[0], strict=True))
    first = len(rows) // (2 * count)
    stride = len(rows) // count + 1
    return [
        f"source     {source}\nmodel      {translation}\nreference  {reference}\n"
        for source, translation, reference in rows[first::stride]
    ]
