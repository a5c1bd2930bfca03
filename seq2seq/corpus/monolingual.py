"""Cleaning `data.monolingual`, so that no dev or test sentence leaks into training."""

import logging
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from seq2seq import storage
from seq2seq.corpus import store
from seq2seq.corpus.cleaning import TOO_LONG, Pair
from seq2seq.corpus.relevance import interpolation_weight
from seq2seq.corpus.report import MonolingualCounts
from seq2seq.errors import DataError
from seq2seq.readers.decoding import Decoder
from seq2seq.readers.reading import read_side
from seq2seq.settings.schema import Config
from seq2seq.text.lang import UNK
from seq2seq.text.normalization import normalize
from seq2seq.text.sentences import sentence_starts
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.text.words import letters_only

log = logging.getLogger(__name__)

MOST_LINES = 2_000_000
_SAMPLE = 50_000  # lines that are compared with the dev set
REASONS = {
    "empty": "empty",
    "duplicate": "exact duplicate",
    "overlap": "with a sentence of dev or test",
    TOO_LONG: "longer than max_length",
    "unknown": "mostly in tokens that the corpus lacks",
}


def prepare_monolingual(
    config: Config,
    vocabulary: Vocabulary,
    sample: list[Pair],
    held_out: dict[str, list[Pair]],
    folder: Path,
) -> MonolingualCounts:
    """Write the usable lines into `folder` in a random order, and return what became of all.

    Args:
        config: Names the file, and has `max_length` chosen.
        vocabulary: That of the parallel corpus.
        sample: Some of its training pairs.
        held_out: Its dev and test pairs.
        folder: That of the prepared corpus.
    """
    path = config.data.monolingual
    assert path is not None and config.max_length is not None
    unseen = [*held_out["dev"], *held_out["test"]]
    forbidden = {key for pair in unseen for side in pair for key in _keys(side, vocabulary)}
    kept: dict[str, None] = {}
    dropped: Counter[str] = Counter()
    for number, typed in enumerate(read_side(path, Decoder(config.data.encoding, log.debug)), 1):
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
    if not forbidden.isdisjoint(_keys(line, vocabulary)):
        return "overlap"
    unseen = sum(i == UNK or not lang.word2count[lang.int2word[i]] for i in ids[:-1])
    return "unknown" if 2 * unseen >= len(ids) else None


def _keys(line: str, vocabulary: Vocabulary) -> Iterator[str]:
    """The letters of a line and of each of its sentences, which no tokenising or case changes."""
    line = normalize(line, vocabulary.form)
    starts = sentence_starts(line, vocabulary.conventions.lexicon)
    sentences = [line[start:end] for start, end in pairwise([0, *starts, len(line)])]
    return filter(None, map(letters_only, {line, *sentences}))
