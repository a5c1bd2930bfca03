"""The choices of optimiser, schedule, batch size and frozen weights, and the Transformer."""

import pytest
import torch
from support import (
    SAMPLE,
    SMALL,
    Crash,
    before_each_update,
    crash_at,
    metrics,
    same_weights,
    weights,
    write_tsv,
)
from torch.optim import lr_scheduler

import seq2seq
from seq2seq import Seq2SeqError, Translator
from seq2seq.evaluation.scoring import Criterion
from seq2seq.settings.schema import TrainConfig
from seq2seq.training.loop import Trainer
from seq2seq.training.progress import DevScore, Progress
from seq2seq.training.schedule import Schedule

BRIEF = [*SMALL, "data.train=pairs.tsv", "train.max_steps=12", "train.validate_every=3"]


@pytest.fixture(autouse=True)
def _corpus(_own_folder):
    write_tsv("pairs.tsv", SAMPLE[:200])


@pytest.mark.parametrize(
    "words",
    [
        "train.optimizer=sgd train.schedule=plateau train.lr=50",
        "train.optimizer=adam train.schedule=inverse_sqrt train.batch_sentences=30",
        "train.schedule=cosine train.freeze=[encoder] train.sparse_embeddings=false",
        "train.freeze=[embeddings] model=transformer",
        "threads=2 train.sampled_softmax=0.3 train.batch_tokens=500",
    ],
)
def test_resuming_is_exact(words, monkeypatch):
    words = [*BRIEF, *words.split(), "train.checkpoint_seconds=0", "train.log_every=1"]
    seq2seq.train(*words, "run=whole")
    crash_at(monkeypatch, 8)
    with pytest.raises(Crash):
        seq2seq.train(*words, "run=broken")
    seq2seq.train("run=broken")
    assert same_weights("whole", "broken") and metrics("whole") == metrics("broken")


@pytest.mark.quick
def test_sgd_moves_a_weight_by_the_rate_times_its_gradient(monkeypatch):
    before = []
    before_each_update(
        monkeypatch, lambda _, own: before.append((own.network, own.network.output_bias.clone()))
    )
    words = ["train.optimizer=sgd", "train.lr=0.5", "train.warmup_steps=0", "train.max_steps=1"]
    seq2seq.train(*BRIEF, *words)
    ((network, bias),) = before
    assert network.output_bias.grad.any()
    torch.testing.assert_close(network.output_bias, bias - 0.5 * network.output_bias.grad)


def rates(schedule, **settings):
    own = Schedule(TrainConfig(max_steps=20, lr=2.0, hold=0, schedule=schedule, **settings))
    return [own.learning_rate(Progress(step=step)) for step in range(20)]


@pytest.mark.quick
def test_the_schedules_follow_torchs_and_the_papers():
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=2.0)
    cosine = lr_scheduler.CosineAnnealingLR(optimizer, 20)
    expected = []
    for _ in range(20):
        expected += cosine.get_last_lr()
        optimizer.step()
        cosine.step()
    assert rates("cosine") == pytest.approx(expected)
    noam = [2 * 4**0.5 * min(step**-0.5, step * 4**-1.5) for step in range(1, 21)]
    assert rates("inverse_sqrt", warmup_steps=4) == pytest.approx(noam)

    plateau = Schedule(TrainConfig(max_steps=20, lr=2.0, schedule="plateau"))
    progress = Progress()
    found = []
    for loss in (3, 2, 2.5, 1, 1):
        progress.record(DevScore({"bleu": 9, "chrf": 9}, loss, 0), Criterion("loss"))
        found.append(plateau.learning_rate(progress))
    assert found == [2, 2, 1, 1, 0.5]


@pytest.mark.quick
def test_batch_sentences_counts_pairs(monkeypatch):
    sizes = []
    step = Trainer.train_step

    def noting(trainer, data, lr):
        sizes.append(len(data.batch.source))
        step(trainer, data, lr)

    monkeypatch.setattr(Trainer, "train_step", noting)
    seq2seq.train(*BRIEF, "train.batch_sentences=25", "train.max_steps=7")
    assert max(sizes) == 25 and sizes.count(25) >= 6  # an epoch's last batch may be smaller


def test_frozen_parts_stay_as_they_were():
    start = weights(seq2seq.train(*BRIEF, "train.validate_every=12", "run=first").run)
    words = ["data.train=pairs.tsv", "train.init_from=first", "train.max_steps=3", "device=cpu"]
    end = weights(seq2seq.train(*words, "train.freeze=[embeddings,encoder.lstms]").run)
    trained = [
        name for name in start if not name.startswith(("lexicon.t", "lexicon.p", "lexicon.u"))
    ]
    same = {name for name in trained if torch.equal(start[name], end[name])}
    assert same == {name for name in start if name.startswith(("embeddings.", "encoder.lstms."))}
    with pytest.raises(Seq2SeqError, match=r"encodr, which is no part.*embeddings, encoder"):
        seq2seq.train(*words, "train.freeze=[encodr]")


def test_the_transformer_learns_the_sample_and_refuses_the_lstms_settings():
    sizes = ["model.embedding_size=64", "model.hidden_size=96", "model.encoder_size=96"]
    result = seq2seq.train("model=transformer", *sizes, "train.max_steps=300", device="cpu")
    assert result.scores["bleu"] > 60
    assert type(Translator.load(result.run).network).__name__ == "Transformer"
    with pytest.raises(Seq2SeqError, match=r"model\.cell is a setting of the LSTM"):
        seq2seq.train("model=transformer", "model.cell=gru")
