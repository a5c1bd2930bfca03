"""Cleaning `data.monolingual` of dev and test sentences, and weighing it against the corpus."""

import logging
import random
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, pairwise
from pathlib import Path

import numpy as np
import regex

from seq2seq import storage
from seq2seq.corpus import store
from seq2seq.corpus.cleaning import TOO_LONG, Pair
from seq2seq.corpus.report import MonolingualCounts
from seq2seq.errors import DataError
from seq2seq.settings.schema import Config
from seq2seq.text.lang import SOS, UNK, Lang
from seq2seq.text.normalization import normalize
from seq2seq.text.preprocessing_marks import START_AND_END
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.text.words import letters_only

log = logging.getLogger(__name__)

MOST_LINES = 2_000_000
_SAMPLE = 50_000  # lines that are compared with the dev set
_ITERATIONS = 50
_SENTENCE_END = regex.compile(r"[\p{Sentence_Terminal}།]+")
MIN_SENTENCE_LETTERS = 8  # a shorter part of a dev or test line may be only an abbreviation
REASONS = {
    "empty": "empty",
    "duplicate": "exact duplicate",
    "overlap": "with a sentence of dev or test",
    TOO_LONG: "longer than max_length",
    "unknown": "mostly in tokens that the corpus lacks",
}


def prepare_monolingual(
    texts: Iterator[str],
    config: Config,
    vocabulary: Vocabulary,
    sample: list[Pair],
    held_out: dict[str, list[Pair]],
    folder: Path,
) -> MonolingualCounts:
    """Write the usable lines into `folder` in a random order, and return what became of all.

    Args:
        texts: The lines of the file.
        config: Names the file, and has `max_length` chosen.
        vocabulary: That of the parallel corpus.
        sample: Some of its training pairs.
        held_out: Its dev and test pairs.
        folder: That of the prepared corpus.
    """
    path = config.data.monolingual
    assert path is not None and config.max_length is not None
    unseen = [*held_out["dev"], *held_out["test"]]
    sides = [normalize(side, vocabulary.form) for pair in unseen for side in pair]
    forbidden = {key for side in sides for key in _keys(side, MIN_SENTENCE_LETTERS)}
    kept: dict[str, None] = {}
    dropped: Counter[str] = Counter()
    first_texts = list(islice(texts, _SAMPLE))
    texts = chain(first_texts, texts)
    if START_AND_END.runs_through(first_texts):
        texts = map(START_AND_END.undo, texts)
    for number, typed in enumerate(texts, 1):
        if number > MOST_LINES:
            raise DataError(f"{path} has over {MOST_LINES:,} lines. Give a sample of them.")
        line = normalize(typed, vocabulary.form)
        if line in kept:
            dropped["duplicate"] += 1
        elif reason := _reason_to_drop(line, vocabulary, config.max_length, forbidden):
            dropped[reason] += 1
        else:
            kept[line] = None
    counts = MonolingualCounts(len(kept) + dropped.total(), len(kept), dict(dropped))
    if not kept:
        raise DataError(f"Nothing in {path} can be back-translated. {summary(counts)}")
    lines = list(kept)
    random.Random(0).shuffle(lines)  # a short run has time for only the first of them
    storage.write_lines(folder / store.MONOLINGUAL, lines)
    dev_targets = [normalize(target, vocabulary.form) for _, target in held_out["dev"]]
    targets = [target for _, target in sample]
    share = interpolation_weight(lines[:_SAMPLE], targets, dev_targets, vocabulary.lang)
    return replace(counts, interpolation_weight=round(share, 3))


def summary(counts: MonolingualCounts) -> str:
    """Return the `counts` of `prepare_monolingual` as a sentence."""
    dropped = ", ".join(f"{n:,} {REASONS[why]}" for why, n in counts.dropped.items())
    return (
        f"Monolingual: read {counts.read:,} lines, kept {counts.kept:,}. "
        f"Dropped: {dropped or 'none'}."
    )


def _reason_to_drop(
    line: str, vocabulary: Vocabulary, max_length: int, forbidden: set[str]
) -> str | None:
    if not line:
        return "empty"
    lang = vocabulary.lang
    ids = lang.encode(line)
    if len(ids) > max_length:
        return TOO_LONG
    if not forbidden.isdisjoint(_keys(line)):
        return "overlap"
    unseen = sum(i == UNK or not lang.word2count[lang.int2word[i]] for i in ids[:-1])
    return "unknown" if 2 * unseen >= len(ids) else None


def _keys(line: str, min_letters: int = 1) -> set[str]:
    """Return the letters of `line` and of its sentences, which no tokenising or case changes."""
    sentences = map(letters_only, _SENTENCE_END.split(line))
    return {letters_only(line), *(key for key in sentences if len(key) >= min_letters)} - {""}


def interpolation_weight(
    text: Iterable[str], corpus: Iterable[str], dev: Iterable[str], lang: Lang
) -> float:
    """Return the weight of `text`, from 0 to 1, in the mixture with `corpus` that best fits `dev`.

    All three are lines in one language. Each is taken as counts of the bigrams of `lang`'s tokens,
    and the weight is found by expectation maximisation (Jelinek and Mercer, 1980).
    """
    of_text, of_corpus, of_dev = (_bigrams(lines, lang) for lines in (text, corpus, dev))
    known = [bigram for bigram in of_dev if bigram in of_text or bigram in of_corpus]
    weight = 0.5
    if not known:
        return weight
    by_text = np.array([of_text[bigram] for bigram in known]) / of_text.total()
    by_corpus = np.array([of_corpus[bigram] for bigram in known]) / of_corpus.total()
    counts = [of_dev[bigram] for bigram in known]
    for _ in range(_ITERATIONS):
        mixture = weight * by_text + (1 - weight) * by_corpus
        weight = float(np.average(weight * by_text / mixture, weights=counts))
    return weight


def _bigrams(lines: Iterable[str], lang: Lang) -> Counter[tuple[int, int]]:
    return Counter(bigram for line in lines for bigram in pairwise([SOS, *lang.encode(line)]))
