"""`seq2seq prepare`."""

import json
import logging

from seq2seq.corpus import preparation, statistics
from seq2seq.settings.schema import Request
from seq2seq.training import fine_tuning

log = logging.getLogger(__name__)


def run(request: Request) -> None:
    config, vocabulary = fine_tuning.inherit(request)
    report = preparation.prepare(config, vocabulary).report
    print(json.dumps(report) if request.config.format == "json" else statistics.details(report))
    for warning in statistics.warnings(report):
        log.warning(warning)
