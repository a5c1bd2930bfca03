"""Finding the sentences of a line, cutting one that is too long, and joining translations."""

from collections.abc import Callable, Iterable, Iterator

import regex

from seq2seq.text.final_marks import FINAL_MARK
from seq2seq.text.known_words import KnownWords
from seq2seq.text.languages import UNSPACED
from seq2seq.text.words import LETTERS, MASKS

_CLOSERS = r"""(?: ["'”’)\]」』）] | \s?» )*+"""
_POSSIBLE_END = regex.compile(
    rf"""(?P<marks> [。！？｡]++ ) {_CLOSERS} \s*+ (?=.)
       | (?<!{FINAL_MARK}) (?P<marks> {FINAL_MARK}++ ) {_CLOSERS}
         (?: \s++ (?=.) | (?=\p{{Han}}) )""",
    regex.VERBOSE,
)
_WORD_BEFORE = regex.compile(rf"(?r)[\p{{L}}\p{{M}}\p{{N}}.{MASKS}]{{0,20}}")
_WORD_AFTER = regex.compile(r"""["'“‘«„¿¡(\[\s]{0,4}(\p{L}[\p{L}\p{M}]*|.)""")
_LONGEST_ABBREVIATION = 4  # letters, of one that the corpus does not have

# Where a line that is too long is cut: at what plainly ends a sentence, or else as follows.
_PLAIN_END = regex.compile(
    r"""(?<! \b(?:\p{Lu}|Mr|Mrs|Ms|Dr|St|Prof|Mme)\. )
        (?: (?<= [.!?…؟।] ["'”’)\]]{0,2} (?:\ »)? ) \  (?! [\p{Ll}»] )
          | (?<= [。！？] [”」』）]? ) (?! [。！？”」』）] ) )""",
    regex.VERBOSE,
)
_CLAUSE_END = regex.compile("(?<=[,;:،] |[，；：、])")
_WORD_END = regex.compile("(?<= )")
_UNSPACED_END = regex.compile(f"[{UNSPACED}]")


def sentence_starts(line: str, lexicon: KnownWords) -> list[int]:
    """Return where the second and later sentences of `line` start.

    `lexicon` tells abbreviations from last words, and names from words that start a sentence.
    """
    ends = list(_POSSIBLE_END.finditer(line))
    if not ends:
        return []
    has_capitals = not line.islower()
    return [end.end() for end in ends if _ends_sentence(line, end, lexicon, has_capitals)]


def _ends_sentence(
    line: str, end: regex.Match[str], lexicon: KnownWords, has_capitals: bool
) -> bool:
    after = _WORD_AFTER.match(line, end.end())
    before = _WORD_BEFORE.match(line, 0, end.start())
    next_word = after[1] if after else ""
    word = before[0] if before else ""
    marks = end["marks"]
    is_quoted_or_trailing_off = end[0].strip() != marks or marks in ("...", "…")
    if next_word[:1].islower() and is_quoted_or_trailing_off:  # "Why?" she asked.
        return False
    goes_on = line[end.end()].isalpha() and not (next_word.istitle() and lexicon.has_lower_case)
    if end[0].strip() != marks and marks[0] in "?!？！" and goes_on:
        return False  # the same, where no capital can tell
    if marks != "." or not word:
        return True
    usual_next = lexicon.usual_spelling(next_word) or next_word
    if lexicon.is_abbreviation(word) or "." in word:
        # Only a capital that is there for no other reason shows that a sentence ended here too.
        is_first_capital = next_word.istitle() and usual_next.islower() and not word.istitle()
        return is_first_capital and lexicon.starts_sentences(next_word)
    is_word = LETTERS.fullmatch(word) and len(word) > 1
    if is_word and (len(word) > _LONGEST_ABBREVIATION or lexicon.count(word) > 1):
        return True
    if is_word and word.islower() and not next_word[:1].islower() and next_word.isalpha():
        return True
    # An initial, a number or a short unknown word may or may not end a sentence.
    if has_capitals and next_word[:1].islower():
        return False
    is_caseless = next_word.isalpha() and next_word.lower() == next_word.upper()
    is_first_capital = next_word.istitle() and usual_next.islower()
    return is_first_capital or is_caseless or lexicon.starts_sentences(next_word)


def split_to_fit(line: str, fits: Callable[[str], bool]) -> list[str]:
    """Cut `line` at sentence ends, then clauses, then words, until each part `fits`."""
    if fits(line):
        return [line]
    parts = [part for piece in _PLAIN_END.split(line) for part in _halve_to_fit(piece, fits)]
    return [part.strip() for part in parts if part.strip()]


def stretches_within(text: str, start: int, end: int, limit: int) -> Iterator[tuple[int, int]]:
    """Cut `text[start:end]` at clauses, then words, into stretches of up to `limit` characters."""
    for piece in _halve_to_fit(text[start:end], lambda piece: len(piece) <= limit):
        yield start, start + len(piece)
        start += len(piece)


def space_between(before: str, after: str) -> str:
    """Return what joins the texts `before` and `after`: a space, unless their script has none."""
    if not (before and after) or (_UNSPACED_END.match(before[-1]) and _UNSPACED_END.match(after)):
        return ""
    return " "


def join_parts(parts: Iterable[str]) -> str:
    """Join the translations of the `parts` of a line."""
    joined = ""
    for part in parts:
        joined += space_between(joined, part) + part
    return joined


def _halve_to_fit(text: str, fits: Callable[[str], bool]) -> list[str]:
    if len(text) < 2 or fits(text.strip()):
        return [text]
    middle = len(text) // 2
    cut = middle
    for pattern in (_CLAUSE_END, _WORD_END):
        breaks = [found.start() for found in pattern.finditer(text)]
        # A break near either end would leave a scrap, and make the recursion deep.
        if central := [at for at in breaks if len(text) / 8 < at < len(text) * 7 / 8]:
            cut = min(central, key=lambda at: abs(at - middle))
            break
    return _halve_to_fit(text[:cut], fits) + _halve_to_fit(text[cut:], fits)
