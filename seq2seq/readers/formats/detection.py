"""Recognising a file's format, and handing the file to the reader for it."""

import re
from collections.abc import Iterator
from importlib import import_module

from seq2seq.errors import DataError, NotParallelError
from seq2seq.readers import archives, names
from seq2seq.readers.files import File
from seq2seq.readers.formats import delimited, sgml
from seq2seq.readers.rows import Reading, Row

# Each format is named for its module, which is imported only when a file needs it.
_BINARY_SIGNATURES = {
    rb"PK\x03\x04": "workbook",
    rb"PAR1(\x15|\Z)": "parquet",
    rb"\xde\x12\x04\x95|\x95\x04\x12\xde": "catalogue",
}
_ROOT_ELEMENTS = {"tmx": "tmx", "xliff": "xliff", "dataset": "wmt_xml"}
_SUFFIXES = {
    r"\.tmx$": "tmx",
    r"\.(xlf|\w*xliff)$": "xliff",
    r"\.po$": "catalogue",
    r"\.(json|jsonl|ndjson)$": "json_records",
    r"\.parquet$": "parquet",
    r"\.(tsv|csv)$": "delimited",
}
_UNSUPPORTED = {
    rb"\xd0\xcf\x11\xe0": "an old Excel or Word file. Save it as .xlsx or CSV",
    rb"%PDF-\d": "a PDF. Export its pairs as TSV or CSV",
    archives.TAR_SIGNATURE: "a tar archive inside another archive. Unpack the outer one",
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "compressed with zstd, 7z or RAR. Unpack it",
}
_ROOT = re.compile(r"(?:<\?.*?\?>\s*|<!--.*?-->\s*|<![^>]*>\s*)*+<(?:\w+:)?(\w+)[\s>]", re.DOTALL)
_JSON_START = re.compile(r'(\[\s*)?\{\s*"[^"\t]*"\s*:|\[\s*\[\s*"')
_PO_START = re.compile(r'(#.*\s+)*+msg(id|ctxt) "')


def rows(file: File, reading: Reading) -> Iterator[Row]:
    """Yield the rows of a file that holds both sides.

    Args:
        file: The file, in any supported format.
        reading: How to read it.
    """
    reader = import_module(f"seq2seq.readers.formats.{_format_of(file)}")
    yield from reader.rows(file, reading)


def rows_among_others(file: File, reading: Reading) -> Iterator[Row]:
    """Like `rows`, for a file that was found in a folder and may be no corpus at all.

    Such a file raises `NotParallelError` before its first row. Damage to a file whose suffix is
    that of a corpus stays an error of its own, so that no part of a corpus is lost.

    Args:
        file: The file.
        reading: How to read it.
    """
    if names.is_tooling(file):
        raise NotParallelError(f"{file} is not a corpus, judging by its name.")
    found = rows(file, reading)
    try:
        first = next(found, None)
    except DataError as error:
        if names.may_be_corpus(file):
            raise
        raise NotParallelError(str(error)) from error
    if first is not None:
        yield first
        yield from found


def has_both_sides(file: File, reading: Reading) -> bool:
    """Tell whether a file is a table or holds pairs, rather than the text of one language.

    Args:
        file: The file. A pipe cannot be examined, and is taken to be text.
        reading: Gives the encoding.
    """
    if file.is_pipe:
        return False
    format_name = _format_of(file)
    if format_name == "delimited":
        return delimited.is_table(file, reading)
    return format_name != "sgml"


def segment_lines(file: File, reading: Reading, side: str | None) -> list[str] | None:
    """Return the segments of a WMT or IWSLT file, or None for any other file.

    Args:
        file: The file.
        reading: Gives the encoding, and collects warnings.
        side: "source" or "reference", for a file that holds both.
    """
    if sgml.is_sgml(file):
        return list(sgml.lines(file, reading, side))
    if _root_element(file) == "dataset" and re.search(r"<doc[\s>]", file.start()):
        from seq2seq.readers.formats import wmt_xml

        return wmt_xml.lines(file, reading, side)
    return None


def _format_of(file: File) -> str:
    head = file.head()
    for signature, format_name in _BINARY_SIGNATURES.items():
        if re.match(signature, head):
            return format_name
    for signature, description in _UNSUPPORTED.items():
        if re.match(signature, head):
            raise NotParallelError(f"{file} is {description}.")
    if sgml.is_sgml(file):
        return "sgml"
    if format_name := _ROOT_ELEMENTS.get(_root_element(file), ""):
        return format_name
    for suffix, format_name in _SUFFIXES.items():
        if re.search(suffix, file.name):
            return format_name
    start = file.start()
    if start.startswith(("<?xml ", "<!DOCTYPE tmx")) or file.name.endswith(".xml"):
        return "tmx"  # which reports the file if it finds no units
    if _JSON_START.match(start):
        return "json_records"
    return "catalogue" if _PO_START.match(start) else "delimited"


def _root_element(file: File) -> str:
    match = _ROOT.match(file.start())
    return match[1].lower() if match else ""
