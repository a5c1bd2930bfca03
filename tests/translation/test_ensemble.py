"""An ensemble whose members have shortlists."""

from collections import Counter
from copy import deepcopy

import numpy as np
import pytest
from large_vocabulary import N_OUTPUTS, best_tokens, network_with_shortlist
from support import random_pairs

from seq2seq.text.lang import PAD, SOS, SPECIALS
from seq2seq.translation.ensemble import Ensemble
from seq2seq.translation.torch_decoder import NetworkDecoder

SOURCES = [source for source, _ in random_pairs(6, n_words=N_OUTPUTS)]


def members(same_lexicon):
    first, second = network_with_shortlist(seed=0), network_with_shortlist(seed=1)
    if same_lexicon:
        second.lexicon = deepcopy(first.lexicon)
    return [NetworkDecoder(model.requires_grad_(False)) for model in (first, second)]


def first_step(decoder):
    rows = np.arange(len(SOURCES))
    state = decoder.start(SOURCES, shortlist=True)
    return decoder.step(state, rows, np.full_like(rows, SOS), rows)[0]


def probabilities(found, row):
    listed = zip(found.column_tokens[row].tolist(), np.exp(found.log_probs[row]), strict=True)
    return Counter({token: float(probability) for token, probability in listed if token != PAD})


@pytest.mark.parametrize("same_lexicon", [True, False])
def test_each_token_on_any_shortlist_gets_the_mean_of_its_probabilities(same_lexicon):
    decoders = members(same_lexicon)
    first, second = map(first_step, decoders)
    together = first_step(Ensemble(decoders))
    assert np.array_equal(first.column_tokens, second.column_tokens) == same_lexicon
    assert together.log_probs.shape[1] < N_OUTPUTS
    for row in range(len(SOURCES)):
        total = probabilities(first, row) + probabilities(second, row)
        expected = {token: probability / 2 for token, probability in total.items()}
        assert probabilities(together, row) == pytest.approx(expected, rel=1e-4)
        assert together.column_tokens[row, : len(SPECIALS)].tolist() == sorted(SPECIALS)


def test_a_sentence_has_the_same_translation_alone_and_in_a_batch():
    ensemble = Ensemble(members(same_lexicon=False))
    assert ensemble.has_shortlist
    alone = [best_tokens(ensemble, [source])[0] for source in SOURCES]
    assert best_tokens(ensemble, SOURCES) == alone
