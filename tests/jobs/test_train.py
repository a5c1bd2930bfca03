"""The whole job of `seq2seq train`: the shipped configs, the run folder and the report."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from support import ROOT, SAMPLE, SMALL, TINY, same_weights, weights, write_tsv

import seq2seq
from seq2seq.errors import Seq2SeqError, StorageError
from seq2seq.runs import Run

SHIPPED = [f"{path.parent.name}={path.stem}" for path in sorted(ROOT.glob("configs/*/*.yaml"))]


@pytest.mark.parametrize("choice", SHIPPED)
def test_every_shipped_config_trains_a_step(choice):
    write_tsv("a.tsv", SAMPLE[:40])
    data = [
        "data.train=a.tsv",
        "data.dev=null",
        "data.test=null",
        "data.dev_size=1",
        "data.test_size=1",
    ]
    brief = ["train.max_steps=1", "train.batch_tokens=60", "search.beam_size=1", "max_length=40"]
    sizes = [] if choice.startswith("model") else SMALL[:4]
    result = seq2seq.train(choice, *data, *brief, *sizes)
    assert result.scores["training"]["step"] == 1
    assert ("ascii" in str(result.scores["notes"])) == (
        choice in ("normalize=ascii", "experiment=tutorial")
    )


def test_the_run_folder_is_complete_and_its_config_repeats_it(unbroken, cli):
    names = {path.name for path in unbroken.iterdir()}
    assert names >= {"config.yaml", "data", "model", "metrics.jsonl", "scores.json", "report.html"}
    assert len(list(unbroken.glob("checkpoints/*"))) <= 2
    assert "smoke check" in cli("train", "--config", unbroken / "config.yaml", "run=again").out
    cli("train", "--config", unbroken / "config.yaml", "run=other", "seed=2")
    assert same_weights(unbroken, "again") and not same_weights(unbroken, "other")


def test_a_failure_in_the_report_keeps_the_scores(cli, monkeypatch):
    def fail(*_):
        raise StorageError("The disk is full.")

    cli("train", *SMALL, "train.max_steps=1", "run=r")
    with monkeypatch.context() as patch:
        patch.setattr("seq2seq.extras.reports.charts.as_html", fail)
        done = cli("train", "run=r", "train.max_steps=2")
    scores = Run(Path("r")).read_scores()
    assert scores["training"]["step"] == 2 and f"BLEU {scores['bleu']:.2f}" in done.out
    assert "report could not be written: The disk is full." in done.err
    assert not Path("r/report.html").exists() and "seq2seq report run=r" in done.out
    assert cli("report", "run=r").out == f"{Path('r/report.html')}\n"


def test_several_corpora_train_with_their_weights():
    write_tsv("a.tsv", SAMPLE[:116])
    write_tsv("b.tsv", SAMPLE[200:400])
    words = [*SMALL, "data.train=a.tsv", "data.extra=b.tsv", "train.max_epochs=1"]
    once, more = (seq2seq.train(*words, f"data.weights={w}").scores for w in ("[1,1]", "[3,1]"))
    assert more["training"]["tokens"] / once["training"]["tokens"] == pytest.approx(5 / 3, rel=0.1)
    with pytest.raises(Seq2SeqError, match="1 numbers for 2 corpora"):
        seq2seq.train(*words, "data.weights=[1]")


def test_the_scores_cover_train_metric_and_say_if_the_run_stopped_early():
    words = ["train.max_steps=50", "train.validate_every=1", "train.patience=2", "train.lr=1e-30"]
    result = seq2seq.train(*SMALL, *words, "train.metric=wer")
    assert "wer" in result.scores and result.scores["dev"]["step"] == 1
    assert result.scores["training"]["step"] == 3 and result.scores["training"]["stopped_early"]
    assert result.dev_bleu == next(line["bleu"] for line in result.history if line["kind"] == "dev")
    scores = seq2seq.train(*SMALL, "train.max_steps=1").scores
    assert "wer" not in scores and not scores["training"]["stopped_early"]


def test_a_sweep_is_ranked_by_train_metric(cli):
    words = ["-m", *SMALL, "train.max_steps=1,40", "train.lr=0.02", "train.metric=wer", "run=s"]
    header, first, second = cli("train", *words).out.splitlines()[:3]
    column = header.index("dev WER")
    assert float(first[column:].split()[0]) < float(second[column:].split()[0])
    assert json.loads(cli("compare", "s", "format=json").out)["settings"][1]["metric"] == "wer"
    assert "must be one of auto, bleu" in cli("train", "train.metric=blue", code=2).err


def test_the_transformer_refuses_the_lstms_settings():
    with pytest.raises(Seq2SeqError, match=r"model\.cell is a setting of the LSTM"):
        seq2seq.train("model=transformer", "model.cell=gru")


def test_training_from_python_leaves_no_state_behind(unbroken):
    from hydra.core.global_hydra import GlobalHydra

    torch.manual_seed(5)
    before = torch.get_rng_state()
    result = seq2seq.train(TINY, {"train": {"clip": 1.0}}, run=Path("my run"))
    assert same_weights(result.run, unbroken) and weights(result.run)
    assert not GlobalHydra.instance().is_initialized()
    assert torch.equal(torch.get_rng_state(), before)
    assert Run(result.run).config().train.max_steps == 30


def test_importing_loads_nothing_heavy():
    code = "import sys, seq2seq; assert not {'torch', 'hydra', 'numpy'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
