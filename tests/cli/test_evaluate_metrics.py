"""Choosing and adding metrics, through `evaluate`, `compare` and `report`."""

import csv
import json
import random
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from sacrebleu.metrics import TER
from support import ROOT, SAMPLE, SMALL, write_tsv

import seq2seq
from seq2seq.evaluation import metrics
from seq2seq.evaluation.metrics import METRICS

TARGETS = [target for _, target in SAMPLE[:81]]
ZERO_SCORES = ROOT / "tests/scoring/zero-scores"


@pytest.fixture
def same_ending(monkeypatch):
    """Add the metric `ending` by running the example in the docs."""
    page = (ROOT / "docs/experiments.md").read_text("utf-8")
    (example,) = re.findall(r"```python\n(class SameEnding.*?)```", page, re.DOTALL)
    rows = {}
    exec(example, vars(metrics) | {"METRICS": rows})
    monkeypatch.setitem(METRICS, "ending", rows["ending"])
    return rows["ending"]


def damaged(texts, share, seed):
    rng = random.Random(seed)
    return [" ".join(word for word in text.split() if rng.random() > share) for text in texts]


def score_texts(cli, hypotheses, references, *words):
    write_tsv("hyp", zip(hypotheses))
    write_tsv("ref", zip(references))
    files = ["evaluate.hypotheses=hyp", "evaluate.references=ref"]
    return json.loads(cli("evaluate", *files, "format=json", *words).out)


def test_a_new_row_reaches_validation_evaluate_compare_and_the_reports(cli, trained, same_ending):
    words = [
        "data=sample",
        "device=cpu",
        f"train.init_from={trained}",
        "train.max_steps=2",
        "data.dev_size=20",
    ]
    summary = cli("train", *words, "data.test_size=20", "run=a").out
    assert "\nEnding " in summary and ", Ending " in summary  # after and before fine-tuning

    validation = json.loads(Path("a/metrics.jsonl").read_text().splitlines()[-1])
    stored = json.loads(Path("a/scores.json").read_text())
    assert (
        validation["ending"] > 0 and stored["dev"]["ending"] > 0 and stored["before"]["ending"] > 0
    )

    scores = json.loads(cli("evaluate", "run=a", "format=json", "output=out").out)
    lines = [Path(name).read_text("utf-8").splitlines() for name in ("out", "a/data/test.target")]
    expected = 100 * sum(a[-1] == b[-1] for a, b in zip(*lines, strict=True)) / 20
    assert scores["ending"] == stored["ending"] == expected > 0
    assert scores["ending_interval"][0] <= expected <= scores["ending_interval"][1]

    shutil.copytree("a", "b")
    config = Path("b/config.yaml")
    config.write_text(config.read_text().replace("seed: 1", "seed: 2"))
    compared = json.loads(cli("compare", "a", "b", "format=json").out)
    assert compared["runs"][1]["ending"] == compared["settings"][0]["ending"]["mean"] == expected
    assert cli("compare", "a", "b").out.count("dev Ending") == 2  # for runs and for settings

    # A run from before the metric existed is scored by it too, but it has no such dev score.
    table = cli("compare", "a", trained, "format=csv").out.splitlines()
    new, old = csv.DictReader(table)
    ending = json.loads(cli("evaluate", f"run={trained}", "output=out", "format=json").out)[
        "ending"
    ]
    assert (new["test Ending"], old["test Ending"]) == (f"{expected:.2f}", f"{ending:.2f}")
    assert new["dev Ending"] and not old["dev Ending"]
    assert "Dev Ending" in cli("report", "a", trained, "output=-").out
    assert "Ending" not in cli("report", trained, "output=-").out
    page = Path("a/report.html").read_text("utf-8")
    assert all(title in page for title in ("Test Ending<", ">Ending ", "<h2>Dev Ending"))


def test_a_metric_that_is_off_by_default_is_asked_for_by_name(cli, same_ending):
    METRICS["ending"] = replace(same_ending, by_default=False)
    texts = (["a", "b", "c", "d"], ["a", "b", "c", "x"])
    assert not {"ending", "ter"} & score_texts(cli, *texts).keys()
    scores = score_texts(cli, *texts, "evaluate.metrics=[ending,ter]")
    assert (scores["ending"], scores["ter"]) == (75, 25)
    words = ["evaluate.hypotheses=hyp", "evaluate.references=ref", "evaluate.metrics=[blue]"]
    assert "choose from bleu, chrf" in cli("evaluate", *words, code=2).err


def test_the_verdict_follows_the_direction_of_the_metric(cli, trained):
    weak = shutil.copytree(trained, "weak")
    translations = Path(weak, "test.translations")
    write_tsv(translations, zip(damaged(translations.read_text("utf-8").splitlines(), 0.5, 0)))
    config = Path(weak, "config.yaml")
    config.write_text(config.read_text().replace("metric: auto", "metric: ter"))
    assert "better by TER, p=0.001" in cli("compare", weak, trained / "test.translations").out
    assert "worse, p=0.001" in cli("compare", trained, translations).out


def test_hypotheses_that_score_zero_on_some_resamples(cli):
    files = [f"evaluate.hypotheses={ZERO_SCORES}.hyp", f"evaluate.references={ZERO_SCORES}.ref"]
    scores = json.loads(cli("evaluate", *files, "evaluate.metrics=[ter]", "format=json").out)
    assert scores["bleu"] == 0 and scores["bleu_interval"] == [0, 0]
    assert scores["chrf_interval"][0] < scores["chrf"] < scores["chrf_interval"][1]


def test_blank_and_empty_files(cli):
    scores = score_texts(cli, ["", ""], TARGETS[:2], "evaluate.metrics=[ter]")
    assert (scores["bleu"], scores["chrf"], scores["ter"]) == (0, 0, 100)
    for content in ("", "\n\n"):
        Path("empty").write_text(content)
        words = ["evaluate.hypotheses=empty", "evaluate.references=empty"]
        assert "empty is empty" in cli("evaluate", *words, code=2).err


def test_two_runs_that_both_score_zero_are_reported_and_do_not_differ(cli):
    seq2seq.train(*SMALL, "train.max_steps=1", "run=a")
    shutil.copytree("a", "b")
    write_tsv("a/test.translations", zip(["xxx"] * 7 + ["est"]))
    write_tsv("b/test.translations", zip([""] * 8))
    assert "no clear difference" in cli("compare", "a", "b/test.translations").out
    assert "Dev BLEU" in cli("report", "a", "b", "output=-").out
    assert cli("report", "b", "output=-").out.count("<svg") == 4


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        ("ฉันชอบกินข้าวผัด", ["data.target=th"]),
        ("ฉันชอบกินข้าวผัด", []),
        ("ខ្ញុំចូលចិត្តបាយ", ["data.target=km"]),
        ("ང་བོད་པ་ཡིན།", ["data.target=bo"]),
        ("我喜欢吃炒饭", ["evaluate.tokenize=13a"]),
    ],
)
def test_ter_counts_characters_where_there_are_no_spaces(cli, reference, words):
    scores = score_texts(cli, [reference[:-1]], [reference], "evaluate.metrics=[ter]", *words)
    assert scores["ter"] == pytest.approx(100 / len(reference))
    assert "tok:char" in scores["ter_signature"] and "TER is over characters" in scores["notes"][0]


def test_ter_of_chinese_is_still_sacrebleus(cli):
    texts = (["我喜欢吃 pizza。"], ["我不喜欢吃 pasta。"])
    scores = score_texts(cli, *texts, "evaluate.metrics=[ter]", "data.target=zh")
    expected = TER(normalized=True, asian_support=True).corpus_score(texts[0], [texts[1]])
    assert scores["ter"] == pytest.approx(expected.score) and scores["notes"] == []


def test_word_error_rate_and_exact_match_from_the_command(cli):
    asked = "evaluate.metrics=[wer,exact,chrf++]"
    scores = score_texts(cli, ["a k  t", "b ɔ̃", "", "X"], ["a k t", "b o n", "i", "x"], asked)
    assert (scores["wer"], scores["exact"]) == (50, 25) and "chrf++" in scores
    assert score_texts(cli, ["我很好"], ["我不很好"], asked)["wer"] == 25
