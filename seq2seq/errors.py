"""The errors that a user can fix. Each message says what is wrong, where, and what to do."""

TRAINING_PACKAGES = ("torch", "safetensors", "matplotlib")  # an exported model runs without them
NEEDS_TRAINING_PACKAGES = (
    "This installation of seq2seq can only use exported models. "
    f"Complete it with: pip install {' '.join(TRAINING_PACKAGES)}"
)


class Seq2SeqError(Exception):
    """The base class. The commands print its message without a traceback, and exit with 2."""


class ConfigError(Seq2SeqError):
    """A setting is unknown, out of range or in conflict with another."""


class DataError(Seq2SeqError):
    """A user's text cannot be read or used."""


class NotParallelError(DataError):
    """A file does not contain sentence pairs in the requested languages."""


class StorageError(Seq2SeqError):
    """A run, model or checkpoint cannot be read or written."""


class DamagedError(StorageError):
    """A stored file is incomplete or altered."""


class TrainingError(Seq2SeqError):
    """Training cannot continue."""
