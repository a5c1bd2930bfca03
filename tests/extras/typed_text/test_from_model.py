"""`Translator.from_model`: searching with a network that is in memory."""

import pytest
import torch
from support import SAMPLE
from torch import nn

from seq2seq import Lang, Seq2Seq, Seq2SeqError, Translator

pytestmark = pytest.mark.quick

SOURCES = [source for source, _ in SAMPLE[:6]]


@pytest.fixture
def lang():
    lang = Lang("en-fr")
    for pair in SAMPLE[:20]:
        for side in pair:
            lang.add_sentence(side)
    return lang


class Wrapped(nn.Module):
    """A network that has nothing but `forward`."""

    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, batch):
        return self.inner(batch)


def test_any_module_that_gives_logits_is_searched_as_ours_is(lang):
    torch.manual_seed(0)
    model = Seq2Seq(lang, hidden_size=16, dropout=0.5)
    model.embeddings[0].data *= 10
    model.output_bias.data[3] = -100  # only attention could replace UNK
    ours, other = (Translator.from_model(m, lang, max_length=20) for m in (model, Wrapped(model)))
    assert ours.translate(SOURCES, beam_size=3) == other.translate(SOURCES, beam_size=3)
    assert ours.score(SAMPLE[:6]) == pytest.approx(other.score(SAMPLE[:6]), abs=1e-3)
    assert model.training and ours.network is model


def test_mistakes_get_our_errors(lang):
    model = Seq2Seq(lang)
    with pytest.raises(Seq2SeqError, match=r"Give an nn\.Module"):
        Translator.from_model(lang, lang)
    lang.add_word("zebra")
    with pytest.raises(Seq2SeqError, match="add no words to that afterwards"):
        Translator.from_model(model, lang)
    with pytest.raises(Seq2SeqError, match="needs logits of the shape"):
        Translator.from_model(Wrapped(model), lang)
    with pytest.raises(Seq2SeqError, match="takes the model first"):
        Translator.from_model(lang, model)


def test_a_network_that_sees_the_token_that_it_predicts_is_refused(lang):
    class Unshifted(Wrapped):
        def forward(self, batch):
            return self.inner(batch.target)

    with pytest.raises(Seq2SeqError, match="target shifted right"):
        Translator.from_model(Unshifted(nn.Embedding(lang.n_words, lang.n_words)), lang)


def test_each_part_translates_in_eval_mode_and_gets_its_mode_back(lang):
    model = Seq2Seq(lang, hidden_size=16, dropout=0.5).eval()
    translator = Translator.from_model(model, lang)
    expected = translator.score(SAMPLE[:6])
    model.decoder.train()
    assert translator.score(SAMPLE[:6]) == expected
    assert model.decoder.dropout.training and not model.encoder.dropout.training
