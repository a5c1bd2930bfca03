"""`seq2seq train data.monolingual=...`: its files, its messages and its report."""

import json
import shutil
import signal
from pathlib import Path
from unittest import mock

import pytest
from support import (
    ROOT,
    SAMPLE,
    SMALL,
    Crash,
    before_each_update,
    metrics,
    write_tsv,
)

import seq2seq
from seq2seq import Translator
from seq2seq.corpus.mixture import REVERSED, SYNTHETIC
from seq2seq.training.loop import Trainer
from seq2seq.training.recipes import back_translation

TARGETS = [target for _, target in SAMPLE]
BRIEF = [*SMALL, "train.max_steps=20", "train.batch_tokens=1500", "model.dropout=0.1"]
BRIEF += ["train.log_every=2", "train.validate_every=5"]
TAGS = {REVERSED: "reversed", SYNTHETIC: "synthetic"}


def corpus(lines, pairs=SAMPLE[:300]):
    write_tsv("pairs.tsv", pairs)
    write_tsv("mono.txt", zip(lines))
    return ["data.train=pairs.tsv", "data.monolingual=mono.txt", "data.source=en", "data.target=fr"]


def test_one_command_back_translates_trains_on_it_and_reports_the_gain(cli, monkeypatch):
    steps = []
    train_step = Trainer.train_step

    def watched(trainer, data, lr):
        decode = trainer.validator.model.description.vocabulary().lang.decode
        rows = zip(data.batch.source.tolist(), data.batch.target.tolist(), strict=True)
        steps.append(
            [(TAGS.get(s[0]), decode(s[s[0] in TAGS :]), decode(target)) for s, target in rows]
        )
        train_step(trainer, data, lr)

    monkeypatch.setattr(Trainer, "train_step", watched)
    sizes = [f"model.{name}_size=48" for name in ("embedding", "hidden", "encoder")]
    budget = ["train.max_steps=600", "train.batch_tokens=300", "train.lr=0.012", "model.dropout=0"]
    words = [*corpus(TARGETS[900:1500], SAMPLE[:900]), *sizes, *budget, "device=cpu", "run=r"]
    words.append("train.synthetic_ratio=1")
    assert "back-translated lines and after: BLEU" in cli("train", *words).out

    real = set(SAMPLE[:900])
    lines = Path("r/back-translation/pairs.tsv").read_text("utf-8").splitlines()
    synthetic = {tuple(line.split("\t")) for line in lines}
    first = {row for step in steps[:240] for row in step}
    last = {row for step in steps[240:] for row in step}
    assert {row[1:] for row in first | last if not row[0]} <= real
    assert {row[:0:-1] for row in first if row[0] == "reversed"} == {
        row[1:] for row in first if not row[0]
    }
    assert {row[1:] for row in last if row[0] == "synthetic"} == synthetic
    assert len(synthetic & set(SAMPLE)) > len(synthetic) / 4  # these are the true sources

    scores = json.loads(Path("r/scores.json").read_text())
    assert scores["training"]["step"] == 600
    assert scores["back_translation"]["lines"] == len(synthetic) > 500
    assert scores["back_translation"]["before"]["bleu"] < scores["bleu"]
    assert "back-translated lines" in Path("r/report.html").read_text("utf-8")
    assert Translator.load("r").translate(["Paul is sad."]) == ["Paul est triste."]


def test_no_dev_or_test_sentence_comes_in_and_every_line_is_counted(cli):
    write_tsv("dev.tsv", [("Where is Paul?", "Où est l'ami de Paul ?")])
    write_tsv("test.tsv", [("It rains. Go home.", "Il pleut fort. Rentre chez toi.")])
    leaks = ["Où est l'ami de Paul ?", "où est l&apos; ami de paul", "Rentre chez toi !"]
    leaks += ["Marie est triste. Où est l'ami de Paul ?", "Where is Paul?"]
    others = ["", TARGETS[400], "Paul est triste " * 40, "Это не французский язык."]
    words = [
        *corpus([*TARGETS[400:410], *leaks, *others]),
        "data.dev=dev.tsv",
        "data.test=test.tsv",
    ]
    counts = json.loads(cli("prepare", *words, "format=json").out)["monolingual"]
    assert (counts["read"], counts["kept"]) == (19, 10)
    others = dict.fromkeys(["empty", "duplicate", "too_long", "unknown"], 1)
    assert counts["dropped"] == {"overlap": 5, **others}
    seq2seq.train(*words, *BRIEF, "run=r")
    lines = Path("r/back-translation/pairs.tsv").read_text("utf-8").splitlines()
    assert sorted(line.split("\t")[1] for line in lines) == sorted(TARGETS[400:410])


def test_a_changed_monolingual_file_stops_a_resume(cli):
    seq2seq.train(*corpus(TARGETS[300:320]), *BRIEF, "run=r")
    write_tsv("mono.txt", zip(TARGETS[320:340]))
    assert "mono.txt differs" in cli("train", "run=r", "data.monolingual=mono.txt", code=2).err


def test_a_file_that_cannot_be_used_gets_a_clear_error(cli):
    words = corpus(["", " "])
    assert "Nothing in" in cli("train", *words, code=2).err
    assert "2 columns of text" in cli("train", *words, "data.monolingual=pairs.tsv", code=2).err
    assert "does not exist" in cli("train", *words, "data.monolingual=none.txt", code=2).err
    assert "needs text" in cli("train", "train.synthetic_ratio=2", code=2).err


def test_a_signal_in_the_last_step_of_the_first_stage_stops_the_run(cli, monkeypatch):
    before_each_update(
        monkeypatch, lambda step, _: step == 7 and signal.raise_signal(signal.SIGINT)
    )
    words = ["train", *corpus(TARGETS[300:320]), *BRIEF, "run=r"]
    assert "Stopped and saved at step 8" in cli(*words, code=130).err
    assert "Resuming at step 8" in cli(*words).err


def test_several_processes_back_translate_once_and_train_as_one_does():
    words = [*corpus(TARGETS[300:340]), *BRIEF, "model.dropout=0"]
    seq2seq.train(*words, "run=one")
    seq2seq.train(*words, "train.processes=2", "run=two")
    texts = [Path(run, "back-translation/pairs.tsv").read_bytes() for run in ("one", "two")]
    assert texts[0] == texts[1] and texts[0].count(b"\n") == 40
    losses = [[loss for _, _, loss in metrics(run)] for run in ("one", "two")]
    assert losses[1] == pytest.approx(losses[0], rel=1e-3)


@pytest.mark.parametrize("is_released", [False, True])
def test_a_larger_budget_does_not_reopen_the_stage_before_back_translation(
    monkeypatch, is_released
):
    if is_released:
        old = ROOT / "tests/released/format-2-back-translating"
        shutil.copytree(old / "run", "r")
        words = [f"data.train={old}/pairs.tsv", f"data.monolingual={old}/monolingual.fr"]
    else:
        words = corpus(TARGETS[300:320])
        with monkeypatch.context() as patch, pytest.raises(Crash):
            patch.setattr(
                back_translation.BackTranslation, "_translate", mock.Mock(side_effect=Crash)
            )
            seq2seq.train(*words, *BRIEF, "run=r")

    def stop(_, trainer):
        assert trainer.stage.set_up and trainer.progress.is_set_up
        raise Crash

    before_each_update(monkeypatch, stop)
    with pytest.raises(Crash):
        seq2seq.train(*words, "train.max_steps=1000", "run=r")
