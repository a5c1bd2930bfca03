"""`seq2seq train train.init_from=...`: replay, a growing vocabulary and the starting model."""

import json
import shutil
from pathlib import Path

import pytest
from support import (
    SAMPLE,
    SMALL,
    Crash,
    crash_at,
    same_weights,
    write_tsv,
)

import seq2seq
from seq2seq import Translator
from seq2seq.corpus.store import EncodedPairs, read_split
from seq2seq.runs import Run
from seq2seq.text.lang import Lang
from seq2seq.training.progress import DevScore
from seq2seq.training.validation import Validator

GREEK = str.maketrans("abcdefhilmnopqrstuvz", "αβκδεφηιλμνοπθρστυωζ")
# A domain with new words, and a new script on the target side.
NEW = [(f"Note: {a}", f"Σημ: {b.translate(GREEK)}") for a, b in SAMPLE[:500]]


def vocabulary(run):
    return Lang.load(Path(run, "model/vocabulary.txt"))


def test_replay_keeps_the_old_domain_and_both_are_reported(trained, cli):
    write_tsv("new.tsv", NEW)
    words = ["train", "data.train=new.tsv", f"train.init_from={trained}", "train.lr=0.01"]
    words += ["train.max_steps=150", "train.batch_tokens=400", "search.beam_size=1"]
    printed = cli(*words, "run=tuned").out
    assert "Before fine-tuning and after" in printed and "first run's test set" in printed
    assert "first run&#39;s test set" in Path("tuned/report.html").read_text("utf-8")
    kept = json.loads(Path("tuned/scores.json").read_text())
    forgot = json.loads(cli(*words, "run=other", "train.replay=0", "format=json").out)
    general = kept["general"]
    assert kept["bleu"] > kept["before"]["bleu"] + 30
    assert general["after"]["bleu"] > 0.9 * general["before"]["bleu"]
    assert forgot["general"]["after"]["bleu"] < 0.5 * general["before"]["bleu"]
    evaluated = json.loads(
        cli("evaluate", f"run={trained}", "search.beam_size=1", "format=json").out
    )
    assert general["before"]["bleu"] == evaluated["bleu"]
    prepared = json.loads(cli("prepare", *words[1:], "format=json").out)
    assert prepared == json.loads(Path("tuned/data/report.json").read_text())
    assert "tokenizer.kind=word cannot apply" in cli(*words, "tokenizer=word", code=2).err


def test_no_sentence_of_the_new_data_is_replayed_and_resuming_needs_no_old_run(
    run_copy, monkeypatch
):
    write_tsv("new.tsv", [(a, f"{b} Oui.") for a, b in SAMPLE[:300]])
    words = ["data.train=new.tsv", f"train.init_from={run_copy}", "train.max_steps=8"]
    words += ["train.checkpoint_seconds=0", "search.beam_size=1"]
    seq2seq.train(*words, "run=whole")
    lang = vocabulary("whole")
    replayed = EncodedPairs(Path("whole/general"), lang.n_words)
    sources = {lang.decode(replayed[row][0]) for row in range(len(replayed))}
    held_out = read_split(Path("whole/data"), "test") + read_split(run_copy / "data", "test")
    assert len(sources) > 2000 and sources.isdisjoint(a for a, _ in SAMPLE[:300] + held_out)

    crash_at(monkeypatch, 5)
    with pytest.raises(Crash):
        seq2seq.train(*words, "run=r")
    shutil.rmtree(run_copy)
    seq2seq.train("run=r")
    assert same_weights("r", "whole")


def test_a_run_that_keeps_the_starting_model_keeps_all_of_it(trained, cli, monkeypatch):
    """New words change the vocabulary and the lexicon before any step is taken."""

    def files(run):
        return {p.name: p.read_bytes() for p in Path(run, "model").iterdir() if p.stem != "model"}

    write_tsv("new.tsv", NEW[:100])
    write_tsv("dev.tsv", SAMPLE[600:620])
    words = ["data.train=new.tsv", "data.dev=dev.tsv", "data.test=dev.tsv", "search.beam_size=1"]
    words += ["data.check_languages=false", f"train.init_from={trained}", "train.lr=0.3"]
    crash_at(monkeypatch, 2)
    with pytest.raises(Crash):
        seq2seq.train(*words, "train.max_steps=4", "train.checkpoint_seconds=0", "run=r")
    assert files("r") == files(trained)
    scores = seq2seq.train("run=r").scores
    assert "keeps that model" in scores["notes"][-1] and files("r") == files(trained)
    assert scores["before"] == {"bleu": scores["bleu"], "chrf": scores["chrf"]}
    assert scores["general"]["before"] == scores["general"]["after"]
    shutil.rmtree("r/model")
    assert "is finished" in cli("train", "run=r").err and files("r") == files(trained)

    # Fine-tuning that run again replays no pair with a token that its model lacks.
    write_tsv("more.tsv", SAMPLE[700:760])
    seq2seq.train("data.train=more.tsv", "train.init_from=r", "train.max_steps=1", "run=child")
    replayed = EncodedPairs(Path("child/general"), vocabulary("child").n_words)
    lang = vocabulary("r")
    sources = [lang.decode(replayed[row][0]) for row in range(len(replayed))]
    assert len(sources) > 1000 and not any(text.startswith("Note:") for text in sources)


def test_a_starting_model_of_other_languages_is_never_kept(trained):
    words = ["data=sample", "data.reverse=true", "data.dev_size=8", "data.test_size=8"]
    words += [f"train.init_from={trained}", "train.max_steps=1", "train.lr=0.3"]
    result = seq2seq.train(*words, "search.beam_size=1")
    assert [line["step"] for line in result.history if line["kind"] == "dev"] == [1]
    assert Translator.load(result.run).target == "en"


def test_without_the_old_data_it_warns_or_if_replay_was_asked_for_stops(trained, cli):
    shutil.copytree(trained / "model", "bare")
    write_tsv("new.tsv", NEW[:60])
    words = ["train", "data.train=new.tsv", "train.init_from=bare", "train.max_steps=1"]
    assert "cannot be replayed" in cli(*words, "run=r").err
    assert Run(Path("r")).config().train.replay == 0
    assert "needs the old data" in cli(*words, "train.replay=1", code=2).err
    assert "is for fine-tuning" in cli("train", "train.replay=1", code=2).err


@pytest.mark.parametrize("tokenizer", ["subword", "word", "char"])
def test_the_vocabulary_grows_for_what_it_cannot_write(tokenizer, monkeypatch):
    write_tsv("old.tsv", SAMPLE[:200])
    write_tsv("new.tsv", NEW[:200])
    seq2seq.train(
        *SMALL, "data.train=old.tsv", f"tokenizer={tokenizer}", "train.max_steps=2", "run=a"
    )
    words = ["data.train=new.tsv", "train.init_from=a", "train.max_steps=2", "search.beam_size=1"]
    # The new model must beat the starting one, which the run would otherwise keep.
    monkeypatch.setattr(Validator, "validate", lambda _: DevScore({"bleu": 99}, 0.1, 0))
    seq2seq.train(*words, "run=b")
    old = vocabulary("a")
    grown = vocabulary("b")
    assert old.word2int.items() < grown.word2int.items()
    assert grown.encode("Paul est à la gare.") == old.encode("Paul est à la gare.")
    text = "Σημ: Pαυλ εστ τριστε."
    assert grown.decode(grown.encode(text)) == text
    assert not any(token.startswith("<0x") for token in grown.tokenizer.split(text))
    assert Translator.load(["a", "b"]).translate([text, "Paul is sad."], protect=False)

    monkeypatch.setenv("SEQ2SEQ_CACHE", "empty")  # it must not grow again
    assert seq2seq.train("run=b", "train.max_steps=3").scores["training"]["step"] == 3
