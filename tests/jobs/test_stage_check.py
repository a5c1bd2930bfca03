"""Tuning turns off any stage around the network that makes the dev translations worse."""

import pytest
from support import SAMPLE, SMALL, config_of

import seq2seq
from seq2seq.evaluation.testset import TestSet as Sentences
from seq2seq.jobs.search_tuning import tune_search


class HarmedBy:
    """A translator that loses a word in `harmed` sentences, unless it gets the `cure` settings."""

    directions, target, normal_form = (("en", "fr"),), "fr", "unicode"

    def __init__(self, cure, harmed=40):
        self.cure, self.harmed = cure, {source for source, _ in SAMPLE[:harmed]}

    def translate(self, texts, **search):
        harmed = set() if self.cure.items() <= search.items() else self.harmed
        return [dict(SAMPLE)[text].split(" ", text in harmed)[-1] for text in texts]


@pytest.mark.parametrize(
    "cure",
    [{}, {"shortlist": False}, {"verbatim": True}, {"protect": False}],
    ids=lambda cure: "".join(cure) or "none",
)
def test_a_stage_that_harms_the_dev_set_is_found_and_turned_off(cure, caplog):
    config = config_of("train.tune_search=true")
    dev = Sentences.of_pairs("dev", SAMPLE[:40])
    assert tune_search(HarmedBy(cure), dev, config, 10**6) == cure
    assert all(f"search.{key}=" in caplog.text for key in cure)
    assert tune_search(HarmedBy(cure, harmed=1), dev, config, 10**6) == {}


def test_a_run_keeps_a_stage_that_the_user_asks_for():
    run = seq2seq.train(*SMALL, "train.max_steps=1", "search.protect=true").run
    assert "tune_search: false" in (run / "config.yaml").read_text()
