"""Scoring a model on a test set, with the tables of known words and of retyped text."""

from collections.abc import Sequence
from typing import Any

from seq2seq.evaluation.evaluate import evaluate, seen_rows
from seq2seq.evaluation.scoring import Scorer
from seq2seq.evaluation.testset import TestSet
from seq2seq.extras.reports import known_words
from seq2seq.extras.reports.progress import translate_with_progress
from seq2seq.extras.reports.robustness import robustness
from seq2seq.extras.typed_text.translator import Translator
from seq2seq.runs import Run
from seq2seq.settings.schema import EvaluateConfig
from seq2seq.text.vocabulary import Vocabulary

_ROBUSTNESS_SENTENCES = 1000
_NO_LEXICON = "There is no table of known words, since the model has no lexicon."


def evaluate_model(
    translator: Translator,
    test: TestSet,
    settings: EvaluateConfig,
    runs: Sequence[Run],
    **search: Any,
) -> tuple[dict[str, Any], list[str]]:
    """Translate a test set, and return the scores and the translations.

    Args:
        test: A test set that has sources.
        runs: The runs that trained the model. Sentences unseen by them also get a separate score.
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


def with_known_words(
    scores: dict[str, Any], translations: list[str], test: TestSet, vocabulary: Vocabulary
) -> dict[str, Any]:
    """Return `scores` with the table of known words, or with a note if there is no lexicon."""
    if not vocabulary.lexicon.counts:
        return scores | {"notes": list(dict.fromkeys([*scores["notes"], _NO_LEXICON]))}
    return scores | {"known_words": known_words.known_words(translations, test, vocabulary)}
