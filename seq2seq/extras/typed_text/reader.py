"""Takes a text apart into segments, and puts their translations together again.

`Reader.read` returns a `Document` with the segments to translate, and `Document.restore` builds the
translation of the text from the model's outputs.
"""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from seq2seq.extras.typed_text.alignment import Alignment, Matrix, Unit, flattened, linked_units
from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.doubts import Critic, Sentence
from seq2seq.extras.typed_text.glossary import Glossary
from seq2seq.extras.typed_text.placeholders import PLACEHOLDERS
from seq2seq.extras.typed_text.restore import Restorer
from seq2seq.extras.typed_text.segments import Part, Segment, Segmenter
from seq2seq.extras.typed_text.spans import Kind, Stretch, find_spans
from seq2seq.extras.typed_text.structure import Passage, Word, find_passages, read_passage
from seq2seq.settings.schema import SearchConfig
from seq2seq.text.lang import UNKNOWN_TEXT
from seq2seq.text.normalization import normalize
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.text.words import is_unspaced

_PLACEHOLDERS = frozenset(PLACEHOLDERS)


class Output(NamedTuple):
    """The model's translation of one segment."""

    tokens: list[str]
    log_prob: float
    attention: Matrix | None = None  # [target tokens, source tokens], without EOS


class Repair(NamedTuple):
    """A source word that was changed before it was translated."""

    typed: str  # as it stands in the source
    read: str  # as the model was given it


class Restored(NamedTuple):
    """The translation of a document."""

    text: str
    sentences: list[Sentence]
    alignment: Alignment | None


class Reader:
    """Takes texts apart for one model."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        conventions: Conventions,
        max_length: int,
        glossary: Glossary | None,
    ) -> None:
        self.vocabulary = vocabulary
        self.conventions = conventions
        self.segmenter = Segmenter(vocabulary, conventions, max_length, glossary)
        self.critic = Critic(vocabulary, conventions)

    def read(
        self, text: str, settings: SearchConfig, word_by_word: bool, hidden: Set[int] = frozenset()
    ) -> "Document":
        """Take `text` apart, following `verbatim`, `protect` and `patterns` in `settings`.

        Doubts and alignments need `word_by_word`, which turns off the shortcut for clean sentences.
        Words that start at the offsets in `hidden` are hidden from the model and copied.
        """
        document = Document(self, text, settings, hidden)
        if not word_by_word and (segment := self.segmenter.shortcut(text, settings)):
            document.passages = [Passage(0, len(text))]
            document.parts[0] = [segment]
            document.segments = [segment]
        else:
            document.passages = document.read([(0, len(text))])
        return document


class Document:
    """A text's `segments`, and what is needed to put their translations together."""

    def __init__(self, reader: Reader, text: str, settings: SearchConfig, hidden: Set[int]) -> None:
        self.hidden = hidden
        self.reader = reader
        self.text = text
        self.settings = settings
        self.segments: list[Segment] = []
        self.repairs: list[Repair] = []
        self.parts: dict[int, list[Part]] = {}  # the parts of each passage, by its start offset
        # The passages inside each span that has any, such as brackets, by the span's start offset.
        self.inner: dict[int, list[Passage]] = {}
        self.passages: list[Passage] = []

    def read(self, stretches: list[Stretch]) -> list[Passage]:
        """Return the passages in these `stretches` of the text, and add their segments."""
        conventions = self.reader.conventions
        if not self.settings.verbatim:
            stretches = [
                found for stretch in stretches for found in find_passages(self.text, *stretch)
            ]
        passages = []
        for stretch in stretches:
            spans = find_spans(self.text, stretch, conventions, self.settings)
            passage = read_passage(self.text, stretch, spans, conventions)
            passages.append(passage)
            for word in passage.words if self.hidden else []:
                if word.start in self.hidden:
                    word.hide(conventions.names.get(word.typed))
            parts = self.parts[passage.start] = self.reader.segmenter.split(passage, self.settings)
            segments = [part for part in parts if isinstance(part, Segment) and part.tokens]
            self.segments += segments
            words = [word for segment in segments for word in segment.words]
            self.repairs += [Repair(word.typed, word.shown) for word in words if word.is_repaired]
            for span in spans:
                if inner := span.inner_texts(self.text):
                    self.inner[span.start] = self.read(inner)
        return passages

    def restore(self, outputs: Mapping[Segment, Output], doubts: bool, alignment: bool) -> Restored:
        """Return the translation, given the `outputs` of the segments.

        `doubts` says whether to examine each sentence, and `alignment` whether to align the words.
        """
        writer = _Writer(self, outputs, doubts, alignment)
        units = list(flattened(writer.write((0, len(self.text)), self.passages)))
        if self.settings.verbatim:
            for unit in units:
                unit.space = " " if unit.space and unit is not units[0] else ""
                unit.text = " ".join(unit.text.split())
        return Restored(
            "".join([unit.space + unit.text for unit in units]),
            writer.located(units) if doubts else [],
            Alignment.of(self.text, units) if alignment else None,
        )


@dataclass
class _Writer:
    """Puts one translation of a document together."""

    document: Document
    outputs: Mapping[Segment, Output]
    with_doubts: bool
    with_links: bool
    sentences: list[tuple[Sentence, list[Unit]]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._text = self.document.text
        self._vocabulary = self.document.reader.vocabulary
        self._conventions = self.document.reader.conventions
        self._typography = self._conventions.target_typography
        self._verbatim = self.document.settings.verbatim
        self._restorer = Restorer(self._text, self._vocabulary, self._conventions, self._unit_for)

    def write(self, stretch: Stretch, passages: list[Passage]) -> list[Unit]:
        """Return a `stretch` of the text, with its `passages` translated and the rest copied."""
        units = []
        done, end = stretch
        for passage in passages:
            if done < passage.start:
                units.append(Unit("", self._text[done : passage.start], (done, passage.start)))
            translated = self._passage(self.document.parts[passage.start])
            if passage.marks:
                translated = self._restorer.with_marks(translated, passage.marks)
            units += translated
            done = passage.end
        return [*units, Unit("", self._text[done:end], (done, end))] if done < end else units

    def _passage(self, parts: list[Part]) -> list[Unit]:
        units: list[Unit] = []
        for before, part in zip([None, *parts], parts, strict=False):
            if isinstance(part, Word):
                units.append(self._punctuation(part, follows_text=isinstance(before, Segment)))
                continue
            translated = self._segment(part)
            first = part.words[0]
            translated[0].space = first.space
            if units and part.tokens:
                # Scripts differ in whether a space follows a mark.
                mark = self._text[units[-1].scope[1] - 1]
                if first.space == " " or (not first.space and (is_unspaced(mark) or mark in "።፡།")):
                    translated[0].space = self._typography.sentence_space(
                        units[-1].text, translated[0].text
                    )
            units += translated
        return units

    def _punctuation(self, word: Word, follows_text: bool) -> Unit:
        """Return the unit for a mark that the model did not read, in the target language's form."""
        unit = self._unit_for(word)
        if word.span is None and not self._verbatim:
            as_ascii = self._conventions.source_typography.as_ascii
            marks = [word.typed] if as_ascii(word.typed) != word.typed else word.typed
            plain = [as_ascii(mark) for mark in marks]
            if plain[:2] != [".", "."]:
                unit.text = "".join(self._typography.marks.get(mark, mark) for mark in plain)
                if follows_text and unit.text[0] in "?!:;؟.,":
                    unit.space = self._typography.space_before.get(unit.text[0], word.space)
        return unit

    def _unit_for(self, word: Word) -> Unit:
        stretch = (word.start, word.end)
        unit = Unit(word.space, word.output or word.typed, stretch, is_fixed=bool(word.output))
        if word.span and word.span.kind is Kind.NUMBER:
            unit.text = self._typography.localize_digits(unit.text)
        elif word.span and word.start in self.document.inner:
            unit.inner = self.write(stretch, self.document.inner[word.start])
        return unit

    def _segment(self, segment: Segment) -> list[Unit]:
        words = segment.words
        output = self.outputs.get(segment)
        is_faithful = True
        if output is None:
            units = list(map(self._unit_for, words))
        else:
            units = self._units(segment, output)
            if len(units) > 1 or units[0].text in PLACEHOLDERS or any(w.output for w in words):
                is_faithful = self._restorer.place_words(units, words, output.attention is not None)
            if segment.style.is_upper:
                values = {word.output for word in words if word.span}
                for unit in [unit for unit in units if unit.text not in values]:
                    unit.text = self._typography.casing.upper(unit.text)
        if self.with_doubts:
            text = "".join(unit.space + unit.text for unit in units)
            threshold = self.document.settings.unsure
            is_unsure = output.log_prob / (len(output.tokens) + 1) < threshold if output else None
            critic = self.document.reader.critic
            self.sentences.append((critic.examine(words, text, is_unsure, is_faithful), units))
        return units

    def _units(self, segment: Segment, output: Output) -> list[Unit]:
        """Return the model's translation in the style that was typed.

        It is one unit, unless it must be edited or aligned, in which case each word is a unit.
        """
        words = segment.words
        tokenizer = self._vocabulary.lang.tokenizer
        targets = tokenizer.texts(_with_unknown_words_copied(segment, output))
        text = normalize("".join(targets))
        if not self._verbatim:
            text = self._typography.apply(segment.style.restore(text, self._conventions))
        has_placeholder = not _PLACEHOLDERS.isdisjoint(text)
        if not text or not (segment.has_parts_to_place or self.with_links or has_placeholder):
            scope = (words[0].start, words[-1].end)
            return [Unit("", text or words[0].typed, scope, [(*scope, 1.0)])]
        form = self._vocabulary.form
        lengths = [len(normalize(word.shown, form).replace(" ", "")) for word in words]
        tokens = (tokenizer.texts(segment.tokens), targets)
        return linked_units(text, words, lengths, tokens, output.attention)

    def located(self, units: list[Unit]) -> list[Sentence]:
        """Return the sentences, each with its position in the text that `units` spell.

        A sentence inside another, as in brackets, is merged into the outer one.
        """
        lengths = (len(unit.space + unit.text) for unit in units)
        ends = dict(zip(units, accumulate(lengths), strict=True))
        located: list[Sentence] = []
        in_source_order = sorted(self.sentences, key=lambda found: found[0].source_span)
        for sentence, sentence_units in in_source_order:
            first, last = sentence_units[0], sentence_units[-1]
            sentence = sentence._replace(target_span=(ends[first] - len(first.text), ends[last]))
            while located and sentence.overlaps(located[-1]):
                sentence = located.pop().joined(sentence)
            located.append(sentence)
        return located


def _with_unknown_words_copied(segment: Segment, output: Output) -> list[str]:
    """Return the output's tokens, with each UNK replaced by the source token it attends to most.

    Punctuation is chosen only if the source has nothing else.
    """
    if output.attention is None or UNKNOWN_TEXT not in output.tokens:
        return output.tokens

    def source_of(weights: list[float]) -> str:
        weighted = zip(weights, segment.tokens, strict=True)
        return max(weighted, key=lambda pair: (pair[1][-1].isalnum(), pair[0]))[1]

    rows = zip(output.tokens, output.attention.tolist(), strict=True)
    return [source_of(row) if token == UNKNOWN_TEXT else token for token, row in rows]
