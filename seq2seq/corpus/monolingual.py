"""Cleaning `data.monolingual` for back-translation, and estimating how much weight it deserves."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, combinations, islice, pairwise
from pathlib import Path

import numpy as np
import regex

from seq2seq import storage
from seq2seq.corpus import store
from seq2seq.corpus.cleaning import TOO_LONG
from seq2seq.corpus.encoding import EncodedCorpus
from seq2seq.corpus.held_out import HeldOut
from seq2seq.corpus.report import MonolingualCounts
from seq2seq.corpus.vocabulary_learning import TrainingText
from seq2seq.errors import DataError
from seq2seq.settings.schema import Config
from seq2seq.text.lang import SOS, Lang
from seq2seq.text.normalization import normalize
from seq2seq.text.preprocessing_marks import START_AND_END
from seq2seq.text.words import letters_only

MAX_LINES = 2_000_000
MIN_SENTENCE_LETTERS = 8  # a shorter part of a dev or test line may be only an abbreviation
_SAMPLE_SIZE = 50_000  # lines that are compared with the dev set
_EM_ITERATIONS = 50
_SENTENCE_END = regex.compile(r"[\p{Sentence_Terminal}།]+")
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
    encoded: EncodedCorpus,
    training: TrainingText,
    held_out: list[HeldOut],
    folder: Path,
) -> MonolingualCounts:
    """Write the usable lines into `folder` in a random order, and return the counts of all lines.

    Args:
        texts: The lines of `data.monolingual`.
        encoded: The parallel corpus, whose vocabulary and `max_length` apply to the lines too.
        training: The parallel training text, against which the lines are weighted.
        held_out: The dev and test sets of every direction. A line that contains one of their
            sentences is dropped.
    """
    path = config.data.monolingual
    form = encoded.vocabulary.form
    forbidden = set().union(*(_held_out_keys(sets, form) for sets in held_out))
    kept: dict[str, None] = {}  # a set that keeps its order
    dropped: Counter[str] = Counter()
    for number, text in enumerate(_without_start_and_end_marks(texts), 1):
        if number > MAX_LINES:
            raise DataError(f"{path} has over {MAX_LINES:,} lines. Give a sample of them.")
        line = normalize(text, form)
        if reason := "duplicate" if line in kept else _reason_to_drop(line, encoded, forbidden):
            dropped[reason] += 1
        else:
            kept[line] = None
    counts = MonolingualCounts(len(kept) + dropped.total(), len(kept), dict(dropped))
    if not kept:
        raise DataError(f"Nothing in {path} can be back-translated. {summary(counts)}")

    lines = list(kept)
    random.Random(0).shuffle(lines)  # a short run has time to back-translate only the first lines
    storage.write_lines(folder / store.MONOLINGUAL, lines)

    targets = [target for _, target in training.sample]
    dev_targets = [normalize(target, form) for _, target in training.dev]
    lang = encoded.vocabulary.lang
    weight = interpolation_weight(lines[:_SAMPLE_SIZE], targets, dev_targets, lang)
    return replace(counts, interpolation_weight=round(weight, 3))


def summary(counts: MonolingualCounts) -> str:
    """Return the `counts` of `prepare_monolingual` as a sentence."""
    dropped = ", ".join(f"{n:,} {REASONS[reason]}" for reason, n in counts.dropped.items())
    return (
        f"Monolingual: read {counts.read:,} lines, kept {counts.kept:,}. "
        f"Dropped: {dropped or 'none'}."
    )


def _without_start_and_end_marks(texts: Iterator[str]) -> Iterator[str]:
    first_texts = list(islice(texts, _SAMPLE_SIZE))
    texts = chain(first_texts, texts)
    return map(START_AND_END.undo, texts) if START_AND_END.occurs_throughout(first_texts) else texts


def _reason_to_drop(line: str, encoded: EncodedCorpus, forbidden: set[str]) -> str | None:
    """Return a key of `REASONS`, or None to keep the normalised `line`."""
    if not line:
        return "empty"
    ids = encoded.vocabulary.lang.encode(line)
    if len(ids) > encoded.max_length:
        return TOO_LONG
    if not forbidden.isdisjoint(_line_keys(line)):
        return "overlap"
    n_unseen = sum(not encoded.vocabulary.is_seen(index) for index in ids[:-1])
    return "unknown" if 2 * n_unseen >= len(ids) else None


def _held_out_keys(held_out: HeldOut, form: str) -> set[str]:
    """Return the letters of each dev and test line, and of each sentence within such a line.

    Comparing only the letters finds a sentence whatever its case, punctuation or tokenisation.
    """
    keys = set()
    for text in chain(*held_out.dev, *held_out.test, *held_out.references):
        line = normalize(text, form)
        sentences = map(letters_only, _SENTENCE_END.split(line))
        keys.add(letters_only(line))
        keys.update(key for key in sentences if len(key) >= MIN_SENTENCE_LETTERS)
    return keys - {""}


def _line_keys(line: str) -> Iterator[str]:
    """Yield the letters of `line`, and of everything in it that could be a sentence.

    A full stop may only end an abbreviation, as in "Mr. Li left.", so a sentence can be any run of
    consecutive parts between full stops.
    """
    yield letters_only(line)
    parts = list(filter(None, _SENTENCE_END.split(line)))
    for start, end in combinations(range(len(parts) + 1), 2):
        yield letters_only("".join(parts[start:end]))


def interpolation_weight(
    text: Iterable[str], corpus: Iterable[str], dev: Iterable[str], lang: Lang
) -> float:
    """Return the weight of `text`, from 0 to 1, in the mixture with `corpus` that best fits `dev`.

    All three are lines in one language. Each is modelled by the counts of its token bigrams under
    `lang`, and the weight is found by expectation maximisation (Jelinek and Mercer, 1980).
    """
    text_counts = _bigrams(text, lang)
    corpus_counts = _bigrams(corpus, lang)
    dev_counts = _bigrams(dev, lang)
    known = [bigram for bigram in dev_counts if bigram in text_counts or bigram in corpus_counts]
    weight = 0.5
    if not known:
        return weight
    p_text = np.array([text_counts[bigram] for bigram in known]) / text_counts.total()
    p_corpus = np.array([corpus_counts[bigram] for bigram in known]) / corpus_counts.total()
    counts = [dev_counts[bigram] for bigram in known]
    for _ in range(_EM_ITERATIONS):
        mixture = weight * p_text + (1 - weight) * p_corpus
        weight = float(np.average(weight * p_text / mixture, weights=counts))
    return weight


def _bigrams(lines: Iterable[str], lang: Lang) -> Counter[tuple[int, int]]:
    return Counter(bigram for line in lines for bigram in pairwise([SOS, *lang.encode(line)]))
