"""Finds the sentences of a line, and joins their translations."""

from collections.abc import Iterable

import regex

from seq2seq.extras.typed_text.conventions.final_marks import FINAL_MARK
from seq2seq.extras.typed_text.conventions.known_words import KnownWords
from seq2seq.text.languages import UNSPACED
from seq2seq.text.words import LETTERS

_CLOSERS = r"""(?P<closers> (?: ["'”’)\]」』）] | \s?» )*+ )"""
_POSSIBLE_END = regex.compile(
    rf"""(?P<marks> {FINAL_MARK}++ ) {_CLOSERS}
    (?: \s++ (?=.) | (?<= [。！？｡።፡] .? ) (?=.) | (?<=།) (?=\p{{L}}) | (?=\p{{Han}})
    | (*SKIP)(*FAIL) )""",
    regex.VERBOSE,
)
_MAY_HAVE_END = regex.compile(r"[\p{P}--[,'’\-]].", regex.V1)
_WORD_BEFORE = regex.compile(r"(?r)[\p{L}\p{M}\p{N}.\ufffc]{0,20}")
_WORD_AFTER = regex.compile(r"""["'“‘«„¿¡(\[\s]{0,4}(\p{L}[\p{L}\p{M}]*|.)""")
# An unknown word with more letters than this is assumed not to be an abbreviation.
_MAX_ABBREVIATION_LENGTH = 4
_UNSPACED = regex.compile(f"[{UNSPACED}]")
_WIDE_PUNCTUATION = regex.compile("[、。，：；？！」』]")
_SOUTHEAST_ASIAN = regex.compile(r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")


def sentence_starts(line: str, known: KnownWords) -> list[int]:
    """Return where the second and later sentences of `line` start.

    The `known` words tell abbreviations from last words, and names from first words.
    """
    if not _MAY_HAVE_END.search(line):
        return []
    has_capitals = not line.islower()
    ends = _POSSIBLE_END.finditer(line)
    return [end.end() for end in ends if _ends_sentence(line, end, known, has_capitals)]


def _ends_sentence(line: str, end: regex.Match[str], known: KnownWords, has_capitals: bool) -> bool:
    after = _WORD_AFTER.match(line, end.end())
    before = _WORD_BEFORE.match(line, 0, end.start())
    next_word = after[1] if after else ""
    word = before[0] if before else ""
    is_question = end["marks"][0] in "?!？！"
    if end["closers"] and line[end.end()].isalpha():
        has_capital = next_word[0].isupper() and known.has_lower_case
        if next_word.islower() or (is_question and not has_capital):  # "Why?" she asked.
            return False
    if end["marks"] != "." or not word:
        return True
    is_first_capital = next_word.istitle() and (known.usual_spelling(next_word) or "").islower()
    if known.is_abbreviation(word) or "." in word:
        # The sentence also ends at the abbreviation only if nothing else explains the capital of
        # the next word.
        return is_first_capital and not word.istitle() and known.starts_sentences(next_word)
    is_word = LETTERS.fullmatch(word) and len(word) > 1
    if is_word and (len(word) > _MAX_ABBREVIATION_LENGTH or known.count(word) > 1):
        return True
    # An initial, a number or a short unknown word may or may not end a sentence.
    if next_word[0].islower():
        return not has_capitals and known.starts_sentences(next_word)
    is_caseless = next_word.isalpha() and next_word.lower() == next_word.upper()
    if is_first_capital or is_caseless or (is_word and word.islower() and next_word.isalpha()):
        return True
    return known.starts_sentences(next_word)


def space_between(before: str, after: str) -> str:
    """Return what joins the texts `before` and `after`: a space, unless their script has none."""
    if not (before and after) or (_UNSPACED.match(before[-1]) and _UNSPACED.match(after)):
        return ""
    return " "


def sentence_space(before: str, after: str) -> str:
    """Return what joins two sentences. Thai, Lao, Khmer and Burmese put a space there."""
    if _WIDE_PUNCTUATION.match(before[-1:]):
        return ""
    is_southeast_asian = _SOUTHEAST_ASIAN.search(before[-1:] + after[:1])
    return " " if before and after and is_southeast_asian else space_between(before, after)


def join_parts(parts: Iterable[str]) -> str:
    """Join the translations of the `parts` of a line."""
    joined = ""
    for part in parts:
        joined += sentence_space(joined, part) + part
    return joined
