"""The core translator: batches, threads and memory, and a model from pairs with the core alone."""

import threading
from unittest import mock

import pytest
import torch
from support import SAMPLE, SIZES_64, network, random_pairs, train_core
from torch.utils._python_dispatch import TorchDispatchMode

from seq2seq import collate_fn
from seq2seq.model.lstm import Seq2Seq
from seq2seq.settings.schema import SearchConfig
from seq2seq.text.lang import EOS, Lang
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.translation.loading import load_translators
from seq2seq.translation.torch_decoder import NetworkDecoder
from seq2seq.translation.translator import PlainTranslator

SOURCES = [source for source, _ in random_pairs(60)]


def translator_of(model, threads=None):
    vocabulary = Vocabulary("en", "fr", "unicode", Lang("any"), model.shape.n_outputs)
    return PlainTranslator(NetworkDecoder(model, threads), vocabulary, max_length=10)


def best_ids(translator, sources=SOURCES, **search):
    return [best.tokens for best, *_ in translator.search(sources, SearchConfig(**search))]


def largest_batch(work):
    start = NetworkDecoder.start
    with mock.patch.object(NetworkDecoder, "start", autospec=True, side_effect=start) as watched:
        work()
    return max(len(call.args[1]) for call in watched.call_args_list)


@pytest.mark.quick
def test_the_core_learns_pairs_and_translates_sentences():
    run = train_core(*SIZES_64, "device=cpu", "train.max_steps=250", "train.lr=0.012")
    (translator,), description = load_translators([run], "cpu")
    sources, targets = zip(*SAMPLE[:40], strict=True)
    found = translator.translate([*sources, ""], description.search)
    assert sum(map(str.__eq__, found, targets)) > 25 and found[-1] == ""


@pytest.mark.parametrize(
    "search", [{}, {"n_best": 3, "prune": None}, {"sample": True, "n_best": 2}]
)
@torch.no_grad()
def test_the_attention_that_a_search_keeps_is_that_of_teacher_forcing(search):
    model = network()
    found = translator_of(model).search(SOURCES[:9], SearchConfig(**search), attention=True)
    for source, hypotheses in zip(SOURCES, found, strict=False):
        for tokens, _, _, attention in hypotheses:
            expected = model.teacher_force(collate_fn([(source, [*tokens, EOS])])).attention
            torch.testing.assert_close(torch.from_numpy(attention[:, : len(source)]), expected[:-1])


def test_greedy_search_encodes_no_more_at_once_than_beam_search(monkeypatch):
    monkeypatch.setattr(NetworkDecoder, "search_batch_tokens", 400)
    translator = translator_of(network())
    greedy = largest_batch(lambda: best_ids(translator, beam_size=1))
    assert 1 < greedy == largest_batch(lambda: best_ids(translator, beam_size=5)) < len(SOURCES)


def test_a_large_vocabulary_is_scored_in_smaller_batches():
    def rows(n_words):
        translator = translator_of(network(n_words, lexicon=0))
        return largest_batch(lambda: translator.score([([5, EOS], [6, EOS])] * 200))

    assert rows(20) == 200 and rows(32_000) < 100


def test_batches_in_two_threads_translate_as_in_one(monkeypatch):
    model = network()
    expected = best_ids(translator_of(model))
    monkeypatch.setattr(NetworkDecoder, "search_batch_tokens", 200)
    threads = set()
    start = NetworkDecoder.start

    def watched(*arguments):
        threads.add(threading.current_thread())
        return start(*arguments)

    monkeypatch.setattr(NetworkDecoder, "start", watched)
    assert best_ids(translator_of(model, threads=2)) == expected
    assert len(threads - {threading.current_thread()}) >= 2
    assert torch.get_num_threads() == 1


def test_translating_goes_on_in_smaller_batches_when_memory_runs_out(monkeypatch):
    translator, start = translator_of(network()), Seq2Seq.start
    expected = best_ids(translator)

    def cramped(model, packed, source):
        if len(source) > 7:
            raise torch.OutOfMemoryError
        return start(model, packed, source)

    monkeypatch.setattr(Seq2Seq, "start", cramped)
    assert best_ids(translator) == expected


def test_translating_batches_gives_onednn_no_shapes_to_keep():
    """It holds megabytes for each, so memory would grow with the length of the input."""
    shapes = set()

    class Watching(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            is_padded_lstm = func is torch.ops.aten.lstm.input and args[0].size(1) > 1
            if "mkldnn" in str(func) or is_padded_lstm:
                shapes.add(args[0].shape)
            return func(*args, **(kwargs or {}))

    translator = translator_of(network())
    with Watching():
        for count in range(30, 330, 60):
            best_ids(translator, [source for source, _ in random_pairs(count)])
    assert not shapes
