"""What `seq2seq train -m` prints and stores."""

import json
import statistics
from pathlib import Path

import pytest
from support import SMALL


def test_a_sweep_prepares_once_survives_a_failure_and_ranks_by_dev_score(cli, monkeypatch):
    monkeypatch.setenv("SEQ2SEQ_CACHE", "cache")
    words = [
        *SMALL,
        "train.max_steps=40",
        "train.lr=0.03",
        "model.heads=3,1",
        "seed=1,2",
        "run=é s",
    ]
    done = cli("train", "-m", *words, code=2)
    assert done.err.count("Preparing the data") == 1 and "2 of the runs" in done.err
    dev = {
        f"é s/{n}": json.loads(Path(f"é s/{n}/scores.json").read_text())["dev"]["bleu"]
        for n in (2, 3)
    }
    assert [line[:5] for line in done.out.splitlines()[1:3]] == sorted(
        dev, key=dev.get, reverse=True
    )
    assert "test" not in done.out
    (group,) = json.loads(cli("compare", "é s", "format=json").out)["settings"]
    expected = {"mean": statistics.mean(dev.values()), "spread": statistics.stdev(dev.values())}
    assert group["dev_bleu"] == pytest.approx(expected)
    assert "Dev BLEU" in Path(cli("report", "é s").out.strip()).read_text()
    assert "must be above 0" in cli("train", "-m", "train.lr=1,0", code=2).err
    assert not Path("runs").exists()
