"""The optimiser of embeddings: sparse updates, weight decay, and learning through affixes."""

import pytest
import torch

from seq2seq.text.lang import Lang
from seq2seq.text.tokenizers import SpaceTokenizer
from seq2seq.training.embedding_optimizer import (
    DENSE_UPDATE_INTERVAL,
    NO_AFFIX,
    EmbeddingOptimizer,
    affix_ids,
)

pytestmark = pytest.mark.quick

LANG = Lang("fi", SpaceTokenizer())
LANG.add_sentence("talossa talossani autossa Autolla kirje yö")
AFFIXES = affix_ids(LANG)
START = torch.randn(LANG.n_words, 4, generator=torch.Generator().manual_seed(0))
LR = 0.1


def train(batches, sparse=True, weight_decay=0.0, affix_lr_scale=0.0):
    """Each batch has ids, and the gradient of their rows."""
    embeddings = torch.nn.Parameter(START.clone())
    optimizer = EmbeddingOptimizer([embeddings], weight_decay, AFFIXES, affix_lr_scale)
    for number, (ids, gradient) in enumerate(batches):
        optimizer.zero_grad()
        (torch.nn.functional.embedding(ids, embeddings, sparse=sparse) * gradient).sum().backward()
        optimizer.found_inf = gradient.isnan().any().float()
        optimizer.param_groups[0].update(lr=LR, step=number)
        optimizer.step()
    return embeddings.detach()


def only(word, steps=DENSE_UPDATE_INTERVAL):
    return [(torch.tensor(LANG.ids([word])), torch.ones(1, 4))] * steps


def shared_affixes(first, second):
    one, other = (set(AFFIXES[index].tolist()) for index in LANG.ids([first, second]))
    return len(one & other - {NO_AFFIX})


def test_tokens_share_the_affixes_that_they_have_in_common():
    assert shared_affixes("talossa", "autossa") == 3  # -a, -sa and -ssa
    assert shared_affixes("talossa", "talossani") == 2  # the first letter and the stem
    assert shared_affixes("autossa", "Autolla") == 1  # -a; a capital is another first letter
    assert shared_affixes("kirje", "kirje") == 0


def test_sparse_and_dense_gradients_give_the_same_update():
    torch.manual_seed(0)
    batches = [(torch.randint(8, (5,)), torch.randn(5, 4)) for _ in range(20)]
    sparse, dense = (train(batches, is_sparse, 0.1, 0.5) for is_sparse in (True, False))
    torch.testing.assert_close(sparse, dense)


def test_a_constant_gradient_moves_its_row_by_the_rate_and_no_other_row():
    expected = START.clone()
    expected[LANG.word2int["talossa"]] -= DENSE_UPDATE_INTERVAL * LR
    torch.testing.assert_close(train(only("talossa")), expected)


def test_an_unseen_token_moves_once_for_each_affix_that_it_shares_with_a_seen_one():
    moved = START - train(only("talossa"), affix_lr_scale=0.5)
    for word, count in {"autossa": 3, "talossani": 2, "Autolla": 1, "kirje": 0}.items():
        expected = torch.full((4,), count * 0.5 * LR)
        torch.testing.assert_close(moved[LANG.word2int[word]], expected)


def test_an_unseen_token_decays_as_under_adamw():
    steps = 2 * DENSE_UPDATE_INTERVAL
    row = torch.nn.Parameter(START[-1].clone())
    row.grad = torch.zeros(4)
    adamw = torch.optim.AdamW([row], lr=LR, weight_decay=0.3)
    for _ in range(steps):
        adamw.step()
    torch.testing.assert_close(train(only("talossa", steps), weight_decay=0.3)[-1], row.detach())


def test_a_skipped_update_changes_nothing_even_when_a_dense_update_is_due():
    before = only("talossa", DENSE_UPDATE_INTERVAL - 1)
    skipped = (before[0][0], torch.full((1, 4), torch.nan))
    assert torch.equal(train([*before, skipped], True, 0.3, 0.5), train(before, True, 0.3, 0.5))
