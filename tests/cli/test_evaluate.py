"""`seq2seq evaluate`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import SAMPLE, write_tsv

TARGETS = [target for _, target in SAMPLE[:60]]


def lines(name, texts):
    return write_tsv(name, zip(texts))


def sacrebleu(*words):
    command = [sys.executable, "-m", "sacrebleu", *map(str, words), "-b", "-w", "6", "-f", "text"]
    return [float(word) for word in subprocess.check_output(command).split()]


def evaluate(cli, *words):
    return json.loads(cli("evaluate", "format=json", *words).out)


@pytest.mark.quick
def test_our_scores_equal_the_sacrebleu_commands_for_the_output_of_translate(cli, run_copy):
    pairs = [(a, b.replace("est", "était").replace(" ?", "\u202f?")) for a, b in SAMPLE[:60]]
    lines("t.en", [a for a, _ in pairs] + ["Nothing."])
    lines("t.fr", [b for _, b in pairs] + ["Rien."])
    cli("translate", f"run={run_copy}", "input=t.en", "output=out")
    scores = evaluate(cli, f"run={run_copy}", "data.test=t", "evaluate.metrics=[ter]")
    expected = sacrebleu("t.fr", "-i", "out", "-m", "bleu", "chrf", "ter")
    assert [scores["bleu"], scores["chrf"], scores["ter"]] == pytest.approx(expected, abs=1e-5)
    assert scores["bleu_interval"][0] < scores["bleu"] < scores["bleu_interval"][1] < 100
    assert sum(group["sentences"] for group in scores["by_length"]) == scores["sentences"] == 61
    assert Path(scores["translations"]).read_bytes() == Path("out").read_bytes()


def test_evaluate_repeats_the_score_from_training(cli, run_copy):
    scores, stored = (
        evaluate(cli, f"run={run_copy}"),
        json.loads((run_copy / "scores.json").read_text()),
    )
    assert (scores["bleu"], scores["warnings"]) == (stored["bleu"], [])
    shutil.copytree(run_copy / "model", "bare")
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


def test_several_test_sets_are_each_scored_as_they_are_alone(cli, run_copy):
    Path("b").mkdir()
    write_tsv("test.tsv", [(a, b.replace("est", "fut")) for a, b in SAMPLE[:20]])
    write_tsv("b/test.tsv", SAMPLE[20:50])
    write_tsv("c.en", [pair[:1] for pair in SAMPLE[50:60]])
    write_tsv("c.fr", [pair[1:] for pair in SAMPLE[50:60]])

    def scored(test):
        return json.loads(
            cli("evaluate", f"run={run_copy}", f"data.test={test}", "format=json").out
        )

    for sets in (["test.tsv", "b/test.tsv"], ["c", "test.tsv"], ["test.tsv", "[c.en,c.fr]", "c"]):
        together = scored(f"[{','.join(sets)}]")["tests"]
        assert len({result["translations"] for result in together}) == len(sets)
        assert [result["bleu"] for result in together] == [scored(name)["bleu"] for name in sets]
    words = ["evaluate", f"run={run_copy}", "data.test=[test.tsv,b/test.tsv]"]
    assert cli(*words).out.count("test.tsv\nBLEU") == 2
    assert "lists 2 test sets" in cli(*words, "output=x", code=2).err


def test_a_file_of_translations_is_scored_in_the_right_language_and_as_its_run_was(cli, run_copy):
    write_tsv("t.tsv", [("我今天很高兴见到你", "I am glad to see you today")])
    write_tsv("h.zh", [("我今天很高兴",)])
    words = ["evaluate.hypotheses=h.zh", "data.test=t.tsv", "data.source=zh", "data.target=en"]
    assert "tok:zh" in cli("evaluate", *words, "data.reverse=true").out
    config = run_copy / "config.yaml"
    config.write_text(config.read_text().replace("tokenize: null", "tokenize: none"))
    words = [f"run={run_copy}", f"evaluate.hypotheses={run_copy}/test.translations"]
    assert "tok:none" in cli("evaluate", *words).out
