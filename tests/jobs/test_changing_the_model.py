"""The code that a student reads is the code that runs, and a new architecture is one class."""

import ast
import json
import os
import shutil
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest
import torch
from support import ROOT, SAMPLE, SEQ2SEQ, SMALL, last_checkpoint, metrics, same_weights, write_tsv
from torch import nn

import seq2seq
from seq2seq import Encoder, Translator
from seq2seq.corpus.cleaning import PairFilter
from seq2seq.model.architecture import SizePreset
from seq2seq.model.network import NETWORKS, Decoded, Network, OutputLayer, State
from seq2seq.settings.schema import ModelConfig
from seq2seq.text.lang import PAD

BRIEF = [*SMALL, "data.train=pairs.tsv", "train.max_steps=4", "threads=2"]
SINGLE_LAYERS = "        # Single layers are stacked"
RETURN_LOSS = "    return criterion(output_layer, decoded, batch.target_tokens, label_smoothing)\n"


@pytest.fixture(autouse=True)
def _corpus(_working_folder):
    write_tsv("pairs.tsv", SAMPLE[:200])


def write_every_word_twice():
    """An export leaves out what only one pair has, which would change its scores."""
    write_tsv("pairs.tsv", [*SAMPLE[:200], *((f"{en} !", f"{fr} !") for en, fr in SAMPLE[:200])])


def edited_copy(file, *replacements):
    """Return a function that runs commands with a copy of the package in which `file` is edited."""
    for folder in ("seq2seq", "configs"):
        shutil.copytree(ROOT / folder, Path("copy", folder))
    path = Path("copy/seq2seq", file)
    text = path.read_text("utf-8")
    for old, new in replacements:
        assert text.count(old) == 1
        text = text.replace(old, new)
    path.write_text(text, "utf-8")

    def run(*words, **variables):
        environment = os.environ | {"PYTHONPATH": str(Path("copy").absolute()), **variables}
        done = subprocess.run([*SEQ2SEQ, *words], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_a_term_added_to_the_loss_changes_default_training():
    term = "output_layer.logits(decoded).softmax(1).square().sum()"
    run = edited_copy("model/loss.py", (RETURN_LOSS, f"{RETURN_LOSS.rstrip()} + {term}\n"))
    run("train", *BRIEF, "run=edited")
    seq2seq.train(*BRIEF, "run=usual")
    assert not same_weights("edited", "usual")


def test_a_layer_added_to_the_encoder_is_trained_translated_with_and_exported():
    run = edited_copy(
        "model/lstm.py",
        (SINGLE_LAYERS, f"        self.mine = nn.Linear(16, 16)\n{SINGLE_LAYERS}"),
        ("return Encoded(states,", "return Encoded(self.mine(states) * SCALE,"),
        ("import torch\n", "import os\nimport torch\nSCALE = float(os.environ.get('SCALE', 1))\n"),
    )
    write_every_word_twice()
    run("train", *BRIEF, "run=r")
    run("export", "run=r", "output=exported")
    write_tsv("pair.tsv", SAMPLE[:1])
    scored = float(run("score", "run=r", "input=pair.tsv"))
    assert float(run("score", "run=r", "input=pair.tsv", SCALE="9")) != scored
    assert Translator.load("exported").score(SAMPLE[:1]) == pytest.approx([scored], abs=1e-3)
    moments = last_checkpoint("r").tensors
    assert moments["exp_avg/encoder.mine.weight"].any()


def test_default_training_and_translation_run_every_function_of_the_model():
    called = set()

    def note(frame, event, _):
        if event == "call":
            called.add((Path(frame.f_code.co_filename).name, frame.f_code.co_qualname))

    threading.setprofile(note)
    sys.setprofile(note)
    try:
        seq2seq.train(*BRIEF, "train.max_steps=1", "data.dev_size=1", "data.test_size=1")
    finally:
        sys.setprofile(None)
        threading.setprofile(None)
    defined = set()
    for name in ("lstm.py", "coverage.py", "loss.py"):
        for node in ast.parse((ROOT / "seq2seq/model" / name).read_text("utf-8")).body:
            prefix, members = (
                (f"{node.name}.", node.body) if type(node) is ast.ClassDef else ("", [node])
            )
            defined |= {
                (name, prefix + item.name) for item in members if type(item) is ast.FunctionDef
            }
    by_setting = {"_decode_one_by_one", "_scheduled_sampling"}
    on_import_or_as_library = {"_sizes", "_check_text", "architecture_of"}
    not_called = {name.split(".")[-1] for _, name in defined - called}
    assert not_called <= by_setting | on_import_or_as_library


@pytest.fixture
def averaging():
    class Averaging(Network, name="averaging"):
        """Its state grows with each token, as a Transformer's does."""

        sizes = (SizePreset(0, 0, ModelConfig("averaging", 24, 24, 24, 1, 1)),)

        def __init__(self, shape):
            super().__init__(shape)
            self.mix = nn.Linear(2 * shape.embedding_size, shape.embedding_size)

        def start(self, packed_source, source):
            return State(source, self.embed_source(source), source[:, :0])

        def decode(self, tokens, state, grid):
            written = torch.cat([state.decoder, tokens], dim=1)
            sums = self.embed_target(written).cumsum(dim=1)[:, state.decoder.size(1) :]
            queries = grid.sequences_to_rows(sums)
            scores = grid.rows_to_grid(queries) @ state.memory.transpose(1, 2) / 24
            weights = scores.masked_fill(state.source[:, None] == PAD, -torch.inf).softmax(dim=2)
            outputs = self.mix(
                torch.cat([queries, grid.grid_to_rows(weights @ state.memory)], dim=1)
            )
            return Decoded(outputs, grid.grid_to_rows(weights)), state._replace(decoder=written)

        @classmethod
        def weights_per_token(cls, shape):
            return shape.embedding_size * shape.n_outputs

    yield
    del NETWORKS["averaging"]


def test_a_new_architecture_trains_joins_an_ensemble_and_is_exported(averaging, cli):
    write_every_word_twice()
    words = [word for word in BRIEF if not word.startswith("model.")]
    seq2seq.train(*words, "model.kind=averaging", "train.max_steps=20", "run=new")
    seq2seq.train(*BRIEF, "run=lstm")
    assert Translator.load("new").network.mix.out_features == 24
    new, lstm, both = (
        Translator.load(run).score(SAMPLE[:1])[0] for run in ("new", "lstm", ["new", "lstm"])
    )
    assert both > min(new, lstm) and both not in (new, lstm)
    assert json.loads(cli("export", "run=new", "output=m.zip", "format=json").out)["different"] <= 1
    assert Translator.load("m.zip").score(SAMPLE[:1]) == pytest.approx([new], abs=1e-3)
    assert "one of averaging, lstm" in cli("train", "model.kind=psychic", code=2).err


def test_training_filters_pairs_and_counts_words_with_the_code_that_the_tutorial_names(monkeypatch):
    monkeypatch.setenv("SEQ2SEQ_CACHE", "cache")
    monkeypatch.setattr(
        PairFilter, "_reason_to_drop", lambda _, en, fr: "empty" if "?" in en else None
    )
    add_sentence, added = seq2seq.Lang.add_sentence, []
    monkeypatch.setattr(
        seq2seq.Lang,
        "add_sentence",
        lambda lang, text: added.append(text) or add_sentence(lang, text),
    )
    write_tsv("held.tsv", SAMPLE[300:302])
    words = ["tokenizer=space", "max_length=9", "data.dev=held.tsv", "data.test=held.tsv"]
    seq2seq.train(*BRIEF, *words, "run=r")
    kept = seq2seq.filter_pairs(SAMPLE[:200], max_length=9)
    assert kept.dropped.keys() == {"empty", "too_long"}
    sides = [side for pair in kept for side in pair]
    assert set(sides) <= set(added)
    assert seq2seq.Lang.load("r/model/vocabulary.txt").word2count == Counter(
        " ".join(sides).split()
    )


def test_a_changed_output_layer_changes_default_training(monkeypatch, caplog):
    seq2seq.train(*BRIEF, "run=usual")
    assert "not fused" not in caplog.text
    logits = OutputLayer.logits
    monkeypatch.setattr(OutputLayer, "logits", lambda *arguments: logits(*arguments) / 2)
    fast, plain = (seq2seq.train(*BRIEF, f"train.fast_paths={on}").run for on in (True, False))
    assert "not fused" in caplog.text
    losses = [metrics(run)[0][2] for run in (fast, plain, "usual")]
    assert losses[0] == pytest.approx(losses[1], rel=0.01) != losses[2]


def test_weights_of_other_code_are_explained(monkeypatch, cli):
    seq2seq.train(*BRIEF, "run=r")
    build = Encoder.__init__

    def with_a_layer(encoder, shape):
        build(encoder, shape)
        encoder.mine = nn.Linear(2, 2)

    monkeypatch.setattr(Encoder, "__init__", with_a_layer)
    for command in ("translate run=r", "train run=r train.max_steps=9"):
        error = cli(*command.split(), code=2).err
        assert "encoder.mine.weight" in error and "changed the model's code" in error
