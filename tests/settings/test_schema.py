"""The typed settings take their defaults from `configs/config.yaml`, and check their values."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from support import ROOT

from seq2seq.errors import ConfigError
from seq2seq.settings.checking import flatten, updated
from seq2seq.settings.composition import compose_request
from seq2seq.settings.schema import Config, Overrides

pytestmark = pytest.mark.quick

COMPOSE = """
from seq2seq.settings.composition import compose_request
from seq2seq.settings.schema import Overrides
request = compose_request(Overrides())
"""


def run_with_edited_config(old, new, code):
    """Run `code` with a copy of the package whose `configs/config.yaml` has been edited."""
    for folder in ("seq2seq", "configs"):
        shutil.copytree(ROOT / folder, folder)
    path = Path("configs/config.yaml")
    text = path.read_text("utf-8")
    assert text.count(old) == 1
    path.write_text(text.replace(old, new), "utf-8")
    environment = os.environ | {"PYTHONPATH": str(Path.cwd())}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_the_config_file_has_exactly_the_settings_of_the_schema():
    written = yaml.safe_load((ROOT / "configs/config.yaml").read_text("utf-8"))
    del written["hydra"], written["defaults"]
    assert flatten(written) == flatten(Config())


def test_composing_with_no_overrides_gives_the_defaults():
    request = compose_request(Overrides())
    assert (request.config, request.given) == (Config(), frozenset())


def test_an_edited_default_is_used_without_importing_hydra():
    code = """
import sys
from seq2seq.settings.schema import Config
print(Config().train.lr, "hydra" in sys.modules or "omegaconf" in sys.modules)
"""
    assert run_with_edited_config(" lr: null", " lr: 3e-3", code).stdout == "0.003 False\n"


def test_a_corpus_written_into_the_config_file_counts_as_given():
    code = COMPOSE + "print(*request.given)"
    done = run_with_edited_config("  train: null", f"  train: {Path.cwd() / 'a.tsv'}", code)
    assert done.stdout == "data.train\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("seed: banana", "seed='banana' is not of type int"),
        ("seed: -1", "seed=-1 is not valid"),
        ("", "has no default for seed"),
    ],
)
def test_an_edited_default_is_checked(line, message):
    assert message in run_with_edited_config("\nseed: 1", f"\n{line}", COMPOSE).stderr


def test_configs_do_not_share_their_lists():
    Config().data.extra.append("a.tsv")
    assert Config().data.extra == []


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("train.lr", 1, 1.0),
        ("seed", "7", 7),
        ("seed", np.int64(7), 7),
        ("data.columns", (2, 4), ["2", "4"]),
        ("output", Path("a${b}"), "a${b}"),
        ("output", "a${b}", "a${b}"),
        ("train.patience", None, None),
    ],
)
def test_a_value_is_converted_to_the_type_of_its_setting(key, value, expected):
    found = flatten(updated(Config(), {key: value}))[key]
    assert found == expected and type(found) is type(expected)


@pytest.mark.parametrize(
    ("key", "value"),
    [("seed", None), ("seed", True), ("seed", 1.5), ("seed", []), ("train.freeze", "encoder")],
)
def test_a_value_of_another_type_is_refused(key, value):
    with pytest.raises(ConfigError, match="is not of type"):
        updated(Config(), {key: value})
