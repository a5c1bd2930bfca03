"""Translation memories in TMX. Entities are refused and a DTD is never fetched."""

from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from seq2seq.errors import DataError, NotParallelError
from seq2seq.readers.columns import named_columns
from seq2seq.readers.files import CHUNK, File
from seq2seq.readers.limits import MAX_LINE
from seq2seq.readers.lines import decode, one_line
from seq2seq.readers.rows import Reading, Row
from seq2seq.text import languages

_NATIVE_CODE = {"bpt", "ept", "it", "ph", "ut"}  # these hold the original file's markup, not text
_LANG = "{http://www.w3.org/XML/1998/namespace}lang"

Unit = tuple[int, dict[str, str]]  # a line number, and the segment in each language


def rows(file: File, reading: Reading) -> Iterator[Row]:
    seen: set[str] = set()
    complete = False
    for line, segments in _units(file, reading):
        seen.update(segments)
        if not (reading.source and reading.target):
            named_columns(list(segments), file, reading)
        wanted = reading.columns or (reading.source, reading.target)
        row = Row(line, _segment(segments, wanted[0]), _segment(segments, wanted[1]))
        complete = complete or bool(row.source and row.target)
        yield row
    if not complete:
        raise NotParallelError(
            f"{file} has no unit with both {reading.source} and {reading.target}; its languages "
            f"are: {', '.join(sorted(seen)) or 'none'}. Set data.source and data.target to two."
        )


def _segment(segments: dict[str, str], code: str | None) -> str:
    if code is None:
        return ""
    similar = (text for label, text in segments.items() if languages.names(label, code))
    return segments.get(code.casefold()) or next(similar, "")


def _units(file: File, reading: Reading) -> Iterator[Unit]:
    collector = _Collector(file)
    chunks: Iterable[bytes | str] = file.chunks()  # XML declares its own encoding
    if reading.encoding:
        chunks = decode(file.chunks(), str(file), reading.encoding, reading.note)
    try:
        for number, chunk in enumerate(chunks):
            collector.feed(chunk if number else _from_first_tag(chunk))
            yield from collector.units
            collector.units.clear()
        collector.parser.close()
        yield from collector.units
    except DefusedXmlException as error:
        raise DataError(
            f"{file}, line {collector.line} declares an XML entity, which could expand without "
            "bound or name another file. Remove the declaration, and write its text out."
        ) from error
    except (ParseError, ValueError, LookupError) as error:
        raise DataError(
            f"{file} is not well-formed XML: {error}. Export it again, or set data.encoding."
        ) from error


def _from_first_tag(chunk: bytes | str) -> bytes | str:
    return chunk if isinstance(chunk, bytes) and b"\0" in chunk else chunk.lstrip()


class _Collector:
    """Receives the parser's events and gathers finished units."""

    def __init__(self, file: File) -> None:
        self.file = file
        self.parser = DefusedXMLParser(target=self)
        self._expat = self.parser.parser
        self.units: list[Unit] = []
        self._unit: Unit = (0, {})
        self._language = ""
        self._text: str | None = None  # None outside a segment
        self._code_depth = 0
        self._since_tag = 0

    @property
    def line(self) -> int:
        return int(self._expat.CurrentLineNumber)

    def feed(self, chunk: bytes | str) -> None:
        self._since_tag += len(chunk)
        self.parser.feed(chunk)
        if self._since_tag > 4 * MAX_LINE + CHUNK:
            raise self._too_long()

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        tag, self._since_tag = tag.rpartition("}")[2].lower(), 0
        if tag == "tu":
            self._unit = (self.line, {})
        elif tag == "tuv":
            self._language = (attributes.get(_LANG) or attributes.get("lang", "")).casefold()
        elif tag == "seg":
            self._text = ""
        self._code_depth += tag in _NATIVE_CODE

    def data(self, text: str) -> None:
        if self._text is not None and not self._code_depth:
            self._text += text
            if len(self._text) > MAX_LINE:
                raise self._too_long()

    def end(self, tag: str) -> None:
        tag = tag.rpartition("}")[2].lower()
        self._code_depth -= tag in _NATIVE_CODE
        if tag == "seg":
            self._unit[1].setdefault(self._language, one_line(self._text or ""))
            self._text = None
        elif tag == "tu":
            self.units.append(self._unit)

    def _too_long(self) -> DataError:
        return DataError(
            f"{self.file}, line {self.line} has an element longer than {MAX_LINE:,} characters. "
            "Put one sentence or paragraph in each segment."
        )
