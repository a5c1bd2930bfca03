"""What is fitted to a corpus, or given in its place: lengths, vocabulary, metric and search."""

import json
import random
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import sentencepiece
from support import SAMPLE, SMALL, write_tsv

import seq2seq
from seq2seq import Lang, Translator
from seq2seq.corpus import whole_words
from seq2seq.corpus.store import Prepared
from seq2seq.evaluation import testset
from seq2seq.evaluation.scoring import Criterion
from seq2seq.jobs.search_tuning import NETWORK_ALONE, tune_search, tune_unsure
from seq2seq.runs import Run
from seq2seq.settings.checking import updated
from seq2seq.settings.schema import Config
from seq2seq.training.progress import DevScore
from seq2seq.training.validation import Validator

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


def test_a_runs_vocabulary_is_reused_so_that_both_make_an_ensemble(own_run, cli):
    write_tsv("a.tsv", SAMPLE[:100])
    words = ["data.train=a.tsv", "data.source=en", "data.target=fr", f"tokenizer.model={own_run}"]
    assert "cannot apply" in cli("train", *words, "tokenizer.vocab_size=500", code=2).err
    seq2seq.train(*words, *BRIEF, "run=r")
    assert Translator.load([own_run, "r"]).translate(["Paul is sad."]) == ["Paul est triste."]
    shutil.rmtree(own_run)
    assert seq2seq.train("run=r", "train.max_steps=3").scores["training"]["step"] == 3


@pytest.mark.parametrize("options", [{}, {"model_type": "bpe", "split_by_whitespace": False}])
def test_a_sentencepiece_file_cuts_the_corpus_as_sentencepiece_does(options, cli, monkeypatch):
    sentences = (side for pair in SAMPLE for side in pair)
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=sentences, model_prefix="own", vocab_size=200, minloglevel=2, **options
    )
    write_tsv("a.tsv", SAMPLE[:1200])
    monkeypatch.setenv("SEQ2SEQ_CACHE", "cache")
    seq2seq.train("data.train=a.tsv", "tokenizer.model=own.model", *BRIEF, "run=r")
    (folder,) = (path for path in Path("cache/prepared").iterdir() if path.is_dir())
    data = Prepared.open(folder)
    lang = data.vocabulary.lang
    theirs = sentencepiece.SentencePieceProcessor(model_file="own.model")
    expected = {tuple(theirs.encode(target, out_type=str)) for _, target in SAMPLE[:1200]}
    assert {tuple(lang.words(data.train[row][1])) for row in range(len(data.train))} <= expected
    assert Translator.load("r").translate(["Paul paid 5 € to Łukasz."])[0]
    Path("empty").touch()
    for name in ("own.vocab", "empty"):
        assert (
            "not the .vocab" in cli("prepare", "data=sample", f"tokenizer.model={name}", code=2).err
        )


@pytest.mark.parametrize(
    ("metric", "best_step"), [("bleu", 1), ("auto", 2), ("chrf", 2), ("wer", 3), ("loss", 4)]
)
def test_train_metric_picks_the_best_model(metric, best_step, monkeypatch):
    rows = iter([(2, 20, 90, 3.0), (1, 25, 95, 2.9), (0, 10, 80, 2.8), (0, 15, 85, 2.0)])

    def scripted(_):
        bleu, chrf, wer, loss = next(rows)
        return DevScore({"bleu": bleu, "chrf": chrf, "wer": wer}, loss, 0.0)

    monkeypatch.setattr(Validator, "validate", scripted)
    words = [*SMALL, "train.max_steps=4", "train.validate_every=1", f"train.metric={metric}"]
    scores = seq2seq.train(*words).scores
    assert scores["dev"]["step"] == best_step
    assert ("wer" in scores) == (metric == "wer")


def test_auto_goes_by_bleu_once_that_means_something():
    merit = Criterion("auto").merit
    assert merit({"bleu": 31, "chrf": 50}) > merit({"bleu": 30, "chrf": 60})
    assert merit({"bleu": 5}) > merit({"bleu": 4.9, "chrf": 60}) > merit({"bleu": 4.95, "chrf": 59})


def test_a_sweep_is_ranked_by_train_metric(cli):
    words = ["-m", *SMALL, "train.max_steps=1,40", "train.lr=0.02", "train.metric=wer", "run=s"]
    header, first, second = cli("train", *words).out.splitlines()[:3]
    column = header.index("dev WER")
    assert float(first[column:].split()[0]) < float(second[column:].split()[0])
    assert json.loads(cli("compare", "s", "format=json").out)["settings"][1]["metric"] == "wer"
    assert "must be one of auto, bleu" in cli("train", "train.metric=blue", code=2).err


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


def test_tuning_refuses_a_higher_score_that_comes_from_rambling():
    def translate(sources, length_penalty=1.0, prune=2.0, mbr=None, **stages):
        if mbr:
            return ["abc def gh abc def gh"] * len(sources)
        text = {2.0: "abc def"[: round(4 * length_penalty)], 4.0: "abc def gh zzz"}[prune]
        return [text] * len(sources)

    translator = SimpleNamespace(translate=translate, target="xx", normal_form="unicode")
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

    translator = SimpleNamespace(translate=translate, target="xx", normal_form="unicode")
    dev = testset.TestSet.of_pairs("dev", [("s", "a b c d e f")] * 100)
    config = updated(Config(), {"train.tune_search": True, "train.metric": metric})
    assert tune_search(translator, dev, config, 10**6) == expected


@pytest.mark.parametrize(
    ("tokens", "minutes", "tried"),
    [(10**8, None, 7), (450_000, None, 5), (10**8, 5, 3), (1, None, 3)],
)
def test_tuning_keeps_to_a_tenth_of_the_training(monkeypatch, caplog, tokens, minutes, tried):
    calls = []

    def translate(sources, length_penalty=1.0, prune=2.0, mbr=None):
        calls.append(sum(map(len, sources)))
        return ["abcdefghijklmnopqrst"[: len(calls)]] * len(sources)  # ever better, and too short

    clock = SimpleNamespace(monotonic=lambda: 10 * len(calls))
    monkeypatch.setattr("seq2seq.jobs.search_tuning.time", clock)
    translator = SimpleNamespace(translate=translate, target="xx", normal_form="unicode")
    dev = testset.TestSet.of_pairs("dev", [("s" * 60, "abcdefghijklmnopqrst")] * 200)
    settings = {"train.tune_search": True, "train.metric": "chrf", "train.max_minutes": minutes}
    settings |= {f"search.{key}": value for key, value in NETWORK_ALONE.items()}
    assert tune_search(translator, dev, updated(Config(), settings), tokens)
    assert len(calls) == tried and sum(calls) <= max(tokens / 15, 20_000)
    assert ("not tried" in caplog.text) == (tried < 7)


@pytest.mark.parametrize(("in_dev", "expected"), [("'", "l'eau"), (" ’ ", "l ’ eau")])
def test_apostrophes_that_a_tokeniser_split_are_written_as_in_the_dev_set(in_dev, expected):
    write_tsv("a.tsv", [(f"water {n}", "l ’ eau") for n in range(60)])
    write_tsv("dev.tsv", [(f"gold {n}", f"l{in_dev}or") for n in range(8)])
    words = [*SMALL, "data.train=a.tsv", "data.dev=dev.tsv", "data.test=dev.tsv", "tokenizer=space"]
    seq2seq.train(*words, "train.max_steps=40", "train.lr=0.03", "run=r")
    assert Translator.load("r").translate(["water 7"], protect=False) == [expected]


def test_a_language_with_many_word_forms_gets_more_pieces(cli, monkeypatch):
    monkeypatch.setattr(whole_words, "_MOST_WORDS", 0)  # so that only the pieces are counted
    dice = random.Random(0)
    sizes = []
    for forms in (4000, 24000):
        words = ["".join(dice.choices("aeikmnpstu", k=9)) for _ in range(forms)]
        lines = [" ".join(dice.choices(words, k=30)) for _ in range(1200)]
        write_tsv("a.tsv", zip(lines[::2], lines[1::2], strict=True))
        sizes.append(prepared(cli, "data.train=a.tsv")["vocabulary"]["size"])
    assert sizes[1] > sizes[0] + 1000
