"""Tuning the search on the dev set at the end of a run."""

import json
import random
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import (
    SAMPLE,
    SMALL,
    write_tsv,
)

import seq2seq
from seq2seq import Translator
from seq2seq.evaluation import testset
from seq2seq.jobs.search_tuning import NETWORK_ALONE, tune_search, tune_unsure
from seq2seq.settings.checking import updated
from seq2seq.settings.schema import Config
from seq2seq.translation.model_folder import ModelDescription


def translator_with(translate):
    return SimpleNamespace(
        translate=translate, directions=[("en", "xx")], target="xx", normal_form="unicode"
    )


def test_search_is_tuned_on_dev_and_the_model_keeps_the_result(cli):
    # Most targets are long, but they differ, so the likeliest one is the short one.
    dice = random.Random(0)
    endings = [["j", *dice.choices("xy", k=3)] if n % 15 > 3 else [] for n in range(900)]
    pairs = [(f"s{n} t", " ".join([*"abcdefghi", *ending])) for n, ending in enumerate(endings)]
    write_tsv("dev.tsv", pairs[:120])
    write_tsv("a.tsv", pairs[120:])
    words = [*SMALL[:4], "data.train=a.tsv", "data.dev=dev.tsv", "data.test=dev.tsv"]
    words += ["tokenizer=word", "clean.overlap=false", "clean.max_ratio=null", "train.metric=chrf"]
    words += ["train.max_steps=150", "train.lr=0.03", "train.batch_tokens=200", "model.dropout=0"]
    words += ["search.protect=false", "train.bucket=false"]
    Path("short.yaml").write_text("search: {length_penalty: 0}\ntrain: {tune_search: true}\n")
    tuned = seq2seq.train(*words, "--config", "short.yaml", "run=r").scores
    given = seq2seq.train(*words, "search.length_penalty=0", "run=given").scores
    # Either cures short output, and which does better depends on the CPU's rounding.
    assert tuned["tuned_search"].keys() & {"length_penalty", "mbr"} and not given["tuned_search"]
    assert tuned["chrf"] > given["chrf"] + 3

    cli("train", "run=r")  # which finds it finished
    assert json.loads(cli("evaluate", "run=r", "format=json").out)["chrf"] == tuned["chrf"]
    assert seq2seq.train("run=r", "search.length_penalty=0").scores["chrf"] == given["chrf"]


@pytest.mark.parametrize("is_harmful", [True, False])
def test_a_stage_that_is_turned_off_is_in_the_runs_notes(cli, monkeypatch, is_harmful):
    def translate(translator, texts, **search):
        protects = search.get("protect", ModelDescription.of("r").search.protect)
        return [dict(SAMPLE)[text].split(" ", is_harmful and protects)[-1] for text in texts]

    def tune_with_stand_in(translator, *arguments):
        with monkeypatch.context() as patch:
            patch.setattr(Translator, "translate", translate)
            return tune_search(translator, *arguments)

    monkeypatch.setattr("seq2seq.jobs.scoring.tune_search", tune_with_stand_in)
    printed = cli("train", *SMALL, "data.dev_size=40", "train.max_steps=1", "run=r").out
    scores = json.loads(Path("r/scores.json").read_text())
    notes = [note for note in scores["notes"] if "The network alone" in note]
    assert scores["tuned_search"] == ({"protect": False} if is_harmful else {})
    assert ModelDescription.of("r").search.protect != is_harmful
    assert len(notes) == is_harmful
    for note in notes:
        assert "search.protect=false" in note and "to 100.0" in note
        assert note in printed and "search.protect=false. That" in Path("r/report.html").read_text(
            "utf-8"
        )


def test_tuning_refuses_a_higher_score_that_comes_from_rambling():
    def translate(sources, length_penalty=1.0, prune=2.0, mbr=None, **stages):
        if mbr:
            return ["abc def gh abc def gh"] * len(sources)
        text = {2.0: "abc def"[: round(4 * length_penalty)], 4.0: "abc def gh zzz"}[prune]
        return [text] * len(sources)

    translator = translator_with(translate)
    dev = testset.TestSet.of_pairs("dev", [("s", "abc def gh")] * 100)
    config = updated(Config(), {"train.tune_search": True, "train.metric": "chrf"})
    tuned = tune_search(translator, dev, config, 10**6)
    assert tuned == {"length_penalty": 1.5, "prune": 2.0}

    tuned["unsure"] = -2.0  # what one run does with its result must not reach the next
    assert tune_search(translator, dev, config, 10**6) == {"length_penalty": 1.5, "prune": 2.0}


@pytest.mark.parametrize(("samples", "expected"), [(20, {"unsure": -1.82}), (None, {})])
def test_a_model_is_unsure_of_at_most_a_tenth_of_its_dev_set_under_its_own_search(
    samples, expected
):
    def n_best(sources, count, length_penalty, mbr):
        lowest = -2.0 if mbr else -0.3
        return [[SimpleNamespace(score=lowest * (row + 1) / 100)] for row in range(len(sources))]

    dev = testset.TestSet.of_pairs("dev", [("s", "t")] * 100)
    config = updated(Config(), {"train.tune_search": True, "search.mbr": samples})
    assert tune_unsure(SimpleNamespace(n_best=n_best), dev, config) == expected


@pytest.mark.parametrize(("metric", "expected"), [("chrf", {"mbr": 20}), ("bleu", {})])
def test_tuning_takes_mbr_only_for_a_metric_of_characters(metric, expected):
    def translate(sources, mbr=None, **stages):
        return ["a b c d e f" if mbr else "a b c d x y"] * len(sources)

    translator = translator_with(translate)
    dev = testset.TestSet.of_pairs("dev", [("s", "a b c d e f")] * 100)
    config = updated(Config(), {"train.tune_search": True, "train.metric": metric})
    assert tune_search(translator, dev, config, 10**6) == expected


@pytest.mark.parametrize(
    ("tokens", "minutes", "tried"),
    [(10**8, None, 7), (650_000, None, 6), (10**8, 5, 3), (1, None, 5)],
)
def test_tuning_keeps_to_a_tenth_of_the_training(monkeypatch, caplog, tokens, minutes, tried):
    calls = []

    def translate(sources, length_penalty=1.0, prune=2.0, mbr=None):
        calls.append(sum(map(len, sources)))
        return ["abcdefghijklmnopqrst"[: len(calls)]] * len(sources)  # ever better, and too short

    clock = SimpleNamespace(monotonic=lambda: 10 * len(calls))
    monkeypatch.setattr("seq2seq.jobs.search_tuning.time", clock)
    translator = translator_with(translate)
    dev = testset.TestSet.of_pairs("dev", [("s" * 60, "abcdefghijklmnopqrst")] * 200)
    settings = {"train.tune_search": True, "train.metric": "chrf", "train.max_minutes": minutes}
    settings |= {f"search.{key}": value for key, value in NETWORK_ALONE.items()}
    assert tune_search(translator, dev, updated(Config(), settings), tokens)
    assert len(calls) == tried and sum(calls) <= max(tokens / 15, 30_000)
    assert ("not tried" in caplog.text) == (tried < 7)
