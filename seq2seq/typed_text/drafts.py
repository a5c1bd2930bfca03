"""A segment's translation while it is still tokens: its faults, and its way into text."""

from collections import Counter
from dataclasses import dataclass

import regex

from seq2seq.search.rows import Hypothesis
from seq2seq.text.lang import UNK, Lang
from seq2seq.text.normalization import normalize
from seq2seq.text.words import CONTENT, LETTER, MASKS, fold, is_unspaced
from seq2seq.typed_text.alignment import Aligned, Matrix
from seq2seq.typed_text.masking import PUNCTUATION, Kind, Span
from seq2seq.typed_text.patterns import BEFORE_SIGN
from seq2seq.typed_text.placing import NUMBER, PLACEHOLDER, pattern_for, place
from seq2seq.typed_text.segments import ModelInput, Segment

_RUN_TOGETHER = regex.compile(rf"[{MASKS}](?=[\d{MASKS}]|{LETTER}{{4}})|\d(?=[{MASKS}])", regex.V1)
_SIGNED = regex.compile(r"[-+−±]\d")
_GLUED = rf"(?<!^|{BEFORE_SIGN}|[{MASKS}])"
_LONGEST_GLOSS = 3  # words that a lone word may become, in a language with words as long


@dataclass(eq=False)
class Draft:
    """One hypothesis for one input."""

    segment: Segment
    input: ModelInput
    found: Hypothesis
    texts: list[str]  # what each token adds to the translation
    attention: Matrix | None = None  # [found.tokens, input.tokens]

    def count_faults(self, length_ratio: float) -> int:
        """Count spans that are lost or doubled, invented numbers, and a lone word's extra words.

        `length_ratio` is the corpus's usual length of a target over its source's.
        """
        if not (self.input.slots or self.input.expected_names or self.segment.is_lone_word):
            return 0
        text = "".join(self.texts)
        faults = self._miscopied(text)
        for name in self.input.expected_names:
            faults += not _has_name(text, name)
        if self.segment.is_lone_word:
            faults += _rambling(text, round(_LONGEST_GLOSS * max(length_ratio, 1)))
        return faults

    def _miscopied(self, text: str) -> int:
        slots = [slot for slot in self.input.slots if slot.span.kind is not Kind.TERM]
        expected = Counter(pattern_for(slot) for slot in slots if slot.span.kind not in PUNCTUATION)
        faults = 0
        for pattern, count in expected.items():
            text, found = pattern.subn("", text)
            faults += abs(found - count)
        faults += len(PLACEHOLDER.findall(text))
        if any(NUMBER.search(slot.span.text) for slot in slots):
            faults += len(NUMBER.findall(text))
        return faults

    @property
    def needs_attention(self) -> bool:
        """Whether attention is needed to place a span, or to replace an unknown word."""
        if UNK in self.found.tokens:
            return True
        if not self.input.slots:
            return False
        text = "".join(self.texts)
        patterns = [pattern_for(slot) for slot in self.input.slots]
        is_each_copied_once = all(len(pattern.findall(text)) == 1 for pattern in patterns)
        is_plain = is_each_copied_once and len(set(patterns)) == len(patterns)
        return not is_plain or self._miscopied(text) > 0

    def render(self, lang: Lang, tidy: bool) -> Aligned:
        """Return the masked translation. `tidy` is as for `place`; `lang` spells the tokens."""
        texts = self._with_unknown_words_copied(lang)
        attention = self.attention
        if self.input.slots or PLACEHOLDER.search("".join(texts)):
            texts, attention = place(
                texts, attention, self.input.slots, len(self.input.tokens), tidy
            )
        source = self._source_texts(lang) if self.attention is not None else []
        tokens = len(self.found.tokens) + 1
        aligned = Aligned(source, texts, attention, self.found.log_prob, tokens)
        text = normalize("".join(texts))
        if tidy and self.input.slots:
            text = self._with_spans_spaced(text)
        if tidy and self.segment.is_lone_word:
            text = _without_stutter(text)
        segment = self.segment
        return aligned.reworded(
            segment.before + segment.text + segment.after, segment.before + text + segment.after
        )

    def _with_spans_spaced(self, text: str) -> str:
        """Two values must not run together into a third, nor a number into the next word."""

        def spaced(found: regex.Match[str]) -> str:
            first = text[found.start()]
            second = text[found.end()]
            is_number = first in spans and spans[first].kind is Kind.NUMBER
            needs_space = not second.isalpha() or is_number
            return f"{first} " if needs_space and first + second not in self.segment.text else first

        spans = self.segment.masks.spans
        text = _RUN_TOGETHER.sub(spaced, text)
        for slot in self.input.slots:
            if slot.span.kind is Kind.JOINER:  # it has its own spaces
                text = text.replace(f"{slot.mask} ", slot.mask).replace(f" {slot.mask}", slot.mask)
            elif _SIGNED.match(slot.span.output):  # its sign must not become a hyphen
                text = regex.sub(_GLUED + slot.mask, f" {slot.mask}", text, flags=regex.V1)
        return text

    def _with_unknown_words_copied(self, lang: Lang) -> list[str]:
        if self.attention is None or UNK not in self.found.tokens or not self.input.tokens:
            return self.texts
        words = lang.words(self.found.tokens)
        for number, token in enumerate(self.found.tokens):
            if token == UNK:
                # The most attended source word; punctuation only if there is nothing else.
                weighted = zip(self.attention[number].tolist(), self.input.tokens, strict=True)
                words[number] = max(weighted, key=lambda own: (own[1][-1].isalnum(), own[0]))[1]
        return lang.tokenizer.texts(words)

    def _source_texts(self, lang: Lang) -> list[str]:
        """The text of each source token, with masks in place of what was shown for them."""
        texts = lang.tokenizer.texts(self.input.tokens)
        for mask, _, shown, tokens in self.input.slots:
            if tokens and tokens.stop <= len(texts):
                whole = "".join(texts[tokens.start : tokens.stop]).replace(shown, mask, 1)
                texts[tokens.start : tokens.stop] = [whole] + [""] * (len(tokens) - 1)
        return texts


def _has_name(text: str, name: Span) -> bool:
    """Whether `text` has the name's translation, perhaps with another ending."""
    text = fold(text)
    stem = fold(name.output[: max(3, len(name.output) - 1)])
    return fold(name.output) in text or (stem in text and fold(name.text) not in text)


def _rambling(text: str, most_words: int) -> int:
    """How many words of a lone word's translation are repeats, or one too many."""
    words = [fold(word) for word in CONTENT.findall(text)]
    if words and is_unspaced(words[0]):
        return max(len(words) - 2 * most_words, 0) + max(len(words) - len(set(words)) - 1, 0)
    stems = {word[:4] for word in words}
    return len(words) - len(stems) + max(len(words) - most_words, 0)


def _without_stutter(text: str) -> str:
    """`text` up to the first word that it has had before."""
    seen = set()
    for word in CONTENT.finditer(text):
        if fold(word[0]) in seen and not is_unspaced(word[0]):
            return text[: word.start()].rstrip(" ,-'’")
        seen.add(fold(word[0]))
    return text
