"""The fast paths that only a CPU has, each against the plain computation."""

import threading
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest
import torch
from seq2seq.model.output import Decoded
from support import (
    SAMPLE,
    SIZES_64,
    TINY,
    Crash,
    crash_at,
    loss_of,
    network,
    random_pairs,
    same_weights,
    weights,
)
from torch.utils._python_dispatch import TorchDispatchMode

import seq2seq
from seq2seq import Translator, collate_fn
from seq2seq.model.fast import products
from seq2seq.model.fast.bf16 import Bf16Products, cpu_has_bf16
from seq2seq.model.network import build_network
from seq2seq.runs import Run
from seq2seq.settings.checking import updated
from seq2seq.settings.schema import Config
from seq2seq.text.lang import EOS, Lang
from seq2seq.training.loop import Trainer
from seq2seq.training.runtime import precision
from seq2seq.training.runtime.two_threads import TwoThreads, can_halve_batches
from seq2seq.translation.ensemble import Ensemble
from seq2seq.translation.torch_decoder import TorchBackend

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


def train_with_one_thread_ahead(monkeypatch, caller_first, *words):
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
        seq2seq.train(*words)


def test_a_run_on_two_threads_is_the_same_whichever_is_quicker_and_after_resuming(monkeypatch):
    words = [*WIDE_RUN, "threads=2", "train.accumulate=2", "train.checkpoint_seconds=0"]
    train_with_one_thread_ahead(monkeypatch, True, *words, "run=caller")
    train_with_one_thread_ahead(monkeypatch, False, *words, "run=helper")
    crash_at(monkeypatch, 3)
    with pytest.raises(Crash):
        seq2seq.train(*words, "run=resumed")
    seq2seq.train("run=resumed")
    assert same_weights("caller", "helper") and same_weights("caller", "resumed")
    assert torch.get_num_threads() == 1


def test_without_randomness_two_threads_train_the_weights_that_one_does():
    words = [*TINY, "model.dropout=0", "train.sampled_softmax=1", "train.max_steps=3"]
    seq2seq.train(*words, "threads=1", "run=one")
    seq2seq.train(*words, "threads=2", "run=two")
    torch.testing.assert_close(weights("two"), weights("one"), rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    ("settings", "threads", "expected"),
    [
        ({}, 2, True),
        ({}, 1, False),
        ({"train.batch_tokens": 100}, 2, False),
        ({"train.teacher_forcing": 0.5}, 2, False),
        ({"model.attention": "someone's own"}, 2, False),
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
            seq2seq.train("device=cpu", "train.max_minutes=1", f"run={has_bf16}")
        return Run(Path(str(has_bf16))).config().train.batch_tokens

    assert fitted_batch(True) > fitted_batch(False)


@pytest.mark.parametrize("rows", [3, 64, 77, 600])
@torch.inference_mode()
def test_the_output_layer_of_search_equals_the_plain_one(rows, monkeypatch):
    monkeypatch.setattr(products, "_HAS_AVX512", torch.backends.mkldnn.is_available())
    decoded = Decoded(torch.randn(rows, 8), None)
    fast, plain = (network(fast=fast).output_layer(None, None) for fast in (True, False))
    torch.testing.assert_close(fast.log_probs(decoded), plain.log_probs(decoded))


def test_translating_batches_gives_onednn_few_shapes_to_keep(translator, monkeypatch):
    """It holds megabytes for each, so memory would grow with the length of the input."""
    monkeypatch.setattr(products, "_HAS_AVX512", torch.backends.mkldnn.is_available())
    shapes = set()

    class Watching(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            is_padded_lstm = func is torch.ops.aten.lstm.input and args[0].size(1) > 1
            if "mkldnn" in str(func) or is_padded_lstm:
                shapes.add(args[0].shape)
            return func(*args, **(kwargs or {}))

    with Watching():
        for count in range(30, 330, 60):
            translator.translate([source for source, _ in SAMPLE[:count]], verbatim=True)
    assert len(shapes) <= 4


def largest_batch(work):
    with mock.patch.object(Ensemble, "start", autospec=True, side_effect=Ensemble.start) as start:
        work()
    return max(len(call.args[0].sources) for call in start.call_args_list)


def test_greedy_search_encodes_no_more_at_once_than_beam_search(translator, monkeypatch):
    monkeypatch.setattr(TorchBackend, "search_tokens", 400)
    sources = [source for source, _ in SAMPLE[:60]]
    greedy = largest_batch(lambda: translator.translate(sources, beam_size=1))
    assert 1 < greedy == largest_batch(lambda: translator.translate(sources, beam_size=5))


def test_a_large_vocabulary_is_scored_in_smaller_batches(translator):
    shape = replace(translator.network.shape, n_words=32_000, n_outputs=32_000)
    pairs = [([5, EOS], [6, EOS])] * 200

    def rows(network):
        backend = TorchBackend([network.eval()], Lang("any"), max_length=10)
        return largest_batch(lambda: backend.force(pairs, attention=False))

    assert rows(translator.network) == 200
    assert rows(build_network(shape)) < 100


def test_batches_in_two_threads_translate_as_in_one(trained, translator, monkeypatch):
    sources = [source for source, _ in SAMPLE[:60]]
    expected = translator.translate(sources)
    monkeypatch.setattr(TorchBackend, "search_tokens", 200)
    threads = set()
    steps = Ensemble.start

    def watched(*arguments):
        threads.add(threading.current_thread())
        return steps(*arguments)

    with mock.patch.object(Ensemble, "start", watched):
        assert Translator.load(trained, "cpu", threads=2).translate(sources) == expected
    assert len(threads - {threading.current_thread()}) >= 2
    assert torch.get_num_threads() == 1
