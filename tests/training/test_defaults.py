"""The settings that are fitted to the corpus, the budget and the device."""

from types import SimpleNamespace

import numpy as np
import pytest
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
            train=Lengths(lengths=np.full((count, 2), 15, dtype=np.int32)),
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
