"""A run leaves nothing behind in its process that could change a later run."""

import logging
import os
import pkgutil
import signal
import subprocess
import sys
import threading
from dataclasses import is_dataclass
from importlib import import_module
from pathlib import Path

import matplotlib
import torch
from support import ROOT, SMALL

import seq2seq
from seq2seq.cli.main import main
from seq2seq.jobs import scoring, search_tuning


def package_state():
    """Return the content of every list, dict, set and dataclass that a module or a class holds."""
    state = {}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] != "seq2seq":
            continue
        classes = [value for value in vars(module).values() if isinstance(value, type)]
        for holder in [module, *(kind for kind in classes if kind.__module__ == name)]:
            for key, value in vars(holder).items():
                is_data = isinstance(value, list | dict | set | tuple | float) or is_dataclass(
                    value
                )
                if is_data and not key.startswith("__"):
                    state[f"{name}:{holder.__name__}.{key}"] = repr(value)
    return state


def process_state():
    loggers = [logging.getLogger(), logging.getLogger("seq2seq")]
    return {
        "environment": dict(os.environ),
        "folder": Path.cwd(),
        "import path": list(sys.path),
        "logging": [(log.level, log.disabled, log.propagate, [*log.handlers]) for log in loggers],
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "threads": sorted(t.name for t in threading.enumerate() if not t.daemon),
        "torch threads": torch.get_num_threads(),
        "torch modes": (torch.is_grad_enabled(), torch.get_default_dtype()),
        "oneDNN": torch.backends.mkldnn.enabled,
        "torch seed": torch.get_rng_state().tolist(),
        "matplotlib": {key: repr(value) for key, value in dict.items(matplotlib.rcParams)},
    }


def run_every_job():
    """Sweep, fine-tune, score, compare and draw, and fail if any state has changed."""
    for module in pkgutil.walk_packages(seq2seq.__path__, "seq2seq."):
        import_module(module.name)
    main(["--version"])  # a command's log handler is meant to stay
    # Both kinds of tuning change something, whatever the weak model writes.
    longer = search_tuning.SETTINGS_FOR_LONGER_OUTPUT[0]
    search_tuning._correct_length = lambda best, attempt, _: attempt(longer)
    scoring.tune_unsure = lambda *_: {"unsure": -9.0}
    before = package_state() | process_state()

    words = [*SMALL, "train.max_steps=2", "data.dev_size=100", "search.beam_size=2"]
    main(["train", "-m", *words, "seed=1", "train.metric=bleu", "run=s"])
    tuned = seq2seq.train(
        *SMALL[4:], "train.max_steps=1", "data=sample", "train.init_from=s/0", threads=2
    )
    assert seq2seq.train("run=s/0").scores["tuned_search"].keys() >= {"length_penalty", "unsure"}
    seq2seq.evaluate(tuned, threads=2)
    seq2seq.compare("s", tuned)
    main(["report", "s", "output=curves.png"])
    after = package_state() | process_state()
    changes = {key: (before[key], after[key]) for key in before if before[key] != after[key]}
    assert not changes, changes


def test_no_state_outlives_a_run():
    # In this process, an earlier test could have made the same changes already.
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    command = [sys.executable, __file__]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    run_every_job()
