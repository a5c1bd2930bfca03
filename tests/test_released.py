"""What a released version stored must open in every later one. Never rewrite these folders."""

import json
import re
import shutil

import pytest
from support import ROOT, metrics

import seq2seq

RELEASED = sorted(path for path in (ROOT / "tests/released").iterdir() if path.is_dir())
EXPORTS = [
    path for own in RELEASED for path in sorted(own.iterdir()) if path.stem in ("fp32", "int8")
]
LOST_SIGN = "This hat costs -45 euros."  # earlier releases lost its sign
# The data files that lie beside a run, and the setting that says where each is now.
DATA = {"pairs.*": "data.train", "more.tsv": "data.train", "monolingual.fr": "data.monolingual"}


def check_same(translator, sources, translations, **search):
    """Values are put back by today's rules, so the words round one that was lost may differ."""
    for (now, *_), then in zip(translator.n_best(sources, 1, **search), translations, strict=True):
        values = [sorted(re.findall(r"\d+|<.+?>", text)) for text in (now.text, then)]
        assert values[0] == values[1]
        assert now.text == then or "misplaced" in now.doubts or (values[0] and not search)


def moved_data(release):
    return [f"{key}={path}" for name, key in DATA.items() for path in release.glob(name)]


@pytest.fixture(params=RELEASED, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
def stored(release):
    shutil.copytree(release / "run", "run")
    return json.loads((release / "expected.json").read_bytes())


@pytest.mark.quick
def test_its_model_translates_and_scores_the_same(stored):
    translator = seq2seq.Translator.load("run/model", "cpu")
    sources, translations = zip(*stored["pairs"], strict=True)
    check_same(translator, sources, translations)
    assert translator.score(stored["pairs"]) == pytest.approx(stored["log_probs"], abs=1e-3)


def test_its_model_translates_awkward_text_the_same(release):
    sources, translations = zip(*json.loads((release / "typed.json").read_bytes()), strict=True)
    translator = seq2seq.Translator.load(release / "run", "cpu")
    kept = [at for at, source in enumerate(sources) if source not in ("---", LOST_SIGN)]
    check_same(
        translator, *([side[at] for at in kept] for side in (sources, translations)), verbatim=True
    )
    assert "-45" in translator.translate([LOST_SIGN], verbatim=True)[0]


@pytest.mark.parametrize("export", EXPORTS, ids=lambda path: f"{path.parent.name}-{path.name}")
@pytest.mark.quick
def test_its_exported_model_translates_and_scores_the_same(export):
    expected = json.loads((export.parent / "expected.json").read_bytes())
    sources, translations = zip(*expected["pairs"], strict=True)
    translator = seq2seq.Translator.load(export)
    same = sum(a == b for a, b in zip(translator.translate(sources), translations, strict=True))
    # The expected output is PyTorch's, from which int8 differs a little.
    share, tolerance = (0.8, 0.5) if export.stem == "int8" else (1, 1e-3)
    assert same >= share * len(sources)
    assert translator.score(expected["pairs"]) == pytest.approx(
        expected["log_probs"], abs=tolerance
    )


def test_its_checkpoint_resumes_to_the_same_end(release, stored, caplog):
    seq2seq.train("run=run", *moved_data(release))
    assert f"Resuming at step {stored['step']}" in caplog.text
    if release.name == "format-1-workbook":  # one of its cells is read differently today
        assert "not bit for bit" in caplog.text and metrics("run")[-1][1] == 60
        return
    if "not bit for bit" in caplog.text:
        # Its augmented pairs are made anew, from the lexicon, so its batches are others.
        assert release.name.startswith("format-2")
        kind, _, loss = stored["metrics"][-1]
        assert metrics("run")[-1][::2] == (kind, pytest.approx(loss, rel=0.05))
        return
    # Other processors round differently, so the losses are close and not equal.
    expected = [
        (kind, step, pytest.approx(loss, rel=0.01)) for kind, step, loss in stored["metrics"]
    ]
    assert metrics("run") == expected


def test_its_config_starts_a_new_run(release, stored):
    words = ["--config", "run/config.yaml", "train.max_steps=3", *moved_data(release)]
    if release.name == "format-2-fine-tuning":
        words += ["train.init_from=run/start", "train.replay=0"]
    assert seq2seq.train(*words, "run=new").scores["training"]["step"] == 3
