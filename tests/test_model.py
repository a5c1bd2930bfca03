import pytest
import torch
from support import network, random_pairs
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from seq2seq import collate_fn
from seq2seq.model import encoder
from seq2seq.model.dropout import Dropout
from seq2seq.model.loss import smoothed_loss
from seq2seq.search.beam import beam_search
from seq2seq.search.sampling import sample
from seq2seq.search.steps import Guard
from seq2seq.settings.schema import SearchConfig
from seq2seq.text.lang import PAD, SOS
from seq2seq.training.graphs import Frame
from seq2seq.translation.ensemble import Ensemble, force

SHAPES = [
    {},
    {"encoder_layers": 2, "decoder_layers": 2, "heads": 2, "tie": "none"},
    {"attention": "additive", "input_feeding": True, "tie": "output"},
    {"attention": "none"},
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
def test_stepping_equals_teacher_forcing(shape):
    model, batch = network(**shape), collate_fn(random_pairs(5))
    steps, rows = Ensemble([model], batch), torch.arange(5)
    state, tokens, found = steps.start(), torch.full((5,), SOS), []
    for column in batch.target.t():
        log_probs, state = steps.step(state, rows, tokens, rows, 1)
        found.append(log_probs)
        tokens = column
    stepped = torch.stack(found, dim=1)[batch.target != PAD]
    torch.testing.assert_close(stepped, model.log_probs(model(batch).outputs))


@pytest.mark.parametrize("shape", SHAPES)
def test_every_weight_gets_a_gradient(shape):
    model, batch = network(**shape), collate_fn(random_pairs(5))
    force([model], batch).log_probs.sum().backward()
    assert [name for name, p in model.named_parameters() if not p.grad.any()] == []


def test_the_padded_encoder_equals_torchs_packed_one_in_value_and_gradient():
    torch.manual_seed(0)
    lstm, lengths = torch.nn.LSTM(4, 6, bidirectional=True), torch.tensor([5, 5, 3, 1])
    x, padding = torch.randn(4, 5, 4, requires_grad=True), torch.arange(5) >= lengths[:, None]
    results = []
    for run in (encoder.run_packed, encoder.run_padded):
        packed = pack_padded_sequence(x, lengths, batch_first=True)
        states = run(lstm, packed, padding)
        results.append([states, *torch.autograd.grad(states.sin().sum(), [x, *lstm.parameters()])])
    torch.testing.assert_close(*results)
    plain, _ = pad_packed_sequence(packed, batch_first=True)
    assert torch.equal(encoder.unpack(packed.data, padding)[~padding], plain[~padding])


@pytest.mark.parametrize("shape", SHAPES)
def test_a_batch_in_a_frame_has_the_loss_and_gradient_of_the_packed_one(shape):
    model, batch, results = network(**shape), collate_fn(random_pairs(9, longest=8)), []
    frame = Frame(Frame.shape_for(batch), torch.device("cpu"))
    frame.fill(collate_fn(random_pairs(12, longest=11)))  # nothing of it may remain
    frame.fill(batch)
    assert frame.view(batch).source.shape == (12, 12)
    for form in (batch, frame.view(batch)):
        targets = form.target.flatten()[form.target_slots]
        loss = smoothed_loss(model(form).outputs, *model.output_layer(), targets, 0.1) / 50
        results.append([loss, *torch.autograd.grad(loss, list(model.parameters()))])
    torch.testing.assert_close(*results)


def output_layer(rows, size):
    torch.manual_seed(0)
    tensors = [torch.randn(rows, 8), 0.3 * torch.randn(size, 8), torch.randn(size)]
    return [tensor.requires_grad_() for tensor in tensors], torch.randint(size, (rows,))


def test_the_fused_loss_equals_torchs_in_value_and_gradient():
    inputs, targets = output_layer(900, 50)  # several chunks
    fused = smoothed_loss(*inputs, targets, 0.1) / 900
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
    exact = torch.autograd.grad(smoothed_loss(*inputs, targets, 0.1), inputs)
    draws = [
        torch.autograd.grad(smoothed_loss(*inputs, targets, 0.1, 0.3), inputs) for _ in range(200)
    ]
    assert (draws[0][2] == 0).float().mean() > 0.5
    for n, gradient in enumerate(exact):
        mean = torch.stack([draw[n] for draw in draws]).mean(dim=0)
        assert (mean - gradient).norm() < 0.1 * gradient.norm()


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropout, ones = Dropout(0.3), torch.ones(333, 301)
    assert (dropout(ones) == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert dropout(ones).mean() == pytest.approx(1, abs=0.01)
    assert dropout.eval()(ones) is ones


@pytest.mark.parametrize("shape", SHAPES)
def test_no_tensor_is_made_on_the_default_device(shape):
    """Here the default device is one that holds no data, as the CPU is to a model on a GPU."""
    model, batch = network(200, dropout=0.1, **shape), collate_fn(random_pairs(4))
    guard = Guard(torch.full((4,), 6), torch.zeros(4, dtype=torch.bool), 1)
    with torch.device("meta"):
        outputs, targets = model.train()(batch).outputs, batch.target[batch.target != PAD]
        loss = smoothed_loss(outputs, *model.output_layer(), targets, 0.1, 0.5)
        loss.backward()
        with torch.no_grad():
            steps = Ensemble([model.eval()], batch)
            found = beam_search(steps, guard, SearchConfig(beam_size=1))
            drawn = sample(steps, guard, SearchConfig(), [[1]] * 4)
    assert loss.isfinite() and all(found) and all(drawn)
