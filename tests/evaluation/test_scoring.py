"""How `Scorer` chooses a tokeniser and prepares text before it applies a metric."""

import unicodedata

import pytest
from support import SAMPLE

from seq2seq.evaluation.scoring import Scorer
from seq2seq.settings.schema import EvaluateConfig

TARGETS = [target for _, target in SAMPLE[:60]]


def test_the_tokeniser_follows_the_language(monkeypatch):
    monkeypatch.setattr("seq2seq.evaluation.scoring.find_spec", lambda name: None)
    chosen = {
        code: Scorer(EvaluateConfig(), code).measure("bleu", ["a"], [["a"]]).calculator
        for code in ("fr", "cmn", "zh-TW", "ja", "ko")
    }
    assert [calculator.options.tokenize for calculator in chosen.values()] == [
        "13a",
        "zh",
        "zh",
        "char",
        "char",
    ]
    for code in ("ja", "ko"):
        assert chosen[code].notes[0].endswith(f'pip install "sacrebleu[{code}]"')


def test_ascii_models_are_scored_against_ascii_references_and_say_so():
    scorer = Scorer(EvaluateConfig(), "fr", "ascii")
    measured = scorer.measure("bleu", ["ou est l hotel ?"], [["Où est l'hôtel ?"]])
    assert measured.score() == pytest.approx(100)
    assert "normalize=ascii" in measured.calculator.notes[0]


@pytest.mark.parametrize("unnamed", [None, "tgt"])
@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("zh", "我们明天一起去 Google 的图书馆。"),
        ("ja", "明日は図書館へ行きます。"),
        ("ko", "내일 도서관에 갑니다."),
        ("th", "พรุ่งนี้เราจะไปห้องสมุด"),
        ("ru", "Мы идём в библиотеку."),
    ],
)
def test_without_a_language_the_tokeniser_follows_the_script(unnamed, language, text):
    named, found = (
        Scorer(EvaluateConfig(), code).measure("bleu", [text[1:]], [[text]]).calculator.signature()
        for code in (language, unnamed)
    )
    assert found == named


@pytest.mark.parametrize(
    ("change", "note"),
    [
        (lambda text: unicodedata.normalize("NFD", text), "NFC"),
        (lambda text: f"<s> {text} </s>", "start and end marks"),
    ],
)
def test_decomposed_accents_and_start_and_end_marks_cost_nothing(change, note):
    scorer = Scorer(EvaluateConfig(), "fr")
    changed = list(map(change, TARGETS))
    for hypotheses, references in ((changed, TARGETS), (TARGETS, changed)):
        measured = scorer.measure("bleu", hypotheses, [references])
        assert measured.score() == pytest.approx(100) and note in measured.calculator.notes[0]
    assert scorer.measure("bleu", TARGETS, [TARGETS]).calculator.notes == []
