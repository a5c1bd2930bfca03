"""Recognising a file's format. Each format's module has a function `tables(file, decoder)`."""

import re
from importlib import import_module

from seq2seq.errors import NotParallelError
from seq2seq.readers.decoding import Decoder
from seq2seq.readers.files import TAR_SIGNATURE, File
from seq2seq.readers.tables import Table

_SIGNATURES = {
    rb"PK\x03\x04": "workbook",
    rb"PAR1(\x15|\Z)": "parquet",
    rb"\xde\x12\x04\x95|\x95\x04\x12\xde": "catalogue",
}
_UNSUPPORTED = {
    rb"\xd0\xcf\x11\xe0": "an old Excel or Word file. Save it as .xlsx or CSV",
    rb"%PDF-\d": "a PDF. Export its pairs as TSV or CSV",
    TAR_SIGNATURE: "a tar archive inside another archive. Unpack the outer one",
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "compressed with zstd, 7z or RAR. Unpack it",
}
_PROLOGUE = r"(?s:<\?.*?\?>\s*|<!--.*?-->\s*|<![^>]*>\s*)*+"
# A root element is better evidence than a suffix, and a suffix is better than any other start of
# the text.
_SGML = rf"{_PROLOGUE}<(mteval|srcset|refset|tstset|doc\s[^>]*docid|seg\s+id|url>http)"
_ROOT_ELEMENTS = {
    "sgml": _SGML,
    "xml_formats": rf"{_PROLOGUE}<(\w+:)?(tmx|xliff|dataset)[\s>]",
}
_SUFFIXES = {
    "xml_formats": r"\.(tmx|xlf|\w*xliff|xml)$",
    "catalogue": r"\.po$",
    "records": r"\.(json|jsonl|ndjson)$",
    "parquet": r"\.parquet$",
    "delimited": r"\.(tsv|csv)$",
}
_STARTS = {
    "xml_formats": r"<\?xml |<!DOCTYPE tmx",
    "records": r'(\[\s*)?\{\s*"[^"\t]*"\s*:|\[\s*\[\s*"',
    "catalogue": r'(#.*\s+)*+msg(id|ctxt) "',
}


def tables_in(file: File, decoder: Decoder) -> list[Table]:
    """Return the tables in `file`. A format's module is imported only when a file needs it."""
    tables: list[Table] = import_module(f"{__name__}.{format_of(file)}").tables(file, decoder)
    return tables


def format_of(file: File) -> str:
    """Return the name of the module that reads `file`."""
    for signature, name in _SIGNATURES.items():
        if re.match(signature, file.head):
            return name
    for signature, description in _UNSUPPORTED.items():
        if re.match(signature, file.head):
            raise NotParallelError(f"{file} is {description}.")
    names = [name for name, root in _ROOT_ELEMENTS.items() if re.match(root, file.start, re.I)]
    names += [name for name, suffix in _SUFFIXES.items() if re.search(suffix, file.name)]
    names += [name for name, start in _STARTS.items() if re.match(start, file.start)]
    return names[0] if names else "delimited"


def is_sgml(file: File) -> bool:
    """Return whether `file` is a test set in SGML, or one of IWSLT's tagged training files."""
    return bool(re.match(_SGML, file.start, re.I))


def declared_encoding(file: File) -> str | None:
    """Return the encoding in the XML declaration of `file`, if it has one."""
    match = re.match(r"""<\?xml[^>]*\sencoding\s*=\s*["']([\w.:-]+)""", file.start)
    return match[1] if match else None
