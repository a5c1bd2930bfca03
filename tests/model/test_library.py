"""The model as a library class, and the check that it decodes as it trains."""

import pytest
import torch
from support import SAMPLE, SMALL, forced, log_probs_of, network, random_pairs, train_core

from seq2seq import PAD, Attention, Decoder, Encoder, Lang, Seq2Seq, Seq2SeqError, collate_fn
from seq2seq.model.attention import ATTENTIONS
from seq2seq.model.consistency import check_architecture
from seq2seq.translation.trained_model import Model

pytestmark = pytest.mark.quick


@pytest.fixture
def lang():
    lang = Lang("en-fr")
    for pair in SAMPLE[:200]:
        for side in pair:
            lang.add_sentence(side)
    return lang


@pytest.fixture
def attentions():
    class Cumulative(Attention, name="cumulative"):
        """Looks at earlier positions without a state, through a weight that starts at zero."""

        def __init__(self, shape):
            super().__init__(shape)
            self.weight = torch.nn.Parameter(torch.zeros(()))

        def scores(self, queries, keys):
            scores = queries @ keys.mT
            return scores - self.weight * (scores.cumsum(dim=2) - scores)

    class Stateful(Attention, name="stateful"):
        def initial_state(self, keys):
            return keys.new_zeros(keys.shape[:3])[:, :, None]

        def scores(self, queries, keys, state):
            return queries @ keys.mT - 3 * state

        def next_state(self, state, queries, weights):
            return state + weights

    yield
    del ATTENTIONS["cumulative"], ATTENTIONS["stateful"]


def test_calling_the_model_gives_logits_for_each_target_position(lang):
    model = Seq2Seq(lang, hidden_size=32).eval()
    pairs = [tuple(map(lang.encode, pair)) for pair in SAMPLE[:5]]
    batch = collate_fn(pairs)
    logits = model(batch)
    assert logits.shape == (*batch.target.shape, lang.n_words)
    assert not logits[batch.target == PAD].any()
    found = logits.log_softmax(2).gather(2, batch.target[:, :, None])[batch.restore, :, 0]
    for row, expected in zip(found, forced([model], pairs), strict=True):
        torch.testing.assert_close(row[: len(expected)], torch.from_numpy(expected))


def test_it_is_the_class_that_training_trains_and_has_the_same_weights(lang):
    trained = Model.load(train_core(*SMALL, "train.max_steps=1", pairs=SAMPLE[:200])).network
    model = Seq2Seq(lang, SAMPLE[:200])
    assert type(trained) is Seq2Seq and model.state_dict().keys() == trained.state_dict().keys()
    assert model.lexicon.targets[lang.word2int["yesterday"], 0] == lang.word2int["hier"]
    assert Seq2Seq(lang).lexicon is None


def test_the_tutorials_arguments_get_our_errors(lang):
    encoded = [tuple(map(lang.encode, pair)) for pair in SAMPLE[:5]]
    for arguments in ((lang, lang), (lang, encoded), (Encoder(), Decoder())):
        with pytest.raises(Seq2SeqError, match="one Lang for both sides"):
            Seq2Seq(*arguments)
    with pytest.raises(Seq2SeqError, match="has no words"):
        Seq2Seq(Lang("empty"), SAMPLE[:5])
    with pytest.raises(Seq2SeqError, match=r"Lang\.encode"):
        collate_fn(SAMPLE[:5])


def test_the_parts_can_be_built_alone():
    assert Encoder(encoder_size=20, encoder_layers=2).lstms[1].hidden_size == 10
    assert Decoder(attention="none").attention is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hiden_size": 8}, "model.hidden_size"),
        ({"encoder_size": 7}, "must be even"),
        ({"dropout": 2}, "from 0 to"),
        ({"kind": "transformer"}, "do not describe an LSTM"),
    ],
)
def test_wrong_settings_get_our_errors(lang, settings, message):
    with pytest.raises(Seq2SeqError, match=message):
        Seq2Seq(lang, **settings)


def test_an_attention_that_looks_at_earlier_positions_stops_training(attentions):
    with pytest.raises(Seq2SeqError, match=r"'cumulative' gives other results .* initial_state"):
        train_core(*SMALL, "model.attention=cumulative", pairs=SAMPLE[:100])


@pytest.mark.parametrize("shape", [{}, {"heads": 2, "input_feeding": True}, {"coverage": False}])
@torch.no_grad()
def test_an_attention_with_a_state_decodes_as_it_trains(attentions, shape, monkeypatch):
    model, pairs = network(attention="stateful", **shape), random_pairs(6)
    check_architecture(model.shape)
    batch = collate_fn(pairs)
    in_training = log_probs_of(model, batch).gather(1, batch.target_tokens[:, None]).sum()
    assert sum(map(sum, forced([model], pairs))) == pytest.approx(float(in_training), rel=1e-4)
    monkeypatch.setattr(ATTENTIONS["stateful"], "next_state", lambda _, state, *__: state)
    assert sum(map(sum, forced([model], pairs))) != pytest.approx(float(in_training), rel=1e-4)
