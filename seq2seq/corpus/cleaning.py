"""`filter_pairs`, the rules by which it and training drop pairs, and the counts of those pairs."""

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
Origin = tuple[Pair, int, str | None]  # a pair as it was read, its line number, and its file

MAX_EXAMPLES = 3  # of dropped pairs, kept for the report for each reason
MAX_REPEATS = 30  # about how many copies of a pair are kept when its source has rarer translations
MIN_EDIT_SIMILARITY = 0.6  # the overlap of character trigrams; for translations it is under 0.3

_SYLLABIC = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Ethiopic}]")
_MAY_BE_SYLLABIC = re.compile("[\u1100-\u13ff\u2d80-\U0010ffff]")  # a much faster first check


class Row(NamedTuple):
    """A pair as it was read from a file, before cleaning. Either side may be empty."""

    line: int
    source: str
    target: str
    malformed: bool = False
    ambiguous: bool = False  # a dictionary entry that can be read in several ways


class FilteredPairs(list[Pair]):
    """The list of pairs that `filter_pairs` kept. `dropped` counts the others by reason."""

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
    """Return the pairs that have text on both sides and are no longer than `max_length`.

    The rules are in `PairFilter`, which `seq2seq train` uses too.

    Args:
        pairs: (source, target) strings.
        max_length: The maximum number of tokens on either side, including EOS.
        encode: Returns the ids of a side, as `Lang.encode` does. By default, words are counted.
        max_ratio: Also drop a pair if one side is over this many times as long as the other.
        duplicates: Also drop exact duplicates. If a source has several translations, some
            duplicates are kept, so that the most frequent translation stays the most frequent.
        copies: Also drop a pair if its sides are identical.

    Raises:
        DataError: An item is not a pair of strings, or no pair is left.
    """

    def length(side: str) -> int:
        return len(encode(side)) if encode else len(side.split()) + 1

    pair_filter = PairFilter(CleanConfig(max_ratio=max_ratio, copies=copies))
    clean: list[Origin] = []
    for number, pair in enumerate(pairs, 1):
        if not (isinstance(pair, tuple | list) and [type(side) for side in pair] == [str, str]):
            raise DataError(f"Pair {number} is {pair!r}. Give (source, target) strings.")
        origin: Origin = (pair, number, None)
        if pair_filter.is_clean(pair, origin):
            clean.append(origin)

    source_hashes = np.array([hash(pair[0]) for pair, _, _ in clean])
    pair_hashes = np.array([hash(tuple(pair)) for pair, _, _ in clean])
    is_duplicate = find_duplicates(source_hashes, pair_hashes)

    kept = FilteredPairs()
    for index, origin in enumerate(clean):
        pair = origin[0]
        if duplicates and is_duplicate[index]:
            pair_filter.drops.add("duplicate", *origin)
        elif pair_filter.fits((length(pair[0]), length(pair[1])), max_length, origin):
            kept.append(pair)
    if not kept:
        raise pair_filter.drops.nothing_left()
    kept.dropped = pair_filter.drops.counts
    return kept


class PairFilter:
    """Decides whether to keep one pair at a time, and counts the dropped pairs in `drops`.

    The length check is a separate method, because training learns its tokenizer from the clean
    pairs and can count their tokens only afterwards.
    """

    def __init__(self, rules: CleanConfig) -> None:
        self.drops = Drops()
        self.rules = rules

    def is_clean(self, pair: Pair, origin: Origin) -> bool:
        """Return whether the text of `pair` passes the rules. If not, record its `origin`."""
        reason = self._reason_to_drop(*pair)
        if reason:
            self.drops.add(reason, *origin)
        return reason is None

    def fits(self, lengths: tuple[int, int], max_length: int, origin: Origin) -> bool:
        """Return whether both of a pair's `lengths` fit `max_length`. If not, record its `origin`.

        The lengths are in tokens, including EOS.
        """
        if lengths[0] <= max_length and lengths[1] <= max_length:
            return True
        self.drops.add(TOO_LONG, *origin)
        self.drops.too_long.append(max(lengths))
        return False

    def _reason_to_drop(self, source: str, target: str) -> str | None:
        """Return a key of `REASONS`, or None to keep the pair. Add a new rule here and there."""
        rules = self.rules
        if rules.empty and not (source.strip() and target.strip()):
            return "empty"
        if rules.copies and source == target:
            return "copy"
        if rules.max_ratio and _length_ratio(source, target) > rules.max_ratio:
            return "ratio"
        return None


class Reason(NamedTuple):
    """A reason for dropping a pair, in words for the user."""

    description: str
    remedy: str  # how to keep such pairs


TOO_LONG = "too_long"
UNUSED = "train_size"
REASONS = {
    "malformed": Reason("malformed row", "Correct the file"),
    "ambiguous": Reason(
        "ambiguous dictionary entry",
        "Give each translation a row, or put semicolons between them; sentences go in data.extra",
    ),
    "empty": Reason("empty side", "Check that the file has translations, and data.columns"),
    "copy": Reason("untranslated copy", "Set clean.copies=false to keep them"),
    "ratio": Reason("length ratio", "Raise clean.max_ratio, or set it to null"),
    "slipped": Reason(
        "misaligned sides",
        "Align the files again, or if the pairs are right set data.check_alignment=false",
    ),
    "script": Reason("target in another script", "Check the script in data.target"),
    "duplicate": Reason("exact duplicate", "Set clean.duplicates=false to keep them"),
    "overlap": Reason(
        "sentence also in dev or test", "Set clean.overlap=false, or give other sets"
    ),
    "near_held_out": Reason(
        "shares a sentence with a held-out pair", "Give data.dev and data.test"
    ),
    UNUSED: Reason("left out by data.train_size", "Raise data.train_size"),
    TOO_LONG: Reason("longer than max_length", "Raise max_length"),
}


@dataclass
class Drops:
    """How many pairs were dropped for each reason, with the first few as examples."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    by_file: Counter[tuple[str | None, str]] = field(default_factory=Counter)  # (file, reason)
    too_long: list[int] = field(default_factory=list)  # the longer side's length, for each of those

    def add(self, reason: str, pair: Pair, line: int, file: str | None = None) -> None:
        """Count `pair`, from `line` of `file`, as dropped for `reason`."""
        self.counts[reason] += 1
        self.by_file[file, reason] += 1
        if self.counts[reason] <= MAX_EXAMPLES:
            example = {"file": file, "line": line, "source": pair[0][:200], "target": pair[1][:200]}
            self.examples.setdefault(reason, []).append(example)

    def nothing_left(self) -> DataError:
        """Return the error to raise when every pair was dropped. It says how to keep some."""
        if not self.counts:
            return DataError("There are no pairs. Give at least one (source, target) pair.")
        ranked = self.counts.most_common()
        if self.too_long:
            max_length = int(np.percentile(self.too_long, 95, method="higher"))
            fraction = np.mean(np.array(self.too_long) <= max_length)
            remedy = f"max_length={max_length} would keep {fraction:.0%}"
        else:
            remedy = REASONS[ranked[0][0]].remedy
        tally = ", ".join(f"{count:,} {REASONS[reason].description}" for reason, count in ranked)
        return DataError(f"No pairs are left to train on. Dropped: {tally}. {remedy}.")


def letters(text: str) -> int:
    """Return the length of `text`, made comparable across scripts.

    A character that stands for a whole syllable, as in Chinese or Korean, counts as 3 letters.
    """
    if text.isascii() or not _MAY_BE_SYLLABIC.search(text):
        return len(text)
    return len(text) + 2 * len(_SYLLABIC.findall(text))


def _length_ratio(source: str, target: str) -> float:
    """Return the length of the longer side divided by that of the shorter."""
    # Adding a constant keeps the ratio low for short pairs, such as "Hi." and "Bonjour à toi !".
    first = letters(source) + 5
    second = letters(target) + 5
    return first / second if first > second else second / first


def are_one_language(pairs: Iterable[Pair]) -> bool:
    """Return whether the targets are mostly small edits of the sources, as in grammar correction.

    Pairs with identical sides or an empty side are ignored.
    """

    def similarity(source: str, target: str) -> float:
        first, second = ({side[n : n + 3] for n in range(len(side))} for side in (source, target))
        return 2 * len(first & second) / (len(first) + len(second))

    similarities = [similarity(*pair) for pair in pairs if all(pair) and pair[0] != pair[1]]
    return bool(similarities) and median(similarities) >= MIN_EDIT_SIMILARITY


def find_duplicates(source_hashes: NDArray[Any], pair_hashes: NDArray[Any]) -> NDArray[np.bool_]:
    """Return for each pair whether it is a duplicate that can be dropped.

    Normally only the first copy of a pair is kept. If its source has several translations, enough
    copies are kept to preserve their ranking, so that a rare mistake does not get the same weight
    as the usual translation.
    """
    _, first_rows, pair_ids, counts = np.unique(
        pair_hashes, return_index=True, return_inverse=True, return_counts=True
    )
    copies_to_keep = _copies_to_keep(source_hashes[first_rows], counts)
    # Number the copies of each distinct pair from 0, in the order of the corpus.
    order = pair_ids.argsort(kind="stable")
    copy_numbers = np.empty_like(order)
    copy_numbers[order] = np.arange(len(order)) - np.repeat(counts.cumsum() - counts, counts)
    return copy_numbers >= copies_to_keep[pair_ids]


def _copies_to_keep(sources: NDArray[Any], counts: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return how many copies to keep of each distinct pair, given its source's hash and count."""
    pairs_by_source = defaultdict(list)
    for pair_id in np.flatnonzero(np.isin(sources, sources[counts > 1])):
        pairs_by_source[sources[pair_id]].append(pair_id)
    copies = np.ones_like(counts)
    for pair_ids in pairs_by_source.values():
        if len(pair_ids) > 1:
            copies[pair_ids] = _reduced_counts(counts[pair_ids].tolist())
    return copies


def _reduced_counts(counts: list[int]) -> list[int]:
    """Scale `counts` down, keeping their ranking exactly and their proportions roughly."""
    scale = min(1 / min(counts), MAX_REPEATS / max(counts))
    reduced: dict[int, int] = {}
    previous = 0
    for count in sorted(set(counts)):
        previous = reduced[count] = max(round(count * scale), previous + 1)
    return [reduced[count] for count in counts]
