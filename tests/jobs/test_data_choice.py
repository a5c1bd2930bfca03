"""Training on what the user meant, and testing on what the model has not seen."""

import io
import json
from pathlib import Path

import pytest
import sentencepiece
from support import SAMPLE, SMALL, Crash, crash_at, write_tsv

import seq2seq
from seq2seq import Lang
from seq2seq.corpus import store


def prepare(cli, *words):
    return json.loads(cli("prepare", "format=json", *words).out)


def paragraphs(pairs, size):
    groups = [pairs[start : start + size] for start in range(0, len(pairs), size)]
    return [tuple(map(" ".join, zip(*group, strict=True))) for group in groups]


@pytest.mark.parametrize(
    "setting",
    [
        *["data.dev=a.tsv", "data.test=a.tsv", "data.extra=[a.tsv]", "data.monolingual=a.tsv"],
        *["data.columns=[1,2]", "train.init_from=r", "tokenizer.model=r"],
    ],
)
def test_the_sample_is_not_used_beside_a_setting_that_names_other_data(cli, setting):
    error = cli("train", setting, "run=new", code=2).err
    assert "data.train=" in error and "data=sample" in error and not Path("new").exists()


@pytest.mark.parametrize("order", [1, -1])
def test_max_length_is_fitted_to_each_corpus(cli, order):
    mine = write_tsv("mine.tsv", paragraphs(SAMPLE[:80], 10))
    first, second = (mine, write_tsv("large.tsv", SAMPLE[200:1600]))[::order]
    sets = [f"data.{split}={write_tsv('held.tsv', SAMPLE[100:105])}" for split in ("dev", "test")]
    report = prepare(cli, f"data.train={first}", f"data.extra=[{second}]", *sets)
    assert report["corpora"][::order][0]["kept"] == 8


@pytest.mark.parametrize(
    ("pairs", "setting"),
    [
        (paragraphs(SAMPLE[:600], 60), "max_length=100"),
        ([(a, f"{b} " * 6) for a, b in SAMPLE[:10]], "clean.max_ratio=3"),
    ],
)
def test_losing_most_of_a_corpus_stops_the_run_unless_the_user_set_the_limit(cli, pairs, setting):
    words = ["prepare", f"data.train={write_tsv('a.tsv', SAMPLE[700:800])}"]
    words.append(f"data.extra=[{write_tsv('mine.tsv', pairs)}]")
    error = cli(*words, code=2).err
    assert "mine.tsv are dropped" in error and setting.partition("=")[0] in error
    assert "mine.tsv are dropped" in cli(*words, setting).err


def test_a_users_sentencepiece_model_does_not_rewrite_the_text():
    pairs = [(a, b.replace(" ?", "？").replace(".", "…") + " ①") for a, b in SAMPLE[:100]]
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(side for pair in pairs for side in pair),
        model_writer=model,
        vocab_size=120,
        minloglevel=2,
    )
    Path("user.model").write_bytes(model.getvalue())
    words = [f"data.train={write_tsv('a.tsv', pairs)}", "tokenizer.model=user.model"]
    seq2seq.train(*SMALL, *words, "train.max_steps=1", "run=r")
    lang = Lang.load(Path("r/model/vocabulary.txt"))
    stored = store.Prepared.open(Path("r/data")).directions[0].train
    assert {lang.decode(stored[row][1]) for row in range(len(stored))} <= {b for _, b in pairs}
    assert lang.decode(lang.encode("Paul est là？ ①")).endswith("？ ①")


@pytest.mark.parametrize("variant", ["~{}", "{}...", "{} (_O)", "&quot; {} &quot;", "¿{}?"])
def test_no_variant_of_a_held_out_sentence_is_trained_on(cli, variant):
    pairs = [(f"Open file {n}", f"Ouvrir {n}") for n in range(60)]
    write_tsv("a.tsv", pairs + [(variant.format(a), f"{b} bis") for a, b in pairs])
    write_tsv("held.tsv", pairs[:5])
    given = prepare(cli, "data.train=a.tsv", "data.dev=held.tsv", "data.test=held.tsv")
    assert given["dropped"] == {"overlap": 10}
    held_out = prepare(cli, "data.train=a.tsv", "data.dev=held.tsv", "data.test_size=1")
    assert held_out["dropped"] == {"overlap": 10, "near_held_out": 1}


def test_a_fine_tuned_run_knows_what_its_ancestors_were_trained_on(cli):
    sets = [f"data.{split}={write_tsv('held.tsv', SAMPLE[:4])}" for split in ("dev", "test")]
    quick = ["train.max_steps=1", "search.beam_size=1", "device=cpu"]
    old, new = SAMPLE[10:70], SAMPLE[70:90]
    seq2seq.train(*SMALL, *quick, *sets, f"data.train={write_tsv('a.tsv', old)}", "run=a")
    write_tsv("b.tsv", old[:40] + new)
    seq2seq.train(*quick, "data.train=b.tsv", "train.init_from=a", "train.replay=0", "run=b")
    held_out = [pair for name in ("dev", "test") for pair in store.read_split(Path("b/data"), name)]
    assert set(held_out) <= set(new)
    write_tsv("test.tsv", old[-5:] + SAMPLE[:3])
    words = [f"data.train={write_tsv('c.tsv', SAMPLE[100:140])}", "data.test=test.tsv"]
    result = seq2seq.train(*quick, *words, "train.init_from=b", "train.replay=0", "run=c")
    assert result.scores["unseen"]["sentences"] == 3


def test_a_stored_config_that_asks_for_ter_is_migrated(cli):
    Path("old.yaml").write_text("evaluate:\n  ter: true\n  metrics: [wer]\n")
    assert "- wer\n  - ter" in cli("train", "--config", "old.yaml", "--cfg", "job").out


@pytest.mark.parametrize("crash", [None, 0, 2])
def test_fine_tuning_keeps_the_starting_model_if_that_is_the_best(trained, crash, monkeypatch):
    words = [f"data.train={write_tsv('a.tsv', SAMPLE[:100])}", f"train.init_from={trained}"]
    words += ["train.replay=0", "train.lr=0.3", "train.max_steps=4", "search.beam_size=1", "run=r"]
    if crash is not None:
        crash_at(monkeypatch, crash)
        with pytest.raises(Crash):
            seq2seq.train(*words)
    result = seq2seq.train(*words)
    first, *later = (line for line in result.history if line["kind"] == "dev")
    assert first["step"] == result.scores["dev"]["step"] == 0 < later[0]["step"]
    assert result.scores["bleu"] == result.scores["before"]["bleu"] > 50
    assert "keeps that model" in result.scores["notes"][-1]
