"""The words of one side of a corpus: how often they occur, and how they are usually written."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from seq2seq.text.words import fold, script_of

# A spelling is attested if it accounts for this share of the word's occurrences in any case.
_ATTESTED_SHARE = 0.05
_MIN_STEM_LENGTH = 4
_MAX_SUFFIX_LENGTH = 3
# A suffix is productive if this share of all words can take it.
_PRODUCTIVE_SHARE = 0.004


@dataclass
class KnownWords:
    """The word counts of one side of a corpus, and what can be inferred from them."""

    # The count of each exact spelling. A word that has a capital only because it starts a sentence
    # is counted under its usual spelling.
    counts: dict[str, int] = field(default_factory=dict)
    starters: list[str] = field(default_factory=list)  # folded words that often start a sentence
    abbreviations: list[str] = field(default_factory=list)  # folded, without the last full stop
    unknown_rate: float = 1.0  # the share of the words of new text that will be unknown
    # These follow from `counts`. They are stored, since an export keeps only some of the words.
    total: int = 0  # the number of words in the corpus
    script: str | None = None  # the script of most words
    has_lower_case: bool = False  # whether most words have lower-case letters
    capitals_mark_names: bool = False  # false if many other words have capitals, as in German

    def __post_init__(self) -> None:
        if self.total:
            return
        scripts: Counter[str] = Counter()
        with_lower_case = capitalised = 0
        for word, count in self.counts.items():
            scripts[script_of(word[0])] += count
            with_lower_case += count * (word != word.upper())
            capitalised += count * word[0].isupper()
        self.total = scripts.total()
        self.script = max(sorted(scripts), key=lambda name: scripts[name], default=None)
        self.has_lower_case = 2 * with_lower_case > self.total
        self.capitals_mark_names = capitalised < 0.2 * self.total

    def joined(self, other: "KnownWords") -> "KnownWords":
        """Return the words of this corpus and the `other` together."""
        return KnownWords(
            counts=dict(Counter(self.counts) + Counter(other.counts)),
            starters=sorted({*self.starters, *other.starters}),
            abbreviations=sorted({*self.abbreviations, *other.abbreviations}),
            unknown_rate=max(self, other, key=lambda words: words.total).unknown_rate,
        )

    def usual_spelling(self, word: str) -> str | None:
        """Return the commonest case of `word`, or None if it is unknown in every case."""
        return self._usual.get(fold(word))

    def count(self, word: str) -> int:
        """Return how often `word` occurs, in any case."""
        return self.folded_counts.get(fold(word), 0)

    def is_attested(self, word: str) -> bool:
        """Return whether the corpus writes `word` in this very case, and not just by mistake."""
        count = self.counts.get(word, 0)
        return count > 0 and count >= _ATTESTED_SHARE * self.count(word)

    def share(self, word: str) -> float:
        """Return the share of the corpus's words that are `word`, in any case."""
        return self.count(word) / max(self.total, 1)

    def starts_sentences(self, word: str) -> bool:
        """Return whether `word` is often the first of a sentence."""
        return fold(word) in self._starters

    def is_abbreviation(self, word: str) -> bool:
        """Return whether `word` usually has a full stop after it that does not end a sentence."""
        return fold(word) in self._abbreviations

    def is_form(self, word: str, other: str) -> bool:
        """Return whether the folded `word` is a known inflection or compound of `other`.

        For an inflection, several other pairs of known words must differ by the same two endings.
        """
        counts = self.folded_counts
        if word not in counts:
            return False
        stem = max(end for end in range(len(word) + 1) if other.startswith(word[:end]))
        if (
            stem < max(_MIN_STEM_LENGTH - 1, len(other) - _MAX_SUFFIX_LENGTH)
            or stem == len(other) > _MIN_STEM_LENGTH
        ):
            return len(other) > _MIN_STEM_LENGTH and other in word
        stems = (
            candidate.removesuffix(word[stem:])
            for candidate in counts
            if candidate.endswith(word[stem:])
        )
        pairs = sum(
            len(candidate) >= _MIN_STEM_LENGTH and candidate + other[stem:] in counts
            for candidate in stems
        )
        return pairs >= max(3, _PRODUCTIVE_SHARE / 4 * len(counts))

    def resembles_known(self, word: str) -> bool:
        """Return whether the unknown `word` is an inflection or a compound of known ones."""
        word = fold(word)
        common = self._common_words
        for stem, suffix in self._suffix_cuts(word):
            if suffix in self._suffixes and stem in common:
                return True
        if len(word) >= _MIN_STEM_LENGTH and any(
            word + suffix in common for suffix in self._suffixes
        ):
            return True
        cuts = range(_MIN_STEM_LENGTH, min(len(word), 40) - _MIN_STEM_LENGTH + 1)
        return any(word[:cut] in common and word[cut:] in common for cut in cuts)

    @cached_property
    def ordinary(self) -> frozenset[str]:
        """The attested spellings that have no capital. Most words of any text are among them."""
        return frozenset(word for word in self.counts if word.islower() and self.is_attested(word))

    @cached_property
    def _usual(self) -> dict[str, str]:
        rarest_first = sorted(self.counts, key=lambda word: (self.counts[word], word))
        return {fold(word): word for word in rarest_first}

    @cached_property
    def folded_counts(self) -> dict[str, int]:
        """How often each folded word occurs."""
        totals: Counter[str] = Counter()
        for word, count in self.counts.items():
            totals[fold(word)] += count
        return totals

    @cached_property
    def _starters(self) -> frozenset[str]:
        return frozenset(self.starters)

    @cached_property
    def _abbreviations(self) -> frozenset[str]:
        return frozenset(self.abbreviations)

    @cached_property
    def _common_words(self) -> set[str]:
        """The folded words that are not names."""
        return {
            folded
            for folded, usual in self._usual.items()
            if usual.islower() or not self.capitals_mark_names
        }

    @cached_property
    def _suffixes(self) -> set[str]:
        """The endings that turn many known words into other known words."""
        common = self._common_words
        cuts = (cut for word in common for cut in self._suffix_cuts(word))
        counts = Counter(suffix for stem, suffix in cuts if stem in common)
        min_count = max(3, _PRODUCTIVE_SHARE * len(common))
        return {suffix for suffix, count in counts.items() if count >= min_count}

    @staticmethod
    def _suffix_cuts(word: str) -> list[tuple[str, str]]:
        cuts = range(max(_MIN_STEM_LENGTH, len(word) - _MAX_SUFFIX_LENGTH), len(word))
        return [(word[:cut], word[cut:]) for cut in cuts]
