"""`seq2seq train`."""

import json
import logging
import shlex

from seq2seq import storage
from seq2seq.evaluation.evaluate import describe
from seq2seq.evaluation.testset import TestSet
from seq2seq.runs import Run
from seq2seq.settings.schema import Request
from seq2seq.training.results import Result
from seq2seq.training.train import train

log = logging.getLogger(__name__)

_SAMPLES = 4


def run(request: Request) -> None:
    result = train(request)
    if result is None:  # a follower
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
    rows = list(
        zip(
            test.sources or [],
            storage.read_lines(run.translations),
            test.references[0],
            strict=True,
        )
    )
    lines = [
        f"source     {source}\nmodel      {translation}\nreference  {reference}\n"
        for source, translation, reference in rows[len(rows) // 8 :: len(rows) // _SAMPLES + 1]
    ]
    lines += [
        describe(result.scores, by_length=False),
        "",
        f"Report:     {run.path / 'report.html'}",
    ]
    lines.append(f"Translate:  seq2seq translate {shlex.quote(f'run={run.path}')}")
    if test.synthetic:
        lines.append("Real data:  seq2seq train data=tatoeba train.max_minutes=5")
    return "\n".join(lines)
