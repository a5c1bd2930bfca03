"""Cutting a passage into sentences that fit the model, and making the model's input for each."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate, cycle, dropwhile, pairwise, takewhile

import regex

from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.conventions.final_marks import CLAUSE_MARKS, FINAL_MARK
from seq2seq.extras.typed_text.conventions.typography import QUOTES
from seq2seq.extras.typed_text.glossary import Glossary
from seq2seq.extras.typed_text.names import Names
from seq2seq.extras.typed_text.patterns import COUNT
from seq2seq.extras.typed_text.placeholders import PLACEHOLDERS, placeholders_of
from seq2seq.extras.typed_text.sentences import sentence_starts
from seq2seq.extras.typed_text.spans import Kind, Stretch
from seq2seq.extras.typed_text.spelling import Speller
from seq2seq.extras.typed_text.structure import Mark, Passage, Role, Word
from seq2seq.extras.typed_text.style import Style, is_upper, standardize
from seq2seq.settings.schema import SearchConfig
from seq2seq.text.vocabulary import Vocabulary

_LETTERS = re.compile(r"[^\W\d_]+")
_PLAIN_SENTENCE = re.compile(r"[^\W\d_]++(?:(?: ?, |[ '’-])[^\W\d_]++)*+ ?[.?!]")
_SHORT_NUMBER = regex.compile(r"\d{1,4}")
_USUAL_COUNT = regex.compile(r"[1-9]\d{1,2}|[2-9]")  # not a year, and not singular
_FINAL_MARKS = regex.compile(f"{FINAL_MARK}+")
_PLACEHOLDER = f"[{''.join(PLACEHOLDERS)}]"
_BESIDE_PLACEHOLDER = regex.compile(
    rf"(?<=[\w'’-])(?={_PLACEHOLDER})|(?<={_PLACEHOLDER})(?![.,;:!?])"
)
_SPARE_STAND_INS = ["2", "3", "4", "5", "6", "7"]
_CLAUSE_OPENERS = '?!:;…"“«„¿¡'
_DASHES = ("-", "–", "—")


@dataclass(eq=False)
class Segment:
    """A sentence, or a part of one, as the model is given it."""

    words: list[Word]
    tokens: list[str]  # none if there is nothing to translate, and the words are copied
    style: Style = field(default_factory=Style)
    has_markup: bool = False  # between its words

    @property
    def has_parts_to_place(self) -> bool:
        """Whether its translation must be given values, terms or markup, by attention."""
        return self.has_markup or any(word.role is not Role.PLAIN for word in self.words)


Part = Segment | Word  # a word between segments is punctuation, and is copied


class Segmenter:
    """Makes segments for one model."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        conventions: Conventions,
        max_length: int,
        glossary: Glossary | None,
    ) -> None:
        self._vocabulary = vocabulary
        self._conventions = conventions
        self._max_length = max_length
        self._glossary = glossary
        self._names = Names(vocabulary, conventions)
        self._speller = Speller(conventions)
        self._placeholders = placeholders_of(vocabulary)
        # A model without placeholders is shown stand-ins: words that it tends to copy.
        numbers = [word for word in conventions.copied if word.isdigit()]
        names = [word for word in conventions.copied if not word.isdigit()]
        self._stand_ins = (
            names or numbers or _SPARE_STAND_INS,
            numbers or names or _SPARE_STAND_INS,
        )
        # The model would take a placeholder for a noun, and write "%d of books".
        self._counts = list(filter(_USUAL_COUNT.fullmatch, numbers)) if self._placeholders else []

    def shortcut(self, text: str, settings: SearchConfig) -> Segment | None:
        """Return `text` as a segment of one word, if `split` would find nothing to do in it.

        Most texts are one clean sentence of common words, and this is far quicker for those.
        """
        if self._glossary or settings.patterns or not 0 < len(text) < 20 * self._max_length:
            return None
        shown = text
        if settings.protect or not settings.verbatim:
            if not (_PLAIN_SENTENCE.fullmatch(text) and self._reads_ending(text[-1])):
                return None
            capitalises = self._conventions.capitalised_share > 0.5
            words = _LETTERS.findall(text)
            if text[0].isupper() != capitalises or not self._names.are_plain(text, words):
                return None
            if self._as_first_word(words[0]) != words[0]:
                return None
            shown = text if settings.verbatim else self._conventions.source_typography.apply(text)
        tokens = self._vocabulary.tokens(shown)
        fits = 0 < len(tokens) < self._max_length
        style = Style()
        if text[0].isupper() and self._conventions.target_has_capitals and not settings.verbatim:
            style.starts_with_capital = True
        return Segment([Word(0, len(text), "", text, shown)], tokens, style) if fits else None

    def split(self, passage: Passage, settings: SearchConfig) -> list[Part]:
        """Return the segments of `passage`, and the words between them."""
        words = self._glossary.mark(passage.words) if self._glossary else passage.words
        if settings.verbatim and (whole := self._fitting(words, settings)):
            return whole
        cuts = self._sentence_cuts(words, settings.verbatim)
        if not settings.verbatim:
            cuts.update(self._breaks(words), _edges_of_speech(words, passage.marks))
        sentences = (words[start:end] for start, end in pairwise(sorted({0, *cuts, len(words)})))
        tagged = (_with_tags_of(words, sentence) for sentence in sentences)
        parts = [part for sentence in tagged for part in self._halved(sentence, settings)]
        for part in parts if passage.edges else []:
            if isinstance(part, Segment):
                before = bisect_left(passage.edges, part.words[0].start)
                part.has_markup = before < bisect_left(passage.edges, part.words[-1].end)
        return parts

    def _sentence_cuts(self, words: list[Word], verbatim: bool) -> set[int]:
        """If the corpus's own lines hold several sentences, as many go together."""
        texts = [word.space + word.shown for word in words]
        starts = sentence_starts("".join(texts), self._conventions.source_words)
        if not starts:
            return set()
        group = 1 if verbatim else self._conventions.sentences_per_line
        ends = list(accumulate(map(len, texts)))
        return {bisect_left(ends, start + 1) for start in starts[group - 1 :: group]}

    def _breaks(self, words: list[Word]) -> Iterator[int]:
        """Cut after a run of marks, and after one between clauses that the model hardly knows."""
        for at, (word, following) in enumerate(pairwise(words), 1):
            if following.follows_break:
                yield at
            elif not word.is_content:
                mark = word.typed
                is_between_clauses = mark in "：；—…" or (following.space and mark in ":;–→⇒")
                is_dash = mark == "-" and word.space and following.space
                is_rare = mark not in self._conventions.common_marks
                if _is_run(word) or (is_rare and (is_between_clauses or is_dash)):
                    yield at

    def _halved(self, words: list[Word], settings: SearchConfig) -> list[Part]:
        """Cut a sentence at clauses, or else at spaces, until each part fits."""
        if parts := self._fitting(words, settings):
            return parts
        middle = len(words) // 2
        reach = min(len(words) * 3 // 8, self._max_length)  # so as to leave no scrap at either end

        def merit(at: int) -> tuple[bool, bool, int]:
            return (
                words[at - 1].typed in f"{CLAUSE_MARKS}、",
                bool(words[at].space),
                -abs(at - middle),
            )

        cut = max(range(middle - reach, middle + reach + 1), key=merit)
        return self._halved(words[:cut], settings) + self._halved(words[cut:], settings)

    def _fitting(self, typed: list[Word], settings: SearchConfig) -> list[Part] | None:
        """A sentence as one segment and the marks round it, or None if it is too much for one."""
        if len(typed) > 2 * self._max_length:
            return None
        start, end = self._body(typed, settings)
        words = [word.copy() for word in typed[start:end]]
        if not words:
            return [*typed]
        segment = self._standardized(words, "".join(own.typed for own in typed[end:]), settings)
        read = [word for word in segment.words if word.role is not Role.HIDDEN]
        is_whole_line = settings.verbatim and len(read) == len(segment.words)
        if is_whole_line or any(word.span or word.typed[0].isalpha() for word in read):
            self._show(segment, settings.verbatim)
        hidden = sum(word.role is Role.HIDDEN for word in segment.words)
        is_crowded = hidden > len(PLACEHOLDERS) and segment.tokens and not settings.verbatim
        if len(words) > 1 and (is_crowded or len(segment.tokens) >= self._max_length):
            return None
        return [*typed[:start], segment, *typed[end:]]

    def _body(self, words: list[Word], settings: SearchConfig) -> Stretch:
        """Where a sentence starts and ends, without the marks that the model is not to read."""

        def is_left_out(word: Word) -> bool:
            if settings.verbatim:
                is_symbol = not any(map(str.isalnum, word.typed + word.output))
                return settings.protect and is_symbol and not self._names.is_readable(word.typed)
            is_known = word.typed in f"{self._conventions.common_marks}'’¿¡"
            return _is_run(word) or not (word.is_content or is_known or len(word.typed) > 1)

        start = 0
        end = len(words)
        dashes = () if settings.verbatim else _DASHES
        while start < end and (is_left_out(words[start]) or words[start].typed in dashes):
            start += 1
        while start < end and _is_ending(words[end - 1]) and not settings.verbatim:
            end -= 1
        if len(words) - end == 1 and self._reads_ending(words[end].typed):
            end += 1
        else:
            while start < end and is_left_out(words[end - 1]):
                end -= 1
        has_content = settings.verbatim or any(word.is_content for word in words[start:end])
        return start, end if has_content else start

    def _reads_ending(self, mark: str) -> bool:
        """Whether the corpus's own lines may end in `mark`."""
        habit = self._conventions.final_marks
        typography = self._conventions.source_typography
        if mark == habit.usual or mark in habit.clause_ends:
            return True
        if mark in CLAUSE_MARKS:
            return not habit.usual and mark in self._conventions.common_marks
        plain = typography.as_ascii(mark)
        is_own = plain in ".?!" and typography.marks.get(plain, plain) == mark
        return is_own and mark in self._names.alphabet

    def _standardized(self, words: list[Word], following: str, settings: SearchConfig) -> Segment:
        keeps_case = self._vocabulary.form == "unicode" and not settings.verbatim
        upper = keeps_case and is_upper(words, self._conventions)
        capitals_count = True
        if keeps_case:
            sentence = list(dropwhile(_is_control_tag, words))
            next((word for word in sentence if word.is_content), words[0]).is_first = True
            for before, word in pairwise(words):
                word.is_first |= before.typed[-1] in _CLAUSE_OPENERS
            is_heading = following != "," and self._names.is_title_case(words)  # not "Hi Mark,"
            capitals_count = not (upper or is_heading)
            self._speller.spell(words, capitals_count)
            if settings.protect:
                self._names.hide_names(words, capitals_count)
        if settings.protect:
            words = self._names.hide_unreadable(words, not settings.verbatim, capitals_count)
        if settings.verbatim:
            return Segment(words, [])
        style = standardize(words, following, self._conventions, bool(self._placeholders))
        style.is_upper = upper
        first = next(word for word in words if word.is_content)
        if first.role is not Role.HIDDEN:
            first.shown = self._as_first_word(first.shown)
        return Segment(words, [], style)

    def _as_first_word(self, word: str) -> str:
        """A word that seldom starts a sentence is one token only in lower case. Honey is three."""
        known = self._conventions.source_words
        if known.starts_sentences(word) or word in self._conventions.names:
            return word
        lower = self._conventions.source_typography.casing.lower(word)
        tokens = self._vocabulary.tokens
        return lower if lower in known.ordinary and len(tokens(lower)) < len(tokens(word)) else word

    def _show(self, segment: Segment, verbatim: bool) -> None:
        """Fill in the tokens.

        A short number is shown as it is, so that its noun agrees with it. A count that is long, or
        that the corpus has not taught, is shown as a number that the model copies.
        """
        vocabulary = self._vocabulary
        hidden = [word for word in segment.words if word.role is Role.HIDDEN]
        typed = " ".join(word.typed for word in segment.words) if hidden else ""
        supplies = self._supplies(typed)
        counts = [own for own in self._counts if own not in typed]
        for word in hidden:
            is_number = word.span is not None and word.span.kind is Kind.NUMBER
            is_short = is_number and _SHORT_NUMBER.fullmatch(word.typed)
            if is_short and counts and self._is_untaught_count(word.typed):
                word.shown = counts.pop(0)
            elif is_short and vocabulary.form != "ascii":
                word.role = Role.NUMBER
                word.shown = self._conventions.source_typography.own_digits(word.typed)
            elif word.typed in ("&", "&amp;") and word.space:  # the verb then agrees with both
                word.shown = ","
            elif counts and COUNT.fullmatch(word.typed):
                word.shown = counts.pop(0)
            else:
                word.shown = next(supplies[is_number])
        text = "".join(word.space + word.shown for word in segment.words) + segment.style.added_mark
        if not verbatim:
            text = self._conventions.source_typography.apply(text)
        if hidden and (vocabulary.lang.tokenizer.kind in ("word", "space")):
            text = _BESIDE_PLACEHOLDER.sub(" ", text)
        segment.tokens = vocabulary.tokens(text)

    def _is_untaught_count(self, number: str) -> bool:
        """Whether under two training pairs have `number`, and an export would cut it into parts."""
        pair_counts = self._vocabulary.lexicon.counts
        is_rare = bool(pair_counts) and pair_counts.get(number, 0) < 2
        return is_rare and len(number) > 1 and bool(_USUAL_COUNT.fullmatch(number))

    def _supplies(self, typed: str) -> list[Iterator[str]]:
        """What to show for one hidden word after another, and for one number after another."""
        if self._placeholders:
            return [cycle(self._placeholders)] * 2
        return [
            cycle([own for own in kind if own not in typed] or kind) for kind in self._stand_ins
        ]


def _with_tags_of(passage: list[Word], sentence: list[Word]) -> list[Word]:
    """Tags such as <formal> at the start of a `passage` steer each later `sentence` too."""
    tags = list(takewhile(_is_control_tag, passage))
    first = sentence[0]
    if not tags or _is_control_tag(first) or not any(word.is_content for word in sentence):
        return sentence
    copies = [replace(tag, start=first.start, end=first.start) for tag in tags]
    copies[0].space = first.space
    return [*copies, replace(first, space=passage[len(tags)].space), *sentence[1:]]


def _is_control_tag(word: Word) -> bool:
    return word.span is not None and word.span.kind is Kind.CONTROL_TAG


def _is_run(word: Word) -> bool:
    return len(word.typed) > 1 and not word.is_content and not any(map(str.isalnum, word.typed))


def _is_ending(word: Word) -> bool:
    is_mark = word.typed in CLAUSE_MARKS or word.typed == "::"
    return word.span is None and (is_mark or bool(_FINAL_MARKS.fullmatch(word.typed)))


def _edges_of_speech(words: list[Word], marks: list[Mark]) -> Iterator[int]:
    """Where quotations start and end that have their own punctuation, and so are sentences."""
    for mark in marks:
        if mark.opening and mark.opening.typed[0] in (*QUOTES, "'", "‘"):
            start, end = (
                bisect_left(words, at, key=lambda w: w.start) for at in (mark.start, mark.end)
            )
            if start < end and _is_ending(words[end - 1]):
                yield from (start, end)
        yield from _edges_of_speech(words, mark.children)
