"""Training and translating on a GPU: a real card if there is one, and otherwise a simulated one."""

import gc
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import pytest
import torch
from large_vocabulary import N_OUTPUTS, best_tokens, network_with_shortlist
from simulated_card import simulated_card
from support import (
    SAMPLE,
    SMALL,
    Crash,
    crash_at,
    loss_of,
    metrics,
    network,
    random_pairs,
    write_tsv,
)
from three_languages import UNSEEN

import seq2seq
from seq2seq import EOS, PAD, Translator, collate_fn
from seq2seq.runs import Run
from seq2seq.training.loop import Trainer
from seq2seq.training.runtime.cuda_graphs import StaticBatch
from seq2seq.translation.torch_decoder import NetworkDecoder

HAS_CARD = torch.cuda.is_available()
ON_GPU = [*SMALL[1:], "device=cuda", "data.train=pairs.tsv", "train.max_steps=10", "max_length=12"]
ON_GPU += ["train.batch_tokens=160", "train.log_every=2", "model.dropout=0.2", "tokenizer=word"]
ON_GPU += ["data.dev_size=2", "data.test_size=2", "search.protect=false", "search.verbatim=true"]
SOURCES = [source for source, _ in SAMPLE[:10]] + ["{name} is sad."]

pytestmark = pytest.mark.filterwarnings("ignore:.*pin_memory")


@pytest.fixture
def card():
    """The simulated card, or None for a real one. Request it after any fixture that trains."""
    write_tsv("pairs.tsv", SAMPLE[:100])
    with nullcontext() if HAS_CARD else simulated_card() as simulated:
        yield simulated


@pytest.fixture
def simulated(card):
    if card is None:
        pytest.skip("counts what only the simulated card can")
    return card


def assert_follows(run, other):
    assert metrics(run) == [
        (*line[:2], pytest.approx(line[2], rel=0.01)) for line in metrics(other)
    ]


def test_the_simulated_card_refuses_what_a_real_one_does(simulated):
    there, here = torch.ones(3, device="cuda"), torch.ones(3)
    assert (there + 1).is_cuda and not there.cpu().is_cuda and not here.is_cuda
    for mistake in (lambda: there + here, lambda: here[there.long()], there.numpy):
        with pytest.raises((RuntimeError, TypeError), match=r"same device|numpy"):
            mistake()
    for waiting in (there.sum().item, there.cpu, there.nonzero, lambda: there[there > 0]):
        with pytest.raises(RuntimeError, match="waits"), torch.cuda.graph(torch.cuda.CUDAGraph()):
            waiting()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        there.add_(there * 2)
    assert there.tolist() == [1] * 3
    graph.replay()
    graph.replay()
    assert there.tolist() == [9] * 3


@pytest.mark.quick
def test_the_loss_and_its_gradients_agree_with_the_cpu(card):
    batch, results = collate_fn(random_pairs(9)), []
    for device in ("cpu", "cuda"):
        model = network(encoder_layers=2).train().to(device)
        loss = loss_of(model, batch.to(device)) / 50
        loss.backward()
        results.append([loss.cpu(), *(p.grad.cpu() for p in model.parameters())])
    torch.testing.assert_close(*results, atol=5e-3, rtol=1e-2)  # cuDNN uses TF32


@pytest.mark.parametrize("search", [{}, {"sample": True, "temperature": 0.3}, {"mbr": 3}])
def test_translations_agree_with_the_cpu(trained, translator, card, search):
    found = Translator.load(trained, "cuda").translate(SOURCES, **search)
    assert found == translator.translate(SOURCES, **search)


def test_an_ensembles_scores_and_alignments_agree_with_the_cpu(trained, card):
    on_gpu, on_cpu = (Translator.load([trained, trained], device) for device in ("cuda", "cpu"))
    assert on_gpu.score(SAMPLE[:5]) == pytest.approx(on_cpu.score(SAMPLE[:5]), abs=0.02)
    ((first,),) = on_gpu.n_best(SOURCES[:1], 1, alignments=True)
    ((second,),) = on_cpu.n_best(SOURCES[:1], 1, alignments=True)
    assert first.alignment.links == second.alignment.links


def test_sampling_fetches_only_the_tokens_that_it_draws(trained, simulated):
    Translator.load(trained, "cuda").translate(SOURCES, sample=True, verbatim=True, protect=False)
    assert 0 < simulated.largest_fetch <= len(SOURCES)


@pytest.mark.parametrize("precision", ["auto", "fp16", "fp32"] if HAS_CARD else ["auto"])
def test_a_resumed_run_follows_the_unbroken_one(monkeypatch, card, precision):
    whole = seq2seq.train(*ON_GPU, precision=precision).run
    crash_at(monkeypatch, 6)
    with pytest.raises(Crash):
        seq2seq.train(*ON_GPU, "train.checkpoint_seconds=0", "run=r", precision=precision)
    seq2seq.train("run=r")
    assert_follows("r", whole)


@pytest.mark.parametrize(
    "settings",
    [
        *("precision=fp32", "train.accumulate=2 model.cell=gru", "model.input_feeding=true"),
        *(
            "model.kind=transformer train.optimizer=adam",
            "train.optimizer=sgd",
            "data.two_way=true",
        ),
    ],
)
def test_replayed_training_follows_packed_training(caplog, card, settings):
    words = [*ON_GPU, "model.dropout=0", *settings.split()]
    replayed, packed = (seq2seq.train(*words, f"train.cuda_graphs={on}") for on in (True, False))
    assert_follows(replayed.run, packed.run)
    assert card is None or card.replays > 3
    assert "without CUDA graphs" not in caplog.text


@pytest.mark.parametrize("fault", ["could not be captured", "off the plain step"])
def test_a_faulty_graph_is_given_up_and_the_run_is_that_without_graphs(caplog, card, fault):
    words = [*ON_GPU, "precision=fp32", "train.max_steps=4"]
    packed = seq2seq.train(*words, "train.cuda_graphs=false")
    if fault == "could not be captured":
        patch = mock.patch.object(torch.cuda, "graph", side_effect=RuntimeError("not now"))
    else:  # the rows that pad the batch count towards the loss
        fill = StaticBatch.fill

        def faulty_fill(static, batch):
            fill(static, batch)
            static._target.masked_fill_(static._target == PAD, EOS)

        patch = mock.patch.object(StaticBatch, "fill", faulty_fill)
    with patch:
        assert_follows(seq2seq.train(*words).run, packed.run)
    assert fault in caplog.text and "continues without CUDA graphs" in caplog.text


def test_a_run_from_a_cpu_resumes_with_the_exact_softmax_and_graphs(monkeypatch, card):
    monkeypatch.setattr("seq2seq.training.defaults.MIN_OUTPUTS_TO_SAMPLE", 10)
    monkeypatch.setattr("seq2seq.training.defaults.SOFTMAX_SAMPLES", 10)
    rates = []
    for device, steps in (("cpu", 2), ("cuda", 8), ("cpu", 10)):
        seq2seq.train(*ON_GPU, "run=r", f"train.max_steps={steps}", f"device={device}")
        rates.append(Run(Path("r")).config().train.sampled_softmax)
    assert rates[0] == rates[2] < rates[1] == 1
    assert card is None or card.replays > 1


def test_the_whole_output_layer_is_searched_in_place_of_a_shortlist(card):
    sources = [source for source, _ in random_pairs(3, n_words=N_OUTPUTS)]
    model = network_with_shortlist()
    expected = best_tokens(NetworkDecoder(model), sources, beam_size=1, shortlist=False)
    assert best_tokens(NetworkDecoder(model.to("cuda")), sources, beam_size=1) == expected


def test_each_direction_translates_as_on_the_cpu(multilingual, card):
    on_gpu, on_cpu = (Translator.load(multilingual, device) for device in ("cuda", "cpu"))
    for source, target in on_cpu.directions:
        texts = [row[source] for row in UNSEEN[:3]]
        direction = {"source": source, "target": target}
        assert on_gpu.translate(texts, **direction) == on_cpu.translate(texts, **direction)


def test_training_without_the_fast_paths_follows_fast_training(card):
    words = [*ON_GPU, "model.dropout=0", "precision=fp32"]
    fast, plain = (seq2seq.train(*words, f"train.fast_paths={on}") for on in (True, False))
    assert_follows(fast.run, plain.run)


def test_back_translation_with_scheduled_sampling_and_then_fine_tuning(card):
    write_tsv("text.fr", [pair[1:] for pair in SAMPLE[100:120]])
    words = ["data.monolingual=text.fr", "train.teacher_forcing=0.8", "run=r"]
    lines = seq2seq.train(*ON_GPU, *words).scores["back_translation"]["lines"]
    assert lines == Path("r/back-translation/pairs.tsv").read_bytes().count(b"\n") > 0
    write_tsv("pairs.tsv", SAMPLE[200:240])
    tuned = seq2seq.train(*ON_GPU, "train.init_from=r", "train.max_steps=2")
    assert tuned.scores["training"]["step"] == 2 and "before" in tuned.scores


def test_a_finished_run_leaves_no_graph_on_the_card(simulated):
    gc.disable()
    try:
        seq2seq.train(*ON_GPU, "train.both_directions=0.5")
        assert simulated.replays and not simulated.graphs
    finally:
        gc.enable()


@pytest.mark.parametrize("graphs", [True, False])
def test_a_step_never_waits_for_the_device(monkeypatch, card, graphs):
    train_step = Trainer.train_step

    def strict(trainer, *arguments):
        # By the third epoch, every shape has its graph.
        torch.cuda.set_sync_debug_mode("error" if trainer.progress.epoch > 1 else "default")
        try:
            train_step(trainer, *arguments)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(Trainer, "train_step", strict)
    words = [*ON_GPU, "train.max_steps=null", "train.max_epochs=3", f"train.cuda_graphs={graphs}"]
    assert seq2seq.train(*words).scores["training"]["epochs"] == 3


@pytest.mark.cuda
@pytest.mark.parametrize("graphs", [True, False])
def test_training_recovers_from_real_lack_of_memory(caplog, graphs):
    words = [*SMALL[1:], "device=cuda", "model.hidden_size=512", "train.max_steps=3"]
    words.append("train.batch_tokens=100000")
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
    assert "split into 2 micro-batches" in caplog.text
    assert ("without CUDA graphs" in caplog.text) == graphs
