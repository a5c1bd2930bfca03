"""Coverage: aligning written tokens to the source, and turning attention away from what is done."""

import pytest
import torch
from support import SMALL, network, train_core

from seq2seq import Seq2SeqError, collate_fn
from seq2seq.model.grid import Grid
from seq2seq.text.lang import EOS, SOS
from seq2seq.translation.trained_model import Model

SOURCE = [4, 5, 6, EOS]


@torch.no_grad()
def after_writing(tokens):
    """The coverage and the attention of an untrained model, whose lexicon has 4 → 14 and 5 → 15."""
    model = network()
    model.lexicon.fill({4: [(14, 0.9)], 5: [(15, 0.9)]})
    for parameter in model.decoder.coverage.parameters():
        parameter.zero_()
    model.decoder.attention.key.weight.zero_()  # so that only coverage moves attention
    batch = collate_fn([(SOURCE, [EOS])])
    state = model.start(batch.packed_source, batch.source)
    for token in [SOS, *tokens]:
        grid = Grid.one_row_each(batch.source)
        _, attention, state = model.step(torch.tensor([token]), state, grid)
    return state.decoder.coverage[0], attention[0]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("written", "covered"),
    [([], []), ([14], [4]), ([15, 14], [4, 5]), ([6], [6]), ([9], []), ([15, 9, 6], [5, 6])],
)
def test_a_translation_or_a_copy_covers_its_source_token(written, covered):
    coverage, _ = after_writing(written)
    assert coverage.round().tolist() == [float(token in covered) for token in SOURCE]


@pytest.mark.quick
@pytest.mark.parametrize(("written", "attended"), [([], 4), ([14], 5), ([15], 4), ([15, 14], 6)])
def test_attention_starts_out_preferring_the_first_untranslated_token(written, attended):
    _, attention = after_writing(written)
    assert SOURCE[attention.argmax()] == attended


@pytest.mark.parametrize(
    ("setting", "expected"),
    [("model.kind=lstm", True), ("model.coverage=false", False), ("model.kind=transformer", False)],
)
def test_an_lstm_has_coverage_unless_it_is_turned_off(setting, expected):
    network = Model.load(train_core(*SMALL, setting, "train.max_steps=1")).network
    assert any("coverage" in name for name in network.state_dict()) == expected


@pytest.mark.parametrize("setting", ["model.kind=transformer", "model.attention=none"])
def test_coverage_is_refused_where_it_cannot_apply(setting):
    with pytest.raises(Seq2SeqError, match=r"model\.coverage=true needs an LSTM with attention"):
        train_core(*SMALL, setting, "model.coverage=true")
