"""`seq2seq prepare`."""

import json
import logging

from seq2seq.corpus import preparation, statistics
from seq2seq.settings.schema import Request
from seq2seq.training import inheritance

log = logging.getLogger(__name__)


def run(request: Request) -> None:
    """Prepare the data that `train` would use for `request`, and print the report on it."""
    report = preparation.prepare(*inheritance.inherit(request)).report
    print(
        json.dumps(report.as_json())
        if request.config.format == "json"
        else statistics.details(report)
    )
    for warning in statistics.warnings(report):
        log.warning(warning)
