"""Hydra's features work as its users expect: interpolation, sweeps, `--cfg` and completion."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support import SAMPLE, SMALL, write_tsv

import seq2seq
from seq2seq.runs import Run

BRIEF = [*SMALL, "train.max_steps=1"]


def shown(cli, *words):
    return yaml.safe_load(cli("train", *words, "--cfg", "job").out)


@pytest.mark.parametrize(
    ("words", "run"),
    [
        (["run=runs/s${seed}", "seed=4"], "runs/s4"),
        (["run='my runs/${model.cell}, é'"], "my runs/lstm, é"),
        (["run=runs\\${seed}"], "runs\\1"),
        (["run=${oc.env:NO_SUCH_VARIABLE,here}/a"], "here/a"),
        (["run=${hydra:runtime.choices.model}", "model=small"], "small"),
        (["hydra.run.dir=out put/${data.name}"], "out put/sample"),
        (["+tag=b", "run=runs/${tag}"], "runs/b"),
        (["++seeds=3", "run=${seeds}x"], "3x"),
        (["+note=anything"], None),
    ],
)
def test_interpolations(cli, words, run):
    assert shown(cli, *words)["run"] == run


def test_files_and_python_values_interpolate_too(cli):
    Path("a.yaml").write_text("width: 48\nmodel: {hidden_size: '${width}'}\nrun: w${width}\n")
    assert shown(cli, "--config", "a.yaml")["model"]["hidden_size"] == 48
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/a.yaml").write_text("# @package _global_\n" + Path("a.yaml").read_text())
    assert shown(cli, "-cd", "mine", "experiment=a", "width=64")["run"] == "w64"
    assert seq2seq.train(BRIEF, run="s${seed}", seed=3).run == Path("s3")
    assert seq2seq.train(BRIEF, run=Path("s${seed}")).run == Path("s${seed}")
    assert shown(cli, "run=s${seed}")["run"] == "s${seed}"  # a folder that exists is meant


def test_mistakes_with_interpolations_and_folders(cli):
    assert "'sed' not found" in cli("train", "run=s${sed}", code=2).err
    assert "Did you mean seed?" in cli("train", "+seeed=2", code=2).err
    assert "different folders" in cli("train", "run=a", "hydra.run.dir=b", code=2).err


def test_hydras_folders_say_where_runs_go(cli):
    cli("train", *BRIEF, "hydra.run.dir=one")
    assert Run(Path("one")).scores.exists()
    folders = ["hydra.sweep.dir=many/${data.name}", "hydra.sweep.subdir=seed${seed}"]
    table = cli("train", "-m", *BRIEF, "seed=1,2", *folders).out
    assert sorted(re.findall(r"^many/\S+", table, re.M)) == [f"many/sample/seed{n}" for n in (1, 2)]
    assert not Path("runs").exists()


def test_in_a_sweep_an_interpolated_run_names_each_run(cli):
    table = cli("train", "-m", *BRIEF, "seed=1,2", "run=runs/s${seed}").out
    for seed in (1, 2):
        assert Run(Path(f"runs/s{seed}")).config().seed == seed and f"runs/s{seed} " in table
    assert len(json.loads(cli("compare", "runs", "format=json").out)["runs"]) == 2


SWEEP = """# @package _global_
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: 1,2
      train.clip: 3,4
"""


@pytest.fixture
def sweeping_experiment():
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/grid.yaml").write_text(SWEEP)
    return ["--config-dir", "mine", "experiment=grid"]


def swept(pattern):
    configs = [Run(path.parent).config() for path in Path().glob(f"{pattern}/scores.json")]
    return sorted((config.seed, config.train.clip) for config in configs)


def test_an_experiment_in_multirun_mode_sweeps(cli, sweeping_experiment):
    table = cli("train", *BRIEF, *sweeping_experiment, "run=s").out
    assert swept("s/*") == [(1, 3), (1, 4), (2, 3), (2, 4)] and "s/3 " in table


def test_a_config_file_sweeps_too_and_the_command_line_wins(cli):
    Path("grid.yaml").write_text(SWEEP)
    cli("train", *BRIEF, "--config", "grid.yaml", "seed=7", "run=clip${train.clip}")
    assert swept("clip*") == [(7, 3), (7, 4)]


def test_a_configured_sweep_is_checked_shown_and_can_be_turned_off(cli, sweeping_experiment):
    assert shown(cli, *sweeping_experiment, "seed=5,6")["train"]["clip"] == 3
    assert shown(cli, *sweeping_experiment, "hydra.mode=RUN") == shown(cli)
    with pytest.raises(seq2seq.Seq2SeqError, match="ask for a sweep"):
        seq2seq.train(BRIEF, sweeping_experiment)
    Path("mine/experiment/grid.yaml").write_text(SWEEP.replace("3,4", "3,banana"))
    assert "train.clip='banana'" in cli("train", *BRIEF, *sweeping_experiment, code=2).err
    assert not Path("runs").exists()


def test_showing_the_config_never_trains(cli):
    assert shown(cli, "-m", "seed=5,6", "model=glob(sm*)", "train.lr=range(1,3)")["seed"] == 5
    assert shown(cli, "--resolve", "-p", "search")["beam_size"] == 5
    assert set(yaml.safe_load(cli("train", "-c", "hydra").out)) == {"hydra"}
    assert {"hydra", "seed"} <= set(yaml.safe_load(cli("train", "--cfg", "all").out))
    assert "invalid choice: 'seed=2'" in cli("train", "--cfg", "seed=2", code=2).err
    assert not any(Path().iterdir())


def test_info():
    command = [sys.executable, "-m", "seq2seq", "train", "model=small", "--info"]
    assert "model: small" in subprocess.check_output([*command, "defaults-tree"], text=True)
    assert "Config search path" in subprocess.check_output(command, text=True)
    assert not any(Path().iterdir())


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_completion_in_bash():
    expected = {
        "tr": "train translate",
        "train mod": "model. model=",
        "train train.max_e": "train.max_epochs=",
        "train data=multi": "multi30k multi30k_tok",
        "train data.reverse=t": "true",
        "train run=ru": "",
    }
    script = """eval "$(seq2seq -sc install=bash)"; complete -p seq2seq >/dev/null
    for COMP_LINE; do COMP_POINT=${#COMP_LINE}; _seq2seq_complete; echo "${COMPREPLY[*]}"; done"""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    command = ["bash", "-ec", script, "-", *(f"seq2seq {line}" for line in expected)]
    found = subprocess.check_output(command, env=environment, text=True)
    assert found.splitlines() == list(expected.values())


@pytest.mark.parametrize(
    ("key", "offered"),
    [
        ("lr", "train.lr"),
        ("epochs", "train.max_epochs"),
        ("trian.patience", "train.patience"),
        ("train_lr", "train.lr"),
        ("banana", None),
        ("train.optimizer", None),
        ("model.bidirectional", None),
        ("wandb.project", None),
    ],
)
def test_only_a_near_key_is_offered(cli, key, offered):
    found = re.search(r"Did you mean (\S+)\?", cli("train", f"{key}=1", code=2).err)
    assert (found and found[1]) == offered


def test_a_sweep_over_paths_takes_a_config_file_and_leaves_the_process_alone(cli):
    for name in ("é 1.tsv", "b=2.tsv"):
        write_tsv(name, SAMPLE[:60])
    Path("a.yaml").write_text("tag: x\nseed: 7\nhydra: {sweep: {subdir: '${tag}${hydra.job.num}'}}")
    before = (list(sys.argv), dict(os.environ))
    cli("train", "-m", *BRIEF, "--config", "a.yaml", "data.train=é 1.tsv,b=2.tsv", "run=s")
    configs = [Run(Path(f"s/x{number}")).config() for number in (0, 1)]
    assert [(Path(config.data.train).name, config.seed) for config in configs] == [
        ("é 1.tsv", 7),
        ("b=2.tsv", 7),
    ]
    assert (sys.argv, dict(os.environ)) == before


def test_the_command_line_wins_over_a_config_file(cli):
    Path("a.yaml").write_text("width: 8\nseed: 3\nrun: a\nmodel: {hidden_size: '${width}'}\n")
    for word in ("width=16", "+width=16"):
        found = shown(cli, word, "--config", "a.yaml", "seed=4", "run=b")
        assert (found["model"]["hidden_size"], found["seed"], found["run"]) == (16, 4, "b")
