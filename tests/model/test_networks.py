import numpy as np
import pytest
import torch
from support import forced, log_probs_of, loss_of, network, random_pairs, step_decoder

from seq2seq import Seq2SeqError, collate_fn
from seq2seq.model.attention import ATTENTIONS
from seq2seq.model.consistency import check_architecture
from seq2seq.model.lstm import CELLS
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
    decoder = step_decoder([model])
    state = decoder.start([row[row != PAD].tolist() for row in batch.source])
    tokens, rows, found, weights = np.full(5, SOS), np.arange(5), [], []
    for column in batch.target.t().numpy():
        next_tokens, state = decoder.step(state, rows, tokens, rows)
        found.append(next_tokens.log_probs)
        weights.append(next_tokens.attention)
        tokens = column
    is_real = batch.target != PAD

    def rows_of(steps):
        return torch.from_numpy(np.stack(steps, axis=1))[is_real]

    torch.testing.assert_close(rows_of(found), log_probs_of(model, batch))
    if model.has_attention:
        torch.testing.assert_close(rows_of(weights), model.teacher_force(batch).attention)
    check_architecture(model.shape)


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


@pytest.mark.parametrize("options", [{"num_layers": 2}, {"bias": False}])
def test_a_layer_with_other_options_runs_as_it_is_or_is_refused(options):
    model, batch = network(), collate_fn(random_pairs(5))
    model.encoder.lstms[0] = torch.nn.LSTM(8, 5, batch_first=True, bidirectional=True, **options)
    torch.testing.assert_close(model.train()(batch), model.eval()(batch))
    with pytest.raises(Seq2SeqError, match="cuda_graphs=false"):
        FixedShapes().run(lambda padded, _: model(padded), batch, 1)
