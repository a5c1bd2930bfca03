"""Opening a run's copy of its prepared corpus, without the cache or the user's files."""

from pathlib import Path

from seq2seq import storage
from seq2seq.corpus.store import Prepared
from seq2seq.jobs import migrations
from seq2seq.runs import Run
from seq2seq.settings.schema import Config


def open_checked(run: Run, config: Config, scratch: Path | None = None) -> Prepared:
    """Verify the checksums of the data of `run`, whose settings are `config`, and open it.

    Give a `scratch` folder if the run must not be modified. Any migration then works on a copy.
    """
    folder = migrations.data_folder(run, config, scratch)
    storage.verify_checksums(folder)
    return Prepared.open(folder)
