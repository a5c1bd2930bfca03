"""Putting protected spans and glossary terms into a translation, where attention says they belong.

The model translates freely, and what it wrote for a span is then replaced. Forcing the span on
the search instead makes a small model say the thing twice, or ramble to dilute its cost.
"""

from typing import NamedTuple

import regex

from seq2seq.text.sentences import WORD
from seq2seq.translation.protection import WORD_PART, Span, is_word_part, units

_ALIGNED = 0.5  # the share of a word's attention from which it surely renders the span
_LIKELY = 0.3  # from which it is the best guess
_GLANCE = 0.05  # and from which it tells where the span would have stood
_DOUBT = 0.4  # how much more a short word needs, to be taken for a term
_ARTICLE = 3  # letters; words this short often look at their noun, but are no part of it

Stretch = tuple[int, int]  # of characters


class Slot(NamedTuple):
    """A span as the model saw it."""

    span: Span
    shown: str  # its text, or a stand-in
    tokens: range  # in the source


def place(
    texts: list[str], attention: list[list[float]], slots: list[Slot], source_size: int
) -> list[str]:
    """`texts`, one for each token, changed so that they hold every slot's output."""
    target = _Target(texts, attention)
    # Spans that the model copied claim their places first, so that no guess takes one of those.
    for slot in [slot for slot in slots if not target.claim_copy(slot)]:
        if stretch := target.rendering(slot):
            target.replace(stretch, slot.span.output)
        else:
            target.insert(slot, source_size)
    return target.texts()


class _Target:
    def __init__(self, texts: list[str], attention: list[list[float]]) -> None:
        self._text, self._attention, self._size = "".join(texts), attention, len(texts)
        self._owners = [token for token, text in enumerate(texts) for _ in text]
        self._characters = list(self._text)  # each may become a longer string, or none
        self._taken = [False] * len(self._text)
        self._inserted = [""] * (len(self._text) + 1)  # before each character
        self._units = [unit.span() for unit in units(self._text)]

    def claim_copy(self, slot: Slot) -> bool:
        """Take the place where the model wrote the stand-in, or the output itself."""
        span = slot.span
        expected = span.output if span.kind == "term" else slot.shown
        copies = [match.span() for match in _pattern(expected, span.kind).finditer(self._text)]
        if not (copies := [stretch for stretch in copies if self._is_free(stretch)]):
            return False
        stretch = max(copies, key=lambda stretch: self._share(stretch, slot))
        # A term that the model wrote itself keeps its capital at the start of a sentence.
        self.replace(stretch, self._text[slice(*stretch)] if span.kind == "term" else span.output)
        return True

    def rendering(self, slot: Slot) -> Stretch | None:
        """The run of words that attends to the slot most."""
        is_mark = slot.span.kind == "mark"
        shares = [self._share(unit, slot) if self._is_free(unit) else -1e9 for unit in self._units]
        best, most, first, total = None, 0.0, 0, 0.0
        for (start, end), share in zip(self._units, shares, strict=True):
            if total <= 0:
                first, total = start, 0.0
            minor = is_mark or not self._is_content(start, end)
            total += min(share - _ALIGNED, 0) if minor else share - _ALIGNED
            if total > most:
                best, most = (first, end), total
        doubt = _DOUBT if slot.span.kind == "term" else 0.0
        guesses = [
            (share - doubt * (not self._is_content(*unit)), unit)
            for unit, share in zip(self._units, shares, strict=True)
            if self._text[unit[0]].isalnum() != is_mark
        ]
        share, guess = max(guesses, default=(0.0, None))
        return best or (guess if share > _LIKELY else None)

    def replace(self, stretch: Stretch, text: str) -> None:
        start, end = stretch
        self._characters[start:end] = [text] + [""] * (end - start - 1)
        self._taken[start:end] = [True] * (end - start)

    def insert(self, slot: Slot, source_size: int) -> None:
        """Add a span that the model left out.

        It goes before the word that glanced at it most, or else about as far along as it was.
        """
        words = [word.span() for word in WORD.finditer(self._text)] or [(0, 0)]
        share, (at, _) = max((self._share(word, slot), word) for word in words)
        if share < _GLANCE:
            along = slot.tokens.start / max(source_size - len(slot.tokens), 1)
            at = [start for start, _ in words][min(round(len(words) * along), len(words) - 1)]
        self._inserted[at] += f" {slot.span.output} "

    def texts(self) -> list[str]:
        texts = [""] * self._size
        for owner, inserted, character in zip(
            self._owners, self._inserted, self._characters, strict=False
        ):
            texts[owner] += inserted + character
        texts[-1] += self._inserted[-1]
        return texts

    def _share(self, stretch: Stretch, slot: Slot) -> float:
        """How much of the stretch's attention falls on the slot."""
        rows = [self._attention[t] for t in set(self._owners[slice(*stretch)]) if self._attention]
        return sum(sum(row[slot.tokens.start : slot.tokens.stop]) for row in rows) / max(
            len(rows), 1
        )

    def _is_free(self, stretch: Stretch) -> bool:
        return not any(self._taken[slice(*stretch)])

    def _is_content(self, start: int, end: int) -> bool:
        word = self._text[start:end]
        is_short = is_word_part(word[0]) and len(word) <= _ARTICLE and not word.isdigit()
        return word[0].isalnum() and not is_short


def _pattern(text: str, kind: str) -> regex.Pattern[str]:
    """Finds `text` where it is not part of a longer word or number."""
    if text[0].isdigit() and kind != "term":
        return regex.compile(rf"(?<!\d[.,]?){regex.escape(text)}(?![.,]?\d)")
    before = f"(?<!{WORD_PART})" * is_word_part(text[0])
    after = f"(?!{WORD_PART})" * is_word_part(text[-1])
    opening = regex.escape(text[0].upper() + text[1:])
    return regex.compile(rf"{before}(?:{regex.escape(text)}|(?<=^ ?){opening}){after}", regex.V1)
