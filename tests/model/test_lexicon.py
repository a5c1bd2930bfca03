"""The network's lexicon, and the shortlist that it gives the search."""

import numpy as np
import pytest
import torch
from large_vocabulary import N_OUTPUTS, best_tokens, network_with_shortlist
from support import network, random_pairs

from seq2seq.model.architecture import COMMON_TOKENS
from seq2seq.text.lang import EOS, SOS
from seq2seq.translation.torch_decoder import NetworkDecoder


def test_the_common_tokens_of_a_shortlist_are_the_most_frequent_target_tokens():
    size = 3 * COMMON_TOKENS
    lexicon = network(size).lexicon
    counts = torch.arange(size)
    lexicon.choose_common(counts[None])
    assert lexicon.common[:4].tolist() == [0, 1, 2, 3]
    assert set(lexicon.common[4:].tolist()) == set(range(size - COMMON_TOKENS + 4, size))


@pytest.mark.quick
@torch.no_grad()
def test_a_shortlist_has_each_token_once_with_the_logit_of_the_full_output_layer():
    model = network_with_shortlist(n_words=N_OUTPUTS + 50)
    sources = [[5, N_OUTPUTS - 9, N_OUTPUTS - 9, N_OUTPUTS + 7, EOS], [N_OUTPUTS - 300, EOS]]
    decoder = NetworkDecoder(model)
    rows = np.arange(2)
    full, listed = (
        decoder.step(decoder.start(sources, shortlist), rows, np.full(2, SOS), rows)[0]
        for shortlist in (False, True)
    )
    for row, source in enumerate(sources):
        columns = np.isfinite(listed.log_probs[row]).nonzero()[0]
        tokens = listed.column_tokens[row, columns].tolist()
        assert len(set(tokens)) == len(tokens) < COMMON_TOKENS + 30
        assert set(tokens) >= {*model.lexicon.targets[source].flatten().tolist(), source[0]}
        renormalised = torch.from_numpy(full.log_probs[row, tokens]).log_softmax(0)
        np.testing.assert_allclose(listed.log_probs[row, columns], renormalised, atol=1e-5)


@pytest.mark.parametrize("kind", ["lstm", "transformer"])
def test_a_search_with_a_shortlist_is_the_same_alone_and_in_a_batch(kind):
    decoder = NetworkDecoder(network_with_shortlist(kind=kind, heads=2))
    sources = [source for source, _ in random_pairs(10, n_words=N_OUTPUTS)]
    together = best_tokens(decoder, sources)
    assert max(map(max, together)) > COMMON_TOKENS + 100
    assert together == [best_tokens(decoder, [source])[0] for source in sources]
    assert together != best_tokens(decoder, sources, shortlist=False)
