"""Gives a sentence the corpus's first capital and final mark, and undoes that afterwards."""

from dataclasses import dataclass

from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.conventions.final_marks import CLAUSE_MARKS, split_final_marks
from seq2seq.extras.typed_text.structure import Role, Word
from seq2seq.text.words import CONTENT, DOUBLED_WORD, fold, is_unspaced

# A convention is imposed on typed text only if this share of the corpus's lines follow it.
_MIN_HABIT_SHARE = 0.9
_WORD_SEPARATORS = ("་", "፡")  # Tibetan and Ethiopic have these in place of a space


@dataclass
class Style:
    """How a typed sentence differs from what the model is given."""

    is_upper: bool = False
    is_lone_word: bool = False
    starts_with_capital: bool | None = None  # None leaves the first letter as the model wrote it
    added_mark: str = ""  # the final mark that the model is given, and that was not typed
    drops_final_mark: bool = False

    def restore(self, translation: str, conventions: Conventions) -> str:
        """Return the model's `translation` with the first letter and the ending that were typed."""
        casing = conventions.target_typography.casing
        if self.drops_final_mark:
            body = split_final_marks(translation)[0].rstrip(f"{CLAUSE_MARKS} ")
            translation = body if CONTENT.search(body) else translation
        if self.is_lone_word:  # A small model tends to repeat a word that it is given alone.
            translation = DOUBLED_WORD.sub(
                lambda run: run[0] if fold(run[1]) in conventions.doubled_words else run[1],
                translation,
            )
        if self.starts_with_capital and not translation[:1].isupper():
            return casing.capitalised(translation)
        if self.starts_with_capital is False and (first := CONTENT.search(translation)):
            usual = conventions.target_words.usual_spelling(first[0])
            is_name = usual and not usual.islower()
            return translation if is_name else casing.uncapitalised(translation)
        return translation


def is_upper(words: list[Word], conventions: Conventions) -> bool:
    """Return whether a sentence's `words` are in capitals that the corpus would not give them."""
    known = conventions.source_words
    letters = [word.typed for word in words if word.span is None and word.typed[0].isalpha()]
    text = "".join(letters)
    if not (text.isupper() and len(text) > 1 and known.has_lower_case):
        return False
    return not all(map(known.is_attested, letters))


def standardize(
    words: list[Word], following: str, conventions: Conventions, knows_lone_words: bool
) -> Style:
    """Give the first of a sentence's `words` the corpus's case, and choose its final mark.

    Args:
        words: The sentence. It includes its final mark only if the model should read that.
        following: The marks after the sentence that the model does not read.
        conventions: The conventions of the model's corpus.
        knows_lone_words: Whether the model was trained on single words with no capital or mark.
    """
    style = Style()
    final_marks = conventions.final_marks
    typography = conventions.source_typography
    # A leading number is not counted, so that "3 apples" is treated like a single word.
    counted = words[1:] if words[0].span and len(words) > 1 else words
    is_lone_word = len(counted) <= (2 if is_unspaced(counted[0].typed) else 1) and not following
    lacks_final_mark = (words[-1].is_content or words[-1].typed in _WORD_SEPARATORS) and bool(
        final_marks.usual
    )
    is_taught = is_lone_word and lacks_final_mark and knows_lone_words
    style.is_lone_word = is_lone_word and lacks_final_mark
    style.drops_final_mark = is_taught or bool(following)
    if (
        lacks_final_mark
        and not is_taught
        and (following or is_lone_word or final_marks.share >= _MIN_HABIT_SHARE)
    ):
        typed = [typography.as_ascii(mark) for mark in following]
        mark = "?" if "?" in typed else "." if "." in typed else None
        text = "".join(word.space + word.shown for word in words)
        style.added_mark = typography.marks.get(mark, mark) if mark else final_marks.guess(text)
        style.drops_final_mark = True

    first = next(word for word in words if word.is_content)
    if first.span or first.typed[0].lower() == first.typed[0].upper():
        return style
    has_capital = first.typed[0].isupper()
    share = conventions.capitalised_share
    wants_capital = not is_taught and (share >= _MIN_HABIT_SHARE or (has_capital and share > 0.5))
    if wants_capital and first.role is not Role.HIDDEN:
        first.shown = typography.casing.capitalised(first.shown)
    is_changed = first.shown[0].isupper() != has_capital
    if is_changed and conventions.source_words.has_lower_case and share > 1 - _MIN_HABIT_SHARE:
        style.starts_with_capital = has_capital
    elif has_capital and conventions.target_has_capitals:
        style.starts_with_capital = True
    return style
