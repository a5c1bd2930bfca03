"""Translating a dev or test set in chunks, so that progress can be shown."""

import logging
import time
from typing import Any

from tqdm import tqdm

from seq2seq.console import BAR_LAYOUT, SECONDS_BETWEEN_LINES, shows_bars
from seq2seq.extras.typed_text.translator import Translator, search_width

log = logging.getLogger(__name__)

# A chunk must be large enough to fill batches for two threads. Its size is measured as its
# characters times the number of hypotheses in the search.
_MIN_CHUNK_SIZE = 100_000
_MAX_CHUNKS = 50


def translate_with_progress(
    translator: Translator, sources: list[str], label: str, **search: Any
) -> list[str]:
    """Return `translator.translate(sources, **search)`, with a progress bar named `label`."""
    total = sum(map(len, sources))
    size = max(_MIN_CHUNK_SIZE / search_width(translator, search), total / _MAX_CHUNKS)
    translations = [""] * len(sources)
    done = 0
    started = printed = time.monotonic()
    options: dict[str, Any] = {"bar_format": BAR_LAYOUT, "leave": False, "smoothing": 0}
    with tqdm(total=total or 1, desc=f"{label}: ", disable=not shows_bars(), **options) as bar:
        for rows in _chunks(sources, size):
            texts = [sources[row] for row in rows]
            for row, text in zip(rows, translator.translate(texts, **search), strict=True):
                translations[row] = text
            done += sum(map(len, texts))
            bar.update(done - bar.n)
            now = time.monotonic()
            if bar.disable and done < total and now - printed > SECONDS_BETWEEN_LINES:
                printed = now
                left = tqdm.format_interval((now - started) * (total - done) / done)
                log.info(f"{label}: {done / total:.0%}, {left} left")
    return translations


def _chunks(sources: list[str], size: float) -> list[list[int]]:
    """Group the row numbers into chunks of about `size` characters.

    The rows are sorted by decreasing length, so that batches need little padding.
    """
    chunks: list[list[int]] = []
    filled = size
    for row in sorted(range(len(sources)), key=lambda row: -len(sources[row])):
        if filled >= size:
            chunks.append([])
            filled = 0
        chunks[-1].append(row)
        filled += len(sources[row])
    return chunks
