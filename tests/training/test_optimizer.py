"""The weight update: its size, skipping it, and frozen weights."""

import pytest
import torch
from support import SMALL, before_each_update, train_core, weights

from seq2seq.errors import Seq2SeqError
from seq2seq.runs import Run


@pytest.mark.quick
def test_sgd_moves_a_weight_by_the_rate_times_its_gradient(monkeypatch):
    before = []

    def note_bias(_, trainer):
        before.append((trainer.network, trainer.network.output_bias.clone()))

    before_each_update(monkeypatch, note_bias)
    words = ["train.optimizer=sgd", "train.lr=0.5", "train.warmup_steps=0", "train.max_steps=1"]
    train_core(*SMALL, *words)
    ((model, bias),) = before
    assert model.output_bias.grad.any()
    torch.testing.assert_close(model.output_bias, bias - 0.5 * model.output_bias.grad)


def test_a_bad_update_is_skipped_even_if_adam_ignores_found_inf(monkeypatch):
    step = torch.optim.AdamW.step

    def ignoring(adam):
        adam.found_inf = None
        step(adam)

    def poison(number, trainer):
        if number == 1:
            bias = trainer.network.output_bias
            hook = bias.register_hook(lambda gradient: hook.remove() or gradient * torch.nan)

    monkeypatch.setattr(torch.optim.AdamW, "step", ignoring)
    before_each_update(monkeypatch, poison)
    run = train_core(*SMALL, "train.max_steps=3")
    assert all(tensor.isfinite().all() for tensor in weights(run).values())
    assert Run(run).history()[0]["skipped"] == 1


def test_frozen_parts_stay_as_they_were(monkeypatch):
    initial = {}

    def note_weights(step, trainer):
        if step == 0:
            initial.update(
                {name: p.detach().clone() for name, p in trainer.network.named_parameters()}
            )

    before_each_update(monkeypatch, note_weights)
    words = [*SMALL, "train.max_steps=3"]
    final = weights(train_core(*words, "train.freeze=[embeddings,encoder.lstms]"))
    same = {name for name in initial if torch.equal(initial[name], final[name])}
    assert same == {name for name in initial if name.startswith(("embeddings.", "encoder.lstms."))}
    with pytest.raises(Seq2SeqError, match=r"encodr, which is not a part.*embeddings, encoder"):
        train_core(*words, "train.freeze=[encodr]", run="misspelt")
