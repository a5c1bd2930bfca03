import numpy as np
import pytest
import torch
from support import network, random_pairs
from torch.nn import functional

from seq2seq import collate_fn
from seq2seq.model.attention import ATTENTIONS
from seq2seq.model.cells import CELLS
from seq2seq.model.fast_loss import fused_loss
from seq2seq.model.fast_paths import ByteDropout
from seq2seq.model.loss import cross_entropy_loss
from seq2seq.search.beam import beam_search
from seq2seq.search.constraints import Constraints
from seq2seq.search.sampling import sample
from seq2seq.settings.schema import SearchConfig
from seq2seq.text.lang import PAD, SOS
from seq2seq.training.cuda_graphs import StaticBatch
from seq2seq.translation.pytorch.ensemble import Ensemble, force

SHAPES = [
    {"encoder_layers": 2, "decoder_layers": 2, "heads": 2, "tie": "none"},
    {"attention": "additive", "input_feeding": True, "tie": "output"},
    # A new kind of attention or cell is tested here as soon as it is in its table.
    *({"attention": name, "heads": 2} for name in ATTENTIONS),
    *({"cell": name, "encoder_layers": 2, "decoder_layers": 2} for name in CELLS),
    {"fast": False},
]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_sentence_scores_the_same_alone_and_in_a_batch(shape):
    model, pairs = network(**shape), random_pairs(9)
    batch = collate_fn(pairs)
    together = force([model], batch).log_probs[batch.restore]
    for row, pair in zip(together, pairs, strict=True):
        alone = force([model], collate_fn([pair])).log_probs[0]
        torch.testing.assert_close(row[: len(alone)], alone)


@pytest.mark.parametrize("shape", SHAPES)
@torch.no_grad()
def test_stepping_equals_teacher_forcing(shape):
    model, batch = network(**shape), collate_fn(random_pairs(5))
    steps, rows = Ensemble([model], batch), np.arange(5)
    state, tokens, found = steps.start(), np.full(5, SOS), []
    for column in batch.target.t().numpy():
        candidates, state = steps.step(state, rows, tokens, rows, 1000)
        found.append(torch.from_numpy(candidates.log_probs))
        tokens = column
    expected = model.log_probs(model(batch).outputs)
    expected[:, [SOS, PAD]] = -torch.inf
    torch.testing.assert_close(torch.stack(found, dim=1)[batch.target != PAD], expected)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_weight_gets_a_gradient(shape):
    model, batch = network(**shape), collate_fn(random_pairs(5))
    force([model], batch).log_probs.sum().backward()
    assert [name for name, p in model.named_parameters() if not p.grad.any()] == []


@pytest.mark.parametrize("shape", SHAPES[:-1])
def test_the_fast_paths_equal_the_plain_model_in_value_and_gradient(shape):
    batch = collate_fn(random_pairs(9))
    results = []
    for fast, loss_function in ((False, cross_entropy_loss), (True, fused_loss)):
        model = network(fast=fast, **shape)
        outputs = model(batch).outputs
        loss = loss_function(outputs, *model.output_layer(), batch.target_tokens, 0.1) / 50
        results.append([outputs, loss, *torch.autograd.grad(loss, list(model.parameters()))])
    torch.testing.assert_close(*results)


def test_each_kind_of_attention_scores_by_its_formula():
    dot = network(attention="dot").decoder.attention
    additive = network(attention="additive").decoder.attention
    queries = torch.randn(1, 1, 3, 12)
    keys = torch.randn(1, 1, 5, 12)
    query = queries[0, 0, 2]
    key = keys[0, 0, 4]
    torch.testing.assert_close(dot.scores(queries, keys)[0, 0, 2, 4], query @ key / 12**0.5)
    energy = additive.energy.weight[0] @ torch.tanh(query + key)
    torch.testing.assert_close(additive.scores(queries, keys)[0, 0, 2, 4], energy)


def test_scoring_a_long_text_in_blocks_changes_nothing(monkeypatch):
    model = network(attention="additive")
    batch = collate_fn(random_pairs(5))
    whole = force([model], batch)
    monkeypatch.setattr("seq2seq.model.attention._MOST_SCORES", 20)
    monkeypatch.setattr("seq2seq.translation.pytorch.ensemble._ROWS_AT_A_TIME", 4)
    torch.testing.assert_close(force([model], batch), whole)


@pytest.mark.parametrize("shape", SHAPES[:-1])
def test_a_batch_padded_for_a_cuda_graph_has_the_loss_and_gradient_of_the_packed_one(shape):
    model, batch, results = network(**shape), collate_fn(random_pairs(9, longest=8)), []
    frame = StaticBatch(StaticBatch.shape_for(batch), torch.device("cpu"))
    frame.fill(collate_fn(random_pairs(12, longest=11)))  # nothing of it may remain
    frame.fill(batch)
    assert frame.view(batch).source.shape == (12, 12)
    for form in (batch, frame.view(batch)):
        targets = form.target.flatten()[form.target_slots]
        loss = fused_loss(model(form).outputs, *model.output_layer(), targets, 0.1) / 50
        results.append([loss, *torch.autograd.grad(loss, list(model.parameters()))])
    torch.testing.assert_close(*results)


def output_layer(rows, size):
    torch.manual_seed(0)
    tensors = [torch.randn(rows, 8), 0.3 * torch.randn(size, 8), torch.randn(size)]
    return [tensor.requires_grad_() for tensor in tensors], torch.randint(size, (rows,))


def test_the_fused_loss_equals_torchs_in_value_and_gradient():
    inputs, targets = output_layer(900, 50)  # several chunks
    fused = fused_loss(*inputs, targets, 0.1) / 900
    plain = (
        functional.cross_entropy(
            functional.linear(*inputs),
            targets,
            label_smoothing=0.1,
            ignore_index=PAD,
            reduction="sum",
        )
        / 900
    )
    assert PAD in targets
    torch.testing.assert_close(fused, plain)
    torch.testing.assert_close(
        torch.autograd.grad(fused, inputs), torch.autograd.grad(plain, inputs)
    )


def test_the_sampled_loss_averages_to_the_exact_gradient():
    inputs, targets = output_layer(30, 600)
    exact = torch.autograd.grad(fused_loss(*inputs, targets, 0.1), inputs)
    draws = [
        torch.autograd.grad(fused_loss(*inputs, targets, 0.1, 0.3), inputs) for _ in range(200)
    ]
    assert (draws[0][2] == 0).float().mean() > 0.5
    for n, gradient in enumerate(exact):
        mean = torch.stack([draw[n] for draw in draws]).mean(dim=0)
        assert (mean - gradient).norm() < 0.1 * gradient.norm()


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropout, ones = ByteDropout(0.3), torch.ones(333, 301)
    assert (dropout(ones) == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert dropout(ones).mean() == pytest.approx(1, abs=0.01)
    assert dropout.eval()(ones) is ones


@pytest.mark.parametrize("shape", SHAPES[:-1])
def test_no_tensor_is_made_on_the_default_device(shape):
    """Here the default device is one that holds no data, as the CPU is to a model on a GPU."""
    model, batch = network(200, dropout=0.1, **shape), collate_fn(random_pairs(4))
    guard = Constraints(np.full(4, 6), np.zeros(4, bool), 1)
    with torch.device("meta"):
        outputs, targets = model.train()(batch).outputs, batch.target[batch.target != PAD]
        loss = fused_loss(outputs, *model.output_layer(), targets, 0.1, 0.5)
        loss.backward()
        with torch.no_grad():
            steps = Ensemble([model.eval()], batch)
            found = beam_search(steps, guard, SearchConfig(beam_size=1))
            drawn = sample(steps, guard, SearchConfig(), [[1]] * 4)
    assert loss.isfinite() and all(found) and all(drawn)
