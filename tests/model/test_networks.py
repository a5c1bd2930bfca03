import numpy as np
import pytest
import torch
from seq2seq.model.cells import CELLS
from seq2seq.model.output import Decoded, OutputLayer
from support import ensemble, forced, log_probs_of, loss_of, network, random_pairs

from seq2seq import Seq2SeqError, collate_fn
from seq2seq.extras.exporting.graphs import write_graphs
from seq2seq.model.attention import ATTENTIONS
from seq2seq.model.fast.dropout import ByteDropout
from seq2seq.model.fast.kernels import FAST, PLAIN
from seq2seq.text.lang import PAD, SOS
from seq2seq.training.runtime.cuda_graphs import FixedShapes, StaticBatch

pytestmark = pytest.mark.quick

SHAPES = [
    {"encoder_layers": 2, "decoder_layers": 2, "heads": 2, "tie": "none"},
    {"attention": "additive", "input_feeding": True, "tie": "output"},
    # A new kind of attention or cell is tested here as soon as it is in its table.
    *({"attention": name, "heads": 2} for name in ATTENTIONS),
    *({"cell": name, "encoder_layers": 2, "decoder_layers": 2} for name in CELLS),
    {"kind": "transformer", "encoder_layers": 2, "decoder_layers": 2, "heads": 2},
    {"lexicon": 0},
    {"coverage": False},
    {"fast": False},
]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_sentence_scores_the_same_alone_and_in_a_batch(shape):
    model, pairs = network(**shape), random_pairs(9)
    for together, pair in zip(forced([model], pairs), pairs, strict=True):
        torch.testing.assert_close(together, forced([model], [pair])[0])


@pytest.mark.parametrize("shape", SHAPES)
@torch.no_grad()
def test_stepping_equals_teacher_forcing(shape):
    model, batch = network(**shape), collate_fn(random_pairs(5))
    steps = ensemble([model], [row[row != PAD].tolist() for row in batch.source])
    state, tokens, rows, found, weights = steps.start(), np.full(5, SOS), np.arange(5), [], []
    for column in batch.target.t().numpy():
        following, state = steps.step(state, rows, tokens, rows)
        found.append(torch.from_numpy(following.log_probs))
        weights += [torch.from_numpy(own) for own in state.attention if own is not None]
        tokens = column
    is_real = batch.target != PAD
    torch.testing.assert_close(torch.stack(found, dim=1)[is_real], log_probs_of(model, batch))
    if model.has_attention:
        torch.testing.assert_close(torch.stack(weights, dim=1)[is_real], model(batch).attention)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_weight_gets_a_gradient(shape):
    model = network(**shape).train()
    loss_of(model, collate_fn(random_pairs(5))).backward()
    assert [name for name, p in model.named_parameters() if not p.grad.any()] == []


@pytest.mark.parametrize("shape", SHAPES[:-1])
def test_the_fast_kernels_equal_torchs_own_in_value_and_gradient(shape):
    batch = collate_fn(random_pairs(9))
    results = []
    for fast in (False, True):
        model = network(fast=fast, **shape).train()
        loss = loss_of(model, batch) / 50
        gradients = torch.autograd.grad(loss, list(model.parameters()))
        results.append(
            [model.start(batch.packed_source, batch.source), model(batch), loss, gradients]
        )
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


@pytest.mark.parametrize("shape", SHAPES[:-1])
def test_a_batch_padded_for_a_cuda_graph_has_the_loss_and_gradient_of_the_packed_one(shape):
    model, batch, results = network(**shape), collate_fn(random_pairs(9, longest=8)), []
    frame = StaticBatch(StaticBatch.shape_for(batch), torch.device("cpu"))
    frame.fill(collate_fn(random_pairs(12, longest=11)))  # nothing of it may remain
    frame.fill(batch)
    assert frame.view(batch).source.shape == (12, 12)
    for form in (batch, frame.view(batch)):
        loss = loss_of(model, form) / 50
        results.append([loss, *torch.autograd.grad(loss, list(model.parameters()))])
    torch.testing.assert_close(*results)


def loss_by(kernels, outputs, weight, bias, *others):
    return OutputLayer(weight, bias, kernels, None, None).loss(Decoded(outputs, None), *others)


def output_layer(rows, size):
    torch.manual_seed(0)
    tensors = [torch.randn(rows, 8), 0.3 * torch.randn(size, 8), torch.randn(size)]
    return [tensor.requires_grad_() for tensor in tensors], torch.randint(size, (rows,))


def test_the_fused_loss_equals_torchs_in_value_and_gradient():
    inputs, targets = output_layer(900, 50)  # several chunks
    fused = loss_by(FAST, *inputs, targets, 0.1, 1) / 900
    plain = loss_by(PLAIN, *inputs, targets, 0.1, 1) / 900
    assert PAD in targets
    torch.testing.assert_close(fused, plain)
    torch.testing.assert_close(
        torch.autograd.grad(fused, inputs), torch.autograd.grad(plain, inputs)
    )


def test_the_sampled_loss_averages_to_the_exact_gradient():
    inputs, targets = output_layer(30, 600)
    exact = torch.autograd.grad(loss_by(PLAIN, *inputs, targets, 0.1, 1), inputs)
    draws = [
        torch.autograd.grad(loss_by(FAST, *inputs, targets, 0.1, 0.3), inputs) for _ in range(200)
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


@pytest.mark.parametrize("options", [{"num_layers": 2}, {"bias": False}])
def test_a_layer_with_other_options_runs_as_it_is_or_is_refused(options, tmp_path):
    model, batch = network(), collate_fn(random_pairs(5))
    model.encoder.lstms[0] = torch.nn.LSTM(8, 5, batch_first=True, bidirectional=True, **options)
    torch.testing.assert_close(model.train()(batch), model.eval()(batch))
    with pytest.raises(Seq2SeqError, match="cuda_graphs=false"):
        FixedShapes().run(lambda padded, _: model(padded), batch, 1)
    with pytest.raises(Seq2SeqError, match="cannot be exported"):
        write_graphs(model, tmp_path)
