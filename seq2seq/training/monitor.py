"""What a run tells of itself: `metrics.jsonl`, the terminal, and TensorBoard."""

import json
import logging
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from tqdm import tqdm

from seq2seq import storage
from seq2seq.errors import ConfigError
from seq2seq.runs import Run
from seq2seq.training.progress import DevScore, Progress

log = logging.getLogger(__name__)

_PLAIN_LINE_SECONDS = 15


@dataclass
class Monitor:
    run: Run
    progress: Progress
    bar: "tqdm[Any]"
    board: Any
    _printed: float = 0.0

    def step(self, spent: float) -> None:
        self.bar.update(spent - self.bar.n)

    def training(self, loss: float, skipped: int, lr: float, spent: float) -> None:
        """`loss` is the sum since the last such line."""
        now = self.progress
        tokens, seconds = now.tokens - now.logged_tokens, now.seconds - now.logged_seconds
        now.logged_tokens, now.logged_seconds = now.tokens, now.seconds
        loss, speed = loss / tokens, round(tokens / max(seconds, 1e-9))
        self._write("train", loss=loss, lr=lr, tokens_per_second=speed, skipped=skipped)
        status = f"loss {loss:.3f}, {speed:,} tokens/s, epoch {now.epochs:.1f}"
        status += f", {skipped} updates skipped as not finite" if skipped else ""
        self.bar.set_postfix_str(status, refresh=False)
        if self.bar.disable and time.monotonic() - self._printed > _PLAIN_LINE_SECONDS:
            self._printed = time.monotonic()
            left = tqdm.format_interval(now.seconds * (1 - spent) / max(spent, 1e-9))
            log.info(f"step {now.step}: {status}, {left} left")

    def validation(self, score: DevScore, is_best: bool) -> None:
        self._write("dev", loss=score.loss, bleu=score.bleu)
        best = " (best so far)" * is_best
        log.info(
            f"step {self.progress.step}: dev BLEU {score.bleu:.1f}, dev loss {score.loss:.3f}{best}"
        )

    def _write(self, kind: str, **values: float) -> None:
        now = self.progress
        line = {
            "kind": kind,
            "step": now.step,
            "epoch": now.epochs,
            "seconds": round(now.seconds, 2),
        }
        line |= {name: value if math.isfinite(value) else None for name, value in values.items()}
        with storage.writing(self.run.metrics), self.run.metrics.open("ab") as file:
            file.write(f"{json.dumps(line)}\n".encode())
            now.metrics_size = file.tell()
        for name, value in values.items() if self.board else ():
            self.board.add_scalar(f"{kind}/{name}", value, now.step)


@contextmanager
def monitoring(run: Run, progress: Progress, spent: float, tensorboard: bool) -> Iterator[Monitor]:
    with storage.writing(run.metrics), run.metrics.open("ab") as file:
        # Lines from after the checkpoint go, since those steps are about to be taken again.
        file.truncate(min(progress.metrics_size, file.tell()))
    layout = "{percentage:3.0f}%|{bar}| {remaining} left{postfix}"
    with ExitStack() as stack:
        bar = tqdm(
            total=1.0, initial=spent, bar_format=layout, disable=None, leave=False, smoothing=0
        )
        stack.enter_context(bar)
        board = None
        if tensorboard:
            writer = summary_writer()(run.path / "tensorboard", purge_step=progress.step + 1)
            board = stack.enter_context(writer)
        yield Monitor(run, progress, bar, board)


def summary_writer() -> Any:
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError as error:
        raise ConfigError(
            "train.tensorboard needs the tensorboard extra. "
            "In the project's folder: pip install '.[tensorboard]'"
        ) from error
    return SummaryWriter
