"""`make test-gpu` runs these."""

import pytest
import torch
from support import (
    SAMPLE,
    TINY,
    Crash,
    crash_at,
    metrics,
    network,
    random_pairs,
)

import seq2seq
from seq2seq import Translator, collate_fn
from seq2seq.training.loop import Trainer
from seq2seq.translation.pytorch.ensemble import force

pytestmark = pytest.mark.cuda
ON_GPU = [*TINY[1:], "device=cuda", "train.sampled_softmax=1"]


def test_scores_and_gradients_agree_with_the_cpu():
    batch, results = collate_fn(random_pairs(9)), []
    for device in ("cpu", "cuda"):
        model = network(encoder_layers=2).train().to(device)
        log_probs = force([model], batch.to(device)).log_probs
        log_probs.mean().backward()
        results.append([log_probs, *(p.grad.cpu() for p in model.parameters())])
    torch.testing.assert_close(*results, atol=5e-3, rtol=1e-2)  # cuDNN uses TF32


def test_translations_agree_with_the_cpu(trained, translator):
    sources = [source for source, _ in SAMPLE[:20]] + ["{name} is sad."]
    assert Translator.load(trained, "cuda").translate(sources) == translator.translate(sources)


@pytest.mark.parametrize("precision", ["auto", "fp16", "fp32"])
def test_a_resumed_run_follows_the_unbroken_one(monkeypatch, precision):
    whole = seq2seq.train(*ON_GPU, precision=precision).run
    crash_at(monkeypatch, 13)
    with pytest.raises(Crash):
        seq2seq.train(*ON_GPU, "train.checkpoint_seconds=0", "run=r", precision=precision)
    seq2seq.train("run=r")
    assert metrics("r") == [
        (*line[:2], pytest.approx(line[2], rel=0.01)) for line in metrics(whole)
    ]


@pytest.mark.parametrize(
    "setting",
    [
        "precision=fp32",
        "precision=auto",
        "train.accumulate=2",
        "model.input_feeding=true",
        "model.cell=gru",
    ],
)
def test_replayed_training_follows_packed_training(setting):
    words = [*ON_GPU, "model.dropout=0", setting]
    replayed, packed = (seq2seq.train(*words, f"train.cuda_graphs={on}") for on in (True, False))
    assert metrics(replayed.run) == [
        (*line[:2], pytest.approx(line[2], rel=0.01)) for line in metrics(packed.run)
    ]


def test_the_plain_model_follows_the_fast_one():
    words = [*ON_GPU, "model.dropout=0", "precision=fp32"]
    fast, plain = (seq2seq.train(*words, f"train.fast_paths={on}") for on in (True, False))
    assert metrics(fast.run) == [
        (*line[:2], pytest.approx(line[2], rel=0.01)) for line in metrics(plain.run)
    ]


@pytest.mark.parametrize("graphs", [True, False])
def test_a_step_never_waits_for_the_device(monkeypatch, graphs):
    train_step = Trainer.train_step

    def strict(trainer, *arguments):
        # By the second epoch, every shape has its graph.
        torch.cuda.set_sync_debug_mode("error" if trainer.progress.step > 20 else "default")
        try:
            train_step(trainer, *arguments)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(Trainer, "train_step", strict)
    assert seq2seq.train(*ON_GPU, f"train.cuda_graphs={graphs}").scores["training"]["step"] == 30


@pytest.mark.parametrize("graphs", [True, False])
def test_training_recovers_from_real_lack_of_memory(caplog, graphs):
    words = [*ON_GPU, "model.hidden_size=512", "train.max_steps=3", "train.batch_tokens=100000"]
    torch.cuda.reset_peak_memory_stats()
    seq2seq.train(*words, "train.cuda_graphs=false")
    peak, total = torch.cuda.max_memory_allocated(), torch.cuda.mem_get_info()[1]
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(0.7 * peak / total)
    try:
        result = seq2seq.train(*words, f"train.cuda_graphs={graphs}")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert result.scores["training"]["step"] == 3
    assert "each batch goes in 2 pieces" in caplog.text
    assert ("without CUDA graphs" in caplog.text) == graphs
