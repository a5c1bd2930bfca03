"""The rules that drop pairs, and the account of what they dropped."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import regex

from seq2seq.errors import DataError
from seq2seq.settings.schema import CleanConfig

Pair = tuple[str, str]

EXAMPLES = 3
TOO_LONG = "too_long"
# Each reason for dropping a pair: what it means, and how to keep such pairs.
REASONS = {
    "malformed": ("malformed row", "Mend the file"),
    "empty": ("empty side", "Check the columns, and data.columns"),
    "copy": ("untranslated copy", "Set clean.copies=false to keep them"),
    "ratio": ("length ratio", "Raise clean.max_ratio, or set it to null"),
    "duplicate": ("exact duplicate", "Set clean.duplicates=false to keep them"),
    "overlap": ("sentence also in dev or test", "Set clean.overlap=false, or give other sets"),
    "near_held_out": ("shares a sentence with a held-out pair", "Give data.dev and data.test"),
    TOO_LONG: ("longer than max_length", "Raise max_length"),
}
_SYLLABIC = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Ethiopic}]")


@dataclass
class Drops:
    """How many pairs each rule dropped, with the first few of each."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, list[dict[str, Any]]] = field(default_factory=dict)

    def add(self, reason: str, pair: Pair, line: int, file: str | None = None) -> None:
        self.counts[reason] += 1
        if self.counts[reason] <= EXAMPLES:
            example = {"file": file, "line": line, "source": pair[0][:200], "target": pair[1][:200]}
            self.examples.setdefault(reason, []).append(example)

    def nothing_left(self, lengths: Any = ()) -> DataError:
        """The error for an empty result. `lengths` are those of the pairs that were too long."""
        if not self.counts:
            return DataError("There are no pairs. Give at least one (source, target) pair.")
        reason = TOO_LONG if len(lengths) else self.counts.most_common(1)[0][0]
        advice = REASONS[reason][1]
        if len(lengths):
            enough = int(np.percentile(lengths, 95, method="higher"))
            advice = f"max_length={enough} would keep {np.mean(np.array(lengths) <= enough):.0%}"
        tally = ", ".join(f"{n:,} {REASONS[why][0]}" for why, n in self.counts.most_common())
        return DataError(f"No pairs are left to train on. Dropped: {tally}. {advice}.")


class Cleaner:
    """The rules that need only the text of a pair, and of the pairs before it."""

    def __init__(self, rules: CleanConfig) -> None:
        self._rules = rules
        self._seen: set[int] = set()

    def reason(self, source: str, target: str) -> str | None:
        """Why the pair must go, or None if it stays."""
        rules = self._rules
        if rules.empty and not (source.strip() and target.strip()):
            return "empty"
        if rules.copies and source == target:
            return "copy"
        if rules.max_ratio and _ratio(source, target) > rules.max_ratio:
            return "ratio"
        if rules.duplicates:
            if (key := hash((source, target))) in self._seen:
                return "duplicate"
            self._seen.add(key)
        return None


def letters(text: str) -> int:
    """A length that compares across scripts: a character for a syllable counts as three."""
    return len(text) if text.isascii() else len(text) + 2 * len(_SYLLABIC.findall(text))


def _ratio(source: str, target: str) -> float:
    # The constant spares short pairs, such as "Hi." and "Bonjour à toi !".
    first, second = letters(source) + 5, letters(target) + 5
    return max(first, second) / min(first, second)


class FilteredPairs(list[Pair]):
    """The pairs that stayed. `dropped` counts the others by reason."""

    dropped: Counter[str]


def filter_pairs(
    pairs: Iterable[Pair],
    max_length: int = 50,
    *,
    encode: Callable[[str], list[int]] | None = None,
    max_ratio: float | None = None,
    duplicates: bool = False,
    copies: bool = False,
) -> FilteredPairs:
    """Return the pairs with text on both sides, each side at most `max_length` tokens with EOS.

    Tokens are words between spaces, or what `encode` (such as `Lang.encode`) gives. The other
    arguments turn on the `clean` rules of the same names. An empty result is an error.
    """
    cleaner = Cleaner(CleanConfig(max_ratio=max_ratio, duplicates=duplicates, copies=copies))
    kept, drops, too_long = FilteredPairs(), Drops(), []
    for number, pair in enumerate(pairs, 1):
        if not (isinstance(pair, tuple | list) and [type(side) for side in pair] == [str, str]):
            raise DataError(f"Pair {number} is {pair!r}. Give (source, target) strings.")
        reason = cleaner.reason(*pair)
        length = max(len(encode(side)) if encode else len(side.split()) + 1 for side in pair)
        if reason is None and length > max_length:
            reason = TOO_LONG
            too_long.append(length)
        if reason:
            drops.add(reason, pair, number)
        else:
            kept.append(pair)
    if not kept:
        raise drops.nothing_left(too_long)
    kept.dropped = drops.counts
    return kept
