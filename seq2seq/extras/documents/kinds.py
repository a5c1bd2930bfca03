"""Detecting the kind of an input file, so that a structured file is not read as plain lines."""

import re
from enum import StrEnum
from pathlib import Path

from seq2seq.errors import DataError
from seq2seq.readers.files import File, single_file
from seq2seq.readers.formats import is_sgml


class Kind(StrEnum):
    """The kinds of document that can be translated. The values are used in messages."""

    CATALOGUE = "a catalogue"
    SRT = "SRT"
    VTT = "WebVTT"
    MARKDOWN = "Markdown"
    HTML = "HTML"


# The suffixes of templates whose code is between delimiters. The preceding suffix, as in
# `.html.erb`, tells what the template produces.
_TEMPLATES = "j2|jinja2?|twig|liquid|njk|hbs|handlebars|mustache|[eh]?eex|erb|ejs|tm?pl|ftlh?"
_SUFFIXES = {
    Kind.CATALOGUE: "pot?",
    Kind.SRT: "srt",
    Kind.VTT: "vtt",
    Kind.MARKDOWN: rf"(md|markdown|mdown|mkd)(\.({_TEMPLATES}))?",
    Kind.HTML: rf"x?html?(\.({_TEMPLATES}))?",
}
_START_PATTERNS = {
    Kind.CATALOGUE: r'(#.*\s+)*+msg(id|ctxt) "',
    Kind.SRT: r"\d+\s+\d+:\d\d:\d\d[,.]\d+ *-->",
    Kind.VTT: r"WEBVTT\b",
    Kind.HTML: r"(?is)(<\?xml.*?\?>\s*|<!--.*?-->\s*)*+<(!doctype\s+html|html[\s>])",
}


def _through_po(tool: str) -> str:
    return f"Turn it into PO with {tool}, translate and review that, and convert it back."


def _toolkit(command: str) -> str:
    return _through_po(f"{command} (pip install translate-toolkit)")


_UNDELIMITED = "a template that mixes code with its text"
# For each unsupported format: its suffixes, a pattern for the start of its files if that is
# distinctive, and advice for the user.
# Suffixes such as .ts and .pl are left out, since they are also the codes of languages.
_UNSUPPORTED = {
    "XLIFF": (r"xlf|\w*xliff", r"(<[?!][^>]*>\s*)*+<xliff\b", _toolkit("xliff2po")),
    "an OpenDocument file": ("od[tspg]", None, _toolkit("odf2xliff and then xliff2po")),
    "an Office file or an e-book": (
        "(doc|xls|ppt)[xm]?|rtf|epub|idml",
        r"\{\\rtf|PK\x03\x04(?s:.*)(\[Content_Types\]|_rels/)",
        _through_po("Okapi's `tikal -x` and then xliff2po"),
    ),
    "a file of records": (
        "tmx|parquet|jsonl|ndjson",
        None,
        "Save its texts as plain lines, or score its pairs with `evaluate data.test=`.",
    ),
    "a PDF": ("pdf", r"%PDF-\d", "Extract its text with pdftotext, and translate that."),
    "JSON": (
        "json[c5]?|ipynb",
        r'(\[\s*)?\{\s*"[^"\n]*"\s*:|\[\s*"[^"\n]*"\s*,\s*"',
        _toolkit("json2po"),
    ),
    "YAML": ("ya?ml", r"%YAML ", _toolkit("yaml2po")),
    "TOML": ("toml", None, _toolkit("toml2po")),
    "an INI file": ("ini", None, _toolkit("ini2po")),
    "a file of properties": ("properties|strings", None, _toolkit("prop2po")),
    "a .NET resource": ("res[xw]", None, _toolkit("resx2po")),
    "a Qt catalogue": (None, r"(<[?!][^>]*>\s*)*+<TS\b", _toolkit("ts2po")),
    "an Android resource": (None, r"(<[?!][^>]*>\s*)*+<resources\b", _toolkit("android2po")),
    "XML": ("xml|svg|dita", r"<\?xml\s", _through_po("itstool")),
    "marked-up text": ("tex|adoc|asciidoc|texi", r"\\documentclass\b", _through_po("po4a")),
    "reStructuredText": ("rst", None, _through_po("`sphinx-build -b gettext`")),
    "source code": ("php|py|[jt]sx|js|vue|mdx", r"<\?php", _through_po("xgettext")),
    "a template": (
        f"{_TEMPLATES}|phtml|jspx?|as[pc]x|asp|gohtml",
        None,
        "If it produces HTML or Markdown, translate a copy whose name ends in .html or .md.",
    ),
    _UNDELIMITED: (
        r"cshtml|vbhtml|razor|blade\.php|svelte|astro|vm|haml|pug|jade|slim",
        None,
        "Move its texts into a catalogue, and translate that.",
    ),
    "subtitles that are not SRT or WebVTT": (
        "ass|ssa|sbv|ttml",
        r"\[Script Info\]",
        _toolkit("sub2po"),
    ),
    "a table": ("csv", None, _toolkit("csv2po") + " Or save one column as plain text."),
    "a compiled catalogue": ("gmo", r"\x12\x04|\x04\x12", _through_po("msgunfmt")),
}


def kind_of(path: str | None) -> Kind | None:
    """Return the kind of the file at `path`. None means plain lines, as standard input always is.

    Raises:
        DataError: If the file has a structured format that cannot be translated.
    """
    if path is None or path == "-":
        return None
    if Path(path).is_file() and File(Path(path)).head.startswith(b"PK"):
        # Office files are ZIP files. Refuse them before `single_file` opens them as archives.
        _check_supported(File(Path(path)), by_start=False)
    file = single_file(path)
    if kind := kind_named(file.name):
        return kind
    if is_sgml(file) or re.search(r"<dataset[\s>]", file.start):  # a test set, read as lines
        return None
    kind = next(
        (kind for kind, start in _START_PATTERNS.items() if re.match(start, file.start)), None
    )
    if kind is None or _has_suffix(file, _UNSUPPORTED[_UNDELIMITED][0]):
        _check_supported(file, by_start=True)
    return kind


def kind_named(path: str | None) -> Kind | None:
    """Return the kind that the suffix of `path` stands for."""
    file = File(Path(path or ""))
    return next((kind for kind in _SUFFIXES if _has_suffix(file, _SUFFIXES[kind])), None)


def _has_suffix(file: File, suffixes: str | None) -> bool:
    return bool(suffixes and re.search(rf"\.({suffixes})$", file.name))


def _check_supported(file: File, *, by_start: bool) -> None:
    """Raise an error if the suffix or (`by_start`) the start of `file` shows another format."""
    for description, (suffixes, start, advice) in _UNSUPPORTED.items():
        if _has_suffix(file, suffixes) or (by_start and start and re.match(start, file.start)):
            raise DataError(
                f"{file} is {description}, which `translate` would corrupt. {advice}\n"
                "If it is really plain text, give it on standard input."
            )
