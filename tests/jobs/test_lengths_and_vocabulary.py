"""The `max_length` and the vocabulary of a run: fitted to its corpus, or given by the user."""

import json
import random
import shutil
from pathlib import Path

import pytest
import sentencepiece
from support import SAMPLE, SMALL, write_tsv

import seq2seq
from seq2seq import Translator
from seq2seq.corpus.store import Prepared
from seq2seq.runs import Run
from seq2seq.text.lang import Lang

BRIEF = [*SMALL, "train.max_steps=2"]


def prepared(cli, *words):
    return json.loads(cli("prepare", *words, "format=json").out)


def test_max_length_is_fitted_unless_it_is_set(cli, monkeypatch):
    pairs = [(f"{n} " + "a " * (n % 87), f"{n} b " + "c " * (n % 87)) for n in range(400)]
    write_tsv("long.tsv", [*pairs, ("a " * 500, "c " * 500)])
    write_tsv("held.tsv", [("a", "c")])
    words = ["data.train=long.tsv", "data.dev=held.tsv", "data.test=held.tsv", "tokenizer=space"]
    fitted = prepared(cli, *words)
    assert (fitted["max_length"], fitted["dropped"]) == (90, {"too_long": 1})
    assert prepared(cli, *words, "max_length=20")["dropped"]["too_long"] > 250
    assert prepared(cli)["max_length"] == 50

    seq2seq.train(*words, *BRIEF, "run=r")
    assert Run(Path("r")).config().max_length == 90
    monkeypatch.setenv("SEQ2SEQ_CACHE", "empty")
    assert (
        seq2seq.train(*words, *SMALL, "run=r", "train.max_steps=3").scores["training"]["step"] == 3
    )
    write_tsv("short.tsv", SAMPLE[:100])
    assert prepared(cli, "data.train=short.tsv", "train.init_from=r")["max_length"] == 90


def test_a_corpus_of_very_long_lines_is_explained_or_trained_on(cli):
    sides = [[" ".join(side) for side in zip(*SAMPLE[n : n + 130], strict=True)] for n in range(12)]
    assert min(len(side) for pair in sides for side in pair) > 4192
    words = ["prepare", f"data.train={write_tsv('a.tsv', sides)}", "format=json"]
    assert "max_length=" in cli(*words, code=2).err
    assert json.loads(cli(*words, "max_length=9000").out)["kept"] == 10


def test_the_space_tokenizer_splits_nowhere_else():
    write_tsv("a.tsv", [(f"(a) b, {n}.", f"ɑ̃ t͡ʃ {n}, k.") for n in range(60)])
    seq2seq.train("data.train=a.tsv", "tokenizer=space", *BRIEF, "run=r")
    lang = Lang.load("r/model/vocabulary.txt")
    assert lang.words(lang.encode("ɑ̃ t͡ʃ (a) b, k.")) == ["ɑ̃", "t͡ʃ", "(a)", "b,", "k."]
    assert lang.decode(lang.encode("(a) b, k.")) == "(a) b, k."


def test_a_list_of_words_is_cut_into_letters_but_a_glossary_among_sentences_is_not(cli):
    dice = random.Random(0)
    words = ["".join(dice.choices(["ta", "ri", "mo", "lu", "ken"], k=5)) for _ in range(1100)]
    write_tsv("words.tsv", [(word, " ".join(word.upper())) for word in words])
    write_tsv("sentences.tsv", SAMPLE)
    assert prepared(cli, "data.train=words.tsv")["lengths"]["source"]["50"] == 12
    mixed = prepared(cli, "data.train=words.tsv", "data.extra=sentences.tsv")
    assert mixed["lengths"]["source"]["90"] < 15


def test_a_runs_vocabulary_is_reused_so_that_both_make_an_ensemble(run_copy, cli):
    write_tsv("a.tsv", SAMPLE[:100])
    words = ["data.train=a.tsv", "data.source=en", "data.target=fr", f"tokenizer.model={run_copy}"]
    assert "cannot apply" in cli("train", *words, "tokenizer.vocab_size=500", code=2).err
    seq2seq.train(*words, *BRIEF, "run=r")
    assert Translator.load([run_copy, "r"]).translate(["Paul is sad."]) == ["Paul est triste."]
    shutil.rmtree(run_copy)
    assert seq2seq.train("run=r", "train.max_steps=3").scores["training"]["step"] == 3


@pytest.mark.parametrize("options", [{}, {"model_type": "bpe", "split_by_whitespace": False}])
def test_a_sentencepiece_file_cuts_the_corpus_as_sentencepiece_does(options, cli, monkeypatch):
    sentences = (side for pair in SAMPLE for side in pair)
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=sentences, model_prefix="pieces", vocab_size=200, minloglevel=2, **options
    )
    write_tsv("a.tsv", SAMPLE[:1200])
    monkeypatch.setenv("SEQ2SEQ_CACHE", "cache")
    seq2seq.train("data.train=a.tsv", "tokenizer.model=pieces.model", *BRIEF, "run=r")
    (folder,) = (path for path in Path("cache/prepared").iterdir() if path.is_dir())
    data = Prepared.open(folder).directions[0]
    lang = data.vocabulary.lang
    theirs = sentencepiece.SentencePieceProcessor(model_file="pieces.model")
    expected = {tuple(theirs.encode(target, out_type=str)) for _, target in SAMPLE[:1200]}
    assert {tuple(lang.words(data.train[row][1])) for row in range(len(data.train))} <= expected
    assert Translator.load("r").translate(["Paul paid 5 € to Łukasz."])[0]
    Path("empty").touch()
    for name in ("pieces.vocab", "empty"):
        assert (
            "not the .vocab" in cli("prepare", "data=sample", f"tokenizer.model={name}", code=2).err
        )


@pytest.mark.parametrize(("in_dev", "expected"), [("'", "l'eau"), (" ’ ", "l ’ eau")])
def test_apostrophes_that_a_tokeniser_split_are_written_as_in_the_dev_set(in_dev, expected):
    write_tsv("a.tsv", [(f"water {n}", "l ’ eau") for n in range(60)])
    write_tsv("dev.tsv", [(f"gold {n}", f"l{in_dev}or") for n in range(8)])
    words = [*SMALL, "data.train=a.tsv", "data.dev=dev.tsv", "data.test=dev.tsv", "tokenizer=space"]
    seq2seq.train(*words, "train.max_steps=40", "train.lr=0.03", "run=r")
    assert Translator.load("r").translate(["water 7"], protect=False) == [expected]
