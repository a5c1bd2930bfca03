"""Detecting that the user's data files are no longer those that a run was started on."""

import os
from pathlib import Path

from seq2seq import storage
from seq2seq.corpus.report import REPORT_FILE, DataReport
from seq2seq.readers.directions import find_sources
from seq2seq.runs import Run
from seq2seq.settings.schema import Config


def changed_files(run: Run, config: Config) -> str:
    """Return the names of the data files of `config` that differ from those `run` started on.

    The names are joined by commas, for a message. The result is empty if nothing has changed.
    """
    before = DataReport.load(run.data).files
    now = [file for sources in find_sources(config) for file in sources.files]
    new = _missing_from(before, now)
    gone = _missing_from(now, before)
    if config.data == run.config().data:
        # The readers may pick other files from an unchanged folder after an upgrade. So a file
        # counts only if it was edited, created or deleted after the run started.
        started = (run.data / REPORT_FILE).stat().st_mtime
        known = {file["file"] for file in before}
        recent = {name for name in new if storage.status_of(Path(name)).st_mtime > started}
        new = [name for name in new if name in known | recent]
        gone = [name for name in gone if not os.path.exists(name)]  # noqa: PTH110
    return ", ".join(dict.fromkeys(new or gone))


def _missing_from(others: list[dict[str, str]], files: list[dict[str, str]]) -> list[str]:
    """Return the names of the `files` whose role and checksum are not among `others`."""
    known = {(file["role"], file["sha256"]) for file in others}
    return [file["file"] for file in files if (file["role"], file["sha256"]) not in known]
