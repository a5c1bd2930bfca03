"""The script that compares defaults on several corpora."""

import runpy
import subprocess
import sys
from pathlib import Path

from support import ROOT, SAMPLE, SMALL

from seq2seq import storage

SCRIPT = ROOT / "scripts/benchmark_corpora.py"


def test_it_counts_doubled_words_short_output_and_what_a_checker_finds(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPT.parent)
    script = runpy.run_path(str(SCRIPT))
    translations = ["Coats, coats and hats.", "He died.", "Very, very good.", "京都大学と京都大学"]
    references = [
        "Coats and hats.",
        "The engineer who built it died.",
        "Very very good.",
        "京都大学",
    ]
    assert script["doubled_share"](translations, references, set()) == 0.5
    assert script["doubled_share"](translations, references, {"coats"}) == 0.25
    assert script["fault_cells"](translations, references, "grep ,|died -E")[1:] == [
        "25.0 (0.0)",
        "75.0 (25.0)",
    ]


def test_it_trains_and_scores_the_dev_set():
    Path("corpora/en-fr").mkdir(parents=True)
    for split, pairs in {"train": SAMPLE[9:99], "dev": SAMPLE[:4], "test": SAMPLE[4:9]}.items():
        for language, side in zip(("en", "fr"), zip(*pairs, strict=True), strict=True):
            storage.write_lines(Path(f"corpora/en-fr/{split}.{language}"), side)
    settings = [word for word in SMALL if not word.startswith("data.")]
    command = [SCRIPT, "corpora", "runs", *settings, "train.max_steps=2", "--only", "en-fr"]
    *_, row = subprocess.check_output([sys.executable, *command], text=True).splitlines()
    scores = storage.read_json(Path("runs/en-fr-dev-1/scores.json"))
    assert scores["sentences"] == 4
    assert row.startswith("| en-fr | 1 |") and f"| {scores['chrf']:.1f} |" in row
