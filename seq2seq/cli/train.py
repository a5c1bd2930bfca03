"""`seq2seq train`."""

import json
import logging
import shlex

from seq2seq import storage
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
    test = TestSet.of_run(run)
    run_word = shlex.quote(f"run={run.path}")
    report = run.report if run.report.is_file() else f"seq2seq report {run_word}"
    lines = [
        *_sample_translations(run, test),
        describe(result.scores, in_full=False),
        "",
        f"Report:     {report}",
        f"Translate:  seq2seq translate {run_word}",
    ]
    if test.synthetic:
        lines.append("Real data:  seq2seq train data=tatoeba train.max_minutes=5")
    return "\n".join(lines)


def _sample_translations(run: Run, test: TestSet) -> list[str]:
    """Show a few sentences that are evenly spaced through the test set."""
    assert test.sources is not None
    translations = storage.read_lines(run.translations)
    rows = list(zip(test.sources, translations, test.references[0], strict=True))
    first = len(rows) // (2 * _SAMPLES)
    stride = len(rows) // _SAMPLES + 1
    return [
        f"source     {source}\nmodel      {translation}\nreference  {reference}\n"
        for source, translation, reference in rows[first::stride]
    ]
