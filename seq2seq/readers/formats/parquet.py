"""Parquet tables, with a column for each language or Hugging Face's `translation` column."""

import io
from collections.abc import Iterator
from typing import Any

from seq2seq.errors import ConfigError, DataError
from seq2seq.readers.decoding import Decoder
from seq2seq.readers.files import File
from seq2seq.readers.formats.records import table_of
from seq2seq.readers.tables import Table

_BATCH_SIZE = 1024  # rows in memory at a time


def tables(file: File, decoder: Decoder) -> list[Table]:
    """Return the table of records in `file`. A record's position serves as its line number."""
    return [table_of(file, lambda: enumerate(_records(file), 1))]


def _records(file: File) -> Iterator[dict[str, Any]]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError as error:
        raise ConfigError(
            f"{file} is a Parquet file, which needs an extra. Install it with: pip install pyarrow"
        ) from error
    # Parquet is read from its end, so a file that is compressed or archived has to be loaded.
    is_plain = file.member is None and file.name == file.path.name.lower()
    source = file.path if is_plain else io.BytesIO(b"".join(file.chunks()))
    try:
        with pyarrow.parquet.ParquetFile(source, buffer_size=2**20, pre_buffer=False) as table:
            groups = map(table.metadata.row_group, range(table.num_row_groups))
            file.check_expansion(sum(group.total_byte_size for group in groups))
            size = 0
            for batch in table.iter_batches(_BATCH_SIZE, use_threads=False):
                size += batch.nbytes  # dictionary encoding expands beyond the stated size
                file.check_expansion(size)
                yield from batch.to_pylist(maps_as_pydicts="strict")
    except (pyarrow.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
        raise DataError(
            f"{file} is not a Parquet file that can be read ({error}). It may be cut off, or be "
            "only a Git LFS pointer; fetch it again."
        ) from error
