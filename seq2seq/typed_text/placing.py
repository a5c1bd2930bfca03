"""Putting protected spans and glossary terms into a translation, where attention says they belong.

The model translates freely, and what it wrote for a span is then replaced. Forcing the span on
the search instead makes a small model say the thing twice, or ramble to spread its cost.
"""

from functools import lru_cache

import regex

from seq2seq.text.words import PLACEHOLDERS, WORD, WORD_PART, is_word_part, units
from seq2seq.typed_text.alignment import Matrix
from seq2seq.typed_text.masking import PUNCTUATION, Kind
from seq2seq.typed_text.segments import Slot

# Shares of a word's attention on a span.
_ALIGNED = 0.5  # from this, the word surely translates the span
_LIKELY = 0.3  # from this, it is the best guess
_NEARBY = 0.05  # from this, it tells where the span would have stood
_SHORT_WORD_PENALTY = 0.4  # how much more a short word needs, to be taken for a term
_SHORT_WORD = 3  # letters; such a word often attends to its noun, but is no part of it

PLACEHOLDER = regex.compile(f"[{''.join(PLACEHOLDERS)}]")
NUMBER = regex.compile(r"\d+(?:[.,]\d+)*")

Stretch = tuple[int, int]  # of characters


def place(
    texts: list[str], attention: Matrix | None, slots: list[Slot], source_size: int, tidy: bool
) -> tuple[list[str], Matrix | None]:
    """Return the `texts` of a translation's tokens, changed so that each slot's mask is in them.

    The `attention` is returned too, with each span now linked to its own source and nothing else.

    Args:
        texts: What each token adds to the translation.
        attention: [texts, source tokens], if the model has it and a span is not simply copied.
        slots: The spans, as the model saw them.
        source_size: The number of source tokens.
        tidy: Whether to remove further copies of a stand-in, and numbers written for a span.
    """
    target = _Target(texts, attention)
    # Spans that the model copied take their places first, so that no guess takes one of those.
    for slot in [slot for slot in slots if not target.claim_copy(slot)]:
        if stretch := target.spare_placeholder(slot) or target.translation_of(slot):
            target.fill(stretch, slot, slot.mask)
        else:
            target.insert(slot, source_size)
    target.remove_all(PLACEHOLDER)
    if tidy:
        target.remove_leftovers(slots)
    return target.texts(), target.linked_attention()


@lru_cache(1024)
def copy_pattern(text: str, is_term: bool = False) -> regex.Pattern[str]:
    """Return a pattern that finds `text` where it is not part of a longer word or number."""
    if text[0].isdigit() and not is_term:
        return regex.compile(rf"(?<!\d[.,]?){regex.escape(text)}(?![.,]?\d)")
    before = f"(?<!{WORD_PART})" if is_word_part(text[0]) else ""
    after = f"(?!{WORD_PART})" if is_word_part(text[-1]) else ""
    opening = regex.escape(text[0].upper() + text[1:])
    return regex.compile(rf"{before}(?:{regex.escape(text)}|(?<=^ ?){opening}){after}", regex.V1)


def pattern_for(slot: Slot) -> regex.Pattern[str]:
    """Return the pattern of what the model should have written for `slot`."""
    if slot.span.kind is Kind.TERM:
        return copy_pattern(slot.span.output, is_term=True)
    return copy_pattern(slot.shown)


class _Target:
    """A translation that is being edited. Positions stay those of the model's own text."""

    def __init__(self, texts: list[str], attention: Matrix | None) -> None:
        self._text = "".join(texts)
        self._attention = attention
        self._size = len(texts)
        self._owners = [token for token, text in enumerate(texts) for _ in text]
        self._characters = list(self._text)  # each may become a longer string, or none
        self._taken = [False] * len(self._text)
        self._inserted = [""] * (len(self._text) + 1)  # before each character
        self._links: list[tuple[int, Slot]] = []  # the token that each span has replaced

    def claim_copy(self, slot: Slot) -> bool:
        """Take the place where the model wrote what it was shown, or the term itself."""
        copies = self._free_matches(pattern_for(slot))
        if not copies:
            return False
        stretch = max(copies, key=lambda stretch: self._share(stretch, slot))
        written = self._text[slice(*stretch)]
        # A term that the model wrote itself keeps its capital at the start of a sentence.
        has_capital = slot.span.kind is Kind.TERM and written != slot.span.output
        self.fill(stretch, slot, written if has_capital else slot.mask)
        return True

    def spare_placeholder(self, slot: Slot) -> Stretch | None:
        """A placeholder of the wrong number, if the slot was shown as one."""
        spare = self._free_matches(PLACEHOLDER) if slot.shown in PLACEHOLDERS else []
        return max(spare, key=lambda stretch: self._share(stretch, slot), default=None)

    def translation_of(self, slot: Slot) -> Stretch | None:
        """The run of words that attends to the slot most."""
        is_mark = slot.span.kind in PUNCTUATION
        stretches = [unit.span() for unit in units(self._text)]
        shares = [self._share(unit, slot) if self._is_free(unit) else -1e9 for unit in stretches]
        best = None
        best_total = 0.0
        first = 0
        total = 0.0
        for (start, end), share in zip(stretches, shares, strict=True):
            if total <= 0:
                first = start
                total = 0.0
            is_minor = is_mark or not self._is_content(start, end)
            total += min(share - _ALIGNED, 0) if is_minor else share - _ALIGNED
            if total > best_total:
                best = (first, end)
                best_total = total
        penalty = _SHORT_WORD_PENALTY if slot.span.kind is Kind.TERM else 0.0
        guesses = [
            (share if self._is_content(*unit) else share - penalty, unit)
            for unit, share in zip(stretches, shares, strict=True)
            if self._text[unit[0]].isalnum() != is_mark
        ]
        share, guess = max(guesses, default=(0.0, None))
        return best or (guess if share > _LIKELY else None)

    def fill(self, stretch: Stretch, slot: Slot, text: str) -> None:
        self._replace(stretch, text)
        self._links.append((self._owners[stretch[0]], slot))

    def linked_attention(self) -> Matrix | None:
        if self._attention is None:
            return None
        attention = self._attention.copy()
        for _, slot in self._links:
            attention[:, slot.tokens.start : slot.tokens.stop] *= _NEARBY
        for token, _ in self._links:
            attention[token] = 0
        for token, slot in self._links:
            attention[token, slot.tokens.start : slot.tokens.stop] = 1
        return attention

    def _replace(self, stretch: Stretch, text: str) -> None:
        start, end = stretch
        self._characters[start:end] = [text] + [""] * (end - start - 1)
        self._taken[start:end] = [True] * (end - start)

    def insert(self, slot: Slot, source_size: int) -> None:
        """Add a span that the model left out.

        It goes before the word that attends to it most, or else about as far along as it was.
        """
        words = [word.span() for word in WORD.finditer(self._text)] or [(0, 0)]
        share, (at, _) = max((self._share(word, slot), word) for word in words)
        if share < _NEARBY:
            along = slot.tokens.start / max(source_size - len(slot.tokens), 1)
            at, _ = words[min(round(len(words) * along), len(words) - 1)]
        self._inserted[at] += f" {slot.mask} "

    def remove_all(self, pattern: regex.Pattern[str]) -> None:
        for stretch in self._free_matches(pattern):
            self._remove(stretch)

    def remove_leftovers(self, slots: list[Slot]) -> None:
        for slot in slots:
            if slot.shown != slot.span.text and slot.span.kind not in PUNCTUATION:
                self.remove_all(pattern_for(slot))
        for stretch in self._free_matches(NUMBER):
            if sum(self._share(stretch, slot) for slot in slots) > _LIKELY:
                self._remove(stretch)

    def texts(self) -> list[str]:
        texts = [""] * self._size
        for at, owner in enumerate(self._owners):
            texts[owner] += self._inserted[at] + self._characters[at]
        texts[-1] += self._inserted[-1]
        return texts

    def _remove(self, stretch: Stretch) -> None:
        start, end = stretch
        if self._text[start - 1 : start] == " " and self._is_free((start - 1, start)):
            start -= 1
        self._replace((start, end), "")

    def _free_matches(self, pattern: regex.Pattern[str]) -> list[Stretch]:
        stretches = [match.span() for match in pattern.finditer(self._text)]
        return [stretch for stretch in stretches if self._is_free(stretch)]

    def _share(self, stretch: Stretch, slot: Slot) -> float:
        """How much of the stretch's attention falls on the slot."""
        tokens = sorted(set(self._owners[slice(*stretch)]))
        if self._attention is None or not tokens:
            return 0.0
        return float(self._attention[tokens, slot.tokens.start : slot.tokens.stop].sum()) / len(
            tokens
        )

    def _is_free(self, stretch: Stretch) -> bool:
        return not any(self._taken[slice(*stretch)])

    def _is_content(self, start: int, end: int) -> bool:
        word = self._text[start:end]
        is_short = is_word_part(word[0]) and len(word) <= _SHORT_WORD and not word.isdigit()
        return word[0].isalnum() and not is_short
