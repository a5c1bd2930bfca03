"""Cuts a passage into sentences that fit the model, and makes the model's input for each."""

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
# This matches the numbers from 2 to 999, which are neither singular nor likely to be years.
_PLURAL_COUNT = regex.compile(r"[1-9]\d{1,2}|[2-9]")
_FINAL_MARKS = regex.compile(f"{FINAL_MARK}+")
_PLACEHOLDER = f"[{''.join(PLACEHOLDERS)}]"
_BESIDE_PLACEHOLDER = regex.compile(
    rf"(?<=[\w'’-])(?={_PLACEHOLDER})|(?<={_PLACEHOLDER})(?![.,;:!?])"
)
_FALLBACK_STAND_INS = ["2", "3", "4", "5", "6", "7"]
_CLAUSE_OPENERS = '?!:;…"“«„¿¡'
_DASHES = ("-", "–", "—")


@dataclass(eq=False)
class Segment:
    """A sentence, or a part of one, as the model is given it."""

    words: list[Word]
    tokens: list[str]  # empty if there is nothing to translate, in which case the words are copied
    style: Style = field(default_factory=Style)
    has_markup: bool = False  # whether there is markup between its words

    @property
    def has_parts_to_place(self) -> bool:
        """Whether values, terms or markup must be placed in its translation, using attention."""
        return self.has_markup or any(word.role is not Role.PLAIN for word in self.words)


# A `Word` in a list of parts is punctuation between segments, which is copied.
Part = Segment | Word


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
            names or numbers or _FALLBACK_STAND_INS,
            numbers or names or _FALLBACK_STAND_INS,
        )
        # A count such as "%d" is shown to the model as one of these numbers. The model would take a
        # placeholder for a noun, and write the equivalent of "%d of books".
        self._count_stand_ins = (
            list(filter(_PLURAL_COUNT.fullmatch, numbers)) if self._placeholders else []
        )

    def shortcut(self, text: str, settings: SearchConfig) -> Segment | None:
        """Return `text` as one ready segment if `split` would have nothing to do, or else None.

        Most texts are one clean sentence of common words, and this is far quicker for those. The
        segment holds the whole text as a single `Word`.
        """
        if self._glossary or settings.patterns or not 0 < len(text) < 20 * self._max_length:
            return None
        shown = text
        if settings.protect or not settings.verbatim:
            if not (_PLAIN_SENTENCE.fullmatch(text) and self._can_read_ending(text[-1])):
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
        if settings.verbatim and (whole := self._as_one_segment(words, settings)):
            return whole
        cuts = self._sentence_cuts(words, settings.verbatim)
        if not settings.verbatim:
            cuts.update(self._punctuation_cuts(words), _quoted_speech_cuts(words, passage.marks))
        sentences = (words[start:end] for start, end in pairwise(sorted({0, *cuts, len(words)})))
        tagged = (_with_control_tags(words, sentence) for sentence in sentences)
        parts = [part for sentence in tagged for part in self._split_to_fit(sentence, settings)]
        for part in parts if passage.edges else []:
            if isinstance(part, Segment):
                before = bisect_left(passage.edges, part.words[0].start)
                part.has_markup = before < bisect_left(passage.edges, part.words[-1].end)
        return parts

    def _sentence_cuts(self, words: list[Word], verbatim: bool) -> set[int]:
        """Return the indexes of the words that start a new sentence.

        If the lines of the corpus hold several sentences each, that many stay together.
        """
        texts = [word.space + word.shown for word in words]
        starts = sentence_starts("".join(texts), self._conventions.source_words)
        if not starts:
            return set()
        group = 1 if verbatim else self._conventions.sentences_per_line
        ends = list(accumulate(map(len, texts)))
        return {bisect_left(ends, start + 1) for start in starts[group - 1 :: group]}

    def _punctuation_cuts(self, words: list[Word]) -> Iterator[int]:
        """Yield the indexes at which to cut a sentence because of its punctuation or markup.

        It is cut after a run of marks such as "...", after a mark between clauses that is rare in
        the corpus, and where only markup separates two words.
        """
        for at, (word, following) in enumerate(pairwise(words), 1):
            if following.follows_break:
                yield at
            elif not word.is_content:
                mark = word.typed
                is_between_clauses = mark in "：；—…" or (following.space and mark in ":;–→⇒")
                is_dash = mark == "-" and word.space and following.space
                is_rare = mark not in self._conventions.common_marks
                if _is_mark_run(word) or (is_rare and (is_between_clauses or is_dash)):
                    yield at

    def _split_to_fit(self, words: list[Word], settings: SearchConfig) -> list[Part]:
        """Cut a sentence at clauses, or else at spaces, until each part fits."""
        if parts := self._as_one_segment(words, settings):
            return parts
        middle = len(words) // 2
        # The cut stays this close to the middle, so that neither part is very short.
        reach = min(len(words) * 3 // 8, self._max_length)

        def cut_quality(at: int) -> tuple[bool, bool, int]:
            return (
                words[at - 1].typed in f"{CLAUSE_MARKS}、",
                bool(words[at].space),
                -abs(at - middle),
            )

        cut = max(range(middle - reach, middle + reach + 1), key=cut_quality)
        return self._split_to_fit(words[:cut], settings) + self._split_to_fit(words[cut:], settings)

    def _as_one_segment(self, typed: list[Word], settings: SearchConfig) -> list[Part] | None:
        """Return a sentence as one segment, with the marks before and after it.

        Return None if it has too many tokens or too many hidden words for one segment.
        """
        if len(typed) > 2 * self._max_length:
            return None
        start, end = self._readable_range(typed, settings)
        words = [word.copy() for word in typed[start:end]]
        if not words:
            return [*typed]
        segment = self._standardized(words, "".join(word.typed for word in typed[end:]), settings)
        visible = [word for word in segment.words if word.role is not Role.HIDDEN]
        is_whole_line = settings.verbatim and len(visible) == len(segment.words)
        if is_whole_line or any(word.span or word.typed[0].isalpha() for word in visible):
            self._tokenize(segment, settings.verbatim)
        hidden = sum(word.role is Role.HIDDEN for word in segment.words)
        has_too_many_hidden = (
            hidden > len(PLACEHOLDERS) and segment.tokens and not settings.verbatim
        )
        if len(words) > 1 and (has_too_many_hidden or len(segment.tokens) >= self._max_length):
            return None
        return [*typed[:start], segment, *typed[end:]]

    def _readable_range(self, words: list[Word], settings: SearchConfig) -> Stretch:
        """Return the range of `words` without the outer marks that the model should not read."""

        def is_left_out(word: Word) -> bool:
            if settings.verbatim:
                is_symbol = not any(map(str.isalnum, word.typed + word.output))
                return settings.protect and is_symbol and not self._names.is_readable(word.typed)
            is_known = word.typed in f"{self._conventions.common_marks}'’¿¡"
            return _is_mark_run(word) or not (word.is_content or is_known or len(word.typed) > 1)

        start = 0
        end = len(words)
        dashes = () if settings.verbatim else _DASHES
        while start < end and (is_left_out(words[start]) or words[start].typed in dashes):
            start += 1
        while start < end and _is_ending(words[end - 1]) and not settings.verbatim:
            end -= 1
        if len(words) - end == 1 and self._can_read_ending(words[end].typed):
            end += 1
        else:
            while start < end and is_left_out(words[end - 1]):
                end -= 1
        has_content = settings.verbatim or any(word.is_content for word in words[start:end])
        return start, end if has_content else start

    def _can_read_ending(self, mark: str) -> bool:
        """Return whether lines of the corpus may end in `mark`, so that the model can read it."""
        final_marks = self._conventions.final_marks
        typography = self._conventions.source_typography
        if mark == final_marks.usual or mark in final_marks.clause_ends:
            return True
        if mark in CLAUSE_MARKS:
            return not final_marks.usual and mark in self._conventions.common_marks
        plain = typography.as_ascii(mark)
        is_corpus_form = plain in ".?!" and typography.marks.get(plain, plain) == mark
        return is_corpus_form and mark in self._names.alphabet

    def _standardized(self, words: list[Word], following: str, settings: SearchConfig) -> Segment:
        """Return a segment without tokens yet, whose `words` are written as in the corpus.

        This recases and repairs words, hides names, and chooses a final mark. `following` holds the
        marks after the sentence that the model does not read.
        """
        keeps_case = self._vocabulary.form == "unicode" and not settings.verbatim
        upper = keeps_case and is_upper(words, self._conventions)
        case_is_informative = True
        if keeps_case:
            sentence = list(dropwhile(_is_control_tag, words))
            next((word for word in sentence if word.is_content), words[0]).is_first = True
            for before, word in pairwise(words):
                word.is_first |= before.typed[-1] in _CLAUSE_OPENERS
            # A greeting such as "Hi Mark," is not a heading.
            is_heading = following != "," and self._names.is_title_case(words)
            case_is_informative = not (upper or is_heading)
            self._speller.spell(words, case_is_informative)
            if settings.protect:
                self._names.hide_names(words, case_is_informative)
        if settings.protect:
            words = self._names.hide_unreadable(words, not settings.verbatim, case_is_informative)
        if settings.verbatim:
            return Segment(words, [])
        style = standardize(words, following, self._conventions, bool(self._placeholders))
        style.is_upper = upper
        first = next(word for word in words if word.is_content)
        if first.role is not Role.HIDDEN:
            first.shown = self._as_first_word(first.shown)
        return Segment(words, [], style)

    def _as_first_word(self, word: str) -> str:
        """Return the form in which to show `word` at the start of a sentence.

        A word that seldom starts a sentence is shown in lower case if that takes fewer tokens. For
        example, "honey" may be one token while "Honey" is three.
        """
        known = self._conventions.source_words
        if known.starts_sentences(word) or word in self._conventions.names:
            return word
        lower = self._conventions.source_typography.casing.lower(word)
        tokens = self._vocabulary.tokens
        return lower if lower in known.ordinary and len(tokens(lower)) < len(tokens(word)) else word

    def _tokenize(self, segment: Segment, verbatim: bool) -> None:
        """Choose what the model is shown for each hidden word, and set the segment's tokens.

        A short number is shown as it is, so that its noun agrees with it. A count that is long, or
        that is rare in the corpus, is shown as another number, which the model copies reliably.
        """
        vocabulary = self._vocabulary
        hidden = [word for word in segment.words if word.role is Role.HIDDEN]
        typed = " ".join(word.typed for word in segment.words) if hidden else ""
        stand_ins = self._stand_in_cycles(typed)
        counts = [count for count in self._count_stand_ins if count not in typed]
        for word in hidden:
            is_number = word.span is not None and word.span.kind is Kind.NUMBER
            is_short = is_number and _SHORT_NUMBER.fullmatch(word.typed)
            if is_short and counts and self._is_untaught_count(word.typed):
                word.shown = counts.pop(0)
            elif is_short and vocabulary.form != "ascii":
                word.role = Role.NUMBER
                word.shown = self._conventions.source_typography.localize_digits(word.typed)
            elif word.typed in ("&", "&amp;") and word.space:
                # A comma keeps "A & B" a list of two, so that the verb agrees with both.
                word.shown = ","
            elif counts and COUNT.fullmatch(word.typed):
                word.shown = counts.pop(0)
            else:
                word.shown = next(stand_ins[is_number])
        text = "".join(word.space + word.shown for word in segment.words) + segment.style.added_mark
        if not verbatim:
            text = self._conventions.source_typography.apply(text)
        if hidden and (vocabulary.lang.tokenizer.kind in ("word", "space")):
            text = _BESIDE_PLACEHOLDER.sub(" ", text)
        segment.tokens = vocabulary.tokens(text)

    def _is_untaught_count(self, number: str) -> bool:
        """Return whether `number` is a count of two or three digits that the model hardly saw.

        Fewer than two training pairs have such a number. An exported model may lack a token for it,
        and would then read it in parts.
        """
        pair_counts = self._vocabulary.lexicon.counts
        is_rare = bool(pair_counts) and pair_counts.get(number, 0) < 2
        return is_rare and len(number) > 1 and bool(_PLURAL_COUNT.fullmatch(number))

    def _stand_in_cycles(self, typed: str) -> list[Iterator[str]]:
        """Return two endless iterators of stand-ins: one for hidden words and one for numbers.

        A stand-in that already occurs in the `typed` sentence is avoided if possible.
        """
        if self._placeholders:
            return [cycle(self._placeholders)] * 2
        return [
            cycle([stand_in for stand_in in kind if stand_in not in typed] or kind)
            for kind in self._stand_ins
        ]


def _with_control_tags(passage: list[Word], sentence: list[Word]) -> list[Word]:
    """Return `sentence` preceded by the control tags that start its `passage`.

    A tag such as <formal> at the start of a line applies to every sentence of that line.
    """
    tags = list(takewhile(_is_control_tag, passage))
    first = sentence[0]
    if not tags or _is_control_tag(first) or not any(word.is_content for word in sentence):
        return sentence
    copies = [replace(tag, start=first.start, end=first.start) for tag in tags]
    copies[0].space = first.space
    return [*copies, replace(first, space=passage[len(tags)].space), *sentence[1:]]


def _is_control_tag(word: Word) -> bool:
    return word.span is not None and word.span.kind is Kind.CONTROL_TAG


def _is_mark_run(word: Word) -> bool:
    """Return whether `word` is a run of several marks, such as "..." or "-----"."""
    return len(word.typed) > 1 and not word.is_content and not any(map(str.isalnum, word.typed))


def _is_ending(word: Word) -> bool:
    is_mark = word.typed in CLAUSE_MARKS or word.typed == "::"
    return word.span is None and (is_mark or bool(_FINAL_MARKS.fullmatch(word.typed)))


def _quoted_speech_cuts(words: list[Word], marks: list[Mark]) -> Iterator[int]:
    """Yield the start and end of each quotation that ends in punctuation, and so is a sentence."""
    for mark in marks:
        if mark.opening and mark.opening.typed[0] in (*QUOTES, "'", "‘"):
            start, end = (
                bisect_left(words, at, key=lambda w: w.start) for at in (mark.start, mark.end)
            )
            if start < end and _is_ending(words[end - 1]):
                yield from (start, end)
        yield from _quoted_speech_cuts(words, mark.children)
