"""`seq2seq prepare`."""

import json
import logging

from seq2seq.corpus import preparation, statistics
from seq2seq.settings.schema import Request

log = logging.getLogger(__name__)


def run(request: Request) -> None:
    report = preparation.prepare(request.config).report
    print(json.dumps(report) if request.config.format == "json" else statistics.details(report))
    for warning in statistics.warnings(report):
        log.warning(warning)
