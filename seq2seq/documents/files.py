"""Choosing by its name how a file is translated."""

import logging
from collections.abc import Callable
from pathlib import Path

from seq2seq.documents.subtitles import translate_subtitles
from seq2seq.errors import ConfigError
from seq2seq.readers.files import File, single_file
from seq2seq.readers.reading import read_lines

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


def is_catalogue(path: str | None) -> bool:
    """Return whether `path` names a PO or POT file."""
    return _kind(path) == _KINDS[".po"]


def translate_document(
    path: str,
    encoding: str | None,
    languages: tuple[str, str],
    translate: Callable[[list[str]], list[str]],
    existing: Path | None = None,
) -> list[str]:
    """Return the lines of the translated document.

    Args:
        path: A file for which `is_document` holds.
        encoding: That of the file, or None to detect it.
        languages: The codes of the languages that `translate` reads and writes.
        translate: Gives a translation for each text.
        existing: A catalogue that the result will replace, and so must include.
    """
    if is_catalogue(path):
        # Imported here so that translating plain lines does not wait for it.
        from seq2seq.documents.catalogues import merge, read_catalogue, translate_catalogue

        catalogue = read_catalogue(single_file(path), encoding, *languages)
        if existing:
            added = catalogue
            catalogue = read_catalogue(File(existing), None, *languages)
            merge(catalogue, added)
            log.info(f"Merging into {existing}, whose entries are all kept.")
        name = str(existing or path)
        lines, summary = translate_catalogue(catalogue, name, languages[1], translate)
    else:
        original = list(read_lines(path, encoding))
        lines, summary = translate_subtitles(original, path, translate)
    log.info(summary)
    return lines


def _kind(path: str | None) -> str | None:
    return _KINDS.get(Path(File(Path(path)).name).suffix) if path else None
