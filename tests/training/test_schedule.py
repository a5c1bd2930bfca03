"""The learning rate, the validations and the end of a run, under each kind of budget."""

import pytest
import torch
from torch.optim import lr_scheduler

from seq2seq.evaluation.scoring import Criterion
from seq2seq.settings.schema import TrainConfig
from seq2seq.training.progress import DevScore, Progress
from seq2seq.training.schedule import Schedule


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


def rates(schedule, **settings):
    built = Schedule(TrainConfig(max_steps=20, lr=2.0, hold=0, schedule=schedule, **settings))
    return [built.learning_rate(Progress(step=step)) for step in range(20)]


@pytest.mark.quick
def test_the_schedules_follow_torchs_and_the_papers():
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=2.0)
    cosine = lr_scheduler.CosineAnnealingLR(optimizer, 20)
    expected = []
    for _ in range(20):
        expected += cosine.get_last_lr()
        optimizer.step()
        cosine.step()
    assert rates("cosine") == pytest.approx(expected)
    noam = [2 * 4**0.5 * min(step**-0.5, step * 4**-1.5) for step in range(1, 21)]
    assert rates("inverse_sqrt", warmup_steps=4) == pytest.approx(noam)

    plateau = Schedule(TrainConfig(max_steps=20, lr=2.0, schedule="plateau"))
    progress = Progress()
    found = []
    for loss in (3, 2, 2.5, 1, 1):
        progress.record(DevScore({"bleu": 9, "chrf": 9}, loss, 0), Criterion("loss"))
        found.append(plateau.learning_rate(progress))
    assert found == [2, 2, 1, 1, 0.5]


def test_a_time_budget_leaves_room_for_the_last_validation():
    schedule = Schedule(TrainConfig(max_minutes=1), 1)
    assert schedule.fraction_spent(Progress(step=9, seconds=59)) == 1
    assert schedule.fraction_spent(Progress(step=9, seconds=55)) < 1
    assert schedule.fraction_spent(Progress(step=9, seconds=55, longest_validation=5)) == 1


def test_a_validation_that_is_quicker_than_guessed_is_not_repeated():
    schedule = Schedule(TrainConfig(max_minutes=1), 4)
    assert schedule.validations_due(Progress(seconds=14)) == 0
    assert schedule.validations_due(Progress(seconds=15)) == 1
    assert schedule.validations_due(Progress(seconds=15, longest_validation=0.1)) == 1
    assert schedule.validations_due(Progress(seconds=29, longest_validation=3)) == 1
