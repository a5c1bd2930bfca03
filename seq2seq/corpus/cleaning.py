"""The rules that drop pairs, and the count of what they dropped."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from seq2seq.errors import DataError
from seq2seq.settings.schema import CleanConfig

Pair = tuple[str, str]
Origin = tuple[Pair, int, str | None]  # a pair as it was read, its line, and its file

EXAMPLES = 3
MAX_REPEATS = 30  # about so many of a source's usual translation stay, beside a stray one
MIN_EDIT_SIMILARITY = 0.6  # the share of letter trigrams; translations share under 0.3
TOO_LONG = "too_long"
UNUSED = "train_size"
# Each reason for dropping a pair: what it means, and how to keep such pairs.
REASONS = {
    "malformed": ("malformed row", "Correct the file"),
    "ambiguous": (
        "ambiguous dictionary entry",
        "Give each translation a row, or put semicolons between them; sentences go in data.extra",
    ),
    "empty": ("empty side", "Check that the file has translations, and data.columns"),
    "copy": ("untranslated copy", "Set clean.copies=false to keep them"),
    "ratio": ("length ratio", "Raise clean.max_ratio, or set it to null"),
    "slipped": (
        "sides out of line",
        "Align the files again, or if the pairs are right set data.check_alignment=false",
    ),
    "script": ("target in another script", "Check the script in data.target"),
    "duplicate": ("exact duplicate", "Set clean.duplicates=false to keep them"),
    "overlap": ("sentence also in dev or test", "Set clean.overlap=false, or give other sets"),
    "near_held_out": ("shares a sentence with a held-out pair", "Give data.dev and data.test"),
    UNUSED: ("left out by data.train_size", "Raise data.train_size"),
    TOO_LONG: ("longer than max_length", "Raise max_length"),
}
_SYLLABIC = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Ethiopic}]")
_MAY_BE_SYLLABIC = re.compile("[\u1100-\u13ff\u2d80-\U0010ffff]")  # far quicker to rule out


class Row(NamedTuple):
    """A pair as it stands in a file. Either side may be empty."""

    line: int
    source: str
    target: str
    malformed: bool = False
    ambiguous: bool = False  # a dictionary's entry that can be read in several ways


@dataclass
class Drops:
    """How many pairs each rule dropped, with the first few of each."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    by_file: Counter[tuple[str | None, str]] = field(default_factory=Counter)  # and by reason
    too_long: list[int] = field(default_factory=list)  # the length of each such pair's longer side

    def add(self, reason: str, pair: Pair, line: int, file: str | None = None) -> None:
        """Count `pair`, from `line` of `file`, as dropped for `reason`."""
        self.counts[reason] += 1
        self.by_file[file, reason] += 1
        if self.counts[reason] <= EXAMPLES:
            example = {"file": file, "line": line, "source": pair[0][:200], "target": pair[1][:200]}
            self.examples.setdefault(reason, []).append(example)

    def nothing_left(self) -> DataError:
        """Return the error for a corpus of which no pair stays, with advice on keeping some."""
        if not self.counts:
            return DataError("There are no pairs. Give at least one (source, target) pair.")
        if self.too_long:
            enough = int(np.percentile(self.too_long, 95, method="higher"))
            share = np.mean(np.array(self.too_long) <= enough)
            advice = f"max_length={enough} would keep {share:.0%}"
        else:
            commonest, _ = self.counts.most_common(1)[0]
            advice = REASONS[commonest][1]
        tally = ", ".join(f"{n:,} {REASONS[why][0]}" for why, n in self.counts.most_common())
        return DataError(f"No pairs are left to train on. Dropped: {tally}. {advice}.")


class PairFilter:
    """The rules by which `filter_pairs` and training keep pairs. It sees one pair at a time.

    Training asks `fits` later than `is_clean`, since it learns its tokens from the clean pairs.
    """

    def __init__(self, rules: CleanConfig) -> None:
        self.drops = Drops()
        self.rules = rules

    def is_clean(self, pair: Pair, origin: Origin) -> bool:
        """Return whether the text of `pair` may be trained on. If not, count it by its `origin`."""
        reason = self._reason_to_drop(*pair)
        if reason:
            self.drops.add(reason, *origin)
        return reason is None

    def fits(self, lengths: tuple[int, int], max_length: int, origin: Origin) -> bool:
        """Likewise, whether the `lengths` of both sides, in tokens with EOS, fit `max_length`."""
        if lengths[0] <= max_length and lengths[1] <= max_length:
            return True
        self.drops.add(TOO_LONG, *origin)
        self.drops.too_long.append(max(lengths))
        return False

    def _reason_to_drop(self, source: str, target: str) -> str | None:
        """A rule of your own goes here, with a row in `REASONS`."""
        rules = self.rules
        if rules.empty and not (source.strip() and target.strip()):
            return "empty"
        if rules.copies and source == target:
            return "copy"
        if rules.max_ratio and _ratio(source, target) > rules.max_ratio:
            return "ratio"
        return None


def are_one_language(pairs: Iterable[Pair]) -> bool:
    """Return whether those `pairs` whose sides differ are mostly small edits, as in corrections."""

    def similarity(source: str, target: str) -> float:
        first, second = ({side[n : n + 3] for n in range(len(side))} for side in (source, target))
        return 2 * len(first & second) / (len(first) + len(second))

    similarities = [similarity(*pair) for pair in pairs if all(pair) and pair[0] != pair[1]]
    return bool(similarities) and median(similarities) >= MIN_EDIT_SIMILARITY


def find_duplicates(sources: NDArray[Any], pairs: NDArray[Any]) -> NDArray[np.bool_]:
    """Mark the repeats of pairs that can be dropped, given hashes of the `sources` and `pairs`.

    A pair stays once, unless its source has a rarer translation too. Some repeats then stay, so
    that the usual translation is still the commonest.
    """
    _, first_rows, pair_ids, counts = np.unique(
        pairs, return_index=True, return_inverse=True, return_counts=True
    )
    pair_sources = sources[first_rows]
    translations = defaultdict(list)
    for pair_id in np.flatnonzero(np.isin(pair_sources, pair_sources[counts > 1])):
        translations[pair_sources[pair_id]].append(pair_id)
    allowed = np.ones_like(counts)
    for ids in translations.values():
        if len(ids) > 1:
            allowed[ids] = _reduced_counts(counts[ids].tolist())
    order = pair_ids.argsort(kind="stable")
    repeat_numbers = np.empty_like(order)
    repeat_numbers[order] = np.arange(len(order)) - np.repeat(counts.cumsum() - counts, counts)
    return repeat_numbers >= allowed[pair_ids]


def _reduced_counts(counts: list[int]) -> list[int]:
    """Return smaller counts in about the same proportions, and in exactly the same order."""
    scale = min(1 / min(counts), MAX_REPEATS / max(counts))
    reduced: dict[int, int] = {}
    previous = 0
    for count in sorted(set(counts)):
        previous = reduced[count] = max(round(count * scale), previous + 1)
    return [reduced[count] for count in counts]


def letters(text: str) -> int:
    """Return a length of `text` that compares across scripts: a syllabic sign counts as 3."""
    if text.isascii() or not _MAY_BE_SYLLABIC.search(text):
        return len(text)
    return len(text) + 2 * len(_SYLLABIC.findall(text))


def _ratio(source: str, target: str) -> float:
    # The constant spares short pairs, such as "Hi." and "Bonjour à toi !".
    first = letters(source) + 5
    second = letters(target) + 5
    return first / second if first > second else second / first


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
    """Return the pairs that have text on both sides and fit `max_length`. None left is an error.

    The rules are those of `PairFilter`, through which training streams its pairs too.

    Args:
        pairs: (source, target) strings.
        max_length: The most tokens on either side, EOS included.
        encode: Gives a side's tokens, as `Lang.encode` does. By default they are its words.
        max_ratio: Also drop pairs with one side over so many times as long as the other.
        duplicates: Also drop exact repeats, except a few that show which translation is the usual.
        copies: Also drop pairs whose sides are the same.
    """

    def length(side: str) -> int:
        return len(encode(side)) if encode else len(side.split()) + 1

    rules = PairFilter(CleanConfig(max_ratio=max_ratio, copies=copies))
    clean: list[Origin] = []
    for number, pair in enumerate(pairs, 1):
        if not (isinstance(pair, tuple | list) and [type(side) for side in pair] == [str, str]):
            raise DataError(f"Pair {number} is {pair!r}. Give (source, target) strings.")
        if rules.is_clean(pair, (pair, number, None)):
            clean.append((pair, number, None))
    hashes = np.array([(hash(pair[0]), hash(tuple(pair))) for pair, _, _ in clean]).reshape(-1, 2)
    kept = FilteredPairs()
    for origin, is_duplicate in zip(clean, find_duplicates(*hashes.T), strict=True):
        source, target = origin[0]
        if duplicates and is_duplicate:
            rules.drops.add("duplicate", *origin)
        elif rules.fits((length(source), length(target)), max_length, origin):
            kept.append(origin[0])
    if not kept:
        raise rules.drops.nothing_left()
    kept.dropped = rules.drops.counts
    return kept
