"""What a released version stored must open in every later one. Never rewrite these folders."""

import json
import re
import shlex
import shutil

import pytest
from support import ROOT, SAMPLE, metrics

import seq2seq

RELEASED = sorted(path for path in (ROOT / "tests/released").iterdir() if path.is_dir())
RUNS = [folder for folder in RELEASED if (folder / "run").is_dir()]
FORMAT_3 = [folder for folder in RELEASED if folder.name.startswith("format-3")]
FORMAT_3_RUNS = [folder for folder in FORMAT_3 if folder in RUNS]
EXPORTS = [
    path
    for folder in RELEASED
    for path in sorted(folder.iterdir())
    if path.stem in ("fp32", "int8")
]
SHORTLIST = ROOT / "tests/released/format-3-shortlist"
LOST_SIGN = "This hat costs -45 euros."  # earlier releases lost its sign
# The data files that lie beside a run, and the setting that says where each is now.
DATA = {"pairs.*": "data.train", "more.tsv": "data.train", "monolingual.fr": "data.monolingual"}


def read_json(path):
    return json.loads(path.read_bytes())


def model_of(release):
    return release / ("run/model" if release in RUNS else "model")


def for_each(releases):
    return pytest.mark.parametrize("release", releases, ids=lambda path: path.name)


def check_same(translator, sources, translations, **search):
    """Values are put back by today's rules, so the words round one that was lost may differ."""
    for (now, *_), then in zip(translator.n_best(sources, 1, **search), translations, strict=True):
        values = [sorted(re.findall(r"\d+|<.+?>", text)) for text in (now.text, then)]
        assert values[0] == values[1]
        assert now.text == then or "misplaced" in now.doubts or (values[0] and not search)


def moved_data(release):
    return [f"{key}={path}" for name, key in DATA.items() for path in release.glob(name)]


@pytest.fixture
def stored(release):
    """Copy the release's run to `run`, and return what is expected of it."""
    shutil.copytree(release / "run", "run")
    return read_json(release / "expected.json")


@for_each(RELEASED)
@pytest.mark.quick
def test_its_model_translates_and_scores_the_same(release):
    expected = read_json(release / "expected.json")
    translator = seq2seq.Translator.load(shutil.copytree(model_of(release), "model"), "cpu")
    check_same(translator, *zip(*expected["pairs"], strict=True))
    assert translator.score(expected["pairs"]) == pytest.approx(expected["log_probs"], abs=1e-3)


def test_its_shortlist_holds_the_same_tokens():
    """A search's probabilities are shares of its shortlist, so other tokens would change them."""
    expected = read_json(SHORTLIST / "expected.json")
    sources = [source for source, _ in expected["pairs"]]
    translator = seq2seq.Translator.load(SHORTLIST / "model", "cpu")
    for shortlist, key in ((True, "shortlist_log_probs"), (False, "log_probs")):
        found = [best.log_prob for (best,) in translator.n_best(sources, 1, shortlist=shortlist)]
        assert found == pytest.approx(expected[key], abs=1e-3)


@for_each(RUNS)
def test_its_model_translates_awkward_text_the_same(release):
    sources, translations = zip(*read_json(release / "typed.json"), strict=True)
    translator = seq2seq.Translator.load(release / "run", "cpu")
    kept = [at for at, source in enumerate(sources) if source not in ("---", LOST_SIGN)]
    check_same(
        translator, *([side[at] for at in kept] for side in (sources, translations)), verbatim=True
    )
    assert "-45" in translator.translate([LOST_SIGN], verbatim=True)[0]


@for_each(FORMAT_3_RUNS)
def test_its_model_translates_awkward_text_the_same_with_default_settings(release):
    translator = seq2seq.Translator.load(release / "run", "cpu")
    check_same(translator, *zip(*read_json(release / "typed-default.json"), strict=True))


@pytest.mark.parametrize("export", EXPORTS, ids=lambda path: f"{path.parent.name}-{path.name}")
@pytest.mark.quick
def test_its_exported_model_translates_and_scores_the_same(export):
    expected = read_json(export.parent / "expected.json")
    sources, translations = zip(*expected["pairs"], strict=True)
    translator = seq2seq.Translator.load(export)
    same = sum(a == b for a, b in zip(translator.translate(sources), translations, strict=True))
    # The expected output is PyTorch's, from which int8 differs a little.
    share, tolerance = (0.8, 0.5) if export.stem == "int8" else (1, 1e-3)
    assert same >= share * len(sources)
    assert translator.score(expected["pairs"]) == pytest.approx(
        expected["log_probs"], abs=tolerance
    )


@for_each([*FORMAT_3, ROOT / "tests/released/format-2"])
def test_its_model_can_be_exported_again(release, cli):
    cli("export", f"run={model_of(release)}", "output=exported")
    expected = read_json(release / "expected.json")
    translator = seq2seq.Translator.load("exported")
    check_same(translator, *zip(*expected["pairs"], strict=True))
    log_probs = translator.score(expected["pairs"])
    for pair, now, then in zip(expected["pairs"], log_probs, expected["log_probs"], strict=True):
        # Only one training pair has the number 50, so an export's lexicon must lack it.
        assert now == pytest.approx(then, abs=1e-3) or "50" in pair[0]


@for_each(RUNS)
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


@for_each(FORMAT_3_RUNS)
def test_its_first_command_resumes_to_the_same_model(release, stored, cli):
    """What the command left open keeps the value that 0.3 gave it, whatever is chosen today."""
    _, *words = shlex.split(read_json(release / "run/run.json")["starts"][0]["command"])
    assert f"Resuming at step {stored['step']}" in cli(*words).err
    log_probs = seq2seq.Translator.load("run", "cpu").score(stored["pairs"])
    assert log_probs == pytest.approx(stored["final_log_probs"], abs=0.01)


@for_each(RELEASED)
def test_its_model_can_be_fine_tuned(release):
    """At a rate near zero the model stays as it was, so a weight that is not taken over shows."""
    expected = read_json(release / "expected.json")
    # The one new pair adds no token, and changes the lexicon only for its own source word.
    word, translation = (text.split()[0] for text in expected["pairs"][0])
    data = {split: [(word, translation)] for split in ("train", "dev", "test")}
    settings = {"init_from": model_of(release), "max_steps": 2, "lr": 1e-9}
    seq2seq.train("clean.overlap=false", data=data, train=settings, device="cpu", run="tuned")
    log_probs = seq2seq.Translator.load("tuned", "cpu").score(expected["pairs"])
    changes = [
        abs(now - then)
        for (source, _), now, then in zip(
            expected["pairs"], log_probs, expected["log_probs"], strict=True
        )
        if word.lower() not in source.lower()
    ]
    assert max(changes) < 1e-3


@for_each(FORMAT_3_RUNS)
def test_its_run_learns_new_pairs_with_replay(release, stored):
    pairs = [(source, f"Ĉu {target}") for source, target in SAMPLE[:200]]  # with a new letter
    settings = {"init_from": "run", "max_steps": 60, "lr": 0.01}
    result = seq2seq.train(data={"train": pairs}, train=settings, device="cpu", run="tuned")
    before, *_, after = (loss for kind, _, loss in metrics("tuned") if kind == "dev")
    assert after < before / 2
    assert (result.run / "general/tokens.bin").is_file()


@for_each(RUNS)
def test_its_config_starts_a_new_run(release, stored):
    words = ["--config", "run/config.yaml", "train.max_steps=3", *moved_data(release)]
    if release.name == "format-2-fine-tuning":
        words += ["train.init_from=run/start", "train.replay=0"]
    assert seq2seq.train(*words, "run=new").scores["training"]["step"] == 3
