"""The settings that are fitted to the corpus, the budget and the device."""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support import SAMPLE, SMALL, config_of, prepare_directions

from seq2seq.corpus.store import Prepared
from seq2seq.text.lexicon import Lexicon
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.training import defaults


class Lengths(SimpleNamespace):
    def __len__(self):
        return len(self.lengths)


def fitted(pairs, *words):
    """Return the settings for so many `pairs` of 15 tokens a side, or a list of such numbers."""
    lang = SimpleNamespace(n_words=4000)
    directions = []
    for number, count in enumerate(pairs if isinstance(pairs, list) else [pairs]):
        corpora = [SimpleNamespace(kept=count)]
        part = SimpleNamespace(
            train=Lengths(lengths=np.broadcast_to(np.int32(15), (count, 2))),
            vocabulary=Vocabulary(
                "en", f"x{number}", "unicode", lang, 3000, lexicon=Lexicon({"a": 9})
            ),
            report=SimpleNamespace(
                monolingual=None, augmented=0, has_dictionary=False, corpora=corpora
            ),
        )
        directions.append(part)
    report = SimpleNamespace(synthetic=False, max_length=50, kept=np.sum(pairs))
    data = Prepared(None, directions, report)
    return defaults.choose(config_of("device=cpu", "threads=2", *words), data)


def test_a_small_direction_is_sampled_more_evenly_unless_it_would_be_repeated_too_often():
    def temperature(sizes, epochs):
        return fitted(sizes, f"train.max_epochs={epochs}").train.sampling_temperature

    assert temperature([100_000], 3) is None
    assert temperature([100_000, 30_000], 3) > temperature([100_000, 1000], 3) > 1
    assert temperature([100_000, 5000], 2) > temperature([100_000, 5000], 10) > 1
    assert fitted([9000] * 5).train.max_epochs == fitted(9000).train.max_epochs


CARDS = {"H100": ((9, 0), 132, 80), "T4": ((7, 5), 40, 16), "RTX 3060 Ti": ((8, 6), 38, 8)}
MINUTES = [2**power for power in np.arange(-2, 13, 0.5).tolist()]


def pretend_to_have(monkeypatch, device):
    capability, multiprocessors, gigabytes = CARDS.get(device, (None, None, 0))
    card = SimpleNamespace(multi_processor_count=multiprocessors, total_memory=gigabytes * 2**30)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    chosen = torch.device("cuda" if device in CARDS else device)
    monkeypatch.setattr(defaults, "choose_device", lambda _: chosen)


@pytest.mark.parametrize("pairs", [2000, 30_000, 60_000, 300_000, 5_000_000])
@pytest.mark.parametrize("device", ["cpu", "mps", *CARDS])
def test_choices_change_smoothly_as_the_budget_grows(monkeypatch, device, pairs):
    pretend_to_have(monkeypatch, device)
    configs = [fitted(pairs, f"train.max_minutes={minutes}") for minutes in MINUTES]
    for shorter, longer in pairwise(configs):
        sizes = [key for key in vars(longer.model) if key.endswith(("_size", "_layers"))]
        assert all(getattr(longer.model, key) >= getattr(shorter.model, key) for key in sizes)
        assert longer.train.both_directions >= shorter.train.both_directions
        # A larger model makes fewer passes in the same time, and dropout follows the passes.
        assert -0.13 <= longer.model.dropout - shorter.model.dropout <= 0.1
        assert 0.6 <= longer.train.batch_tokens / shorter.train.batch_tokens <= 1.55
        assert 0.55 <= longer.train.lr / shorter.train.lr <= 1.3
    if pairs > 1_000_000:
        assert not any(config.train.both_directions for config in configs)


@pytest.mark.parametrize("steps", [10_000, 100_000, 1_000_000])
def test_a_long_run_decays_the_weights_by_the_same_total(steps):
    train = fitted(5_000_000, f"train.max_steps={steps}", "train.batch_tokens=4000").train
    assert train.weight_decay * train.lr * steps == pytest.approx(2.5, rel=0.1)


def test_a_slower_device_gets_a_smaller_model_and_a_small_card_smaller_batches(monkeypatch):
    configs = []
    for device in ("cpu", "mps", "RTX 3060 Ti", "H100"):
        pretend_to_have(monkeypatch, device)
        configs.append(fitted(5_000_000, "train.max_minutes=120"))
    cpu, mps, small, large = configs
    assert cpu.model.hidden_size <= mps.model.hidden_size <= small.model.hidden_size
    assert small.model.hidden_size < large.model.hidden_size
    assert small.train.batch_tokens <= 8000 < large.train.batch_tokens
    assert cpu.train.sampled_softmax < mps.train.sampled_softmax == 1


def test_defaults_follow_the_job_and_the_user_wins():
    brief, long = (fitted(2_000_000, f"train.max_minutes={minutes}") for minutes in (1, 600))
    assert brief.model.hidden_size < long.model.hidden_size
    assert brief.train.batch_tokens < long.train.batch_tokens
    scarce = fitted(2000, "train.max_minutes=600")
    assert scarce.model.dropout > long.model.dropout
    assert scarce.model.hidden_size == brief.model.hidden_size
    short = fitted(2000, "train.max_epochs=30", "train.both_directions=0")
    assert 2000 * 15 * 30 / short.train.batch_tokens == defaults.MIN_STEPS
    assert fitted(2000).train.max_epochs > fitted(2_000_000).train.max_epochs
    given = fitted(2000, "model.hidden_size=50", "model.dropout=0.0", "train.lr=0.5")
    assert (given.model.hidden_size, given.model.dropout, given.train.lr) == (50, 0.0, 0.5)


def test_fitted_settings_count_the_threads_that_are_used(monkeypatch):
    monkeypatch.setattr("seq2seq.cores.usable_cores", lambda: 8)
    words = [*SMALL, "train.max_minutes=0.5", "model.hidden_size=128"]
    data = prepare_directions(SAMPLE, *words)
    unset, one, eight = (  # OMP_NUM_THREADS is 1
        defaults.choose(config_of(*words, *threads), data).train.batch_tokens
        for threads in ([], ["threads=1"], ["threads=8"])
    )
    assert unset == one != eight


@pytest.mark.parametrize(("epochs", "fraction"), [(8, 0), (20, 0.5)])
def test_both_directions_are_chosen_for_runs_of_many_epochs(epochs, fraction):
    words = [*SMALL, "data.train=pairs"]  # without it, the pairs count as the built-in sample
    config = config_of(*words, f"train.max_epochs={epochs}")
    data = prepare_directions(SAMPLE[:1500], *words)
    assert defaults.choose(config, data).train.both_directions == fraction
