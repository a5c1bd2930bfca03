"""A run's own copy of its prepared corpus. It needs neither the cache nor the user's files."""

import os
import shutil
from pathlib import Path

from seq2seq import migrations, storage
from seq2seq.corpus import store
from seq2seq.corpus.report import REPORT_FILE, DataReport
from seq2seq.corpus.store import Prepared
from seq2seq.corpus.vocabularies import Inherited
from seq2seq.errors import DataError
from seq2seq.jobs import preparing
from seq2seq.readers.sources import Sources
from seq2seq.runs import Run
from seq2seq.settings.schema import Config
from seq2seq.text.vocabulary import Vocabulary


def open_checked(run: Run, config: Config, scratch: Path | None = None) -> Prepared:
    """Return the data of `run`, whose settings are `config`, after checking that it is whole.

    Data that lacks its token ids gets them: in the run, or with `scratch` in a copy there.
    """
    folder = run.data
    if migrations.lacks_token_ids(folder):
        prepared = _prepare_again(run, config)
        if scratch:
            folder = shutil.copytree(folder, scratch / "data", copy_function=shutil.copyfile)
            folder.chmod(0o700)
        elif any(storage.is_private(Path(file["file"])) for file in prepared.report.files):
            storage.make_private(run.path)
            storage.make_private(prepared.folder)
        migrations.add_token_ids(folder, prepared.folder)
    storage.verify_checksums(folder)
    return Prepared.open(folder)


def changed_files(run: Run, config: Config) -> str:
    """Name the files that `config` leads to, if they are not what `run` was started on."""
    before = DataReport.load(run.data).files
    now = Sources.find(config).files
    new = _missing_from(before, now)
    gone = _missing_from(now, before)
    if config.data == run.config().data:
        # Another release may read other files of the same folder, which is not a change of them.
        started = (run.data / REPORT_FILE).stat().st_mtime
        known = {file["file"] for file in before}
        recent = {name for name in new if storage.status_of(Path(name)).st_mtime > started}
        new = [name for name in new if name in known | recent]
        gone = [name for name in gone if not os.path.exists(name)]  # noqa: PTH110
    return ", ".join(new or gone)


def _missing_from(others: list[dict[str, str]], files: list[dict[str, str]]) -> list[str]:
    known = {(file["role"], file["sha256"]) for file in others}
    return [file["file"] for file in files if (file["role"], file["sha256"]) not in known]


def _prepare_again(run: Run, config: Config) -> Prepared:
    """The cache entry that `run` began on; or else a new one with its vocabulary and its sets."""
    report = DataReport.load(run.data)
    cached = store.open_cached(report.key)
    if cached and cached.report.fingerprint == report.fingerprint:
        return cached
    if changed := changed_files(run, config):
        raise DataError(
            f"The data is not what {run.path} was started on: {changed} differs. Restore it, or "
            f"give a new run= folder, with train.init_from={run.path} to start from its model."
        )
    held_out = {split: store.read_split(run.data, split) for split in ("dev", "test")}
    inherited = Inherited(Vocabulary.load(run.data), held_out=held_out)
    return preparing.prepare(config, preparing.read_corpus(config), inherited)
