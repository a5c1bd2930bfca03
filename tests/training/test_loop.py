"""The training step and the loop: learning, micro-batches, precision and faults."""

import os
import random
import signal
from unittest import mock

import numpy as np
import pytest
import sacrebleu
import torch
from support import (
    SAMPLE,
    SIZES_64,
    SMALL,
    before_each_update,
    last_checkpoint,
    loss_of,
    metrics,
    network,
    random_pairs,
    same_weights,
    train_core,
)

from seq2seq.corpus.collate import collate_fn
from seq2seq.corpus.store import read_split
from seq2seq.errors import Seq2SeqError
from seq2seq.model.lstm import Seq2Seq
from seq2seq.model.network import Network
from seq2seq.model.transformer import Transformer
from seq2seq.settings.schema import SearchConfig
from seq2seq.training import loop
from seq2seq.training.loop import Trainer
from seq2seq.training.optimizer import Optimizer
from seq2seq.training.progress import DevScore
from seq2seq.training.runtime.cuda_graphs import FixedShapes
from seq2seq.training.validation import Validator
from seq2seq.translation.loading import load_translators
from seq2seq.translation.trained_model import Model


def translate(run, sentences):
    (translator,), _ = load_translators([run], "cpu")
    return translator.translate(sentences, SearchConfig())


def gradient(run):
    """After one step, Adam's first moment is a tenth of the gradient."""
    tensors = last_checkpoint(run).tensors
    moments = {name: tensor for name, tensor in tensors.items() if name.startswith("exp_avg/")}
    assert moments
    return moments


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_a_tiny_model_learns_to_reverse_sequences_that_it_has_not_seen(cell):
    dice = random.Random(0)
    lines = {" ".join(dice.choices("abcdefgh", k=dice.randint(3, 6))) for _ in range(2500)}
    pairs = [(line, line[::-1]) for line in sorted(lines)]
    sizes = [f"model.{name}_size=32" for name in ("embedding", "hidden", "encoder")]
    budget = ["train.max_steps=350", "train.lr=0.015", "model.dropout=0", f"model.cell={cell}"]
    run = train_core("tokenizer.kind=word", "device=cpu", *sizes, *budget, pairs=pairs)
    unseen = (run / "data/test.source").read_text().splitlines()
    found = translate(run, unseen)
    assert np.mean([a == b[::-1] for a, b in zip(found, unseen, strict=True)]) > 0.9


def test_the_transformer_learns_the_sample():
    sizes = ["model.embedding_size=64", "model.hidden_size=96", "model.encoder_size=96"]
    words = ["model.kind=transformer", "model.heads=4", "train.max_steps=300", "device=cpu"]
    run = train_core(*words, *sizes)
    sources, references = zip(*read_split(run / "data", "test"), strict=True)
    assert sacrebleu.corpus_bleu(translate(run, sources), [references]).score > 60
    assert isinstance(Model.load(run).network, Transformer)


def test_the_best_model_is_kept_and_patience_stops_the_run(monkeypatch, caplog):
    scores, biases = iter([(5, 3.0), (9, 2.0), (8, 2.1), (7, 2.2)]), []

    def scripted(validator):
        biases.append(validator.model.network.output_bias.detach().clone())
        bleu, loss = next(scores)
        return DevScore({"bleu": bleu}, loss, 0.0)

    monkeypatch.setattr(Validator, "validate", scripted)
    run = train_core(*SMALL, "train.max_steps=99", "train.validate_every=2", "train.patience=2")
    checkpoint = last_checkpoint(run)
    assert (checkpoint.progress.best["bleu"], checkpoint.progress.step) == (9, 8)
    assert torch.equal(checkpoint.best_weights["output_bias"], biases[1])
    assert torch.equal(Model.load(run).network.output_bias, biases[1])
    assert "Stopping early at step 8, with 8% of the budget used" in caplog.text
    assert "improved in 2 validations" in caplog.text


def test_accumulated_micro_batches_give_the_gradient_of_one_large_batch():
    words = [*SMALL, "train.max_steps=1", "model.dropout=0", "train.clip=1000"]
    large = train_core(*words, "train.batch_tokens=600", run="large")
    small = train_core(*words, "train.batch_tokens=200", "train.accumulate=3", run="small")
    torch.testing.assert_close(gradient(large), gradient(small), atol=1e-7, rtol=1e-3)


def test_a_huge_batch_is_split_into_micro_batches_on_a_cpu(monkeypatch):
    sizes, teacher_force = [], Network.teacher_force

    def watched(model, batch):
        if model.training:
            sizes.append(len(batch.source))
        return teacher_force(model, batch)

    monkeypatch.setattr(Network, "teacher_force", watched)
    train_core(*SMALL, "train.batch_tokens=10000000", "train.max_steps=1")
    assert max(sizes) <= sum(sizes) / 2 and sum(sizes) > len(SAMPLE) / 2


def test_running_out_of_memory_splits_the_batch_and_keeps_the_gradient(monkeypatch, caplog):
    words = [*SMALL, "train.max_steps=1", "model.dropout=0", "train.batch_tokens=600"]
    whole = train_core(*words, run="whole")
    calls, teacher_force = [], Network.teacher_force

    def short_of_memory(model, batch):
        if model.training:
            calls.append(len(batch.source))
            if len(calls) in (1, 3):  # the second time, half of the gradient is already there
                raise torch.OutOfMemoryError
        return teacher_force(model, batch)

    monkeypatch.setattr(Network, "teacher_force", short_of_memory)
    split = train_core(*words, run="split")
    assert "into 4 micro-batches" in caplog.text
    torch.testing.assert_close(gradient(split), gradient(whole), atol=1e-7, rtol=1e-3)


def failing_with(message):
    return mock.Mock(side_effect=RuntimeError(message))


@pytest.mark.parametrize(
    "fail",
    [
        failing_with("MPS backend out of memory (MPS allocated: 9.07 GB)"),
        failing_with(
            "CUDA error: out of memory\nCUDA kernel errors might be asynchronously reported"
        ),
        failing_with("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        failing_with("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"),
        lambda: torch.empty(2**58),
        lambda: np.empty(2**58, np.uint8),
    ],
)
def test_running_out_of_memory_splits_batches(monkeypatch, caplog, fail):
    encode = Seq2Seq.start

    def short_of_memory(model, packed, source):
        if len(source) > 5:
            fail()
        return encode(model, packed, source)

    monkeypatch.setattr(Seq2Seq, "start", short_of_memory)
    assert last_checkpoint(train_core(*SMALL, "train.max_steps=2")).progress.step == 2
    assert "Out of memory" in caplog.text


@pytest.mark.parametrize("optimizer", ["adamw", "adam", "sgd"])
def test_the_first_update_allocates_no_state_so_a_batch_is_fitted_to_what_is_left(
    monkeypatch, optimizer
):
    step, names = Optimizer.step, []

    def watched(self, *arguments):
        names.append(self.state().keys())
        step(self, *arguments)
        names.append(self.state().keys())

    monkeypatch.setattr(Optimizer, "step", watched)
    train_core(*SMALL, "train.max_steps=1", f"train.optimizer={optimizer}")
    assert names[0] == names[1]


def test_a_loss_that_is_not_finite_is_skipped_and_stops_the_run_if_it_persists(monkeypatch, caplog):
    batch_loss, biases, bad_steps = loop.batch_loss, [], {2}

    def note_bias(_, trainer):
        biases.append(trainer.network.output_bias.detach().clone())

    def spoilt_loss(*arguments):
        return batch_loss(*arguments) * (torch.nan if len(biases) - 1 in bad_steps else 1)

    before_each_update(monkeypatch, note_bias)
    monkeypatch.setattr(loop, "batch_loss", spoilt_loss)
    train_core(*SMALL, "train.max_steps=5")
    assert "1 updates skipped" in caplog.text
    assert torch.equal(biases[2], biases[3]) and not torch.equal(biases[3], biases[4])
    bad_steps.update(range(999))
    with pytest.raises(Seq2SeqError, match=r"train\.lr below"):
        train_core(*SMALL, "train.max_steps=200", run="diverging")


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_mixed_precision_follows_fp32(precision):
    words = [*SMALL, *SIZES_64, "train.max_steps=12", "train.batch_tokens=200"]
    mixed, plain = (train_core(*words, f"precision={p}", run=p) for p in (precision, "fp32"))
    assert metrics(mixed)[-1][2] == pytest.approx(metrics(plain)[-1][2], rel=0.05)
    assert not same_weights(mixed, plain)
    assert ("scaler" in last_checkpoint(mixed).tensors) == (precision == "fp16")


@pytest.mark.parametrize(("precision", "expected"), [("fp32", "ieee"), ("auto", "tf32")])
def test_fp32_reaches_cudnn(monkeypatch, precision, expected):
    switches, seen = (torch.backends.cuda.matmul, torch.backends.cudnn.rnn), set()
    before_each_update(monkeypatch, lambda *_: seen.update(s.fp32_precision for s in switches))
    train_core(*SMALL, "train.max_steps=1", f"precision={precision}")
    assert seen == {expected}


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_training_without_the_fast_paths_agrees_with_fast_training(cell):
    words = [*SMALL, "train.max_steps=10", "train.log_every=1", "model.dropout=0"]
    words.append(f"model.cell={cell}")
    fast = train_core(*words, run="fast")
    plain = train_core(*words, "train.fast_paths=false", run="plain")
    assert metrics(plain) == [
        (*line[:2], pytest.approx(line[2], rel=1e-3)) for line in metrics(fast)
    ]


def test_plain_training_works_in_mixed_precision_with_dropout():
    words = [*SMALL, "train.max_steps=12", "train.batch_tokens=200", "model.dropout=0.1"]
    fast = train_core(*words, run="fast")
    plain = train_core(*words, "train.fast_paths=false", "precision=bf16", run="plain")
    assert metrics(plain)[-1][2] == pytest.approx(metrics(fast)[-1][2], rel=0.05)


def test_a_step_with_a_sampled_softmax_has_gradients_for_few_rows(monkeypatch):
    fractions = []

    def note(step, trainer):
        if step:  # the gradient is that of the step before
            gradient = trainer.network.source_embeddings.grad
            fractions.append(len(gradient.values()) / len(gradient))

    before_each_update(monkeypatch, note)
    train_core(*SMALL, "train.max_steps=9", "train.sampled_softmax=0.1", "train.batch_tokens=30")
    assert len(fractions) == 8 and max(fractions) < 0.3


def test_padded_batches_have_few_shapes_and_the_same_loss():
    model, shapes = network(), set()

    def noting(batch, _):
        shapes.add((*batch.source.shape, len(batch.target_slots)))
        return loss_of(model, batch)

    batches = [collate_fn(random_pairs(size, seed=size)) for size in range(9, 17)]
    padded = [FixedShapes().run(noting, batch, 1.0) for batch in batches]
    assert len(shapes) == 2
    torch.testing.assert_close(padded, [loss_of(model, batch) for batch in batches])


def test_the_first_output_bias_is_the_frequency_of_each_token():
    model = network(6)
    model.initialize(torch.tensor([0, 500, 0, 0, 1500, 3000]))
    expected = [0, 0.1, 0, 0, 0.3, 0.6]
    assert model.output_bias.softmax(0).tolist() == pytest.approx(expected, abs=0.001)


@pytest.mark.quick
def test_batch_sentences_counts_pairs(monkeypatch):
    sizes = []
    step = Trainer.train_step

    def noting(trainer, data, lr):
        sizes.append(len(data.batch.source))
        step(trainer, data, lr)

    monkeypatch.setattr(Trainer, "train_step", noting)
    train_core(*SMALL, "train.batch_sentences=25", "train.max_steps=7", pairs=SAMPLE[:200])
    assert max(sizes) == 25 and sizes.count(25) >= 6  # an epoch's last batch may be smaller


def test_tensorboard_gets_the_curves():
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run = train_core(*SMALL, "train.max_steps=4", "train.log_every=2", "train.tensorboard=true")
    events = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("train/loss")
    expected = [(step, pytest.approx(loss)) for kind, step, loss in metrics(run) if kind == "train"]
    assert [(event.step, event.value) for event in events] == expected


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_under_nohup_the_run_goes_on(monkeypatch):
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    before_each_update(monkeypatch, lambda *_: signal.raise_signal(signal.SIGHUP))
    try:
        assert last_checkpoint(train_core(*SMALL, "train.max_steps=2")).progress.step == 2
    finally:
        signal.signal(signal.SIGHUP, before)
