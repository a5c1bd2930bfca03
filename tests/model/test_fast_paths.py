"""The fast paths that only a CPU has, each against the plain computation."""

import threading
from contextlib import nullcontext
from pathlib import Path

import pytest
import torch
from support import (
    SIZES_64,
    TINY,
    Crash,
    crash_at,
    loss_of,
    network,
    random_pairs,
    same_weights,
    train_core,
    weights,
)
from torch.utils._python_dispatch import TorchDispatchMode

from seq2seq import collate_fn
from seq2seq.model.fast.bf16 import Bf16Products, cpu_has_bf16
from seq2seq.model.fast.cross_entropy import fused_cross_entropy
from seq2seq.model.fast.dropout import ByteDropout
from seq2seq.model.kernels import Kernels
from seq2seq.model.loss import cross_entropy
from seq2seq.model.network import Decoded, OutputLayer
from seq2seq.runs import Run
from seq2seq.settings.checking import updated
from seq2seq.settings.schema import Config
from seq2seq.text.lang import PAD
from seq2seq.training.loop import Trainer
from seq2seq.training.runtime import precision
from seq2seq.training.runtime.two_threads import TwoThreads, can_halve_batches

CPU = torch.device("cpu")
# Wide enough for bf16, and of sizes that need padding.
WIDE = {"n_words": 200, "embedding_size": 72, "hidden_size": 80, "encoder_size": 96}
WIDE_RUN = [*TINY, *SIZES_64]
WIDE_RUN += ["train.max_steps=8", "train.batch_tokens=800"]
needs_bf16 = pytest.mark.skipif(not cpu_has_bf16(), reason="needs a CPU with bf16 instructions")


class Operations(TorchDispatchMode):
    """Records the name, and the shapes of the first two operands, of what runs in bf16."""

    def __init__(self):
        super().__init__()
        self.in_bf16 = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if args and getattr(args[0], "dtype", None) == torch.bfloat16:
            shapes = tuple(getattr(operand, "shape", None) for operand in args[:2])
            self.in_bf16.add((func.overloadpacket.__name__, shapes))
        return func(*args, **(kwargs or {}))


def loss_and_gradients(model, batch, context):
    with context:
        loss = loss_of(model, batch)
    return loss, torch.autograd.grad(loss, list(model.parameters()))


@pytest.mark.parametrize(
    "shape",
    [
        pytest.param({"encoder_layers": 2, "decoder_layers": 2}, marks=needs_bf16),
        pytest.param({"attention": "additive", "input_feeding": True}, marks=needs_bf16),
        {"cell": "gru"},
    ],
)
def test_bf16_products_are_close_to_the_plain_model_in_value_and_gradient(shape):
    batch = collate_fn(random_pairs(60, n_words=200))
    plain = network(fast=False, **WIDE, **shape).train()
    loss, gradients = loss_and_gradients(plain, batch, nullcontext())
    fast = network(**WIDE, **shape).train()
    fast_loss, fast_gradients = loss_and_gradients(fast, batch, Bf16Products())
    assert fast_loss != loss
    torch.testing.assert_close(fast_loss, loss, rtol=0.002, atol=0)
    for found, expected in zip(fast_gradients, gradients, strict=True):
        assert (found - expected).norm() < 0.04 * expected.norm()


@needs_bf16
def test_bf16_products_come_in_few_shapes():
    model = network(**WIDE).train()
    seen = []
    for seed in (0, 1):
        batch = collate_fn(random_pairs(60, n_words=200, seed=seed))
        with Operations() as operations:
            loss_and_gradients(model, batch, Bf16Products())
        names = {name for name, _ in operations.in_bf16}
        assert "mkldnn_rnn_layer" in names and "bmm" not in names
        sizes = {shapes for name, shapes in operations.in_bf16 if name == "mm"}
        seen.append((len(batch.target_slots), sizes))
    (first_rows, first), (second_rows, second) = seen
    assert first_rows != second_rows
    assert first and first == second


@pytest.mark.parametrize(
    ("has_bf16", "settings", "expected"),
    [
        (True, {}, True),
        (False, {}, False),
        (False, {"precision": "bf16"}, False),
        (True, {"precision": "fp32"}, False),
        (True, {"train.fast_paths": False}, False),
    ],
)
def test_bf16_products_are_used_only_where_they_are_fast(monkeypatch, has_bf16, settings, expected):
    monkeypatch.setattr(precision, "cpu_has_bf16", lambda: has_bf16)
    with precision.Precision(updated(Config(), settings), CPU).autocast():
        modes = torch.overrides._get_current_function_mode_stack()
    assert any(isinstance(mode, Bf16Products) for mode in modes) == expected


def forward_backward_of(model):
    def forward_backward(batch, _):
        loss = loss_of(model, batch)
        loss.backward()
        return loss.detach()

    return forward_backward


@pytest.fixture
def two_torch_threads():
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


@pytest.mark.usefixtures("two_torch_threads")
def test_two_threads_give_the_loss_and_gradient_of_one():
    batches = [collate_fn(random_pairs(count, seed=count)) for count in (9, 1, 4)]
    whole, halved = network().train(), network().train()
    two_threads = TwoThreads(halved)
    for batch in batches:  # the gradients add up
        expected = forward_backward_of(whole)(batch, 1)
        torch.testing.assert_close(two_threads.run(forward_backward_of(halved), batch, 1), expected)
    for found, expected in zip(halved.parameters(), whole.parameters(), strict=True):
        torch.testing.assert_close(found.grad, expected.grad, rtol=1e-4, atol=1e-4)


@pytest.mark.usefixtures("two_torch_threads")
def test_an_error_in_the_helper_thread_reaches_the_caller():
    caller = threading.current_thread()

    def forward_backward(*_):
        if threading.current_thread() is not caller:
            raise torch.OutOfMemoryError
        return torch.zeros(())

    with pytest.raises(torch.OutOfMemoryError):
        TwoThreads(network()).run(forward_backward, collate_fn(random_pairs(4)), 1)


def train_with_one_thread_ahead(monkeypatch, caller_first, words, run):
    """Train so that in every batch one given half is done before the other starts."""
    caller = threading.current_thread()
    first_is_done = threading.Semaphore(0)
    forward_backward = Trainer.forward_backward

    def in_turn(*arguments):
        is_first = (threading.current_thread() is caller) == caller_first
        assert is_first or first_is_done.acquire(timeout=60)
        loss = forward_backward(*arguments)
        if is_first:
            first_is_done.release()
        return loss

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "forward_backward", in_turn)
        train_core(*words, run=run)


def test_a_run_on_two_threads_is_the_same_whichever_is_quicker_and_after_resuming(monkeypatch):
    words = [*WIDE_RUN, "threads=2", "train.accumulate=2", "train.checkpoint_seconds=0"]
    train_with_one_thread_ahead(monkeypatch, True, words, "caller")
    train_with_one_thread_ahead(monkeypatch, False, words, "helper")
    crash_at(monkeypatch, 3)
    with pytest.raises(Crash):
        train_core(*words, run="resumed")
    train_core(run="resumed")
    assert same_weights("caller", "helper") and same_weights("caller", "resumed")
    assert torch.get_num_threads() == 1


def test_without_randomness_two_threads_train_the_weights_that_one_does():
    words = [*TINY, "model.dropout=0", "train.sampled_softmax=1", "train.max_steps=3"]
    train_core(*words, "threads=1", run="one")
    train_core(*words, "threads=2", run="two")
    torch.testing.assert_close(weights("two"), weights("one"), rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    ("settings", "threads", "expected"),
    [
        ({}, 2, True),
        ({}, 1, False),
        ({"train.batch_tokens": 100}, 2, False),
        ({"train.teacher_forcing": 0.5}, 2, False),
        ({"model.attention": "custom"}, 2, False),
    ],
)
def test_batches_are_halved_only_where_that_is_reproducible_and_fast(settings, threads, expected):
    config = updated(Config(), {"train.batch_tokens": 1000, **settings})
    assert can_halve_batches(config, CPU, threads) == expected


def test_fitted_settings_count_the_speed_of_bf16(monkeypatch):
    def fitted_batch(has_bf16):
        monkeypatch.setattr(precision, "cpu_has_bf16", lambda: has_bf16)
        crash_at(monkeypatch, 0)
        with pytest.raises(Crash):
            train_core("device=cpu", "train.max_minutes=1", run=str(has_bf16))
        return Run(Path(str(has_bf16))).config().train.batch_tokens

    assert fitted_batch(True) > fitted_batch(False)


def loss_by(criterion, outputs, weight, bias, *others, source=(PAD,)):
    layer = OutputLayer(weight, bias, Kernels(), torch.tensor([source]), None)
    return criterion(layer, Decoded(outputs, None), *others)


def output_layer(rows, size):
    torch.manual_seed(0)
    tensors = [torch.randn(rows, 8), 0.3 * torch.randn(size, 8), torch.randn(size)]
    return [tensor.requires_grad_() for tensor in tensors], torch.randint(size, (rows,))


def test_the_fused_loss_equals_torchs_in_value_and_gradient():
    inputs, targets = output_layer(900, 50)  # several chunks
    fused = loss_by(fused_cross_entropy, *inputs, targets, 0.1, 1) / 900
    plain = loss_by(cross_entropy, *inputs, targets, 0.1) / 900
    assert PAD in targets
    torch.testing.assert_close(fused, plain)
    torch.testing.assert_close(
        torch.autograd.grad(fused, inputs), torch.autograd.grad(plain, inputs)
    )


def test_the_sampled_loss_averages_to_the_exact_gradient():
    inputs, targets = output_layer(30, 600)
    exact = torch.autograd.grad(loss_by(cross_entropy, *inputs, targets, 0.1), inputs)
    draws = [
        torch.autograd.grad(loss_by(fused_cross_entropy, *inputs, targets, 0.1, 0.3), inputs)
        for _ in range(200)
    ]
    assert (draws[0][2] == 0).float().mean() > 0.5
    for n, gradient in enumerate(exact):
        mean = torch.stack([draw[n] for draw in draws]).mean(dim=0)
        assert (mean - gradient).norm() < 0.1 * gradient.norm()


def test_the_sampled_loss_always_penalises_a_wrong_copy_of_a_source_token():
    (outputs, weight, bias), targets = output_layer(30, 600)
    copied = max(set(range(600)) - set(targets.tolist()))
    source = (copied, 700)  # the second is no output
    for _ in range(20):
        inputs = outputs, weight, bias, targets, 0.0, 0.01
        (gradient,) = torch.autograd.grad(
            loss_by(fused_cross_entropy, *inputs, source=source), bias
        )
        assert gradient[copied] > 0


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropout, ones = ByteDropout(0.3), torch.ones(333, 301)
    assert (dropout(ones) == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert dropout(ones).mean() == pytest.approx(1, abs=0.01)
    assert dropout.eval()(ones) is ones
