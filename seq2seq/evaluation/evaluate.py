"""Scoring translations of a test set, with what a reader needs to judge the figures."""

from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from seq2seq import storage
from seq2seq.corpus import store
from seq2seq.corpus.splitting import sentence_key
from seq2seq.evaluation.metrics import METRICS, leading_metric, metrics_in, signature_key
from seq2seq.evaluation.robustness import as_table, robustness
from seq2seq.evaluation.scoring import Measurement, Scorer
from seq2seq.evaluation.testset import TestSet
from seq2seq.runs import Run
from seq2seq.settings.schema import EvaluateConfig
from seq2seq.text import preprocessing_marks
from seq2seq.text.normalization import normalize
from seq2seq.text.words import words

if TYPE_CHECKING:
    from seq2seq.translation.translator import Translator

_LENGTH_BOUNDS = (0, 5, 10, 15, 20, 30, 50, 10**9)
_ROBUSTNESS_SENTENCES = 1000
_SMOKE_CHECK = "This is a smoke check on synthetic text, not a measure of translation quality."


def evaluate_model(
    translator: "Translator",
    test: TestSet,
    settings: EvaluateConfig,
    run: Run | None,
    **search: Any,
) -> tuple[dict[str, Any], list[str]]:
    """Translate a test set, and return the scores and the translations.

    Args:
        translator: The model.
        test: A test set that has sources.
        settings: The `evaluate` section of the config.
        run: If given, the scores warn of test sentences that this run was trained on.
        **search: Search settings, as for `Translator.translate`.
    """
    assert test.sources is not None
    scorer = Scorer(settings, translator.target, translator.normal_form)
    translations = translator.translate(test.sources, **search)
    scores = evaluate(translations, test, scorer)
    if settings.robustness:
        scores["robustness"] = robustness(translator, test, scorer, _ROBUSTNESS_SENTENCES, **search)
    if run and (seen := _count_seen(test.sources, run, translator.normal_form)):
        scores["warnings"].append(
            f"{seen:,} of the {len(test.sources):,} test sentences were in the training data, "
            "which flatters the scores. Test on unseen text."
        )
    return scores, translations


def evaluate(translations: list[str], test: TestSet, scorer: Scorer) -> dict[str, Any]:
    """Return the scores of `translations`, as `evaluate format=json` prints them.

    Args:
        translations: One for each sentence of the test set.
        test: The test set.
        scorer: Chooses the metrics and computes them.
    """
    measured = {name: scorer.measure(name, translations, test.references) for name in scorer.names}
    scores: dict[str, Any] = {}
    notes = list(scorer.notes)
    warnings = _warnings_about_text(translations, test, scorer)
    for name, measurement in measured.items():
        scores[name] = measurement.score()
        scores[f"{name}_interval"] = list(measurement.interval())
        scores[signature_key(name)] = measurement.calculator.signature()
        notes += measurement.calculator.notes
        warnings += measurement.calculator.warnings
    if test.synthetic:
        notes.append(_SMOKE_CHECK)
    return scores | {
        "sentences": len(translations),
        "set": test.fingerprint,
        "by_length": _by_length(measured, test),
        "notes": notes,
        "warnings": warnings,
    }


def _by_length(measured: dict[str, Measurement], test: TestSet) -> list[dict[str, Any]]:
    """Group by the words in the source, or in the first reference if there is no source."""
    lengths = [max(len(words(text)), 1) for text in test.sources or test.references[0]]
    groups = []
    for low, high in pairwise(_LENGTH_BOUNDS):
        rows = [row for row, length in enumerate(lengths) if low < length <= high]
        if rows:
            label = f"{low + 1}+" if high == _LENGTH_BOUNDS[-1] else f"{low + 1}-{high}"
            scores = {name: measurement.score(rows) for name, measurement in measured.items()}
            groups.append({"words": label, "sentences": len(rows), **scores})
    return groups


def _warnings_about_text(translations: list[str], test: TestSet, scorer: Scorer) -> list[str]:
    references = [text for reference in test.references for text in reference]
    expects_natural_text = scorer.tokenize != "none" and not scorer.normalizes
    warnings = []
    for name, texts in (("references", references), ("translations", translations)):
        if expects_natural_text and _looks_tokenised(texts):
            warnings.append(
                f"The {name} look tokenised (a space before full stops), so the score does not "
                "compare with those of natural text. Detokenise, or set evaluate.tokenize=none."
            )
        warnings += preprocessing_marks.warnings_about(f"the {name}", texts)
    return warnings


def _looks_tokenised(texts: list[str]) -> bool:
    return sum(text.endswith(" .") or " , " in text for text in texts) > len(texts) / 4


def _count_seen(sources: list[str], run: Run, form: str) -> int:
    with storage.reading_stored(run.data / store.KEYS):
        trained = np.load(run.data / store.KEYS, mmap_mode="r")
    keys = np.array([sentence_key(normalize(text, form)) for text in sources], dtype=np.uint64)
    return int(np.isin(keys, trained).sum())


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


def describe(scores: dict[str, Any], by_length: bool) -> str:
    """Write scores as text for the terminal.

    Args:
        scores: What `evaluate` returned, or a run's `scores.json`.
        by_length: Whether to add a table of the main metric by sentence length.
    """
    metrics = metrics_in(scores)
    width = max(len(metric.label) for metric in metrics.values())
    lines = []
    for name, metric in metrics.items():
        low, high = scores[f"{name}_interval"]
        figures = f"{scores[name]:.2f}  (95%: {low:.1f} to {high:.1f})"
        lines.append(f"{metric.label:<{width}} {figures}  {scores[signature_key(name)]}")
    for title, before, after in gains(scores):
        changes = [
            f"{metric.label} {before[name]:.2f} to {after[name]:.2f}"
            for name, metric in metrics_in(before).items()
        ]
        lines.append(f"{title}: {', '.join(changes)}")
    if by_length:
        name = leading_metric(scores["by_length"][0])
        lines += ["", f"words  sentences {METRICS[name].label:>6}"]
        for group in scores["by_length"]:
            lines.append(f"{group['words']:<6} {group['sentences']:>9} {group[name]:>6.1f}")
    if "robustness" in scores:
        table = as_table(scores["robustness"])
        lines += [
            "",
            *(f"{form:<16}{own:>6}{clean:>7}{kept:>6}" for form, own, clean, kept in table),
        ]
    return "\n".join([*lines, *scores["notes"]])
