"""The HTML report on one run, and its advice."""

from dataclasses import replace

import pytest
from support import SAMPLE, SMALL, write_tsv

import seq2seq
from seq2seq.corpus.report import DataReport
from seq2seq.extras.reports.advice import advise
from seq2seq.settings.schema import Config


@pytest.mark.parametrize(
    ("losses", "too_long", "expected"),
    [
        ([3, 2, 2.5], 0, ["model.dropout"]),
        ([3, 2.5, 2], 0, ["train.max_minutes"]),
        ([3, 2, 2], 900, ["max_length="]),
        ([3, 2, 2], 0, []),
    ],
)
def test_advice_follows_from_the_figures(trained, losses, too_long, expected):
    data = replace(DataReport.load(trained / "data"), dropped={"too_long": too_long})
    curve = [{"kind": "dev", "step": n, "loss": loss, "bleu": 30} for n, loss in enumerate(losses)]
    advice = advise(Config(), data, curve)
    assert all(key in text for key, text in zip(expected, advice, strict=True))


def test_the_report_works_offline_in_a_browser_and_text_stays_text(page):
    hostile = "<script>document.title='owned'</script> <img src=x> $x$ {{7*7}} 你好"
    write_tsv("train.tsv", [*SAMPLE[:100], (hostile, hostile)])
    write_tsv("test.tsv", [(f"Say {hostile}", f"Dis {hostile}"), *SAMPLE[200:203]])
    words = ["data.train=train.tsv", "data.test=test.tsv", "train.max_steps=4", "run=<b>run"]
    result = seq2seq.train(*SMALL, *words)
    address = (result.run / "report.html").absolute().as_uri()
    page.goto(address)
    assert page.title() == "<b>run · seq2seq" and page.requests == [address]
    assert page.locator("script, img, b").count() == 0
    assert f"Dis {hostile}" in page.inner_text("#translations") and hostile in page.inner_text(
        "#data"
    )
    assert f"{result.scores['chrf']:.1f}" in page.inner_text("#scores")
    assert "train.max_steps" in page.inner_text("#settings")
    assert page.locator("svg").count() == 4 and page.locator(".map").count() >= 2
