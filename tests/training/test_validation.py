"""The dev loss and scores, and the choice of the best model by them."""

import numpy as np
import pytest
import sacrebleu
import torch
from support import (
    SAMPLE,
    SIZES_64,
    SMALL,
    before_each_update,
    forced,
    last_checkpoint,
    log_probs_of,
    train_core,
)

from seq2seq.corpus.collate import collate_fn
from seq2seq.corpus.inputs import Corpus
from seq2seq.errors import DataError
from seq2seq.evaluation.scoring import Criterion
from seq2seq.settings.schema import Config, SearchConfig
from seq2seq.text.lang import UNK
from seq2seq.training import validation
from seq2seq.training.progress import DevScore, Progress
from seq2seq.training.validation import Validator
from seq2seq.translation.torch_decoder import NetworkDecoder
from seq2seq.translation.trained_model import Model
from seq2seq.translation.translator import PlainTranslator


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A model that has learnt most of the sample."""
    words = [*SIZES_64, "device=cpu", "train.max_steps=250", "train.lr=0.012"]
    return Model.load(train_core(*words, run=tmp_path_factory.mktemp("validated") / "run"))


def validate(model, dev):
    score = Validator(model, [dev], Config()).validate()
    model.network.eval()
    return score


def encoded(model, pairs):
    vocabulary = model.description.vocabulary()
    return [
        (
            vocabulary.encode(source),
            [token if token < vocabulary.n_outputs else UNK for token in vocabulary.encode(target)],
        )
        for source, target in pairs
    ]


def stepwise_loss(model, pairs):
    """The mean loss per token of `pairs`, decoded one token at a time as in a search."""
    return -np.concatenate(forced([model.network.eval()], encoded(model, pairs))).mean()


def greedy_bleu(model, sources, references):
    description = model.description
    decoder = NetworkDecoder(model.network.eval())
    translator = PlainTranslator(decoder, description.vocabulary(), description.max_length)
    # One sentence at a time, so that batching plays no part.
    found = [translator.translate([text], SearchConfig(beam_size=1))[0] for text in sources]
    return sacrebleu.corpus_bleu(found, [references]).score


def test_validation_gives_torchs_cross_entropy_and_sacrebleus_score(model):
    dev = [(source, target.replace("est", "fut")) for source, target in SAMPLE[:40]]
    score = validate(model, dev)
    losses = []
    for source, target in encoded(model, dev):
        logits = log_probs_of(model.network, collate_fn([(source, target)]))
        tokens = torch.tensor(target)
        losses += torch.nn.functional.cross_entropy(logits, tokens, reduction="none").tolist()
    assert score.loss == pytest.approx(np.mean(losses), rel=1e-4)
    assert score.scores["bleu"] == pytest.approx(greedy_bleu(model, *zip(*dev, strict=True)))
    assert 20 < score.scores["bleu"] < 95


@pytest.mark.parametrize("max_logits", [validation.MAX_CPU_LOGITS, 100_000])
def test_the_loss_equals_the_stepwise_score_in_one_batch_or_many(model, monkeypatch, max_logits):
    monkeypatch.setattr(validation, "MAX_CPU_LOGITS", max_logits)
    # The last target has tokens that only the source side of the corpus has.
    dev = [*SAMPLE[:40], (SAMPLE[0][0], "Where is the station?")]
    assert UNK in encoded(model, dev)[-1][1]
    assert validate(model, dev).loss == pytest.approx(stepwise_loss(model, dev), rel=1e-4)


def test_validation_is_without_dropout_and_leaves_the_network_training():
    model = Model.load(train_core(*SMALL, "train.max_steps=1", "model.dropout=0.5"))
    model.network.train()
    loss = Validator(model, [SAMPLE[:10]], Config()).validate().loss
    assert model.network.training
    assert loss == pytest.approx(stepwise_loss(model, SAMPLE[:10]), rel=1e-4)


@pytest.mark.parametrize("blank", ["", "  "])
def test_blank_dev_lines_are_scored_like_any_others(model, blank):
    dev = [(blank, "Oui."), *SAMPLE[:10], (blank, blank)]
    score = validate(model, dev)
    assert score.loss == pytest.approx(stepwise_loss(model, dev), rel=1e-4)
    # A blank source has a blank translation, and a pair with a blank reference is not scored.
    sources, references = zip(*dev[:-1], strict=True)
    assert score.scores["bleu"] == pytest.approx(greedy_bleu(model, sources, references))
    assert 0 < score.scores["bleu"] < validate(model, SAMPLE[:10]).scores["bleu"]


def test_a_dev_pair_far_over_max_length_counts_in_the_loss(model, caplog):
    long = tuple(" ".join(side) for side in zip(*SAMPLE[:60], strict=True))
    assert len(encoded(model, [long])[0][0]) > 4 * model.description.max_length
    dev = [*SAMPLE[:5], long]
    assert validate(model, dev).loss == pytest.approx(stepwise_loss(model, dev), rel=1e-3)
    assert "leaves out" not in caplog.text


def test_a_pair_too_long_to_score_is_translated_but_left_out_of_the_loss(model, caplog):
    long = (" ".join(source for source, _ in SAMPLE[:700]), "Oui.")
    with_long, without = validate(model, [*SAMPLE[:5], long]), validate(model, SAMPLE[:5])
    assert "leaves out 1 of the dev pairs" in caplog.text
    assert with_long.loss == without.loss
    assert with_long.scores["bleu"] < without.scores["bleu"] / 2  # its translation is far too long
    with pytest.raises(DataError, match="Every dev pair is over"):
        validate(model, [long])


@pytest.mark.parametrize(
    ("metric", "best_step"), [("bleu", 1), ("auto", 2), ("chrf", 2), ("wer", 3), ("loss", 4)]
)
def test_train_metric_picks_the_best_model(metric, best_step, monkeypatch):
    rows = iter([(2, 20, 90, 3.0), (1, 25, 95, 2.9), (0, 10, 80, 2.8), (0, 15, 85, 2.0)])

    def scripted(_):
        bleu, chrf, wer, loss = next(rows)
        return DevScore({"bleu": bleu, "chrf": chrf, "wer": wer}, loss, 0.0)

    monkeypatch.setattr(Validator, "validate", scripted)
    words = [*SMALL, "train.max_steps=4", "train.validate_every=1", f"train.metric={metric}"]
    assert last_checkpoint(train_core(*words)).progress.best["step"] == best_step


def test_auto_goes_by_bleu_once_that_means_something():
    merit = Criterion("auto").merit
    assert merit({"bleu": 31, "chrf": 50}) > merit({"bleu": 30, "chrf": 60})
    assert merit({"bleu": 5}) > merit({"bleu": 4.9, "chrf": 60}) > merit({"bleu": 4.95, "chrf": 59})


@pytest.mark.parametrize(
    ("metric", "score", "later_wins"), [("bleu", 100, True), ("wer", 0, True), ("bleu", 99, False)]
)
def test_of_two_perfect_models_the_later_is_kept_without_renewing_patience(
    metric, score, later_wins
):
    progress = Progress()
    is_best = [
        progress.record(DevScore({metric: score}, loss, 0.0, "13a"), Criterion(metric))
        for loss in (0.07, 0.1)
    ]
    assert is_best == [True, later_wins] and progress.stale == 1


def test_validations_with_different_tokenisers_are_compared_by_their_loss():
    progress = Progress()
    validations = [
        (30, 3.0, "char"),
        (18, 2.0, "ja-mecab"),
        (40, 2.5, "char"),
        (19, 2.1, "ja-mecab"),
    ]
    is_best = [
        progress.record(DevScore({"bleu": bleu}, loss, 0.0, tokenize), Criterion("bleu"))
        for bleu, loss, tokenize in validations
    ]
    assert is_best == [True, True, False, True]


def test_a_missing_mecab_is_announced_before_training(monkeypatch, caplog):
    monkeypatch.setattr("seq2seq.evaluation.scoring.find_spec", lambda name: None)
    pairs = [(f"I have {n} cats.", f"猫を{n}匹かっています。") for n in range(60)]
    logs = []
    before_each_update(monkeypatch, lambda *_: logs.append(caplog.text))
    run = train_core(*SMALL, "train.max_steps=1", pairs=Corpus.of_pairs(pairs, ("en", "ja")))
    assert 'pip install "sacrebleu[ja]"' in logs[0]
    assert last_checkpoint(run).progress.best["tokenize"] == "char"
