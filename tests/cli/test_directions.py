"""Choosing a direction in each command, and in Python."""

import json
import shutil
from pathlib import Path

import pytest
from support import SMALL, write_tsv
from three_languages import ROWS, UNSEEN, WORDS, pairs, share_right, write_table

import seq2seq
from seq2seq import Seq2SeqError, Translator
from seq2seq.corpus import store

ALL = "en to qaa, en to qab, qaa to en and qab to en"
ENGLISH = [row["en"] for row in UNSEEN]


def test_every_sentence_of_a_line_and_of_a_document_is_translated(cli, multilingual):
    translator = Translator.load(multilingual)
    expected = translator.translate(ENGLISH[:3], target="qab")
    words = ["translate", f"run={multilingual}", "data.target=qab"]
    assert cli(*words, stdin=" ".join(ENGLISH[:3]).encode()).out == " ".join(expected) + "\n"
    Path("page.md").write_text("".join(f"- {text}\n" for text in ENGLISH[:3]))
    assert cli(*words, "input=page.md").out == "".join(f"- {text}\n" for text in expected)


def test_alignments_are_between_words_and_not_to_the_tag(multilingual):
    translator = Translator.load(multilingual, target="qab")
    for (best,) in translator.n_best(ENGLISH[:5], alignments=True):
        words = [word.strip(".").lower() for word in best.alignment.source]
        for written, weights in zip(best.alignment.target, best.alignment.weights, strict=True):
            meaning = WORDS["qab"].index(written.strip(".").lower())
            assert words[weights.index(max(weights))] == WORDS["en"][meaning]


@pytest.mark.parametrize(
    "command", ["translate", "score", "evaluate", "serve", "export", "compare"]
)
def test_a_direction_that_was_not_trained_is_refused_with_the_list(cli, multilingual, command):
    words = [f"run={multilingual}", "data.source=qaa", "data.target=qab"]
    error = cli(command, *words, *["output=out"] * (command == "export"), code=2).err
    assert f"not trained to translate from qaa to qab. It translates {ALL}." in error


def test_a_direction_must_be_chosen_if_several_fit(cli, multilingual):
    assert f"translates {ALL}. Choose one" in cli("translate", f"run={multilingual}", code=2).err
    assert "takes one language" in cli("translate", "data.target=[qaa,qab]", code=2).err
    translator = Translator.load(multilingual)
    with pytest.raises(Seq2SeqError, match=r"en to qaa and en to qab\. Choose one"):
        translator.translate(ENGLISH, source="en")
    with pytest.raises(Seq2SeqError, match="A glossary is for one direction"):
        Translator.load(multilingual, glossary={"a": "b"})
    into_english = Translator.load(multilingual, target="en")
    assert into_english.target == "en" and len(into_english.directions) == 2


def test_a_model_of_one_direction_accepts_only_its_own_languages(cli, trained, translator):
    assert translator.directions == [("en", "fr")]
    texts = ["Paul is sad."]
    assert translator.translate(texts, source="en", target="fr-FR") == translator.translate(texts)
    for command in ("translate", "score", "evaluate"):
        error = cli(command, f"run={trained}", "data.source=fr", "data.target=en", code=2).err
        assert "It translates en to fr." in error


def test_score_and_evaluate_read_the_columns_of_the_chosen_direction(cli, multilingual):
    write_table("held.tsv", UNSEEN)
    words = [f"run={multilingual}", "data.source=qab", "data.target=en"]
    lines = cli("score", *words, "input=held.tsv").out.split()[1:]
    translator = Translator.load(multilingual)
    expected = translator.score(pairs("qab", "en", UNSEEN), source="qab")
    assert list(map(float, lines)) == pytest.approx(expected, abs=1e-3)
    into_qaa = translator.score(pairs("en", "qaa", UNSEEN), target="qaa")
    assert min(into_qaa) > max(translator.score(pairs("en", "qaa", UNSEEN), target="qab"))
    cli("evaluate", *words, "data.test=held.tsv", "output=out.txt")
    assert share_right(Path("out.txt").read_text().splitlines(), "en") >= 0.9


def test_evaluate_scores_each_direction_that_the_settings_allow(cli, multilingual):
    shutil.copytree(multilingual, "r")
    stored = json.loads(Path("r/scores.json").read_text())
    everything = seq2seq.evaluate("r")
    assert everything["chrf"] == pytest.approx(stored["chrf"])
    assert len({part["translations"] for part in everything["directions"].values()}) == 4
    assert list(seq2seq.evaluate("r", "data.target=en")["directions"]) == ["qaa-en", "qab-en"]
    one = seq2seq.evaluate("r", "data.target=qab")
    assert one["set"] == stored["directions"]["en-qab"]["set"]
    assert "mean" in cli("evaluate", "run=r").out


def test_a_run_is_compared_in_the_direction_of_a_separate_one(cli, multilingual):
    write_table()
    write_tsv("test.tsv", store.read_split(multilingual / "data/en-qab", "test"))
    words = ["data.train=table.tsv", "data.source=en", "data.target=qab", "data.test=test.tsv"]
    seq2seq.train(*SMALL, *words, "train.max_steps=2", run="alone")
    first, second = seq2seq.compare("alone", multilingual)["runs"]
    assert first["basis"] == second["basis"] and second["chrf"] > first["chrf"] + 30
    cli("report", "alone", multilingual, "output=both.html")
    cli("report", multilingual, "data.target=qab", "output=one.html")
    assert "en → qab, trained on" in Path("one.html").read_text("utf-8")


def test_a_sweep_ranks_runs_by_their_mean(cli):
    write_table(rows=ROWS[:100])
    words = [*SMALL, "data.train=table.tsv", "data.source=en", "data.target=[qaa,qab]"]
    out = cli("train", "-m", *words, "train.max_steps=2", "seed=1,2", "hydra.sweep.dir=sweep").out
    assert "dev BLEU" in out
    assert "Choose one direction" in cli("compare", "sweep", code=2).err
    assert len(seq2seq.compare("sweep", target="qaa")["runs"]) == 2


def test_an_ensemble_has_every_direction(multilingual):
    ensemble = Translator.load([multilingual, multilingual])
    alone = Translator.load(multilingual).translate(ENGLISH, target="qab")
    assert ensemble.translate(ENGLISH, target="qab") == alone
