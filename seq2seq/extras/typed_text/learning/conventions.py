"""Learning from the training pairs how the corpus is written."""

import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import regex

from seq2seq.corpus.chunks import Chunk, Side
from seq2seq.corpus.cleaned_pairs import Entry
from seq2seq.corpus.cleaning import Pair
from seq2seq.extras.typed_text.conventions.casing import Casing
from seq2seq.extras.typed_text.conventions.conventions import (
    Conventions,
    common_marks,
    log_length_ratio,
)
from seq2seq.extras.typed_text.conventions.final_marks import FinalMarks
from seq2seq.extras.typed_text.conventions.known_words import KnownWords
from seq2seq.extras.typed_text.conventions.typography import Typography
from seq2seq.extras.typed_text.learning.copying import learn_copying
from seq2seq.extras.typed_text.sentences import sentence_starts
from seq2seq.text.lexicon import Lexicon
from seq2seq.text.words import APOSTROPHES, CONTENT, DOUBLED_WORD, LETTER, LETTERS, fold

_MAX_KNOWN_WORDS = 200_000
_MAX_COPIED = 8
_MAX_SAMPLE_PAIRS = 20_000  # enough to show a corpus's habits
_LINE_START = "\1"  # marks the first word of a line while words are counted
_CONTRACTION = regex.compile(rf"{LETTER}+[{APOSTROPHES}]{LETTER}+", regex.V1)
_DOTTED = regex.compile(r"\W*(\p{L}[\p{L}\p{M}.]*)\.[,;]?")
_ENTITY = regex.compile(r"&(?:[a-z]+|#\d+);")


def learn_conventions(
    corpus: Callable[[], Iterator[Chunk]],
    sample: list[Entry],
    lexicon: Lexicon,
    dev: Sequence[Pair] = (),
) -> Conventions:
    """Learn a corpus's conventions.

    Args:
        corpus: Yields the normalised training pairs, anew at each call.
        sample: Some of them in random order, with their text as it was read.
        lexicon: The translations of their words.
        dev: The dev pairs, which show the typography that the user wants in translations.
    """
    sample = sample[:_MAX_SAMPLE_PAIRS]
    sources = [entry.pair[0] for entry in sample]
    targets = [entry.pair[1] for entry in sample]
    source_words = _WordCounts((chunk.sides[0] for chunk in corpus()), sources)
    target_words = _WordCounts((chunk.sides[1] for chunk in corpus()), targets)
    names = _learn_names(source_words, target_words, lexicon.mutual)
    known = source_words.known_words(names)
    sentence_counts = sorted(1 + len(sentence_starts(line, known)) for line in sources)
    ratios = list(map(log_length_ratio, sources, targets))
    typography = Typography.learn([entry.original[1] for entry in sample])
    conventions = Conventions(
        source_words=known,
        target_words=target_words.known_words(),
        names=names,
        copied=_copied_words(lexicon, known),
        final_marks=FinalMarks.learn(sources),
        common_marks=common_marks(sources),
        has_entities=sum(bool(_ENTITY.search(line)) for line in sources) > len(sources) / 100,
        capitalised_share=statistics.fmean(not line[:1].islower() for line in sources),
        target_has_capitals=sum(line[:1].islower() for line in targets) < len(targets) / 10,
        doubled_words=sorted(set(DOUBLED_WORD.findall(fold("\n".join(targets))))),
        sentences_per_line=sentence_counts[len(sources) * 3 // 4],
        source_typography=Typography.learn(sources),
        target_typography=typography.repaired(targets, [target for _, target in dev]),
        length_ratio=[statistics.fmean(ratios), statistics.pstdev(ratios)],
    )
    return replace(conventions, copying=learn_copying([e.pair for e in sample], conventions))


def _is_spaced(lines: list[str]) -> bool:
    text = " ".join(lines[:1000])
    return 2 * len(LETTERS.findall(text)) > len(CONTENT.findall(text))


class _WordCounts:
    """Counts the words of one side of a corpus, separately at and after the start of a line."""

    def __init__(self, chunks: Iterable[Side], sample: list[str]) -> None:
        self._casing = Casing.learn(sample)
        # Space-separated tokens are counted first, so that each distinct token is split into words
        # only once.
        self.tokens: Counter[str] = Counter()
        self.last_tokens: Counter[str] = Counter()
        # No words are counted in a script without spaces, where the few words between spaces are
        # foreign ones.
        for side in chunks if _is_spaced(sample) else []:
            lengths = side.sentences.lengths
            starts = side.sentences.starts[lengths > 0]
            self.tokens.update(side.counts(np.delete(np.arange(lengths.sum()), starts)))
            self.tokens.update({_LINE_START + token: n for token, n in side.counts(starts).items()})
            self.last_tokens.update(side.counts(starts + lengths[lengths > 0] - 1))
        self.inside: Counter[str] = Counter()
        self.first: Counter[str] = Counter()
        for token, count in self.tokens.items():
            # A word counts as first if it follows the start of a line or an opening mark.
            is_first = not (token[0].isalnum() or token[0] in APOSTROPHES)
            for position, word in enumerate(LETTERS.findall(token)):
                (self.first if is_first and position == 0 else self.inside)[word] += count
            for word in () if token.isalpha() else _CONTRACTION.findall(token):
                plain = regex.sub(f"[{APOSTROPHES}]", "'", word)
                (self.first if is_first else self.inside)[plain] += count

    def known_words(self, names: Iterable[str] = ()) -> KnownWords:
        """Return the counts, with each first word counted under its usual spelling.

        A word that only ever comes first is put in lower case, unless it is one of `names`.
        """
        counts = Counter(self.inside)
        inside = KnownWords(dict(self.inside))
        names = set(names)
        for word, count in self.first.items():
            usual = inside.usual_spelling(word)
            if usual is None:
                is_name = word in names or not word.istitle()
                usual = word if is_name else self._casing.lower(word)
            counts[usual] += count
        totals = KnownWords(dict(counts))
        seen_once = sum(count == 1 for count in totals.folded_counts.values())
        starters = {
            fold(word)
            for word, count in self.first.items()
            if count >= max(5, 0.05 * totals.count(word))
        }
        return KnownWords(
            counts=dict(counts.most_common(_MAX_KNOWN_WORDS)),
            starters=sorted(starters),
            abbreviations=self._abbreviations(totals),
            unknown_rate=(seen_once + 1) / (totals.total + 1),  # the Good-Turing estimate
        )

    def _abbreviations(self, known: KnownWords) -> list[str]:
        """The words that mostly have a full stop after them in the middle of a line."""
        mid_line: Counter[str] = Counter()
        for counts, sign in ((self.tokens, 1), (self.last_tokens, -1)):
            for token, count in counts.items():
                if "." in token and (dotted := _DOTTED.fullmatch(token)):
                    mid_line[fold(dotted[1])] += sign * count
        return sorted(
            word
            for word, count in mid_line.items()
            if count >= max(2 if len(word) <= 4 else 5, known.count(word) / 2)
        )


def _learn_names(
    source: _WordCounts, target: _WordCounts, dictionary: dict[str, str]
) -> dict[str, str]:
    """Map each source name to itself, or to its capitalised translation in `dictionary`."""
    known = source.known_words()
    inside = KnownWords(dict(source.inside))
    target_inside = KnownWords(dict(target.inside))
    names = {}
    for word in sorted(source.first | source.inside) if known.has_lower_case else []:
        has_capital = word[0].isupper() and (inside.usual_spelling(word) or word) == word
        if not has_capital or len(word) < 2 or "'" in word or known.is_abbreviation(word):
            continue
        translation = target_inside.usual_spelling(dictionary.get(word.lower(), "")) or ""
        if 2 * (target.first[word] + target.inside[word]) >= known.count(word):
            names[word] = word
        elif translation.istitle() and word in source.inside and known.capitals_mark_names:
            names[word] = translation
    return names


def _copied_words(lexicon: Lexicon, known: KnownWords) -> list[str]:
    """A few numbers, and then a few words, that translations most reliably take over unchanged."""
    shares = {
        word: lexicon.probability(word, word) * count / (count + 10)
        for word, count in lexicon.counts.items()
        if count > 2 and word.isascii() and lexicon.mutual.get(word) == word
    }
    ranked = sorted(shares, key=lambda word: (-shares[word], word))
    numbers = [word for word in ranked if word.isdigit()]
    names = [word for word in ranked if word.isalpha() and len(word) > 2 and shares[word] > 0.3]
    spelt = [known.usual_spelling(word) or word for word in names]
    return numbers[:_MAX_COPIED] + spelt[:_MAX_COPIED]
