from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from large_vocabulary import N_OUTPUTS, best_tokens, network_with_shortlist, translator_for
from support import random_pairs

from seq2seq.extras.exporting.graphs import write_graphs
from seq2seq.extras.exporting.runtime import OnnxDecoder
from seq2seq.translation.torch_decoder import NetworkDecoder


@pytest.mark.parametrize("kind", ["lstm", "transformer"])
def test_an_exported_model_with_a_shortlist_searches_and_scores_as_pytorch_does(kind):
    model = network_with_shortlist(kind=kind, heads=2)
    write_graphs(model, Path())
    original = NetworkDecoder(model)
    exported = OnnxDecoder(Path(), model.shape)
    pairs = random_pairs(10, n_words=N_OUTPUTS)
    sources = [source for source, _ in pairs]
    for shortlist in (True, False):
        expected = best_tokens(original, sources, shortlist=shortlist)
        assert best_tokens(exported, sources, shortlist=shortlist) == expected
    scores = [
        np.concatenate(translator_for(decoder).score(pairs)) for decoder in (original, exported)
    ]
    np.testing.assert_allclose(*scores, atol=1e-4)


def test_a_single_batch_is_shared_among_the_threads():
    model = network_with_shortlist()
    write_graphs(model, Path())
    sources = [source for source, _ in random_pairs(21, n_words=N_OUTPUTS)]
    expected = best_tokens(OnnxDecoder(Path(), model.shape), sources)
    decoder = OnnxDecoder(Path(), model.shape, threads=2)
    with mock.patch.object(decoder, "start", wraps=decoder.start) as start:
        assert best_tokens(decoder, sources) == expected
    assert sorted(len(call.args[0]) for call in start.call_args_list) == [10, 11]
