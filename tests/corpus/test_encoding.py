from collections import Counter

import pytest
from in_memory_corpora import prepare_with_sets
from support import SAMPLE


def test_the_vocabulary_comes_from_training_alone_with_target_tokens_first():
    data = prepare_with_sets(SAMPLE[:300], dev=[("Zürich ☃", "Zürich ☃ !")])
    lang = data.vocabulary.lang
    assert "☃" not in lang.word2int
    assert lang.decode(lang.encode("Zürich ☃")) == "Zürich ☃"
    assert data.report.vocabulary.dev_coverage["source"] < 0.8
    targets = {int(token) for n in range(len(data.train)) for token in data.train[n][1]}
    assert targets | {0, 2, 3} == set(range(data.vocabulary.n_outputs))


@pytest.mark.parametrize("tokenizer", ["subword", "word", "char"])
def test_stored_ids_and_counts_are_those_of_the_plain_encoder(tokenizer):
    pairs = [*SAMPLE[:200], ('"A ▁ (b)?"', "語 é ! c'est")]
    settings = ["max_length=200", f"tokenizer.kind={tokenizer}", "tokenizer.min_count=1"]
    data = prepare_with_sets(pairs, *settings)
    lang = data.vocabulary.lang
    stored = [side.tolist() for n in range(len(data.train)) for side in data.train[n]]
    assert stored == [lang.encode(side) for pair in pairs for side in pair]
    tokens = [token for pair in pairs for side in pair for token in lang.tokenizer.split(side)]
    assert +Counter(lang.word2count) == Counter(tokens)
