"""`make test-gpu` runs these."""

import pytest
import torch
from support import (
    SAMPLE,
    TINY,
    Crash,
    before_each_update,
    crash_at,
    metrics,
    network,
    random_pairs,
)

import seq2seq
from seq2seq import Translator, collate_fn
from seq2seq.training.updater import Updater
from seq2seq.translation.ensemble import force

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


def test_a_step_never_waits_for_the_device(monkeypatch):
    update = Updater.update

    def strict(self, work, step, *rest):
        torch.cuda.set_sync_debug_mode("error" if step > 1 else "default")
        try:
            update(self, work, step, *rest)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(Updater, "update", strict)
    assert seq2seq.train(*ON_GPU).scores["training"]["step"] == 30


def test_training_recovers_from_real_lack_of_memory(monkeypatch, caplog):
    def squeeze(step, _):
        if step == 1:
            peak, total = torch.cuda.max_memory_allocated(), torch.cuda.mem_get_info()[1]
            torch.cuda.empty_cache()
            torch.cuda.set_per_process_memory_fraction(0.7 * peak / total)

    torch.cuda.reset_peak_memory_stats()
    before_each_update(monkeypatch, squeeze)
    words = ["device=cuda", "model=base", "train.max_steps=4", "train.batch_tokens=100000"]
    try:
        assert (
            seq2seq.train(*words, "data.dev_size=8", "data.test_size=8").scores["training"]["step"]
            == 4
        )
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert "Out of memory" in caplog.text
