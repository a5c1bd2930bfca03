"""Training with a teacher-forcing ratio below 1."""

import pytest
import torch
from support import (
    network,
    random_pairs,
)

from seq2seq.corpus.collate import collate_fn
from seq2seq.model.grid import Grid
from seq2seq.model.loss import batch_loss
from seq2seq.text.lang import SOS


@pytest.mark.parametrize("ratio", [1.0, 0.3, 0.0])
def test_teacher_forcing_feeds_the_true_token_or_else_the_models_guess(ratio):
    model, batch = network(200), collate_fn(random_pairs(150, n_words=200))
    fed, embed = [], model.embed_target
    model.embed_target = lambda ids: fed.append(ids) or embed(ids)
    outputs = batch_loss(
        model, batch, teacher_forcing=ratio, criterion=lambda _, decoded, *rest: decoded.outputs
    )
    tokens = torch.cat(fed, dim=1)
    everywhere = Grid(torch.arange(tokens.numel()), *tokens.shape, is_padded=True)
    at_once, _ = model.decode(tokens, model.start(batch.packed_source, batch.source), everywhere)
    torch.testing.assert_close(outputs, at_once.outputs[batch.target_slots])
    guesses = (
        model.output_layer(batch.source, everywhere).logits(at_once).argmax(dim=1).view_as(tokens)
    )
    is_true = tokens[:, 1:] == batch.target[:, :-1]
    assert (tokens[:, 0] == SOS).all() and (is_true | (tokens[:, 1:] == guesses[:, :-1])).all()
    assert float(is_true.float().mean()) == pytest.approx(ratio, abs=0.05)
