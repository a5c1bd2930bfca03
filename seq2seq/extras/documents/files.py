"""Translating a whole file: read it, pass it to the module for its format, and keep its line ends.

Each format's module is imported only when it is needed, so that translating plain lines starts
quickly.
"""

import logging
from pathlib import Path

from seq2seq.errors import ConfigError, DataError
from seq2seq.extras.documents.kinds import Kind, kind_named
from seq2seq.extras.documents.passages import Translate
from seq2seq.readers.decoding import Decoder
from seq2seq.readers.files import File, single_file

log = logging.getLogger(__name__)


def check_same_kind(path: str, kind: Kind, output: str | None) -> None:
    """Raise an error if the suffix of `output` is that of another kind of document than `kind`."""
    if kind_named(output) not in (None, kind):
        raise ConfigError(
            f"{path} is {kind}, and output={output} is named as {kind_named(output)}. A document "
            "keeps its format when it is translated, so give both the same ending."
        )


def translate_document(
    path: str,
    kind: Kind,
    encoding: str | None,
    languages: tuple[str, str],
    translate: Translate,
    existing: Path | None = None,
) -> str:
    """Return the translated document.

    Args:
        encoding: The file's encoding, or None to detect it.
        languages: The codes of the languages that `translate` reads and writes.
        translate: Returns a translation for each text in a list.
        existing: A catalogue that the result will overwrite. Its entries are merged in.
    """
    file = single_file(path)
    if kind is Kind.CATALOGUE:
        text = _catalogue(file, encoding, languages, translate, existing)
    elif kind is Kind.HTML:
        from seq2seq.extras.documents.html import declared_encoding, translate_html

        page = _read(file, encoding, declared_encoding(file.start))
        text = translate_html(page, path, *languages, translate)
    elif kind is Kind.MARKDOWN:
        from seq2seq.extras.documents.markdown import translate_markdown

        text = translate_markdown(_read(file, encoding), path, *languages, translate)
    else:
        from seq2seq.extras.documents.subtitles import translate_subtitles

        text = translate_subtitles(_read(file, encoding), path, translate)
    first_line = (File(existing) if existing else file).head.replace(b"\0", b"").partition(b"\n")
    return text.replace("\n", "\r\n") if first_line[0].endswith(b"\r") and first_line[1] else text


def _read(file: File, encoding: str | None, declared: str | None = None) -> str:
    """Return the text of `file`, with every line ending converted to a line feed."""
    text = "".join(Decoder(encoding, log.warning).text(file, declared))
    if "\0" in text:
        raise DataError(f"{file} holds a NUL byte, so it is not text. Save it as UTF-8 text.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _catalogue(
    file: File,
    encoding: str | None,
    languages: tuple[str, str],
    translate: Translate,
    existing: Path | None,
) -> str:
    from seq2seq.extras.documents.catalogues import merge, read_catalogue, translate_catalogue

    catalogue = read_catalogue(file, encoding, *languages)
    if existing:
        added = catalogue
        catalogue = read_catalogue(File(existing), None, *languages)
        merge(catalogue, added)
        log.info(f"Merging into {existing}, whose entries are all kept.")
    translate_catalogue(catalogue, str(existing or file), languages[1], translate)
    return str(catalogue)
