"""A network with a lexicon and a shortlist for each of several directions."""

import pytest
import torch
from support import network, random_pairs, random_translations

from seq2seq.corpus.collate import collate_fn
from seq2seq.model.architecture import COMMON_TOKENS
from seq2seq.model.resizing import parameters_for, with_directions, with_more_tokens
from seq2seq.text.lang import PAD, UNK, Lang
from seq2seq.text.tokenizers import SubwordTokenizer
from seq2seq.training.runtime.cuda_graphs import StaticBatch
from seq2seq.translation.torch_decoder import NetworkDecoder

TAGS = [17, 18, 19]
TRANSFORMER = {"kind": "transformer", "coverage": False}


def with_three_directions(**shape):
    model = network(n_directions=3, **shape)
    for direction, tag in enumerate(TAGS):
        model.lexicon.fill(random_translations(model.shape, direction), direction, [tag])
    return model


@pytest.mark.parametrize("shape", [{}, {"fast": False}, TRANSFORMER])
def test_each_row_of_a_mixed_batch_uses_the_lexicon_of_its_tag(shape):
    model = with_three_directions(**shape)
    pairs = [([TAGS[n % 3], *source], target) for n, (source, target) in enumerate(random_pairs(9))]
    batch = collate_fn(pairs)
    logits = model(batch)[batch.restore]
    for row, pair in enumerate(pairs):
        alone = network(**shape)  # the same parameters, with only the lexicon of this row
        alone.load_state_dict(dict(model.named_parameters()), strict=False)
        alone.lexicon.fill(random_translations(model.shape, row % 3))
        expected = alone(collate_fn([pair]))[0]
        assert torch.allclose(logits[row, : len(expected)], expected, atol=1e-4)


def test_a_batch_of_fixed_shape_gives_the_same_logits():
    model = with_three_directions()
    batch = collate_fn([([TAGS[n % 3], *s], t) for n, (s, t) in enumerate(random_pairs(5))])
    static = StaticBatch(StaticBatch.shape_for(batch), torch.device("cpu"))
    static.fill(batch)
    rows, length = batch.target.shape
    is_real = batch.target != PAD
    padded = model(static.view(batch))[:rows, :length]
    assert torch.allclose(padded[is_real], model(batch)[is_real], atol=1e-4)


def test_dropping_directions_or_adding_tokens_changes_no_other_result():
    model = with_three_directions()
    batch = collate_fn([([TAGS[n % 2 * 2], *s], t) for n, (s, t) in enumerate(random_pairs(6))])
    fewer, grown = network(n_directions=2), network(25, n_outputs=20, n_directions=3)
    fewer.load_state_dict(with_directions(model.state_dict(), [2, 0]))
    grown.load_state_dict(with_more_tokens(model.state_dict(), 25))
    for other in (fewer, grown):
        assert torch.allclose(other(batch), model(batch), atol=1e-5)


def test_a_shortlist_offers_no_token_that_only_another_direction_writes():
    size = 3 * COMMON_TOKENS
    model = network(size + 2, n_outputs=size, n_directions=2)
    own = [range(4, 500), range(500, size)]  # the first has too few tokens to fill its list
    counts = torch.zeros(2, size)
    for direction, tokens in enumerate(own):
        counts[direction, tokens] = 1 + torch.rand(len(tokens))
    model.lexicon.choose_common(counts)
    for direction, tokens in enumerate(own):
        model.lexicon.fill({size - 1: [(tokens[-2], 0.9)]}, direction, [size + direction])
    for direction, tokens in enumerate(own):
        state = NetworkDecoder(model).start([[size + direction, size - 1, 1]], shortlist=True)
        offered = set(state.column_tokens[0].tolist()) - {0, 1, 2, 3, size - 1}
        assert tokens[-2] in offered and offered <= set(tokens)
        assert len(offered) >= min(len(tokens), COMMON_TOKENS - 5)


def test_a_token_keeps_its_embedding_and_a_new_one_starts_from_its_old_pieces():
    def lang_of(tokenizer, tokens):
        lang = Lang("test", tokenizer)
        for token in tokens:
            lang.add_word(token)
        return lang

    tokenizer = SubwordTokenizer.learn(["ab ab ab cd cd cd"], 400)
    old = lang_of(tokenizer, tokenizer.inventory())
    new = lang_of(tokenizer, ["▁cd", "▁abcd", "dc"])
    rows = torch.randn(old.n_words, 8)
    before = {"embeddings.0": rows, "output_bias": torch.randn(old.n_words), "other": rows[0]}
    after = parameters_for(before, old, new)
    spellings = [["▁cd"], tokenizer.split("abcd"), ["d", "c"]]
    expected = [rows[old.ids(pieces)].mean(dim=0) for pieces in spellings]
    assert torch.allclose(after["embeddings.0"], torch.stack([*rows[: UNK + 1], *expected]))
    assert after["output_bias"][UNK + 1] == before["output_bias"][old.word2int["▁cd"]]
    assert after["other"] is before["other"]
