import json
import re
import shutil
import statistics
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support import SAMPLE, SMALL, write_tsv

import seq2seq
from seq2seq.corpus.report import DataReport
from seq2seq.evaluation.scoring import Scorer
from seq2seq.extras.reports import progress
from seq2seq.extras.reports.advice import advise
from seq2seq.settings.schema import Config, EvaluateConfig

TARGETS = [target for _, target in SAMPLE[:60]]


def lines(name, texts):
    return write_tsv(name, zip(texts))


def sacrebleu(*words):
    command = [sys.executable, "-m", "sacrebleu", *map(str, words), "-b", "-w", "6", "-f", "text"]
    return [float(word) for word in subprocess.check_output(command).split()]


def evaluate(cli, *words):
    return json.loads(cli("evaluate", "format=json", *words).out)


@pytest.mark.quick
def test_our_scores_equal_the_sacrebleu_commands_for_the_output_of_translate(cli, own_run):
    pairs = [(a, b.replace("est", "était").replace(" ?", "\u202f?")) for a, b in SAMPLE[:60]]
    lines("t.en", [a for a, _ in pairs] + ["Nothing."])
    lines("t.fr", [b for _, b in pairs] + ["Rien."])
    cli("translate", f"run={own_run}", "input=t.en", "output=out")
    scores = evaluate(cli, f"run={own_run}", "data.test=t", "evaluate.metrics=[ter]")
    expected = sacrebleu("t.fr", "-i", "out", "-m", "bleu", "chrf", "ter")
    assert [scores["bleu"], scores["chrf"], scores["ter"]] == pytest.approx(expected, abs=1e-5)
    assert scores["bleu_interval"][0] < scores["bleu"] < scores["bleu_interval"][1] < 100
    assert sum(group["sentences"] for group in scores["by_length"]) == scores["sentences"] == 61
    assert Path(scores["translations"]).read_bytes() == Path("out").read_bytes()


def test_evaluate_repeats_the_score_from_training(cli, own_run):
    scores, stored = (
        evaluate(cli, f"run={own_run}"),
        json.loads((own_run / "scores.json").read_text()),
    )
    assert (scores["bleu"], scores["warnings"]) == (stored["bleu"], [])
    shutil.copytree(own_run / "model", "bare")
    assert "data.test" in cli("evaluate", "run=bare", code=2).err


def test_a_file_is_scored_without_a_model_against_several_references(cli):
    lines("theirs", [text.replace(" le ", " un ").replace("est", "fut") for text in TARGETS])
    lines("a", TARGETS)
    lines("b", [text.replace("est", "fut") for text in TARGETS])
    words = ["evaluate.hypotheses=theirs", "evaluate.references=[a,b]"]
    scores = evaluate(cli, *words)
    assert [scores["bleu"]] == pytest.approx(sacrebleu("a", "b", "-i", "theirs"), abs=1e-5)
    assert "nrefs:2" in scores["signature"]
    lines("theirs", TARGETS[:5])
    assert "theirs has 5 lines" in cli("evaluate", *words, code=2).err
    lines("b", TARGETS[:7])
    assert "b has 7 lines" in cli("evaluate", *words, code=2).err


@pytest.mark.parametrize(
    ("texts", "warning"),
    [
        ([text[:-1] + " ." for text in TARGETS], "look tokenised"),
        (["Oui.", "Va !"], "shorter than"),
    ],
)
def test_warnings_about_the_text(cli, texts, warning):
    lines("a", texts)
    assert warning in cli("evaluate", "evaluate.hypotheses=a", "evaluate.references=a").err


def test_the_tokeniser_follows_the_language(monkeypatch):
    monkeypatch.setattr("seq2seq.evaluation.scoring.find_spec", lambda name: None)
    chosen = {
        code: Scorer(EvaluateConfig(), code).measure("bleu", ["a"], [["a"]]).calculator
        for code in ("fr", "cmn", "zh-TW", "ja", "ko")
    }
    assert [own.options.tokenize for own in chosen.values()] == ["13a", "zh", "zh", "char", "char"]
    for code in ("ja", "ko"):
        assert chosen[code].notes[0].endswith(f'pip install "sacrebleu[{code}]"')


def test_ascii_models_are_scored_against_ascii_references_and_say_so():
    scorer = Scorer(EvaluateConfig(), "fr", "ascii")
    measured = scorer.measure("bleu", ["ou est l hotel ?"], [["Où est l'hôtel ?"]])
    assert measured.score() == pytest.approx(100)
    assert "normalize=ascii" in measured.calculator.notes[0]


def test_a_sweep_prepares_once_survives_a_failure_and_ranks_by_dev_score(cli, monkeypatch):
    monkeypatch.setenv("SEQ2SEQ_CACHE", "cache")
    words = [
        *SMALL,
        "train.max_steps=40",
        "train.lr=0.03",
        "model.heads=3,1",
        "seed=1,2",
        "run=é s",
    ]
    done = cli("train", "-m", *words, code=2)
    assert done.err.count("Preparing the data") == 1 and "2 of the runs" in done.err
    dev = {
        f"é s/{n}": json.loads(Path(f"é s/{n}/scores.json").read_text())["dev"]["bleu"]
        for n in (2, 3)
    }
    assert [line[:5] for line in done.out.splitlines()[1:3]] == sorted(
        dev, key=dev.get, reverse=True
    )
    assert "test" not in done.out
    (group,) = json.loads(cli("compare", "é s", "format=json").out)["settings"]
    expected = {"mean": statistics.mean(dev.values()), "spread": statistics.stdev(dev.values())}
    assert group["dev_bleu"] == pytest.approx(expected)
    assert "Dev BLEU" in Path(cli("report", "é s").out.strip()).read_text()
    assert "must be above 0" in cli("train", "-m", "train.lr=1,0", code=2).err
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("losses", "too_long", "expected"),
    [
        ([3, 2, 2.5], 0, ["model.dropout"]),
        ([3, 2.5, 2], 0, ["train.max_minutes"]),
        ([3, 2, 2], 900, ["max_length="]),
        ([3, 2, 2], 0, []),
    ],
)
def test_advice_follows_from_the_figures(trained, losses, too_long, expected):
    data = replace(DataReport.load(trained / "data"), dropped={"too_long": too_long})
    curve = [{"kind": "dev", "step": n, "loss": loss, "bleu": 30} for n, loss in enumerate(losses)]
    advice = advise(Config(), data, curve)
    assert all(key in text for key, text in zip(expected, advice, strict=True))


def test_the_report_works_offline_in_a_browser_and_text_stays_text(page):
    hostile = "<script>document.title='owned'</script> <img src=x> $x$ {{7*7}} 你好"
    write_tsv("train.tsv", [*SAMPLE[:100], (hostile, hostile)])
    write_tsv("test.tsv", [(f"Say {hostile}", f"Dis {hostile}"), *SAMPLE[200:203]])
    words = ["data.train=train.tsv", "data.test=test.tsv", "train.max_steps=4", "run=<b>run"]
    result = seq2seq.train(*SMALL, *words)
    address = (result.run / "report.html").absolute().as_uri()
    page.goto(address)
    assert page.title() == "<b>run · seq2seq" and page.requests == [address]
    assert page.locator("script, img, b").count() == 0
    assert f"Dis {hostile}" in page.inner_text("#translations") and hostile in page.inner_text(
        "#data"
    )
    assert f"{result.scores['chrf']:.1f}" in page.inner_text("#scores")
    assert "train.max_steps" in page.inner_text("#settings")
    assert page.locator("svg").count() == 4 and page.locator(".map").count() >= 2


def test_several_test_sets_are_each_scored_as_they_are_alone(cli, own_run):
    Path("b").mkdir()
    write_tsv("test.tsv", [(a, b.replace("est", "fut")) for a, b in SAMPLE[:20]])
    write_tsv("b/test.tsv", SAMPLE[20:50])
    write_tsv("c.en", [pair[:1] for pair in SAMPLE[50:60]])
    write_tsv("c.fr", [pair[1:] for pair in SAMPLE[50:60]])

    def scored(test):
        return json.loads(cli("evaluate", f"run={own_run}", f"data.test={test}", "format=json").out)

    for sets in (["test.tsv", "b/test.tsv"], ["c", "test.tsv"], ["test.tsv", "[c.en,c.fr]", "c"]):
        together = scored(f"[{','.join(sets)}]")["tests"]
        assert len({own["translations"] for own in together}) == len(sets)
        assert [own["bleu"] for own in together] == [scored(own)["bleu"] for own in sets]
    words = ["evaluate", f"run={own_run}", "data.test=[test.tsv,b/test.tsv]"]
    assert cli(*words).out.count("test.tsv\nBLEU") == 2
    assert "lists 2 test sets" in cli(*words, "output=x", code=2).err


def test_a_long_translation_shows_its_progress_and_keeps_its_order(translator, monkeypatch, caplog):
    monkeypatch.setattr(progress, "_LEAST_PART", 2000)
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    sources = ["", *(source for source, _ in SAMPLE[:60])]
    translations = progress.translate_with_progress(translator, sources, "Translating")
    assert translations == translator.translate(sources)
    shares = [int(share) for share in re.findall(r"Translating: (\d+)%, [\d:]+ left", caplog.text)]
    assert len(shares) > 1 and shares == sorted(set(shares))


def test_a_file_of_translations_is_scored_in_the_right_language_and_as_its_run_was(cli, own_run):
    write_tsv("t.tsv", [("我今天很高兴见到你", "I am glad to see you today")])
    write_tsv("h.zh", [("我今天很高兴",)])
    words = ["evaluate.hypotheses=h.zh", "data.test=t.tsv", "data.source=zh", "data.target=en"]
    assert "tok:zh" in cli("evaluate", *words, "data.reverse=true").out
    config = own_run / "config.yaml"
    config.write_text(config.read_text().replace("tokenize: null", "tokenize: none"))
    words = [f"run={own_run}", f"evaluate.hypotheses={own_run}/test.translations"]
    assert "tok:none" in cli("evaluate", *words).out
