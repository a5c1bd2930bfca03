"""Cutting a long line into parts that a model can take, and joining their translations."""

from collections.abc import Callable, Iterable

import regex

from seq2seq.text.languages import UNSPACED

_SENTENCE_END = regex.compile(
    r"""(?<! \b(?:\p{Lu}|Mr|Mrs|Ms|Dr|St|Prof|Mme)\. )
        (?: (?<= [.!?…؟।] ["'”’)\]]{0,2} (?:\ »)? ) \  (?! [\p{Ll}»] )
          | (?<= [。！？] [”」』）]? ) (?! [。！？”」』）] ) )""",
    regex.VERBOSE,
)
_WEAKER_BREAKS = [regex.compile(pattern) for pattern in ("(?<=[,;:،] |[，；：、])", "(?<= )")]
_LOOSE = regex.compile(f"(?<=[{UNSPACED}])\n(?=[{UNSPACED}])")
WORD = regex.compile(rf"[{UNSPACED}]\p{{M}}*|[^\s{UNSPACED}]+")


def words(text: str) -> list[str]:
    """Words between spaces; in scripts that have no spaces, characters."""
    return WORD.findall(text)


def split_to_fit(line: str, fits: Callable[[str], bool]) -> list[str]:
    """Split at sentence ends and, where a sentence is still too long, at clauses, then words."""
    if fits(line):
        return [line]
    parts = [part for s in _SENTENCE_END.split(line) for part in _halve_to_fit(s, fits)]
    return [part.strip() for part in parts if part.strip()]


def join_parts(parts: Iterable[str]) -> str:
    return _LOOSE.sub("", "\n".join(filter(None, parts))).replace("\n", " ")


def _halve_to_fit(text: str, fits: Callable[[str], bool]) -> list[str]:
    if len(text) < 2 or fits(text.strip()):
        return [text]
    cut = middle = len(text) // 2
    for pattern in _WEAKER_BREAKS:
        breaks = [found.start() for found in pattern.finditer(text)]
        # Breaks near an end are passed over: they would leave a scrap, and recurse deeply.
        if central := [at for at in breaks if len(text) / 8 < at < len(text) * 7 / 8]:
            cut = min(central, key=lambda at: abs(at - middle))
            break
    return _halve_to_fit(text[:cut], fits) + _halve_to_fit(text[cut:], fits)
