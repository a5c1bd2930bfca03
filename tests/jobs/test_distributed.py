"""Training in several processes, which `train.processes` or torchrun starts."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from support import SMALL, last_checkpoint, metrics, start, wait_for, weights

import seq2seq

EXACT = [*SMALL, "model.dropout=0", "train.clip=1000", "train.log_every=1"]


def test_two_processes_give_the_gradient_and_loss_of_one():
    words = [*EXACT, "train.max_steps=1", "train.batch_tokens=45"]  # few pairs, so unequal shares
    one, two = (seq2seq.train(*words, f"train.processes={n}").run for n in (1, 2))
    expected, found = (last_checkpoint(run).tensors for run in (one, two))
    for name in (name for name in expected if name.startswith("exp_avg/")):
        torch.testing.assert_close(found[name], expected[name], atol=1e-7, rtol=1e-3)
    assert metrics(two)[0][2] == pytest.approx(metrics(one)[0][2], rel=1e-5)


def test_two_torchrun_nodes_train_one_run_even_when_one_has_no_pair():
    words = [*EXACT, "train.max_steps=12", "train.batch_tokens=16", "train.lr=0.001"]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=1"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    nodes = [
        subprocess.Popen(
            [*launcher, f"--node-rank={rank}", "-m", "seq2seq", "train", *words],
            env=os.environ | {"SEQ2SEQ_CACHE": "cache"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for rank in (0, 1)
    ]
    output = "".join(node.communicate(timeout=200)[0] for node in nodes)
    assert [node.returncode for node in nodes] == [0, 0], output
    assert output.count("Preparing the data") == output.count("\nchrF") == 1
    (run,) = Path("runs").iterdir()
    alone = seq2seq.train(*words, "run=alone").run
    assert metrics(run) == [
        (*line[:2], pytest.approx(line[2], rel=1e-3)) for line in metrics(alone)
    ]


def follower_of(leader):
    return int(subprocess.check_output(["pgrep", "-P", str(leader.pid)]).split()[0])


def test_processes_stop_together_on_a_signal_or_a_death_and_the_run_resumes_on_one():
    def step():
        names = [path.stem for path in Path("r").glob("checkpoints/step*")]
        return int(max(names)[5:]) if names else 0

    words = ["train", *EXACT, "train.max_minutes=9", "train.checkpoint_seconds=0", "run=r"]
    for number, code, message in [
        (signal.SIGTERM, 143, "To resume"),
        (signal.SIGKILL, 2, "lost its connection"),
    ]:
        goal = step() + 3
        with start(*words, "train.processes=2") as leader:
            try:
                wait_for(lambda goal=goal: step() >= goal, leader)
                os.kill(follower_of(leader), number)
                assert leader.wait(timeout=60) == code
                assert message in leader.stderr.read().decode()
            finally:
                leader.kill()
    last = step() + 2
    seq2seq.train("run=r", "train.processes=1", f"train.max_steps={last}")
    assert [n for kind, n, _ in metrics("r") if kind == "train"] == list(range(1, last + 1))
    assert all(tensor.isfinite().all() for tensor in weights("r").values())
