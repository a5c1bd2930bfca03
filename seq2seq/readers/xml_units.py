"""Streaming the units of an XML file. Entities are refused, and a DTD is never fetched."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from seq2seq.errors import DataError
from seq2seq.readers.decoding import decode
from seq2seq.readers.files import CHUNK, File
from seq2seq.readers.limits import MAX_DEPTH, MAX_LINE, too_long
from seq2seq.readers.rows import Reading

_DECLARATION = re.compile(r"""<\?xml[^>]*\sencoding\s*=\s*["']([\w.:-]+)""")


class Unit(NamedTuple):
    """An element with all that it holds. Names have no namespace, and tags are in lower case."""

    line: int
    element: Element
    ancestors: tuple[Element, ...]  # from the root down, with their attributes only


def declared_encoding(file: File) -> str | None:
    """Return the encoding in the XML declaration of `file`, if it can be true."""
    match = _DECLARATION.match(file.start())
    return match[1] if match and b"\0" not in file.head() else None


def units(file: File, reading: Reading, tags: Collection[str]) -> Iterator[Unit]:
    """Yield the elements with certain tags, keeping nothing else in memory.

    Args:
        file: The XML file.
        reading: Gives the encoding, and collects warnings.
        tags: The tags of the elements to yield.
    """
    collector = _Collector(file, tags)
    # The parser is given text, because it cannot decode Shift JIS or GB 18030 itself.
    texts = decode(
        file.chunks(), str(file), reading.encoding, reading.note, declared_encoding(file)
    )
    try:
        for number, text in enumerate(texts):
            collector.feed(text if number else text.lstrip())
            yield from collector.take_units()
        collector.parser.close()
        yield from collector.take_units()
    except DefusedXmlException as error:
        raise DataError(
            f"{file}, line {collector.line} declares an XML entity, which could expand without "
            "bound or name another file. Remove the declaration, and write its text out."
        ) from error
    except (ParseError, ValueError) as error:
        raise DataError(
            f"{file} is not well-formed XML: {error}. Export it again, or set data.encoding."
        ) from error


class _Collector:
    """Receives the parser's events and builds the units."""

    def __init__(self, file: File, tags: Collection[str]) -> None:
        self.parser = DefusedXMLParser(target=self)
        self._expat = self.parser.parser
        self._file = file
        self._tags = tags
        self._finished: list[Unit] = []
        self._ancestors: list[Element] = []
        self._builder = TreeBuilder()
        self._unit_line = 0
        self._depth_in_unit = 0
        self._text_length = 0  # since the last tag
        self._unparsed_length = 0  # since the last event

    @property
    def line(self) -> int:
        return int(self._expat.CurrentLineNumber)

    def feed(self, text: str) -> None:
        self._unparsed_length += len(text)
        self.parser.feed(text)
        if self._unparsed_length > MAX_LINE + CHUNK:  # the parser holds on to an unfinished tag
            raise too_long(self._file, self.line)

    def take_units(self) -> list[Unit]:
        finished = self._finished
        self._finished = []
        return finished

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._text_length = 0
        self._unparsed_length = 0
        if len(self._ancestors) + self._depth_in_unit >= MAX_DEPTH:
            raise DataError(
                f"{self._file}, line {self.line} nests XML more than {MAX_DEPTH} deep. "
                "Export it again with less markup."
            )
        tag = _local(tag).lower()
        attributes = {_local(name): value for name, value in attributes.items()}
        if not self._depth_in_unit:
            if tag not in self._tags:
                self._ancestors.append(Element(tag, attributes))
                return
            self._builder = TreeBuilder()
            self._unit_line = self.line
        self._builder.start(tag, attributes)
        self._depth_in_unit += 1

    def data(self, text: str) -> None:
        self._unparsed_length = 0
        if self._depth_in_unit:
            self._text_length += len(text)
            if self._text_length > MAX_LINE:
                raise too_long(self._file, self.line)
            self._builder.data(text)

    def end(self, tag: str) -> None:
        self._text_length = 0
        if not self._depth_in_unit:
            self._ancestors.pop()
            return
        element = self._builder.end(_local(tag).lower())
        self._depth_in_unit -= 1
        if not self._depth_in_unit:
            self._finished.append(Unit(self._unit_line, element, tuple(self._ancestors)))


def _local(name: str) -> str:
    return name.rpartition("}")[2]
