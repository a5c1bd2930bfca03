import random
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import sacrebleu
import torch
from support import (
    ROOT,
    SAMPLE,
    SIZES_64,
    SMALL,
    TINY,
    before_each_update,
    last_checkpoint,
    log_probs_of,
    metrics,
    network,
    same_weights,
    weights,
    write_tsv,
)

import seq2seq
from seq2seq import Seq2SeqError, Translator, cores
from seq2seq.errors import StorageError
from seq2seq.evaluation.scoring import Criterion
from seq2seq.runs import Run
from seq2seq.settings.checking import updated
from seq2seq.settings.schema import Config, TrainConfig
from seq2seq.text.lang import UNK
from seq2seq.text.lexicon import Lexicon
from seq2seq.training import defaults
from seq2seq.training.progress import DevScore, Progress
from seq2seq.training.schedule import Schedule
from seq2seq.training.validation import Validator
from seq2seq.translation.trained_model import Model

SHIPPED = [f"{path.parent.name}={path.stem}" for path in sorted(ROOT.glob("configs/*/*.yaml"))]


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_a_tiny_model_learns_to_reverse_sequences_that_it_has_not_seen(cell):
    dice = random.Random(0)
    lines = {" ".join(dice.choices("abcdefgh", k=dice.randint(3, 6))) for _ in range(2500)}
    write_tsv("a.tsv", [(line, line[::-1]) for line in sorted(lines)])
    sizes = [f"model.{name}_size=32" for name in ("embedding", "hidden", "encoder")]
    budget = ["train.max_steps=350", "train.lr=0.015", "model.dropout=0", f"model.cell={cell}"]
    run = seq2seq.train("data.train=a.tsv", "tokenizer=word", "device=cpu", *sizes, *budget).run
    unseen = (run / "data/test.source").read_text().splitlines()
    found = Translator.load(run).translate(unseen)
    assert np.mean([a == b[::-1] for a, b in zip(found, unseen, strict=True)]) > 0.9


@pytest.mark.parametrize("choice", SHIPPED)
def test_every_shipped_config_trains_a_step(choice):
    write_tsv("a.tsv", SAMPLE[:40])
    data = [
        "data.train=a.tsv",
        "data.dev=null",
        "data.test=null",
        "data.dev_size=1",
        "data.test_size=1",
    ]
    brief = ["train.max_steps=1", "train.batch_tokens=60", "search.beam_size=1", "max_length=40"]
    sizes = [] if choice.startswith("model") else SMALL[:4]
    result = seq2seq.train(choice, *data, *brief, *sizes)
    assert result.scores["training"]["step"] == 1
    assert ("ascii" in str(result.scores["notes"])) == (
        choice in ("normalize=ascii", "experiment=tutorial")
    )


def test_the_run_folder_is_complete_and_its_config_repeats_it(unbroken, cli):
    names = {path.name for path in unbroken.iterdir()}
    assert names >= {"config.yaml", "data", "model", "metrics.jsonl", "scores.json", "report.html"}
    assert len(list(unbroken.glob("checkpoints/*"))) <= 2
    assert "smoke check" in cli("train", "--config", unbroken / "config.yaml", "run=again").out
    cli("train", "--config", unbroken / "config.yaml", "run=other", "seed=2")
    assert same_weights(unbroken, "again") and not same_weights(unbroken, "other")


def test_the_best_model_is_kept_and_patience_stops_the_run(monkeypatch, caplog):
    scores, seen = iter([(5, 3.0), (9, 2.0), (8, 2.1), (7, 2.2)]), []

    def scripted(validator):
        seen.append(validator.model.network.output_bias.detach().clone())
        bleu, loss = next(scores)
        return DevScore({"bleu": bleu}, loss, 0.0)

    monkeypatch.setattr(Validator, "validate", scripted)
    result = seq2seq.train(
        *SMALL, "train.max_steps=99", "train.validate_every=2", "train.patience=2"
    )
    assert (result.dev_bleu, result.scores["training"]["step"]) == (9, 8)
    assert torch.equal(last_checkpoint(result.run).tensors["best/output_bias"], seen[1])
    assert torch.equal(Translator.load(result.run).network.output_bias, seen[1])
    assert "Stopping early at step 8, with 8% of the budget used" in caplog.text
    assert "improved in 2 validations" in caplog.text


def test_a_failure_in_the_report_keeps_the_scores(cli, monkeypatch):
    def fail(*_):
        raise StorageError("The disk is full.")

    cli("train", *SMALL, "train.max_steps=1", "run=r")
    with monkeypatch.context() as patch:
        patch.setattr("seq2seq.extras.reports.charts.as_html", fail)
        done = cli("train", "run=r", "train.max_steps=2")
    scores = Run(Path("r")).read_scores()
    assert scores["training"]["step"] == 2 and f"BLEU {scores['bleu']:.2f}" in done.out
    assert "report could not be written: The disk is full." in done.err
    assert not Path("r/report.html").exists() and "seq2seq report run=r" in done.out
    assert cli("report", "run=r").out == f"{Path('r/report.html')}\n"


def test_a_missing_mecab_is_announced_before_training(monkeypatch, caplog):
    monkeypatch.setattr("seq2seq.evaluation.scoring.find_spec", lambda name: None)
    write_tsv("a.tsv", [(f"I have {n} cats.", f"猫を{n}匹かっています。") for n in range(60)])
    logs = []
    before_each_update(monkeypatch, lambda *_: logs.append(caplog.text))
    result = seq2seq.train(*SMALL, "data.train=a.tsv", "data.target=ja", "train.max_steps=1")
    assert 'pip install "sacrebleu[ja]"' in logs[0] and result.scores["dev"]["tokenize"] == "char"


def test_validations_with_unlike_tokenisers_are_compared_by_their_loss():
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


@pytest.mark.parametrize(
    ("budget", "half"),
    [("max_steps", {}), ("max_epochs", {"epochs": 50}), ("max_minutes", {"seconds": 3000})],
)
def test_the_rate_warms_up_and_decays_to_fit_any_budget(budget, half):
    schedule = Schedule(TrainConfig(lr=1.0, warmup_steps=10, **{budget: 100}), 4)
    assert schedule.learning_rate(Progress()) == pytest.approx(0.1, abs=1e-3)
    assert schedule.learning_rate(Progress(step=50, **half)) == pytest.approx(0.5, abs=1e-3)
    assert schedule.learning_rate(Progress(step=100, epochs=100, seconds=6000)) == 0


def test_the_rate_holds_its_peak_for_the_share_asked():
    schedule = Schedule(TrainConfig(lr=1.0, hold=0.6, max_steps=100), 4)
    rates = [schedule.learning_rate(Progress(step=step)) for step in (10, 60, 80, 100)]
    assert rates == pytest.approx([1, 1, 0.5, 0])


def test_a_time_budget_leaves_room_for_the_last_validation():
    schedule = Schedule(TrainConfig(max_minutes=1), 1)
    assert schedule.spent(Progress(step=9, seconds=59)) == 1
    assert schedule.spent(Progress(step=9, seconds=55)) < 1
    assert schedule.spent(Progress(step=9, seconds=55, longest_validation=5)) == 1


def test_a_validation_that_is_quicker_than_guessed_is_not_repeated():
    schedule = Schedule(TrainConfig(max_minutes=1), 4)
    assert schedule.validations_due(Progress(seconds=14)) == 0
    assert schedule.validations_due(Progress(seconds=15)) == 1
    assert schedule.validations_due(Progress(seconds=15, longest_validation=0.1)) == 1
    assert schedule.validations_due(Progress(seconds=29, longest_validation=3)) == 1


def test_accumulated_batches_give_the_gradient_of_one_large_batch():
    common = [*SMALL, "train.max_steps=1", "model.dropout=0", "train.clip=1000"]
    large = seq2seq.train(*common, "train.batch_tokens=600").run
    small = seq2seq.train(*common, "train.batch_tokens=200", "train.accumulate=3").run
    torch.testing.assert_close(*(gradient(run) for run in (large, small)), atol=1e-7, rtol=1e-3)


def gradient(run):
    """After one step, Adam's first moment is a tenth of the gradient."""
    return {
        name: t for name, t in last_checkpoint(run).tensors.items() if name.startswith("exp_avg/")
    }


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_mixed_precision_follows_fp32(precision):
    common = [*SMALL, *SIZES_64, "train.max_steps=12", "train.batch_tokens=200"]
    mixed, plain = (seq2seq.train(*common, precision=p).run for p in (precision, "fp32"))
    assert metrics(mixed)[-1][2] == pytest.approx(metrics(plain)[-1][2], rel=0.05)
    assert not same_weights(mixed, plain)
    assert ("scaler" in last_checkpoint(mixed).tensors) == (precision == "fp16")


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_training_with_torchs_own_operations_agrees_with_fast_training(cell):
    words = [*SMALL, "train.max_steps=10", "train.log_every=1", "model.dropout=0"]
    words.append(f"model.cell={cell}")
    fast, plain = (seq2seq.train(*words, f"train.fast_paths={on}").run for on in (True, False))
    assert metrics(plain) == [
        (*line[:2], pytest.approx(line[2], rel=1e-3)) for line in metrics(fast)
    ]


def test_plain_training_works_in_mixed_precision_with_dropout():
    words = [*SMALL, "train.max_steps=12", "train.batch_tokens=200", "model.dropout=0.1"]
    plain = seq2seq.train(*words, "train.fast_paths=false", "precision=bf16").run
    assert metrics(plain)[-1][2] == pytest.approx(
        metrics(seq2seq.train(*words).run)[-1][2], rel=0.05
    )


def test_a_step_with_a_sampled_softmax_has_gradients_for_few_rows(monkeypatch):
    shares = []

    def note(step, trainer):
        if step:  # the gradient is that of the step before
            gradient = trainer.network.source_table.grad
            shares.append(len(gradient.values()) / len(gradient))

    before_each_update(monkeypatch, note)
    seq2seq.train(*SMALL, "train.max_steps=9", "train.sampled_softmax=0.1", "train.batch_tokens=30")
    assert len(shares) == 8 and max(shares) < 0.3


def test_validation_gives_torchs_cross_entropy_and_sacrebleus_score(trained):
    dev = [(source, target.replace("est", "fut")) for source, target in SAMPLE[:40]]
    model = Model.load(trained)
    score = Validator(model, dev, Config()).validate()

    network = model.network.eval()
    vocabulary = model.description.vocabulary
    losses = []
    for pair in dev:
        source, target = map(vocabulary.encode, pair)
        logits = log_probs_of(network, seq2seq.collate_fn([(source, target)]))
        tokens = torch.tensor([token if token < vocabulary.n_outputs else UNK for token in target])
        losses += torch.nn.functional.cross_entropy(logits, tokens, reduction="none").tolist()
    assert score.loss == pytest.approx(np.mean(losses), rel=1e-4)

    sources, references = zip(*dev, strict=True)
    greedy = Translator.load(trained).translate(sources, beam_size=1, protect=False)
    assert score.scores["bleu"] == pytest.approx(sacrebleu.corpus_bleu(greedy, [references]).score)
    assert 20 < score.scores["bleu"] < 95


def test_a_very_long_dev_pair_is_left_out_of_the_loss_with_a_warning(trained, caplog):
    model = Model.load(trained)
    long = (" ".join(source for source, _ in SAMPLE[:700]), "Oui.")
    with_long = Validator(model, [*SAMPLE[:5], long], Config()).validate()
    assert "leaves out 1 of the dev pairs" in caplog.text
    assert with_long.loss == Validator(model, SAMPLE[:5], Config()).validate().loss


def test_the_first_output_bias_is_the_frequency_of_each_token():
    model = network(6)
    model.initialize(torch.tensor([0, 500, 0, 0, 1500, 3000]))
    expected = [0, 0.1, 0, 0, 0.3, 0.6]
    assert model.output_bias.softmax(0).tolist() == pytest.approx(expected, abs=0.001)


def fitted(pairs, **settings):
    data = SimpleNamespace(
        train=SimpleNamespace(lengths=np.full((pairs, 2), 15, dtype=np.int32)),
        vocabulary=SimpleNamespace(
            n_outputs=3000, lang=SimpleNamespace(n_words=4000), lexicon=Lexicon({"a": 9})
        ),
        report=SimpleNamespace(
            synthetic=False,
            max_length=50,
            kept=pairs,
            augmented=0,
            has_dictionary=False,
            corpora=[SimpleNamespace(kept=pairs)],
        ),
    )
    config = updated(
        Config(), {"threads": 2} | {k.replace("__", "."): v for k, v in settings.items()}
    )
    return defaults.choose(config, data, torch.device("cpu"), 1)


def test_defaults_follow_the_job_and_the_user_wins():
    brief, long = (fitted(2_000_000, train__max_minutes=minutes) for minutes in (1, 600))
    assert brief.model.hidden_size < long.model.hidden_size
    assert brief.train.batch_tokens < long.train.batch_tokens
    scarce = fitted(2000, train__max_minutes=600)
    assert (
        scarce.model.dropout > long.model.dropout
        and scarce.model.hidden_size == brief.model.hidden_size
    )
    assert (
        fitted(2000, train__max_epochs=30, train__both_directions=0).train.batch_tokens == 600
    )  # for 1,500 steps
    assert fitted(2000).train.max_epochs > fitted(2_000_000).train.max_epochs
    mine = fitted(2000, model__hidden_size=50, model__dropout=0.0, train__lr=0.5)
    assert (mine.model.hidden_size, mine.model.dropout, mine.train.lr) == (50, 0.0, 0.5)


def test_threads_respect_a_containers_quota(tmp_path):
    (tmp_path / "cpu.max").write_text("max 100000\n")
    assert cores.usable_cores(tmp_path) == cores.usable_cores(tmp_path / "none")
    (tmp_path / "cpu.max").write_text("50000 100000\n")
    assert cores.usable_cores(tmp_path) == 1


def test_several_corpora_train_with_their_weights():
    write_tsv("a.tsv", SAMPLE[:116])
    write_tsv("b.tsv", SAMPLE[200:400])
    words = [*SMALL, "data.train=a.tsv", "data.extra=b.tsv", "train.max_epochs=1"]
    once, more = (seq2seq.train(*words, f"data.weights={w}").scores for w in ("[1,1]", "[3,1]"))
    assert more["training"]["tokens"] / once["training"]["tokens"] == pytest.approx(5 / 3, rel=0.1)
    with pytest.raises(Seq2SeqError, match="1 numbers for 2 corpora"):
        seq2seq.train(*words, "data.weights=[1]")


def test_training_from_python_leaves_no_state_behind(unbroken):
    from hydra.core.global_hydra import GlobalHydra

    torch.manual_seed(5)
    before = torch.get_rng_state()
    result = seq2seq.train(TINY, {"train": {"clip": 1.0}}, run=Path("my run"))
    assert same_weights(result.run, unbroken) and weights(result.run)
    assert not GlobalHydra.instance().is_initialized()
    assert torch.equal(torch.get_rng_state(), before)
    assert Run(result.run).config().train.max_steps == 30


def test_importing_loads_nothing_heavy():
    code = "import sys, seq2seq; assert not {'torch', 'hydra', 'numpy'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_tensorboard_gets_the_curves():
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run = seq2seq.train(
        *SMALL, "train.max_steps=4", "train.log_every=2", "train.tensorboard=true"
    ).run
    events = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("train/loss")
    expected = [(step, pytest.approx(loss)) for kind, step, loss in metrics(run) if kind == "train"]
    assert [(event.step, event.value) for event in events] == expected
