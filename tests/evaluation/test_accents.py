import unicodedata

import pytest
from support import SAMPLE

from seq2seq.evaluation.scoring import Scorer
from seq2seq.settings.schema import EvaluateConfig

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("metric", ["bleu", "chrf"])
def test_composed_and_decomposed_accents_score_alike(metric):
    composed = [unicodedata.normalize("NFC", target) for _, target in SAMPLE[:50]]
    decomposed = [unicodedata.normalize("NFD", target) for target in composed]
    assert composed != decomposed
    measurement = Scorer(EvaluateConfig(), "fr").measure(metric, composed, [decomposed])
    assert measurement.score() == pytest.approx(100)
    assert "NFC" in measurement.calculator.notes[0]
