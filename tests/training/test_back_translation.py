import json
import shutil
import signal
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from support import (
    ROOT,
    SAMPLE,
    SMALL,
    Crash,
    before_each_update,
    crash_at,
    metrics,
    same_weights,
    write_tsv,
)

import seq2seq
from seq2seq import Lang, Translator
from seq2seq.corpus.mixture import REVERSED, SYNTHETIC
from seq2seq.corpus.monolingual import interpolation_weight
from seq2seq.runs import Run
from seq2seq.training.loop import Trainer
from seq2seq.training.recipes import back_translation
from seq2seq.translation.torch_decoder import TorchBackend

TARGETS = [target for _, target in SAMPLE]
TAGS = {REVERSED: "reversed", SYNTHETIC: "synthetic"}
BRIEF = [*SMALL, "train.max_steps=20", "train.batch_tokens=1500", "model.dropout=0.1"]
BRIEF += ["train.log_every=2", "train.validate_every=5"]


def corpus(lines, pairs=SAMPLE[:300]):
    write_tsv("pairs.tsv", pairs)
    write_tsv("mono.txt", zip(lines))
    return ["data.train=pairs.tsv", "data.monolingual=mono.txt", "data.source=en", "data.target=fr"]


def test_one_command_back_translates_trains_on_it_and_reports_the_gain(cli, monkeypatch):
    steps = []
    train_step = Trainer.train_step

    def watched(trainer, data, lr):
        decode = trainer.validator.model.description.vocabulary.lang.decode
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


def test_the_weight_of_a_text_is_the_share_of_the_dev_set_that_it_explains():
    lang = Lang("xx")
    lang.add_sentence("a b c d")
    dev = ["a b"] * 3 + ["c d"]
    assert interpolation_weight(["a b"], ["c d"], dev, lang) == pytest.approx(0.75)
    assert interpolation_weight(["a b"], ["c d"], ["a c b d a"], lang) == pytest.approx(1)
    assert interpolation_weight(["a"], ["b"], ["c"], lang) == 0.5


def test_text_that_is_unlike_the_dev_set_is_used_less(monkeypatch):
    shares = []
    train_step = Trainer.train_step

    def watched(trainer, data, lr):
        if trainer.progress.stage:
            is_synthetic = data.batch.source[:, 0] == SYNTHETIC
            lengths = data.batch.target_lengths
            shares[-1] += [int(lengths[is_synthetic].sum()), int(lengths.sum())]
        train_step(trainer, data, lr)

    monkeypatch.setattr(Trainer, "train_step", watched)
    like = TARGETS[300:1800]
    unlike = [" ".join(reversed(line.split())) for line in like]
    for name, lines in (("like", like), ("unlike", unlike)):
        shares.append(np.zeros(2))
        seq2seq.train(*corpus(lines), *SMALL, "train.max_epochs=4", f"run={name}")
        ratio = Run(Path(name)).config().train.synthetic_ratio
        assert ratio > 1 if name == "like" else ratio < 0.2
        synthetic, total = shares[-1]
        assert synthetic / total == pytest.approx(ratio / (1 + ratio), abs=0.05)


@pytest.mark.parametrize("stage", ["both directions", "translating", "before saving", "mixed"])
def test_it_resumes_exactly_at_every_stage(stage, monkeypatch):
    monkeypatch.setattr(back_translation, "_CHUNK", 30)
    words = [*corpus(TARGETS[300:400]), *BRIEF, "train.checkpoint_seconds=0"]
    words.append("train.synthetic_ratio=1")
    seq2seq.train(*words, "run=whole")
    search = TorchBackend.search
    chunks = []

    def failing_search(backend, sources, *others, **named):
        if sources and sources[0][0] == REVERSED:
            chunks.append(sources)
            if stage == "translating" and len(chunks) == 2:
                with Path("r/back-translation/pairs.tsv").open("a") as file:
                    file.write("half a li")
                raise Crash
        return search(backend, sources, *others, **named)

    monkeypatch.setattr(TorchBackend, "search", failing_search)
    steps = {"both directions": 4, "before saving": 8, "mixed": 13}
    crash_at(monkeypatch, steps.get(stage))
    with pytest.raises(Crash):
        seq2seq.train(*words, "run=r")
    shutil.move("r", "moved")
    seq2seq.train("run=moved")
    assert same_weights("moved", "whole") and metrics("moved") == metrics("whole")
    texts = [Path(run, "back-translation/pairs.tsv").read_bytes() for run in ("moved", "whole")]
    assert texts[0] == texts[1]
    assert len(chunks) == 4 + (stage == "translating")


def test_monolingual_text_may_have_tokens_that_no_real_target_has():
    lines = [f"{line} the station" for line in TARGETS[300:340]]
    scores = seq2seq.train(*corpus(lines), *BRIEF, "run=r").scores
    assert scores["back_translation"]["lines"] == 40 and scores["training"]["step"] == 20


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


def test_both_directions_come_first_and_the_model_writes_only_the_target_side(monkeypatch):
    reversed_rows = []
    train_step = Trainer.train_step

    def watched(trainer, data, lr):
        reversed_rows.append(int((data.batch.source[:, 0] == REVERSED).sum()))
        train_step(trainer, data, lr)

    monkeypatch.setattr(Trainer, "train_step", watched)
    seq2seq.train(*BRIEF, "train.both_directions=0.5", "run=r")
    assert sum(reversed_rows[:10]) > 100 and reversed_rows[10:] == [0] * 10
    shape = json.loads(Path("r/model/model.json").read_text())["architecture"]
    assert shape["n_outputs"] < shape["n_words"]


@pytest.mark.parametrize("step", [4, 10, 13])
def test_a_run_in_both_directions_resumes_exactly(step, monkeypatch):
    words = [*BRIEF, "train.both_directions=0.5", "train.checkpoint_seconds=0"]
    seq2seq.train(*words, "run=whole")
    crash_at(monkeypatch, step)
    with pytest.raises(Crash):
        seq2seq.train(*words, "run=r")
    seq2seq.train("run=r")
    assert same_weights("r", "whole") and metrics("r") == metrics("whole")


@pytest.mark.parametrize(("epochs", "share"), [(8, 0), (20, 0.5)])
def test_both_directions_are_chosen_for_runs_of_many_epochs(epochs, share, monkeypatch):
    crash_at(monkeypatch, 0)
    with pytest.raises(Crash):
        pairs = write_tsv("pairs.tsv", SAMPLE[:1500])
        seq2seq.train(*SMALL, f"data.train={pairs}", f"train.max_epochs={epochs}", "run=r")
    assert Run(Path("r")).config().train.both_directions == share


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
