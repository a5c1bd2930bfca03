"""Finding what must reach the translation as it is: glossary terms, numbers, links and the like."""

import os
from collections.abc import Mapping
from typing import NamedTuple

import regex

from seq2seq.errors import DataError
from seq2seq.readers.reading import read_pairs
from seq2seq.text.languages import UNSPACED
from seq2seq.text.normalization import normalize
from seq2seq.text.vocabulary import Vocabulary

WORD_PART = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]"  # of a word, in a script that has spaces
_IS_PART = regex.compile(WORD_PART, regex.V1)
_UNIT = regex.compile(rf"{WORD_PART}+|\X", regex.V1)
_PATTERNS = regex.compile(
    rf"""
    (?P<name>
        (?: \b[a-zA-Z][a-zA-Z+]{{1,9}}:// | \bwww\. )
        [^\s<>"{UNSPACED}]* [^\s<>".,;:!?)\]»”'{UNSPACED}]
      | (?<![\w.+-]) [\w.+-]{{1,64}} @ [A-Za-z0-9-]+ (?:\.[A-Za-z0-9-]+)+
      | \{{\{{ [^{{}}]{{1,80}} \}}\}} | \$? \{{ [^{{}}\s]{{0,80}} \}}
      | (?<!\d) % (?:\d+\$|\(\w+\))? [-+0]? \d* (?:\.\d+)? l? [sdif@] (?![a-z])
      | </? [a-zA-Z][^<>]{{0,80}} >
    )
    | (?P<number> (?<![A-Za-z\d]) \d+ (?:[.,:/-]\d+)* )
    """,
    regex.VERBOSE | regex.ASCII,
)
_MARK = regex.compile(r"\p{P}+")
_SYMBOLS = regex.compile(r"[^\p{L}\p{N}]+")

Glossary = Mapping[str, str] | str | os.PathLike[str]


class Span(NamedTuple):
    start: int
    end: int
    kind: str  # term, name, number, or mark (punctuation)
    output: str


def is_word_part(character: str) -> bool:
    return bool(_IS_PART.fullmatch(character))


class Terms:
    """A glossary. Source terms match whole words in any case, the longest first."""

    def __init__(self, glossary: Glossary, vocabulary: Vocabulary) -> None:
        pairs = (
            glossary.items()
            if isinstance(glossary, Mapping)
            else read_pairs(glossary, vocabulary.source, vocabulary.target)
        )
        self._outputs: dict[tuple[str, ...], str] = {}
        for source, target in pairs:
            words, target = units(normalize(source)), normalize(target)
            key = tuple(unit[0].casefold() for unit in words)
            if not key or not target:
                raise DataError(f"The glossary entry {source!r}: {target!r} has an empty side.")
            if self._outputs.setdefault(key, target) != target:
                raise DataError(
                    f"The glossary gives {source!r} both as {self._outputs[key]!r} and as "
                    f"{target!r}. Keep one."
                )
        self._sizes = sorted(set(map(len, self._outputs)), reverse=True)

    def find(self, text: str) -> list[Span]:
        words = units(text)
        keys = tuple(word[0].casefold() for word in words)
        return [
            Span(words[at].start(), words[at + size - 1].end(), "term", output)
            for size in self._sizes
            for at in range(len(words) - size + 1)
            if (output := self._outputs.get(keys[at : at + size]))
        ]


def units(text: str) -> list[regex.Match[str]]:
    """Runs of letters and digits, and each other character but the space."""
    return [unit for unit in _UNIT.finditer(text) if unit[0] != " "]


class Protector:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._form, lang = vocabulary.form, vocabulary.lang
        # A byte token does not count: it can spell a character, but the model never saw it.
        words = [word for word in lang.word2int if not regex.fullmatch("<0x[0-9A-F]{2}>", word)]
        self._alphabet = set(" ".join(map(lang.tokenizer.surface, words))) | {" "}

    def familiar(self, text: str) -> str:
        """`text`, with an apostrophe inside a word written as the model knows it."""
        for unknown, known in ("’'", "'’"):
            if unknown in text and unknown not in self._alphabet and known in self._alphabet:
                text = regex.sub(rf"(?<=\p{{L}}){unknown}(?=\p{{L}})", known, text)
        return text

    def find(self, text: str, terms: Terms | None, protect: bool) -> list[Span]:
        """The spans of `text`, in order. Where two overlap, links win, and then terms."""
        matches = _PATTERNS.finditer(text) if protect else ()
        found = [Span(*match.span(), str(match.lastgroup), match[0]) for match in matches]
        candidates = [
            *(span for span in found if span.kind == "name"),
            *(terms.find(text) if terms else ()),
            *(span for span in found if span.kind == "number"),
            *(self._unseen(text) if protect else ()),
        ]
        spans, taken = [], bytearray(len(text))
        for span in candidates:
            if not any(taken[span.start : span.end]):
                taken[span.start : span.end] = b"\1" * (span.end - span.start)
                spans.append(span)
        return sorted(spans)

    def _unseen(self, text: str) -> list[Span]:
        """Words that hold a character which the model never saw, and runs of such symbols."""
        spans: list[Span] = []
        if self._alphabet.issuperset(text):
            return spans
        for unit in filter(lambda unit: any(map(self._is_unseen, unit[0])), units(text)):
            start, kind = unit.start(), "mark" if _MARK.fullmatch(unit[0]) else "name"
            if spans and spans[-1].kind == kind and not text[spans[-1].end : start].strip():
                start = spans.pop().start
            spans.append(Span(start, unit.end(), kind, text[start : unit.end()]))
        return spans

    def _is_unseen(self, character: str) -> bool:
        if normalized := normalize(character, self._form):
            return not self._alphabet.issuperset(normalized)
        # The ascii form drops punctuation on purpose, but not other scripts or emoji.
        return not character.isascii() and not _MARK.fullmatch(character)


def detach_symbols(text: str, spans: list[Span]) -> tuple[str, str, str]:
    """Cut protected symbols, such as an emoji, off both ends: the model need not see those."""
    start, end = 0, len(text)
    for span in spans:
        if _is_symbol(span) and not text[start : span.start].strip():
            start = span.end + (text[span.end : span.end + 1] == " ")
    for span in reversed(spans):
        if _is_symbol(span) and span.start >= start and not text[span.end : end].strip():
            end = max(start, span.start - (text[span.start - 1 : span.start] == " "))
    return text[:start], text[start:end], text[end:]


def _is_symbol(span: Span) -> bool:
    return span.kind != "term" and bool(_SYMBOLS.fullmatch(span.output)) and "{" not in span.output
