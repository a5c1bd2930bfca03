"""A text as a tree of layout, passages and sentences, which puts its translation together."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import regex

from seq2seq.text.casing import upper
from seq2seq.text.final_marks import split_final_marks
from seq2seq.text.normalization import composed, normalize
from seq2seq.text.sentences import sentence_starts, space_between, stretches_within
from seq2seq.text.typography import Typography
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.text.words import CONTENT, LETTERS, has_letters
from seq2seq.typed_text.alignment import Aligned, joined
from seq2seq.typed_text.doubts import doubts_about
from seq2seq.typed_text.glossary import Glossary
from seq2seq.typed_text.layout import split_layout
from seq2seq.typed_text.markup import Mark, decode_entities, extract_markup
from seq2seq.typed_text.masking import MASK, Masks
from seq2seq.typed_text.projection import Projector
from seq2seq.typed_text.protection import Protector
from seq2seq.typed_text.segments import Segment, Segmenter
from seq2seq.typed_text.standardizing import Standardized, Standardizer

# Marks between clauses. One that the model has hardly seen separates them as a full stop would.
_CLAUSE_BREAK = regex.compile(
    r"(?| \s? ( [:;] | \.\.\.+ | … ) \s+ | \s? ( [：；—] ) \s* | \s ( [–→⇒] | -- ? ) \s+ )",
    regex.VERBOSE,
)


@dataclass
class Sentence:
    """One sentence, or under `search.verbatim` a whole line."""

    typed: str  # masked
    standardized: Standardized | None  # None if it goes to the model as it stands
    segments: list[Segment]


@dataclass
class Passage:
    """Running text within one line or cell."""

    masks: Masks
    parts: list[Sentence | str]  # a string stands between sentences, and is copied
    marks: list[Mark["Passage"]]

    def sentences(self) -> Iterator[Sentence]:
        """Yield the passage's sentences, then those of its asides."""
        yield from (part for part in self.parts if isinstance(part, Sentence))
        for mark in _walk(self.marks):
            if mark.aside:
                yield from mark.aside.sentences()


Text = list[Passage | str]  # a string is layout


class TextReader:
    """Takes texts apart for one model, and puts their translations together."""

    def __init__(self, vocabulary: Vocabulary, max_length: int, glossary: Glossary | None) -> None:
        self.segmenter = Segmenter(vocabulary, max_length)
        self._conventions = vocabulary.conventions
        # Text that runs on for longer counts as several sentences. That bounds the work on each.
        self._longest_sentence = max(1000, 20 * max_length)  # characters
        self._upper = partial(upper, language=vocabulary.target)
        self._protector = Protector(vocabulary, glossary)
        self._standardizer = Standardizer(vocabulary, self._protector)

    def read(self, text: str, protect: bool) -> Text:
        """Take `text` apart. `protect` is the setting of that name."""
        return [
            piece.text if piece.is_layout else self._read_passage(piece.text, protect)
            for piece in split_layout(text)
        ]

    def read_verbatim(self, text: str, protect: bool) -> Text:
        """Make `text` one sentence, changed only by the normaliser. `protect` is as for `read`."""
        line = self._protector.with_known_apostrophes(normalize(text))
        masks = Masks()
        line = masks.hide(line, self._protector.find_verbatim(line, protect))
        return [
            Passage(
                masks,
                [Sentence(line, None, self.segmenter.split(line, masks, limit_spans=False))],
                [],
            )
        ]

    def _read_passage(self, text: str, protect: bool) -> Passage:
        text = composed(text)
        if protect and not self._conventions.has_entities:
            text = decode_entities(text)
        masks = Masks()
        return self._read_masked(
            masks.hide(text, self._protector.find_typed(text, protect)), masks, protect
        )

    def _read_masked(self, text: str, masks: Masks, protect: bool) -> Passage:
        passage = Passage(masks, [], [])
        if protect:
            read_aside = partial(self._read_masked, masks=masks, protect=protect)
            text, passage.marks = extract_markup(text, masks, self._conventions, read_aside)
        edges = {edge for mark in _walk(passage.marks) for edge in (mark.start, mark.end)}
        done = 0
        for start, end in self._sentence_stretches(text, passage.marks):
            sentence = self._read_sentence(text[start:end], masks, protect)
            shouted = _shouted_marks(sentence, start)
            if shouted or (edges and not edges.isdisjoint(range(start + 1, end))):
                for segment in sentence.segments:
                    segment.needs_attention = True
            for mark in shouted:
                _insert(mark, passage.marks)
            passage.parts += [text[done:start], sentence] if start > done else [sentence]
            done = end
        if done < len(text):
            passage.parts.append(text[done:])
        return passage

    def _sentence_stretches(
        self, text: str, marks: list[Mark[Passage]]
    ) -> Iterator[tuple[int, int]]:
        """Where each sentence starts and ends, without the spaces and rare marks between them."""
        conventions = self._conventions
        group = conventions.sentences_per_line
        starts = sentence_starts(text, conventions.lexicon)[group - 1 :: group]
        if marks:
            starts = sorted({*starts, *_edges_of_speech(text, marks)})
        for start, end in pairwise([0, *starts, len(text)]):
            cuts = [start]
            for found in _CLAUSE_BREAK.finditer(text, start, end):
                if found[1] not in conventions.common_marks:
                    cuts += found.span()
            for clause in zip(cuts[::2], [*cuts[1::2], end], strict=True):
                for low, high in stretches_within(text, *clause, self._longest_sentence):
                    piece = text[low:high]
                    if CONTENT.search(piece):
                        yield high - len(piece.lstrip()), low + len(piece.rstrip())

    def _read_sentence(self, typed: str, masks: Masks, protect: bool) -> Sentence:
        if not has_letters(typed):
            return Sentence(typed, None, [Segment(typed, masks)])
        standardized = self._standardizer.standardize(typed, masks, protect)
        segments = self.segmenter.split(standardized.text, masks, limit_spans=True)
        if len(segments) == 1 and segments[0].text == standardized.text:
            segments[0].is_lone_word = standardized.is_lone_word
            segments[0].variant = standardized.variant
        return Sentence(typed, standardized, segments)

    def write(self, passage: Passage, rank: int, with_doubts: bool) -> tuple[str, list[Aligned]]:
        """Return the masked translation of `passage`, and its parts.

        Each segment contributes its option of this `rank`, or else its last. `with_doubts` says
        whether to look for reasons to distrust each sentence.
        """
        parts = [
            Aligned.copied(part)
            if isinstance(part, str)
            else self._write_sentence(part, rank, with_doubts)
            for part in passage.parts
        ]
        _mend_gaps(parts, self._conventions.target_typography)
        if not passage.marks:
            return "".join(part.target_text for part in parts), parts
        aside_parts = []

        def write_aside(aside: Passage) -> str:
            text, own_parts = self.write(aside, rank, with_doubts)
            aside_parts.extend(own_parts)
            return text

        text = Projector(parts, write_aside, self._upper).write(passage.marks)
        return text, parts + aside_parts

    def _write_sentence(self, sentence: Sentence, rank: int, with_doubts: bool) -> Aligned:
        whole = joined([s.options[min(rank, len(s.options) - 1)] for s in sentence.segments])
        if with_doubts:
            whole = replace(whole, doubts=self._doubts(whole, sentence))
        if sentence.standardized is None:
            return whole
        text = self._standardizer.restyle(whole.target_text, sentence.standardized)
        if whole.attention is not None:
            # Names were masked after the sentence was typed, so their masks must go to match it.
            spans = sentence.segments[0].masks.spans
            later = {
                ord(m): spans[m].text
                for m in MASK.findall(whole.source_text)
                if m not in sentence.typed
            }
            whole = whole.mapped(lambda token: token.translate(later), str)
        return whole.reworded(sentence.typed, text)

    def _doubts(self, whole: Aligned, sentence: Sentence) -> frozenset[str]:
        standardized = sentence.standardized or Standardized("")
        typed = [character for character in sentence.typed if character.isalpha()]
        unseen = sum(
            self._protector.is_unseen(letter) for letter in typed if letter == letter.lower()
        )
        unknown = max(standardized.unknown_share, unseen / max(len(typed), 1))
        return frozenset(doubts_about(whole, unknown, standardized.is_lone_word, self._conventions))


def _edges_of_speech(text: str, marks: list[Mark[Passage]]) -> Iterator[int]:
    """Where quotations start and end that have their own punctuation, and so are sentences."""
    for mark in _walk(marks):
        inner = text[mark.start : mark.end]
        if mark.is_quotation and (inner.endswith(",") or split_final_marks(inner)[1]):
            yield from (mark.start, mark.end)


def _mend_gaps(parts: list[Aligned], typography: Typography) -> None:
    """Give what stands between sentences the marks and spaces of the target language."""
    for before, gap in pairwise(parts):
        if before.token_count and not gap.token_count and not MASK.search(gap.target_text):
            marks = typography.own_marks(gap.target_text)
            space = typography.space_before.get(marks[0], "") if marks[0] in ":;" else ""
            gap.target = [space + marks]
    for before, part in pairwise(parts):
        if before.token_count and part.token_count and not typography.is_wide:
            space = space_between(before.target_text, part.target_text)
            part.target = [space + part.target[0], *part.target[1:]]
    for before, gap, after in zip(parts, parts[1:], parts[2:], strict=False):
        is_unspaced = typography.is_wide or not space_between(before.target_text, after.target_text)
        if gap.target == [" "] and is_unspaced and before.token_count and after.token_count:
            gap.target = [""]


def _walk(marks: list[Mark[Passage]]) -> Iterator[Mark[Passage]]:
    for mark in marks:
        yield mark
        yield from _walk(mark.children)


def _shouted_marks(sentence: Sentence, offset: int) -> list[Mark[Passage]]:
    if not (sentence.standardized and sentence.standardized.shouted):
        return []
    return [
        Mark(offset + word.start(), offset + word.end(), "", is_shouted=True)
        for word in LETTERS.finditer(sentence.typed)
        if word[0] in sentence.standardized.shouted
    ]


def _insert(new: Mark[Passage], marks: list[Mark[Passage]]) -> None:
    """Add a mark to a tree, inside the innermost one that holds it."""
    for mark in marks:
        if mark.start <= new.start and new.end <= mark.end:
            _insert(new, mark.children)
            return
    marks.append(new)
