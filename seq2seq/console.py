"""Showing the package's log on standard error, for the commands and for notebooks."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

BAR_LAYOUT = "{desc}{percentage:3.0f}%|{bar}| {remaining} left{postfix}"
SECONDS_BETWEEN_LINES = 15  # between progress lines, when there is no terminal for a bar

_log = logging.getLogger("seq2seq")


class _Console(logging.Handler):
    """Prints log messages above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        try:
            tqdm.write(prefix + self.format(record), file=sys.stderr)
        except OSError:  # the terminal has hung up, and the run must still be saved
            self.handleError(record)


@contextmanager
def showing_log(quiet: bool = False) -> Iterator[None]:
    """Print progress inside this context, or only warnings if `quiet`. Then restore logging.

    No handler is added if the calling program's logging already shows the package's progress.
    """
    level = _log.level
    propagates = _log.propagate
    handler = _Console()
    if not (_log.hasHandlers() and _log.isEnabledFor(logging.INFO)):
        _log.addHandler(handler)
        _log.propagate = False
        _log.setLevel(level or logging.INFO)
    if quiet:
        _log.setLevel(max(level, logging.WARNING))
    try:
        yield
    finally:
        _log.removeHandler(handler)
        _log.setLevel(level)
        _log.propagate = propagates


def log_to_console() -> None:
    """Print progress from now on, as the commands do."""
    _log.setLevel(logging.INFO)
    if not any(isinstance(handler, _Console) for handler in _log.handlers):
        _log.addHandler(_Console())


def shows_bars() -> bool:
    """Return whether to draw progress bars: progress is on, in a terminal or a notebook."""
    ipython = sys.modules.get("IPython")
    in_notebook = ipython is not None and hasattr(ipython.get_ipython(), "kernel")
    return _log.isEnabledFor(logging.INFO) and (in_notebook or sys.stderr.isatty())
