"""Kill training at random moments, resume it each time, and compare it with an unbroken run.

Checkpoints are written at every step, and every third kill waits for a write to be under way.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from seq2seq.storage import PARTIAL
from seq2seq.training.runtime import checkpoints
from seq2seq.translation.trained_model import Model

SETTINGS = """device=cpu threads=1 model.embedding_size=32 model.hidden_size=32 model.dropout=0.2
    model.encoder_size=32 data.dev_size=20 data.test_size=20 train.batch_tokens=600
    train.log_every=3 train.validate_every=7 train.patience=null train.sampled_softmax=0.5"""


def start(run: Path, steps: int) -> "subprocess.Popen[bytes]":
    """Start or resume training `run`, with a budget of `steps`."""
    words = [
        *SETTINGS.split(),
        f"train.max_steps={steps}",
        "train.checkpoint_seconds=0",
        f"run={run}",
    ]
    with (run.parent / "log").open("ab") as log:
        return subprocess.Popen(
            [sys.executable, "-m", "seq2seq", "train", *words], stdout=log, stderr=log
        )


def kill_once(run: Path, steps: int, while_saving: bool, generator: random.Random) -> bool:
    """Let the run take a step, kill it soon after, and return whether a file was half written.

    Args:
        run: The run's folder.
        steps: Its budget.
        while_saving: Whether to wait until a file is being written.
        generator: Chooses the moment.
    """
    before = set(run.glob("checkpoints/step-*"))
    process = start(run, steps)
    while process.poll() is None and set(run.glob("checkpoints/step-*")) <= before:
        time.sleep(0.005)
    time.sleep(generator.uniform(0, 0.3))
    while while_saving and process.poll() is None and not any(run.glob(f"*/.*{PARTIAL}")):
        pass
    if process.poll() is not None:
        sys.exit(
            f"Training ended before it was killed:\n{(run.parent / 'log').read_text()[-2000:]}"
        )
    process.kill()
    process.wait()
    if (run / "model").exists():
        Model.load(run)  # raises if the kill damaged it
    return any(run.rglob(f".*{PARTIAL}"))


def outcome(run: Path) -> dict[str, object]:
    """Return the parts of `run` that a kill must not change."""
    tensors = checkpoints.load(max(run.glob("checkpoints/step-*"))).tensors
    lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return {
        "final weights and optimiser": {name: t.numpy().tobytes() for name, t in tensors.items()},
        "best model": (run / "model/weights.safetensors").read_bytes(),
        "metrics": [(line["kind"], line["step"], line["loss"]) for line in lines],
    }


def main() -> None:
    """Print what is identical, and exit with 1 if anything differs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    steps = 120 + 15 * options.kills
    generator = random.Random(options.seed)
    with tempfile.TemporaryDirectory() as folder:
        unbroken = Path(folder, "unbroken")
        broken = Path(folder, "broken")
        half_written = sum(
            kill_once(broken, steps, n % 3 == 0, generator) for n in range(options.kills)
        )
        if any(start(run, steps).wait() for run in (unbroken, broken)):
            sys.exit(Path(folder, "log").read_text()[-2000:])
        expected = outcome(unbroken)
        found = outcome(broken)
    print(
        f"{options.kills} kills in {steps} steps, {half_written} of them with a file half written"
    )
    for name in expected:
        print(f"{name}: {'identical' if expected[name] == found[name] else 'DIFFERENT'}")
    sys.exit(expected != found)


if __name__ == "__main__":
    main()
