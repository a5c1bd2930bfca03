"""Scoring translations of a test set, with what a reader needs to judge the figures."""

from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from seq2seq import storage
from seq2seq.corpus import store
from seq2seq.corpus.splitting import sentence_key
from seq2seq.evaluation.metrics import Scorer
from seq2seq.evaluation.testset import TestSet
from seq2seq.runs import Run
from seq2seq.settings.schema import EvaluateConfig
from seq2seq.text.normalization import normalize
from seq2seq.text.sentences import words

if TYPE_CHECKING:
    from seq2seq.translation.translator import Translator

_LENGTH_BOUNDS = (0, 5, 10, 15, 20, 30, 50, 10**9)
_SMOKE_CHECK = "This is a smoke check on synthetic text, not a measure of translation quality."


def evaluate_model(
    translator: "Translator",
    test: TestSet,
    settings: EvaluateConfig,
    run: Run | None,
    **search: Any,
) -> tuple[dict[str, Any], list[str]]:
    """The scores and the translations. With `run`, the test set is checked against its training."""
    assert test.sources is not None
    translations = translator.translate(test.sources, **search)
    scorer = Scorer(settings, translator.target, translator.normal_form)
    scores = evaluate(translations, test, scorer)
    if run and (seen := _count_seen(test.sources, run, translator.normal_form)):
        scores["warnings"].append(
            f"{seen:,} of the {len(test.sources):,} test sentences were in the training data, "
            "which flatters the scores. Test on unseen text."
        )
    return scores, translations


def evaluate(translations: list[str], test: TestSet, scorer: Scorer) -> dict[str, Any]:
    return {
        **scorer.scores(translations, test.references),
        "sentences": len(translations),
        "set": test.fingerprint,
        "by_length": _by_length(translations, test, scorer),
        "notes": scorer.notes + [_SMOKE_CHECK] * test.synthetic,
        "warnings": _warnings(translations, test, scorer),
    }


def _by_length(translations: list[str], test: TestSet, scorer: Scorer) -> list[dict[str, Any]]:
    """By words in the source, or in the first reference where there is no source."""
    lengths = [len(words(text)) for text in test.sources or test.references[0]]
    groups = []
    for low, high in pairwise(_LENGTH_BOUNDS):
        if rows := [row for row, length in enumerate(lengths) if low < max(length, 1) <= high]:
            chosen, *references = (
                [texts[r] for r in rows] for texts in [translations, *test.references]
            )
            label = f"{low + 1}+" if high == _LENGTH_BOUNDS[-1] else f"{low + 1}-{high}"
            groups.append(
                {"words": label, "sentences": len(rows), "bleu": scorer.bleu(chosen, references)}
            )
    return groups


def _warnings(translations: list[str], test: TestSet, scorer: Scorer) -> list[str]:
    warnings, references = [], test.references[0]
    for name, texts in (("references", references), ("translations", translations)):
        split_off = sum(text.endswith(" .") or " , " in text for text in texts)
        if split_off > len(texts) / 4 and scorer.tokenize != "none" and not scorer.normalizes:
            warnings.append(
                f"The {name} look tokenised (a space before full stops), so the score does not "
                "compare with those of natural text. Detokenise, or set evaluate.tokenize=none."
            )
    if sum(scorer.length(text) < 4 for text in references) > len(references) / 2:
        warnings.append(
            "Most references are shorter than the four tokens that BLEU matches, so BLEU means "
            "little. Go by chrF; for a language without spaces, set evaluate.tokenize=char."
        )
    return warnings


def _count_seen(sources: list[str], run: Run, form: str) -> int:
    with storage.reading_stored(run.data / store.KEYS):
        trained = np.load(run.data / store.KEYS, mmap_mode="r")
    keys = np.array([sentence_key(normalize(text, form)) for text in sources], dtype=np.uint64)
    return int(np.isin(keys, trained).sum())


def describe(scores: dict[str, Any], by_length: bool) -> str:
    lines = []
    for name, label in (("bleu", "BLEU"), ("chrf", "chrF"), ("ter", "TER")):
        if name in scores:
            low, high = scores[f"{name}_interval"]
            signature = scores.get(f"{name}_signature", scores["signature"])
            lines.append(
                f"{label:<4} {scores[name]:.2f}  (95%: {low:.1f} to {high:.1f})  {signature}"
            )
    if before := scores.get("before"):
        lines.append(f"Before fine-tuning: BLEU {before['bleu']:.2f}, chrF {before['chrf']:.2f}")
    if by_length:
        lines += ["", "words  sentences   BLEU"]
        lines += [
            f"{g['words']:<6} {g['sentences']:>9} {g['bleu']:>6.1f}" for g in scores["by_length"]
        ]
    return "\n".join([*lines, *scores["notes"]])
