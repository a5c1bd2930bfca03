"""Choosing by its name how a file is translated."""

import logging
from collections.abc import Callable
from pathlib import Path

from seq2seq.documents.subtitles import translate_subtitles
from seq2seq.errors import ConfigError
from seq2seq.readers.files import File
from seq2seq.readers.locating import single_file
from seq2seq.readers.reading import read_lines
from seq2seq.readers.rows import Reading

log = logging.getLogger(__name__)

_KINDS = {".po": "a catalogue", ".pot": "a catalogue", ".srt": "SRT", ".vtt": "WebVTT"}


def is_document(path: str | None) -> bool:
    """Return whether `path` names a catalogue or subtitles, and not a file of plain lines."""
    return _kind(path) is not None


def check_same_kind(path: str, output: str | None) -> None:
    """Refuse an `output` that is named as another kind of document than `path` is."""
    if _kind(output) not in (None, _kind(path)):
        raise ConfigError(
            f"{path} is {_kind(path)}, and output={output} is named as {_kind(output)}. A document "
            "keeps its format when it is translated, so give both the same ending."
        )


def translate_document(
    path: str, encoding: str | None, target: str, translate: Callable[[list[str]], list[str]]
) -> list[str]:
    """Return the lines of the translated document.

    Args:
        path: A file for which `is_document` holds.
        encoding: That of the file, or None to detect it.
        target: The code of the language that `translate` writes.
        translate: Gives a translation for each text.
    """
    if _kind(path) == _KINDS[".po"]:
        # Imported here so that translating plain lines does not wait for them.
        from seq2seq.documents.catalogues import translate_catalogue
        from seq2seq.readers.formats.catalogue import read_po

        reading = Reading(encoding=encoding)
        catalogue = read_po(single_file(path), reading)
        for note in reading.notes:
            log.warning(note)
        lines, summary = translate_catalogue(catalogue, path, target, translate)
    else:
        original = list(read_lines(path, encoding, keep_tabs=True))
        lines, summary = translate_subtitles(original, path, translate)
    log.info(summary)
    return lines


def _kind(path: str | None) -> str | None:
    return _KINDS.get(Path(File(Path(path)).name).suffix) if path else None
