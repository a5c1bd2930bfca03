"""`seq2seq prepare`."""

import json
import logging

from seq2seq.corpus import report_text
from seq2seq.jobs import inheritance, preparing
from seq2seq.settings.schema import Request

log = logging.getLogger(__name__)


def run(request: Request) -> None:
    """Prepare the data that `train` would use for `request`, and print the report on it."""
    config, inherited, parents = inheritance.inherit(request)
    report = preparing.prepare(config, preparing.read_corpora(config, parents), inherited).report
    print(
        json.dumps(report.as_json())
        if request.config.format == "json"
        else report_text.details(report)
    )
    for warning in report_text.warnings(report):
        log.warning(warning)
