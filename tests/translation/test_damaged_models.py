"""A model folder that is damaged, or of a newer format, gets a clear error."""

import json
import shutil

import pytest
from support import (
    SIZES_64,
    SMALL,
    train_core,
)

from seq2seq.errors import Seq2SeqError
from seq2seq.translation.loading import load_translators


@pytest.fixture(scope="module")
def intact(tmp_path_factory):
    words = [*SMALL, *SIZES_64, "train.max_steps=1"]
    return train_core(*words, run=tmp_path_factory.mktemp("intact") / "run")


@pytest.fixture
def run(intact, tmp_path):
    return shutil.copytree(intact, tmp_path / "copy")


@pytest.mark.parametrize(
    "name",
    ["weights.safetensors", "model.json", "text.json", "vocabulary.txt", "vocabulary.txt.spm"],
)
def test_a_damaged_model_gets_a_clear_error(run, name):
    path = run / "model" / name
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(Seq2SeqError, match=name):
        load_translators([run], "cpu")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("max_length", 0),
        ("max_length", "long"),
        ("max_length", None),
        ("architecture.heads", 0),
        ("architecture.heads", 7),
        ("architecture.dropout", 3),
        ("architecture.hidden_size", 10**9),
        ("architecture.hidden_size", 63),
        ("architecture.encoder_layers", 10**7),
        ("architecture.embedding_size", None),
        ("architecture.n_outputs", 2),
        ("architecture.cell", "psychic"),
        ("architecture.tie", "bow"),
        ("architecture.colour", "red"),
        ("search.beam_size", -1),
        ("search", 5),
        ("checksums", [1]),
        ("format_version", "two"),
    ],
)
def test_impossible_values_in_a_model_get_a_clear_error(run, key, value):
    path = run / "model/model.json"
    description = json.loads(path.read_text())
    section, _, name = key.rpartition(".")
    (description[section] if section else description)[name] = value
    path.write_text(json.dumps(description))
    with pytest.raises(
        Seq2SeqError, match=r"model\.json is missing or damaged|restore its model\.json"
    ):
        load_translators([run], "cpu")


def test_a_model_of_a_newer_format_is_refused(run):
    description = run / "model/model.json"
    description.write_text(json.dumps(json.loads(description.read_text()) | {"format_version": 99}))
    with pytest.raises(Seq2SeqError, match=r"format version 99.*Upgrade"):
        load_translators([run], "cpu")
