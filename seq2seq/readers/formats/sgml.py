"""The SGML of WMT's test sets up to 2020, and IWSLT's XML test sets and tagged training files.

They are seldom well-formed, since `&` and `<` stand bare in the text. So their few tags are found
by pattern, as the campaigns' own scripts find them.
"""

import html
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from seq2seq.errors import DataError, NotParallelError
from seq2seq.readers.files import File
from seq2seq.readers.lines import one_line
from seq2seq.readers.rows import Reading, Row
from seq2seq.readers.xml_units import declared_encoding

_START = re.compile(
    r"(<[?!][^>]*>\s*)*+<(mteval|srcset|refset|tstset|doc\s[^>]*docid|seg\s+id|url>http)", re.I
)
_TALK_START = re.compile(r"(<doc\s[^>]*>\s*)?<url>")
_TALK_METADATA = re.compile(
    r"</?(doc|url|keywords|speaker|talkid|reviewer|translator)[\s>].*|</?transcript>"
)
_TALK_TEXT = re.compile(r"</?(title|description)>")
_TAG = re.compile(r"<(/?)(srcset|refset|tstset|doc|seg)((?:\s[^<>]*)?)>", re.I)
_ATTRIBUTE = re.compile(r"""(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s/]+))""")
_ENTITY = re.compile(r"&#?\w+;")


class _Segment(NamedTuple):
    line: int
    text: str


class _Version(NamedTuple):
    """One text of a test set: its source, one of its references, or one system's output."""

    kind: str  # "srcset", "refset" or "tstset"
    author: str
    language: str | None


_Key = tuple[str, str, int]  # the ids of a document and a segment, and how often they have occurred
_Text = dict[_Key, _Segment]


def is_sgml(file: File) -> bool:
    """Tell whether `file` is a test set or a tagged training file."""
    return bool(_START.match(file.start()))


def has_segments(file: File) -> bool:
    """Tell whether `file` is a test set, whose text stands in numbered segments."""
    return is_sgml(file) and not _TALK_START.match(file.start())


def lines(file: File, reading: Reading, side: str | None) -> Iterator[str]:
    """Yield the text of a file without its markup.

    Args:
        file: A test set or a tagged training file.
        reading: How to read it.
        side: "source" or "reference", for a file that holds both.
    """
    if not has_segments(file):
        yield from _talk_lines(file, reading)
        return
    versions = _versions(file, reading)
    kinds = {version.kind for version in versions}
    if {"srcset", "refset"} <= kinds and side is None:
        raise both_sides_error(file)
    version = _choose(versions, "srcset" if side == "source" else "refset", file, reading)
    for segment in versions[version].values():
        yield segment.text


def rows(file: File, reading: Reading) -> Iterator[Row]:
    """Yield the rows of one file that holds both a source and a reference.

    Args:
        file: The test set.
        reading: How to read it.
    """
    versions = _versions(file, reading) if has_segments(file) else {}
    sources = [version for version in versions if version.kind == "srcset"]
    references = [version for version in versions if version.kind == "refset"]
    if not sources or not references:
        raise NotParallelError(
            f"{file} holds only one side of a corpus. Name it together with the other, "
            "as [source_file,target_file], or name their folder."
        )
    for reference in references:
        if order := reading.order([sources[0].language, reference.language], file):
            sides = (sources[0], reference)
            _count_others(versions, sides, reading)
            yield from _joined(versions[sides[order[0]]], versions[sides[order[1]]], file, file)
            return
    raise reading.other_languages([version.language for version in versions], file)


def aligned_rows(source: File, target: File, reading: Reading) -> Iterator[Row]:
    """Pair the segments of two files by their ids, since documents may stand in another order.

    Args:
        source: The file of originals.
        target: The file of translations.
        reading: How to read them.
    """
    texts = []
    for file, kind in ((source, "srcset"), (target, "refset")):
        versions = _versions(file, reading)
        texts.append(versions[_choose(versions, kind, file, reading)])
    return _joined(texts[0], texts[1], source, target)


def both_sides_error(file: File) -> DataError:
    """Return the error for a whole test set, `file`, where one of its sides is needed."""
    return DataError(
        f"{file} holds both sources and references, where the text of one language is needed. "
        "Give it as data.test."
    )


def _talk_lines(file: File, reading: Reading) -> Iterator[str]:
    for line in reading.lines(file):
        if _TALK_METADATA.fullmatch(line.strip()):
            reading.passed_over["lines of metadata about talks"] += 1
        else:
            yield _TALK_TEXT.sub("", line)


def _choose(versions: dict[_Version, _Text], kind: str, file: File, reading: Reading) -> _Version:
    """Take the first version of the `kind` asked for, or else the first that people wrote."""
    chosen = min(versions, key=lambda version: (version.kind != kind, version.kind == "tstset"))
    if len([version for version in versions if version.kind == chosen.kind]) > 1:
        reading.note(f"{file} holds several translations. The first, {chosen.author}, was read.")
    _count_others(versions, (chosen,), reading)
    return chosen


def _count_others(
    versions: dict[_Version, _Text], chosen: tuple[_Version, ...], reading: Reading
) -> None:
    for version, text in versions.items():
        if version not in chosen:
            reading.passed_over["segments of other references and systems"] += len(text)


def _joined(originals: _Text, translations: _Text, source: File, target: File) -> Iterator[Row]:
    for text, other_text, file in (
        (originals, translations, source),
        (translations, originals, target),
    ):
        for key, segment in text.items():
            if key not in other_text:
                raise DataError(
                    f"{file}, line {segment.line}: segment {key[1]} of document {key[0]} is "
                    f"missing on the other side. Check that {source} and {target} are one test set."
                )
    for key, segment in originals.items():
        yield Row(segment.line, segment.text, translations[key].text)


def _versions(file: File, reading: Reading) -> dict[_Version, _Text]:
    """Load a test set. They are small, and their documents come in any order."""
    content = "\n".join(reading.lines(file, declared_encoding(file)))
    versions: dict[_Version, _Text] = {}
    seen: Counter[tuple[_Version, str, str]] = Counter()
    kind = "srcset"
    of_set: dict[str, str] = {}
    of_document: dict[str, str] = {}
    for line, name, attributes, text in _elements(content, file):
        if name == "doc":
            of_document = attributes
        elif name != "seg":
            kind = name
            of_set = attributes
        else:
            language = of_set.get("srclang" if kind == "srcset" else "trglang")
            author = of_set.get("refid") or of_set.get("sysid") or of_document.get("sysid", "")
            version = _Version(kind, author, None if language == "any" else language)
            ids = (of_document.get("docid", ""), attributes.get("id", ""))
            seen[version, *ids] += 1
            versions.setdefault(version, {})[*ids, seen[version, *ids]] = _Segment(line, text)
    if not versions:
        raise NotParallelError(f"{file} has no <seg> elements. Name a file that holds text.")
    return versions


def _elements(content: str, file: File) -> Iterator[tuple[int, str, dict[str, str], str]]:
    """Yield the line, name and attributes of each start tag, with the text of a segment."""
    line = 1
    position = 0
    open_sets = 0
    tags = _TAG.finditer(content)
    for tag in tags:
        line += content.count("\n", position, tag.start())
        position = tag.start()
        name = tag[2].lower()
        if name.endswith("set"):
            open_sets += -1 if tag[1] else 1
        if tag[1]:
            continue
        text = ""
        if name == "seg" and not tag[3].endswith("/"):
            end = next(tags, None)
            if end is None or end[0].lower() != "</seg>":
                raise DataError(f"{file}, line {line} has a <seg> that is not closed. Add </seg>.")
            text = _ENTITY.sub(
                lambda match: html.unescape(match[0]), content[tag.end() : end.start()]
            )
        attributes = {key.lower(): "".join(value) for key, *value in _ATTRIBUTE.findall(tag[3])}
        yield line, name, attributes, one_line(text)
    if open_sets > 0:
        raise DataError(f"{file} ends before its closing tag. It may be cut off; fetch it again.")
