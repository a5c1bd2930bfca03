"""Scoring translations of a test set, with what a reader needs to judge the figures."""

from collections.abc import Sequence, Set
from itertools import pairwise
from typing import Any

import numpy as np

from seq2seq.corpus import store
from seq2seq.corpus.sentence_keys import are_among
from seq2seq.evaluation.metrics import (
    MAIN_METRIC,
    METRICS,
    SENTENCE_METRIC,
    Bleu,
    metrics_in,
    signature_key,
)
from seq2seq.evaluation.scoring import Measurement, Scorer, mean_scores
from seq2seq.evaluation.testset import TestSet
from seq2seq.runs import Run
from seq2seq.text.normalization import normalize
from seq2seq.text.words import words

_LENGTH_BOUNDS = (0, 5, 10, 15, 20, 30, 50, 10**9)
_SMOKE_CHECK = "This is a smoke check on synthetic text, not a measure of translation quality."


def evaluate(
    translations: list[str], test: TestSet, scorer: Scorer, seen: Set[int] = frozenset()
) -> dict[str, Any]:
    """Return the scores of `translations`, as `evaluate format=json` prints them.

    Args:
        translations: One for each sentence of the test set.
        seen: The indices of the sentences that the system was trained on.
    """
    measured = {name: scorer.measure(name, translations, test.references) for name in scorer.names}
    main = measured[MAIN_METRIC]
    scores: dict[str, Any] = {}
    notes = []
    warnings = _tokenisation_warnings(translations, test, scorer, main)
    for name, measurement in measured.items():
        interval = measurement.interval()
        scores[name] = measurement.score()
        scores[f"{name}_interval"] = interval and list(interval)
        scores[signature_key(name)] = measurement.calculator.signature()
        notes += measurement.calculator.notes
        warnings += measurement.calculator.warnings
    if left_out := len(translations) - len(main.rows):
        notes.append(f"Left out, for lack of a source or a reference: {left_out:,} sentences.")
    if not seen.isdisjoint(main.rows):
        scores["unseen"] = _subset_scores(measured, [row for row in main.rows if row not in seen])
        notes.append(_unseen_note(scores["unseen"], len(main.rows)))
    if test.sources is not None:
        scores["copying"] = {
            name: scorer.measure(name, test.sources, test.references).score()
            for name in (MAIN_METRIC, SENTENCE_METRIC)
        }
        notes += _copying_notes(scores)
    if test.synthetic:
        notes.append(_SMOKE_CHECK)
    return scores | {
        "length_ratio": Bleu.length_ratio(main.statistics.sum(axis=0).tolist()),
        "sentences": len(main.rows),
        "left_out": left_out,
        "set": test.fingerprint,
        "by_length": _by_length(measured, test),
        "notes": list(dict.fromkeys(notes)),
        "warnings": warnings,
    }


def over_directions(by_direction: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Return the mean of each metric, with the scores of each direction under "directions".

    The scores of a single direction are returned as they are.
    """
    first, *others = parts = list(by_direction.values())
    if not others:
        return first
    scores: dict[str, Any] = dict(mean_scores(parts))
    for name in metrics_in(first):
        signatures = dict.fromkeys(part[signature_key(name)] for part in parts)
        scores |= {f"{name}_interval": None, signature_key(name): " ".join(signatures)}
    for kind in ("notes", "warnings"):
        scores[kind] = [
            remark if all(remark in part[kind] for part in parts) else f"{name}: {remark}"
            for name, found in by_direction.items()
            for remark in found[kind]
        ]
        scores[kind] = list(dict.fromkeys(scores[kind]))
    scores["sentences"] = sum(part["sentences"] for part in parts)
    return scores | {"directions": by_direction}


def _copying_notes(scores: dict[str, Any]) -> list[str]:
    """Return a note if the untranslated source scores within the system's interval or above it."""
    as_good = [
        f"{METRICS[name].label} {copied:.2f} against {scores[name]:.2f}"
        for name, copied in scores["copying"].items()
        if copied >= (scores[f"{name}_interval"] or [scores[name]])[0]
    ]
    if not as_good:
        return []
    return [
        f"Copying the source, untranslated, does as well: {', '.join(as_good)}. Names, numbers "
        "and punctuation earn that much, so such a score does not show that anything is translated."
    ]


def _subset_scores(measured: dict[str, Measurement], rows: list[int]) -> dict[str, Any]:
    scores = {name: measurement.score(rows) for name, measurement in measured.items() if rows}
    return {"sentences": len(rows), **scores}


def _unseen_note(unseen: dict[str, Any], total: int) -> str:
    count = unseen["sentences"]
    figures = [f"{metric.label} {unseen[name]:.2f}" for name, metric in metrics_in(unseen).items()]
    rest = f"On the other {count:,}: {', '.join(figures)}." if count else "Test on unseen text."
    return f"{total - count:,} of the {total:,} test sentences were in the training data. {rest}"


def _by_length(measured: dict[str, Measurement], test: TestSet) -> list[dict[str, Any]]:
    """Score the sentences in groups by their length in words.

    The length is that of the source, or of a reference if the test set has no sources.
    """
    texts = test.sources or [
        next(filter(None, row), "") for row in zip(*test.references, strict=True)
    ]
    lengths = {row: max(len(words(texts[row])), 1) for row in measured[MAIN_METRIC].rows}
    groups = []
    for low, high in pairwise(_LENGTH_BOUNDS):
        if rows := [row for row, length in lengths.items() if low < length <= high]:
            label = f"{low + 1}+" if high == _LENGTH_BOUNDS[-1] else f"{low + 1}-{high}"
            groups.append({"words": label, **_subset_scores(measured, rows)})
    return groups


def _tokenisation_warnings(
    translations: list[str], test: TestSet, scorer: Scorer, main: Measurement
) -> list[str]:
    if main.calculator.options.tokenize == "none" or scorer.normalizes:
        return []
    references = [text for reference in test.references for text in reference if text]
    return [
        f"The {name} look tokenised (a space before full stops), so the score does not "
        "compare with those of natural text. Detokenise, or set evaluate.tokenize=none."
        for name, texts in (("references", references), ("translations", translations))
        if _looks_tokenised(texts)
    ]


def _looks_tokenised(texts: list[str]) -> bool:
    return sum(text.endswith(" .") or " , " in text for text in texts) > len(texts) / 4


def seen_rows(sources: list[str], runs: Sequence[Run], form: str) -> set[int]:
    """Return the rows of `sources` that any of `runs`, or a parent of one, was trained on."""
    texts = [normalize(text, form) for text in sources]
    return {
        int(row)
        for run in runs
        for row in np.flatnonzero(are_among(texts, store.seen_keys(run.data)))
    }
