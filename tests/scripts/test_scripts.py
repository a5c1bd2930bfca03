"""The scripts run the code and the configs beside them, whichever copy is installed."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, SMALL

from seq2seq.runs import Run


@pytest.fixture
def edited_copy():
    """A copy of the project with another default seed, whose every process says that it runs."""
    copy = Path("my copy")
    for name in ("seq2seq", "configs", "data", "scripts"):
        shutil.copytree(ROOT / name, copy / name)
    with (copy / "seq2seq/errors.py").open("a") as file:
        file.write("import os\nos.write(2, b'edited rank %d;' % int(os.environ.get('RANK', 0)))\n")
    config = copy / "configs/config.yaml"
    config.write_text(config.read_text("utf-8").replace("\nseed: 1", "\nseed: 77"), "utf-8")
    return copy


def run_script(path, *words):
    done = subprocess.run([sys.executable, path, *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize("command", ["train", "evaluate", "translate"])
def test_a_script_runs_its_own_copy(edited_copy, command):
    done = run_script(edited_copy / f"scripts/{command}.py", "--cfg", "job")
    assert "edited rank 0;" in done.stderr and "\nseed: 77\n" in done.stdout


def test_worker_processes_run_the_same_copy(edited_copy):
    words = [*SMALL, "train.max_steps=1", "train.processes=2", "run=r"]
    done = run_script(edited_copy / "scripts/train.py", *words)
    assert "edited rank 0;" in done.stderr and "edited rank 1;" in done.stderr
    assert Run(Path("r")).config().seed == 77


def test_the_core_trains_and_translates_with_all_around_it_removed():
    done = run_script(ROOT / "scripts/run_core_tests.py", "-k", "test_the_core_learns")
    assert "1 passed" in done.stdout
