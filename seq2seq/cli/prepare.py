"""`seq2seq prepare`."""

import json
import logging

from seq2seq.config import Request
from seq2seq.corpus import preparation, statistics

log = logging.getLogger(__name__)


def run(request: Request) -> None:
    report = preparation.prepare(request.config).report
    print(json.dumps(report) if request.config.format == "json" else statistics.details(report))
    for warning in statistics.warnings(report):
        log.warning(warning)
