"""The SGML of WMT's test sets up to 2020, and IWSLT's XML test sets and tagged training files.

They are seldom well-formed, since `&` and `<` stand bare in the text. So their few tags are found
with regular expressions, as the scripts of those campaigns do.
"""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial

from seq2seq.errors import DataError, NotParallelError
from seq2seq.readers.decoding import Decoder
from seq2seq.readers.files import File
from seq2seq.readers.formats import declared_encoding
from seq2seq.readers.lines import one_line
from seq2seq.readers.tables import Record, Skipped, Table

_TALK_START = re.compile(r"(<doc\s[^>]*>\s*)?<url>")
_TALK_METADATA = re.compile(
    r"</?(doc|url|keywords|speaker|talkid|reviewer|translator)[\s>].*|</?transcript>"
)
_TALK_TEXT = re.compile(r"</?(title|description)>")
_TAG = re.compile(r"<(/?)(srcset|refset|tstset|doc|seg)((?:\s[^<>]*)?)>", re.I)
_ATTRIBUTE = re.compile(r"""(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s/]+))""")
_ENTITY = re.compile(r"&#?\w+;")
_KINDS = ("srcset", "refset")  # the elements that hold the source and the target

_Version = tuple[str, str, str | None]  # a text's kind of set, its author and its language
# The line number and text of each segment. The key is the document's id, the segment's id, and a
# count that tells repeats of those ids apart.
_Segments = dict[tuple[str, str, int], tuple[int, str]]


def tables(file: File, decoder: Decoder) -> list[Table]:
    """Return the source of `file` with its first reference, if it has both."""
    versions = _versions(file, decoder) if has_segments(file) else {}
    if not set(_KINDS) <= {kind for kind, _, _ in versions}:
        raise NotParallelError(
            f"{file} holds only one side of a corpus. Name it together with the other, "
            "as [source_file,target_file], or name their folder."
        )
    tags = [_first(versions, side)[2] for side in (0, 1)]
    records = partial(aligned_records, file, file, decoder)
    return [Table((file,), records, header=["source", "target"], tags=tags)]


def has_segments(file: File) -> bool:
    """Return whether the SGML `file` is a test set, whose text stands in numbered segments."""
    return not _TALK_START.match(file.start)


def aligned_records(source: File, target: File, decoder: Decoder) -> Iterator[Record]:
    """Pair the segments of two files by their ids, since documents may stand in another order."""
    versions = {file: _versions(file, decoder) for file in (source, target)}
    originals = versions[source].pop(_first(versions[source], 0))
    translations = versions[target].pop(_first(versions[target], 1))
    sides = ((source, originals, translations), (target, translations, originals))
    for file, segments, other in sides:
        for key, (line, _) in segments.items():
            if key not in other:
                raise DataError(
                    f"{file}, line {line}: segment {key[1]} of document {key[0]} is missing on "
                    "the other side. Check that the two sides are of one test set."
                )
    yield from ((line, [text, translations[key][1]]) for key, (line, text) in originals.items())
    for unused in versions[target].values():
        yield from ((line, Skipped("segments of other references")) for line, _ in unused.values())


def lines(file: File, decoder: Decoder, side: int) -> Iterator[str | Skipped]:
    """Yield the text of `file` without markup. If it has both sides, `side` 0 is the source."""
    if has_segments(file):
        versions = _versions(file, decoder)
        yield from (text for _, text in versions[_first(versions, side)].values())
        return
    for line in decoder.lines(file):
        is_metadata = _TALK_METADATA.fullmatch(line.strip())
        yield Skipped("lines of metadata about talks") if is_metadata else _TALK_TEXT.sub("", line)


def _first(versions: dict[_Version, _Segments], side: int) -> _Version:
    """Return the first version for that `side`, or else the first that is not a system's output."""
    return min(versions, key=lambda version: (version[0] != _KINDS[side], version[0] == "tstset"))


def _versions(file: File, decoder: Decoder) -> dict[_Version, _Segments]:
    """Load a test set: its source, its references and the output of any systems."""
    content = "\n".join(decoder.lines(file, declared_encoding(file)))
    versions: dict[_Version, _Segments] = defaultdict(dict)
    seen: Counter[tuple[_Version, str, str]] = Counter()
    attributes: dict[str, dict[str, str]] = defaultdict(dict)  # of the latest tag with each name
    kind, line, position, is_open = "srcset", 1, 0, False
    tags = _TAG.finditer(content)
    for tag in tags:
        line += content.count("\n", position, tag.start())
        position = tag.start()
        name = tag[2].lower()
        attributes[name] = {
            key.lower(): "".join(value) for key, *value in _ATTRIBUTE.findall(tag[3])
        }
        if name.endswith("set"):
            kind, is_open = name, not tag[1]
        if name != "seg" or tag[1]:
            continue
        end = tag if tag[3].endswith("/") else next(tags, None)
        if end is None or (end is not tag and end[0].lower() != "</seg>"):
            raise DataError(f"{file}, line {line} has a <seg> that is not closed. Add </seg>.")
        text = _ENTITY.sub(
            lambda entity: html.unescape(entity[0]), content[tag.end() : end.start()]
        )
        inherited = attributes["doc"] | attributes[kind]
        language = inherited.get("srclang" if kind == "srcset" else "trglang", "any")
        author = inherited.get("refid") or inherited.get("sysid", "")
        version = (kind, author, None if language == "any" else language)
        ids = (inherited.get("docid", ""), attributes["seg"].get("id", ""))
        seen[version, *ids] += 1
        versions[version][*ids, seen[version, *ids]] = (line, one_line(text))
    if is_open:
        raise DataError(f"{file} ends before its closing tag. It may be cut off; fetch it again.")
    if not versions:
        raise NotParallelError(f"{file} has no <seg> elements. Name a file that holds text.")
    return versions
