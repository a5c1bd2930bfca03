"""Scoring translations of a test set, with what a reader needs to judge the figures."""

from collections.abc import Sequence, Set
from itertools import pairwise
from typing import Any

import numpy as np

from seq2seq.corpus import store
from seq2seq.corpus.splitting import are_among
from seq2seq.evaluation import known_words
from seq2seq.evaluation.metrics import (
    MAIN_METRIC,
    METRICS,
    SENTENCE_METRIC,
    Bleu,
    leading_metric,
    metrics_in,
    signature_key,
)
from seq2seq.evaluation.progress import translate_with_progress
from seq2seq.evaluation.robustness import as_table, robustness
from seq2seq.evaluation.scoring import Measurement, Scorer
from seq2seq.evaluation.testset import TestSet
from seq2seq.runs import Run
from seq2seq.settings.schema import EvaluateConfig
from seq2seq.text.normalization import normalize
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.text.words import words
from seq2seq.translation.translator import Translator

DEV_METHOD = "greedy search on each line as it stands"
HOW_TO_READ = (
    "BLEU is the overlap of words and phrases with the reference, and chrF of characters, from 0 "
    "to 100. Roughly, a BLEU under 10 is of little use, 20 gives the gist and 40 is good. Compare "
    "scores only on one test set."
)
_LENGTH_BOUNDS = (0, 5, 10, 15, 20, 30, 50, 10**9)
_ROBUSTNESS_SENTENCES = 1000
_SMOKE_CHECK = "This is a smoke check on synthetic text, not a measure of translation quality."
_NO_LEXICON = (
    "There is no table of known words: the model has no lexicon, as none from before release 0.3 "
    "does, and its corpus is not at hand."
)


def evaluate_model(
    translator: Translator,
    test: TestSet,
    settings: EvaluateConfig,
    runs: Sequence[Run],
    **search: Any,
) -> tuple[dict[str, Any], list[str]]:
    """Translate a test set, and return the scores and the translations.

    Args:
        translator: The model.
        test: A test set that has sources.
        settings: The `evaluate` section of the config.
        runs: Those that made the model. What they were not trained on is also scored by itself.
        **search: Search settings, as for `Translator.translate`.
    """
    assert test.sources is not None
    scorer = Scorer(settings, translator.target, translator.normal_form)
    translations = translate_with_progress(translator, test.sources, "Translating", **search)
    seen = seen_rows(test.sources, runs, translator.normal_form)
    scores = evaluate(translations, test, scorer, seen)
    if settings.robustness:
        scores["robustness"] = robustness(translator, test, scorer, _ROBUSTNESS_SENTENCES, **search)
    return scores, translations


def evaluate(
    translations: list[str], test: TestSet, scorer: Scorer, seen: Set[int] = frozenset()
) -> dict[str, Any]:
    """Return the scores of `translations`, as `evaluate format=json` prints them.

    Args:
        translations: One for each sentence of the test set.
        test: The test set.
        scorer: Chooses the metrics and computes them.
        seen: The numbers of the sentences that the system was trained on.
    """
    measured = {name: scorer.measure(name, translations, test.references) for name in scorer.names}
    main = measured[MAIN_METRIC]
    scores: dict[str, Any] = {}
    notes = []
    warnings = _warnings_about_text(translations, test, scorer, main)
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
        scores["unseen"] = _part(measured, [row for row in main.rows if row not in seen])
        notes.append(_about_unseen(scores["unseen"], len(main.rows)))
    if test.sources is not None:
        scores["copying"] = {
            name: scorer.measure(name, test.sources, test.references).score()
            for name in (MAIN_METRIC, SENTENCE_METRIC)
        }
        notes += _about_copying(scores)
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


def with_known_words(
    scores: dict[str, Any], translations: list[str], test: TestSet, vocabulary: Vocabulary
) -> dict[str, Any]:
    """Add known words to the `scores` of `translations` of `test`, by a model's `vocabulary`."""
    if not vocabulary.lexicon.counts:
        return scores | {"notes": list(dict.fromkeys([*scores["notes"], _NO_LEXICON]))}
    return scores | {"known_words": known_words.known_words(translations, test, vocabulary)}


def _about_copying(scores: dict[str, Any]) -> list[str]:
    """A note if the source, left as it is, scores within the interval of the system or above."""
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


def _part(measured: dict[str, Measurement], rows: list[int]) -> dict[str, Any]:
    scores = {name: measurement.score(rows) for name, measurement in measured.items() if rows}
    return {"sentences": len(rows), **scores}


def _about_unseen(unseen: dict[str, Any], total: int) -> str:
    count = unseen["sentences"]
    figures = [f"{metric.label} {unseen[name]:.2f}" for name, metric in metrics_in(unseen).items()]
    rest = f"On the other {count:,}: {', '.join(figures)}." if count else "Test on unseen text."
    return f"{total - count:,} of the {total:,} test sentences were in the training data. {rest}"


def _by_length(measured: dict[str, Measurement], test: TestSet) -> list[dict[str, Any]]:
    """Group by the words in the source, or in a reference if there is no source."""
    texts = test.sources or [
        next(filter(None, row), "") for row in zip(*test.references, strict=True)
    ]
    lengths = {row: max(len(words(texts[row])), 1) for row in measured[MAIN_METRIC].rows}
    groups = []
    for low, high in pairwise(_LENGTH_BOUNDS):
        if rows := [row for row, length in lengths.items() if low < length <= high]:
            label = f"{low + 1}+" if high == _LENGTH_BOUNDS[-1] else f"{low + 1}-{high}"
            groups.append({"words": label, **_part(measured, rows)})
    return groups


def _warnings_about_text(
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


def interval_text(scores: dict[str, Any], name: str) -> str:
    """Return the interval of the metric `name` in `scores` in words, or nothing if it has none."""
    interval = scores[f"{name}_interval"]
    return f"95%: {interval[0]:.1f} to {interval[1]:.1f}" if interval else ""


def gains(scores: dict[str, Any]) -> list[tuple[str, dict[str, float], dict[str, float]]]:
    """Return a title, and the scores before and after, for each gain in a run's `scores`."""
    found = []
    if "before" in scores:
        found.append(("Before fine-tuning and after", scores["before"], scores))
    if general := scores.get("general"):
        found.append(("The same on the first run's test set", general["before"], general["after"]))
    if synthetic := scores.get("back_translation"):
        title = f"Before training on {synthetic['lines']:,} back-translated lines and after"
        found.append((title, synthetic["before"], scores))
    return found


def describe(scores: dict[str, Any], in_full: bool) -> str:
    """Write scores as text for the terminal.

    Args:
        scores: What `evaluate` returned, or a run's `scores.json`.
        in_full: Whether to add the tables by sentence length and of known words.
    """
    metrics = metrics_in(scores)
    width = max(len(metric.label) for metric in metrics.values())
    lines = []
    for name, metric in metrics.items():
        interval = interval_text(scores, name)
        figures = f"{scores[name]:.2f}  ({interval})" if interval else f"{scores[name]:.2f}"
        lines.append(f"{metric.label:<{width}} {figures}  {scores[signature_key(name)]}")
    if worth := length_and_copying(scores):
        lines.append(worth)
    for title, before, after in gains(scores):
        changes = [
            f"{metric.label} {before[name]:.2f} to {after[name]:.2f}"
            for name, metric in metrics_in(before).items()
        ]
        lines.append(f"{title}: {', '.join(changes)}")
    if in_full:
        name = leading_metric(scores["by_length"][0])
        lines += ["", f"words  sentences {METRICS[name].label:>6}"]
        for group in scores["by_length"]:
            lines.append(f"{group['words']:<6} {group['sentences']:>9} {group[name]:>6.1f}")
    if in_full and "known_words" in scores:
        lines += _about_known_words(scores["known_words"], scores["sentences"])
    if "robustness" in scores:
        table = as_table(scores["robustness"])
        lines += [
            "",
            *(f"{form:<16}{own:>6}{clean:>7}{kept:>6}" for form, own, clean, kept in table),
        ]
    if in_full:
        lines += ["", HOW_TO_READ]
    return "\n".join([*lines, *scores["notes"]])


def length_and_copying(scores: dict[str, Any]) -> str:
    """Give the length ratio and the score of copying in words, as far as `scores` has them."""
    parts = []
    if "length_ratio" in scores:
        parts.append(f"Length ratio {scores['length_ratio']:.2f} (translations to references).")
    if copying := scores.get("copying"):
        figures = [f"{METRICS[name].label} {score:.2f}" for name, score in copying.items()]
        parts.append(f"Copying the source scores {', '.join(figures)}.")
    return " ".join(parts)


def _about_known_words(known: dict[str, Any], sentences: int) -> list[str]:
    lines = ["", "Of the test words that the corpus teaches:"]
    lines += [f"{a:<20}{b:>11}{c:>12}" for a, b, c in known_words.as_table(known)]
    if known["lacking"]:
        listing = ", ".join(f"{own['word']} ({own['sentences']})" for own in known["lacking"])
        count = f"{known['sentences_lacking']:,} of the {sentences:,} test sentences"
        lines.append(f"In {count}, the corpus lacks a word. The commonest: {listing}")
    return lines
