"""Replacing a file on Windows, where another program may have it open."""

import errno
from pathlib import Path

from seq2seq import storage


def test_a_file_that_another_program_has_open_is_replaced_once_it_is_free(monkeypatch):
    replace, refusals = Path.replace, [5, 32]

    def as_on_windows(old, new):
        if refusals:
            error = PermissionError(errno.EACCES, "Access is denied")
            error.winerror = refusals.pop()
            raise error
        return replace(old, new)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    storage.write_bytes(Path("weights"), b"new")
    assert Path("weights").read_bytes() == b"new" and not refusals
