import itertools
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import forced, log_probs_of, network, random_pairs, step_decoder

from seq2seq import collate_fn
from seq2seq.search.beam import beam_search
from seq2seq.search.constraints import Constraints, has_loop
from seq2seq.search.next_tokens import NextTokens
from seq2seq.search.rows import Rows
from seq2seq.search.sampling import sample
from seq2seq.settings.schema import SearchConfig
from seq2seq.text.lang import EOS, PAD, SOS
from seq2seq.translation.torch_decoder import NextTokensOnDevice

pytestmark = pytest.mark.quick

SOURCE = [4, 5, 4, EOS]


@pytest.fixture(autouse=True)
def _no_gradients():
    with torch.no_grad():
        yield


def set_up(models, sources, limit=6, max_repeats=None):
    count = len(sources)
    guard = Constraints(np.full(count, limit), np.zeros(count, bool), max_repeats)
    decoder = step_decoder(models)
    return decoder.step, decoder.start(sources), guard


def log_prob(models, source, tokens):
    return float(forced(models, [(source, [*tokens, EOS])])[0].sum())


def enumerate_all(model, longest):
    outputs = [
        list(t) for n in range(1, longest + 1) for t in itertools.product([3, 4, 5], repeat=n)
    ]
    return sorted(outputs, key=lambda t: -log_prob([model], SOURCE, t) / (len(t) + 1))


def test_a_beam_of_one_is_greedy():
    model = network()
    for source, _ in random_pairs(5):
        tokens = []
        while len(tokens) < 6 and EOS not in tokens:
            log_probs = log_probs_of(model, collate_fn([(source, [*tokens, EOS])]))[-1]
            log_probs[[SOS, PAD] if tokens else [SOS, PAD, EOS]] = -torch.inf
            tokens.append(int(log_probs.argmax()))
        ((found,),) = beam_search(*set_up([model], [source]), SearchConfig(beam_size=1))
        assert found.tokens == [token for token in tokens if token != EOS]


@pytest.mark.parametrize("seed", range(3))
def test_a_beam_too_wide_to_prune_equals_enumeration(seed):
    model, settings = network(6, seed), SearchConfig(beam_size=200, n_best=10, prune=None)
    (found,) = beam_search(*set_up([model], [SOURCE], limit=3), settings)
    assert [hypothesis.tokens for hypothesis in found[:10]] == enumerate_all(model, 3)[:10]


@pytest.mark.parametrize("prune", [None, 3.0])
@pytest.mark.parametrize("members", [1, 2])
def test_search_is_the_same_alone_and_in_a_batch_and_its_scores_are_the_forced_ones(prune, members):
    models, settings = [network(seed=n) for n in range(members)], SearchConfig(prune=prune)
    sources = sorted((source for source, _ in random_pairs(6)), key=len, reverse=True)
    for source, (best, *_) in zip(
        sources, beam_search(*set_up(models, sources), settings), strict=True
    ):
        assert best.tokens == beam_search(*set_up(models, [source]), settings)[0][0].tokens
        assert best.log_prob == pytest.approx(log_prob(models, source, best.tokens), abs=1e-4)


def test_pruning_drops_a_hypothesis_that_ends_as_a_better_one_does():
    class Fork:
        """Writes 4 or 5, then 6 6 6 and EOS, and notes how many rows each step had."""

        def __init__(self):
            self.rows = []

        def step(self, state, parents, tokens, sentences):
            choices = [{4: 0.6, 5: 0.4}, {6: 1}, {6: 1}, {6: 1}, {EOS: 1}][len(self.rows)]
            self.rows.append(len(tokens))
            probs = torch.tensor([float(choices.get(token, 0)) for token in range(7)])
            log_probs = probs.log().repeat(len(tokens), 1).numpy()
            return NextTokens(log_probs), None

    for prune, rows in [(None, [2, 4, 4, 4, 4]), (2.0, [2, 4, 4, 2, 2])]:
        steps, guard = Fork(), set_up([network()], [SOURCE, SOURCE])[2]
        found = beam_search(steps.step, None, guard, SearchConfig(prune=prune))
        assert [best.tokens for (best,) in found] == [[4, 6, 6, 6]] * 2
        assert steps.rows == rows


def test_an_ensemble_averages_probabilities():
    models, pairs = [network(seed=0), network(seed=1)], random_pairs(1)
    first, second = (np.exp(forced([model], pairs)) for model in models)
    np.testing.assert_allclose(np.exp(forced(models, pairs)), (first + second) / 2, rtol=1e-5)


@pytest.mark.parametrize("count", [1, 5, 40, 300])
def test_numpy_picks_and_draws_the_tokens_that_torch_does(count):
    values = torch.randn(50, 300, generator=torch.Generator().manual_seed(0))
    ours, tokens = NextTokens(values.numpy().copy()).best(count)
    assert (np.sort(ours) == np.sort(NextTokensOnDevice(values).best(count)[0])).all()
    assert (np.take_along_axis(values.numpy(), tokens, 1) == ours).all()
    arguments = np.random.default_rng(0).random(50), SearchConfig(top_k=count, top_p=0.9)
    drawn = NextTokens(values.numpy().copy()).draw(*arguments)
    np.testing.assert_array_equal(drawn, NextTokensOnDevice(values).draw(*arguments))


@given(st.lists(st.sampled_from([4, 5]), max_size=20), st.integers(1, 3))
def test_the_guard_bans_just_the_tokens_that_make_a_loop(history, max_repeats):
    while has_loop(history, max_repeats):
        history.pop()
    first = np.zeros(1, int)
    rows = Rows.empty(first)
    for token in history:
        rows = rows.extended(first, np.array([token]), rows.log_probs)
    step, state, guard = set_up([network()], [SOURCE], 30, max_repeats)
    next_tokens, _ = step(state, first, rows.last_tokens, first)
    guard.apply(next_tokens, rows)
    banned = set(np.flatnonzero(next_tokens.log_probs == -np.inf).tolist()) - {SOS, PAD, EOS}
    assert banned == {token for token in (4, 5) if has_loop([*history, token], max_repeats)}


def test_the_guard_stops_loops_and_empty_output():
    def best(model, max_repeats):
        return beam_search(*set_up([model], [SOURCE], 9, max_repeats), SearchConfig())[0][0].tokens

    stuck, mute = network(), network()
    stuck.output_bias[7] = mute.output_bias[EOS] = 30
    assert best(stuck, None) == [7] * 9
    assert not has_loop(best(stuck, 2), 2)
    assert len(best(mute, 2)) == 1


@pytest.mark.parametrize("changes", [{}, {"temperature": 2.0}, {"top_k": 2}, {"top_p": 0.6}])
def test_samples_follow_the_distribution_asked_for(changes):
    model, settings = network(8), SearchConfig(n_best=4000, **changes)
    probs = log_probs_of(model, collate_fn([(SOURCE, [EOS])]))[0, 3:]
    probs, tokens = (probs / settings.temperature).softmax(0).sort(descending=True)
    kept = settings.top_k or int((probs.cumsum(0) < settings.top_p).sum()) + 1
    (drawn,) = sample(*set_up([model], [SOURCE], limit=1), settings, [[0]])
    counts = Counter(hypothesis.tokens[0] - 3 for hypothesis in drawn)
    assert set(counts) <= set(tokens[:kept].tolist())
    for token, prob in zip(tokens[:kept].tolist(), probs[:kept] / probs[:kept].sum(), strict=True):
        assert counts[token] / 4000 == pytest.approx(float(prob), abs=0.03)
