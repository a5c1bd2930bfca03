"""What all commands share: settings, paths, help and installation."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support import ROOT, SAMPLE, SMALL, write_tsv

from seq2seq.cli.commands import COMMANDS


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("max_lenght=9", "Did you mean max_length?"),
        ("train.max_length=9", "Did you mean max_length?"),
        ("+model.hiden_size=9", "Did you mean model.hidden_size?"),
        ("model=smal", "Did you mean small?"),
        ("max_length=long", "max_length='long' is not of type int"),
        ("train.lr=-1", "must be above 0"),
        ("train.lr=1,2", "add -m"),
        ("train.lr=(", "train.lr=("),
        ("device=gpu", "auto, cpu, cuda"),
        ("device=cuda:99", "needs GPU 99"),
        ("model.attention=psychic", "one of additive, dot"),
        ("model.cell=prison", "one of gru, lstm"),
        ("model.encoder_size=7", "must be even"),
        ("data.target=de", "is en and fr"),
        ("pairs.tsv", "key=value"),
    ],
)
@pytest.mark.quick
def test_a_bad_setting_fails_before_any_work(cli, word, message):
    err = cli("train", word, code=2).err
    assert message in err and len(err.splitlines()) == 1
    assert not list(Path().glob("runs/*"))


@pytest.mark.parametrize(
    "name",
    [
        "données (1).tsv",
        "e=1.tsv",
        'l\'eau, "x".tsv',
        "[a].tsv",
        "${x}\\.tsv",
        "~/a.tsv",
        "12",
        "~x",
    ],
)
def test_paths_work_as_typed(cli, name, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_tsv(name.removeprefix("~/"), SAMPLE[:60])
    assert json.loads(cli("prepare", f"data.train={name}", "format=json").out)["read"] == 60


def test_two_files_with_odd_names_and_norwegian(cli):
    write_tsv("é 1", [pair[:1] for pair in SAMPLE[:60]])
    write_tsv("l'b", [pair[1:] for pair in SAMPLE[:60]])
    words = ["data.train=[é 1,l'b]", "data.source=en", "data.target=no"]
    assert "en to no; read 60 pairs" in cli("prepare", *words).out


def test_a_users_experiment_and_its_typos(cli):
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/a.yaml").write_text("# @package _global_\nmax_length: 17\n")
    Path("mine/experiment/b.yaml").write_text("# @package _global_\ntrain: {learning_rate: 1}\n")
    Path("mine.yaml").write_text("train:\n  lr: 3e-3\n")
    assert "lr: 0.003" in cli("train", "--config", "mine.yaml", "--cfg", "job").out
    assert "max_length=17" in cli("prepare", "--config-dir", "mine", "experiment=a").out
    assert (
        "no setting train.learning_rate"
        in cli("prepare", "-cd", "mine", "experiment=b", code=2).err
    )


def test_help_lists_settings_and_loads_neither_torch_nor_hydra():
    calls = "; ".join(f"main(['{name}', '--help'])" for name in COMMANDS)
    code = f"import sys; from seq2seq.cli.main import main; {calls}; print(sorted(sys.modules))"
    out = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "max_minutes" in out and "model=auto|base" in out
    assert "'torch'" not in out and "'hydra'" not in out


def test_the_wheel_holds_everything_and_trains_in_another_folder():
    litter = shutil.ignore_patterns(".*", "runs", "build", "benchmark", "*.egg-info", "tests")
    shutil.copytree(ROOT, "source", ignore=litter)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", "dist", "source"]
    subprocess.run(build, check=True, capture_output=True)
    zipfile.ZipFile(next(Path("dist").iterdir())).extractall("site")
    wanted = [*ROOT.glob("seq2seq/**/*.py"), *ROOT.glob("seq2seq/**/*.html")]
    wanted = [path.relative_to(ROOT) for path in wanted] + [Path("seq2seq/data/sample.tsv")]
    wanted += ["seq2seq" / path.relative_to(ROOT) for path in ROOT.glob("configs/**/*.yaml")]
    assert [path for path in wanted if not ("site" / path).exists()] == []
    command = [sys.executable, "-m", "seq2seq", "train", *SMALL, "train.max_steps=1", "run=r"]
    subprocess.run(
        command, check=True, capture_output=True, env=os.environ | {"PYTHONPATH": "site"}
    )
    assert "site/seq2seq/data/sample.tsv" in Path("r/data/report.json").read_text()
