"""Finding what must reach the translation unchanged: numbers, codes, links, tags and the like."""

import re
from collections.abc import Iterable

import regex

from seq2seq.text.normalization import normalize
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.text.words import MASKS, PLACEHOLDERS, units
from seq2seq.typed_text import patterns
from seq2seq.typed_text.glossary import Glossary
from seq2seq.typed_text.masking import MASK, Found, Kind, Masks, Span

_SIGN = r"[[\p{S}&*/\\@#%_§†‡•·]--[´`]]"
_CONTENT = rf"[\p{{L}}\p{{M}}\p{{N}}{MASKS}]"
_SYMBOL = regex.compile(
    rf"""(?<={_CONTENT}) (?P<left>\ ?) (?P<symbol> {_SIGN}++ | (?<=\ )[{MASKS}] ) (?P=left)
         (?={_CONTENT}) | (?P<symbol> {_SIGN}++ )""",
    regex.VERBOSE | regex.V1,
)
_MAY_HAVE_SYMBOL = re.compile(r"[^\w ,.?!'\-]|_")
_PUNCTUATION = regex.compile(r"\p{P}+")


class Protector:
    """Finds the spans of a text, for one model."""

    def __init__(self, vocabulary: Vocabulary, glossary: Glossary | None) -> None:
        self._glossary = glossary
        self._form = vocabulary.form
        self._has_entities = vocabulary.conventions.has_entities
        self._common_marks = vocabulary.conventions.common_marks
        lang = vocabulary.lang
        # A byte token does not count: it can spell a character, but the model never saw it.
        tokens = [token for token in lang.word2int if not regex.fullmatch("<0x[0-9A-F]{2}>", token)]
        characters = set(" ".join(map(lang.tokenizer.surface, tokens)))
        self.alphabet = frozenset(characters.difference(PLACEHOLDERS) | {" "})

    def find_typed(self, text: str, protect: bool) -> list[Found]:
        """Return the spans of `text` as people type it; without `protect`, only glossary terms."""
        return self._resolved(text, self._matches(text) if protect else [], [])

    def find_verbatim(self, text: str, protect: bool) -> list[Found]:
        """As `find_typed`, for a `text` that stays whole. Its markup is carried as names are."""
        if not protect:
            return self._resolved(text, [], [])
        matches = [
            own
            if own.span.kind is Kind.NUMBER
            else own._replace(span=own.span._replace(kind=Kind.NAME))
            for own in self._matches(text)
        ]
        return self._resolved(text, matches, self.find_unseen(text))

    def _matches(self, text: str) -> list[Found]:
        if not patterns.MAY_MATCH_TYPED.search(text):
            return []
        found = []
        for match in patterns.TYPED.finditer(text):
            groups = match.groupdict()
            kind = next(kind for kind in Kind if groups.get(kind.name) is not None)
            if not (kind is Kind.ENTITY and self._has_entities):  # or the model knows it as a word
                found.append(_found(match, kind))
        return found

    def _resolved(self, text: str, matches: list[Found], unseen: list[Found]) -> list[Found]:
        """The spans in order. Where two overlap, links and codes win, and then terms."""
        terms = self._glossary.find(text) if self._glossary else []
        # A character that could be taken for a mask must itself be masked.
        reserved = [] if text.isascii() else [_found(m, Kind.NAME) for m in MASK.finditer(text)]
        if not (matches or terms or unseen or reserved):
            return []
        whole_terms = {(start, end) for start, end, _ in terms}
        first = [own for own in matches if own.span.kind is not Kind.NUMBER]
        candidates = [
            *(own for own in first if (own.start, own.end) not in whole_terms),
            *(Found(a, b, Span(Kind.TERM, text[a:b], output)) for a, b, output in terms),
            *matches,
            *unseen,
            *reserved,
        ]
        return _without_overlaps(candidates, len(text))

    def find_unseen(self, text: str) -> list[Found]:
        """Return the words and symbols of `text` that have a character the model never saw."""
        found: list[Found] = []
        if self.alphabet.issuperset(text):
            return found
        for unit in units(text):
            if not any(map(self.is_unseen, unit[0])):
                continue
            start = unit.start()
            kind = Kind.MARK if _PUNCTUATION.fullmatch(unit[0]) else Kind.NAME
            if found and found[-1].span.kind is kind and not text[found[-1].end : start].strip():
                start = found.pop().start
            whole = text[start : unit.end()]
            found.append(Found(start, unit.end(), Span(kind, whole, whole)))
        return found

    def find_rare_symbols(self, text: str, masks: Masks) -> list[Found]:
        """Return the symbols of `text` that the model hardly knows, and entities among `masks`."""
        found: list[Found] = []
        if not _MAY_HAVE_SYMBOL.search(text):
            return found
        for match in _SYMBOL.finditer(text):
            symbol = match["symbol"]
            span = masks.spans.get(symbol)
            if span and not (span.kind is Kind.ENTITY and match["left"] is not None):
                continue
            if not span and all(character in self._common_marks for character in symbol):
                continue
            if match["left"] is None:
                found.append(_found(match, Kind.NAME))
            else:
                typed = masks.as_source(match[0])
                found.append(Found(*match.span(), Span(Kind.JOINER, typed, typed)))
        return found

    def is_unseen(self, character: str) -> bool:
        """Return whether the model never saw `character`. A mask does not count."""
        if MASK.match(character):
            return False
        if normalized := normalize(character, self._form):
            return not self.alphabet.issuperset(normalized)
        # The ascii form drops punctuation on purpose, but not other scripts or emoji.
        return not character.isascii() and not _PUNCTUATION.fullmatch(character)

    def with_known_apostrophes(self, text: str) -> str:
        """Return `text` with each apostrophe inside a word written as the model knows it."""
        for unknown, known in ("’'", "'’"):
            if unknown in text and unknown not in self.alphabet and known in self.alphabet:
                text = regex.sub(rf"(?<=\p{{L}}){unknown}(?=\p{{L}})", known, text)
        return text


def _found(match: regex.Match[str], kind: Kind) -> Found:
    return Found(match.start(), match.end(), Span(kind, match[0], match[0]))


def _without_overlaps(candidates: Iterable[Found], length: int) -> list[Found]:
    kept = []
    taken = bytearray(length)
    for found in candidates:
        if not any(taken[found.start : found.end]):
            taken[found.start : found.end] = b"\1" * (found.end - found.start)
            kept.append(found)
    return sorted(kept, key=lambda found: found.start)
