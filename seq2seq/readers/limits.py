"""Limits on what is read. Each is far above real use, and `docs/data.md` lists them."""

from pathlib import Path

from seq2seq.errors import DataError

MAX_LINE = 1_000_000  # characters in a line, cell or segment
MAX_EXPANSION = 250  # times that compressed data may grow ...
EXPANSION_GRACE = 16 * 2**20  # ... once it is past this many bytes
MAX_DEPTH = 100  # levels of nesting in JSON or XML
MAX_DOCUMENT = 256 * 2**20  # bytes in a JSON document or a gettext catalogue, which do not stream


def check_expansion(name: object, path: Path, size: int) -> None:
    """Refuse a decompression bomb.

    Args:
        name: What to call the data in the message.
        path: The compressed file on disk.
        size: The number of bytes that it has expanded to.
    """
    if size > EXPANSION_GRACE and size > MAX_EXPANSION * path.stat().st_size:
        raise DataError(
            f"{name} expands to over {MAX_EXPANSION} times its size, which real text does not. "
            "If you trust it, unpack it yourself and name the unpacked file."
        )


def too_long(name: object, line: int) -> DataError:
    """Return the error for a text over the limit, on `line` of the file `name`."""
    return DataError(
        f"{name}, line {line} is longer than {MAX_LINE:,} characters. "
        "Put one sentence or paragraph in each line, cell or segment."
    )
