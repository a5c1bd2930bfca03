"""A line as the model will take it: in parts that fit, with stand-ins for protected text."""

from dataclasses import dataclass
from itertools import cycle

from seq2seq.text.normalization import normalize
from seq2seq.text.sentences import split_to_fit
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.translation.placing import Slot
from seq2seq.translation.protection import Protector, Span, Terms, detach_symbols

_READABLE_DIGITS = 4
_SPARE_STAND_INS = ["2", "3", "4", "5", "6", "7"]


@dataclass
class Segment:
    text: str
    spans: list[Span]
    before: str = ""  # symbols that go around the model
    after: str = ""

    @property
    def is_only_spans(self) -> bool:
        """Whether there is nothing for the model to translate."""
        rest = self.substituted([""] * len(self.spans))
        return not (any(map(str.isalnum, rest)) if self.spans else rest)

    def surrounding(self, core: str) -> str:
        return f"{self.before}{core}{self.after}"

    def substituted(self, replacements: list[str]) -> str:
        parts, at = [], 0
        for span, replacement in zip(self.spans, replacements, strict=True):
            parts += [self.text[at : span.start], replacement]
            at = span.end
        return "".join(parts) + self.text[at:]


class Segmenter:
    def __init__(self, vocabulary: Vocabulary, max_length: int) -> None:
        self._vocabulary, self._max_length = vocabulary, max_length
        self._protector = Protector(vocabulary)
        numbers = [word for word in vocabulary.copied if word.isdigit()]
        names = [word for word in vocabulary.copied if not word.isdigit()]
        self._stand_ins = {
            "number": numbers or names or _SPARE_STAND_INS,
            "name": names or numbers or _SPARE_STAND_INS,
            "mark": ['"' if '"' in vocabulary.lang.word2int else ","],
        }

    def split(self, line: str, terms: Terms | None, protect: bool) -> list[Segment]:
        line = self._protector.familiar(normalize(line))
        spans = self._protector.find(line, terms, protect)
        # Each span becomes one private-use character meanwhile, so that no cut falls inside one.
        free = (chr(code) for code in range(0xF0000, 0x110000) if chr(code) not in line)
        hidden = dict(zip(dict.fromkeys(line[s.start : s.end] for s in spans), free, strict=False))
        shown = {ord(mark): text for text, mark in hidden.items()}
        marked = Segment(line, spans).substituted([hidden[line[s.start : s.end]] for s in spans])
        brief = {code: text[:12] if text.isascii() else "x" for code, text in shown.items()}

        def fits(part: str) -> bool:
            if len(part) > 40 * self._max_length:  # too long to be worth encoding
                return False
            return len(self._vocabulary.tokens(part.translate(brief))) < self._max_length

        parts = [part.translate(shown) for part in split_to_fit(marked, fits)]
        if not spans:
            return [Segment(part, []) for part in parts]
        return [self._segment(part, terms, protect) for part in parts]

    def _segment(self, text: str, terms: Terms | None, protect: bool) -> Segment:
        before, core, after = detach_symbols(text, self._protector.find(text, terms, protect))
        return Segment(core, self._protector.find(core, terms, protect), before, after)

    def present(self, segment: Segment) -> tuple[list[str], list[Slot]]:
        """The tokens that the model is to read, and where the spans stand among them.

        What it could not read is stood in for by a word that it copies by habit.
        """
        tokens, text = self._vocabulary.tokens, segment.text
        if not segment.spans:
            return tokens(text), []
        supply = {
            kind: cycle([word for word in words if word not in text] or words)
            for kind, words in self._stand_ins.items()
        }
        shown = [
            text[span.start : span.end] if self._is_readable(span) else next(supply[span.kind])
            for span in segment.spans
        ]
        slots = []
        for n, span in enumerate(segment.spans):
            before = Segment(text[: span.start], segment.spans[:n]).substituted(shown[:n])
            end = len(tokens(before + shown[n]))
            slots.append(
                Slot(span, shown[n], range(min(len(tokens(before)), max(end - 1, 0)), end))
            )
        return tokens(segment.substituted(shown)), slots

    def _is_readable(self, span: Span) -> bool:
        is_short = span.kind == "number" and len(span.output) <= _READABLE_DIGITS
        return span.kind == "term" or (is_short and self._vocabulary.form != "ascii")
