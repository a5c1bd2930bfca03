"""Reporting progress: to `metrics.jsonl`, the terminal and TensorBoard."""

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
from seq2seq.console import BAR_LAYOUT, SECONDS_BETWEEN_LINES, shows_bars
from seq2seq.errors import ConfigError
from seq2seq.evaluation.metrics import metrics_in
from seq2seq.runs import Run
from seq2seq.training.progress import DevScore, Progress

log = logging.getLogger(__name__)

Values = dict[str, float]  # by name


@dataclass
class Monitor:
    """Reports the progress of one run."""

    run: Run
    progress: Progress
    bar: "tqdm[Any]"
    tensorboard: Any  # a SummaryWriter, or None
    _printed_at: float = 0.0

    def show_progress(self, fraction_spent: float) -> None:
        """Move the progress bar to the fraction of the budget that has been used."""
        self.bar.update(fraction_spent - self.bar.n)

    def log_training(
        self, summed_loss: float, skipped: int, lr: float, fraction_spent: float
    ) -> None:
        """Report on the steps since the last call.

        Args:
            summed_loss: The loss of those steps, summed over their target tokens.
            skipped: How many updates of the whole run were skipped because they were not finite.
        """
        progress = self.progress
        tokens = progress.tokens - progress.logged_tokens
        seconds = progress.seconds - progress.logged_seconds
        progress.logged_tokens = progress.tokens
        progress.logged_seconds = progress.seconds
        loss = summed_loss / tokens
        speed = round(tokens / max(seconds, 1e-9))
        self._write(
            "train", {"loss": loss, "lr": lr, "tokens_per_second": speed, "skipped": skipped}
        )

        status = f"loss {loss:.3f}, {speed:,} tokens/s, epoch {progress.epochs:.1f}"
        if skipped:
            status += f", {skipped} updates skipped as not finite"
        self.bar.set_postfix_str(status, refresh=False)
        if self.bar.disable and time.monotonic() - self._printed_at > SECONDS_BETWEEN_LINES:
            self._printed_at = time.monotonic()
            seconds_left = progress.seconds * (1 - fraction_spent) / max(fraction_spent, 1e-9)
            time_left = tqdm.format_interval(seconds_left)
            log.info(f"step {progress.step}: {status}, {time_left} left to train")

    def log_validation(self, score: DevScore, is_best: bool) -> None:
        """Report a validation's `score`, and whether it `is_best` so far."""
        values = {"loss": score.loss, **score.scores}
        directions = {
            direction: {name: scores[name] for name in values}
            for direction, scores in (score.directions or {}).items()
        }
        self._write("dev", values, directions)
        message = f"step {self.progress.step}: {'mean ' * bool(directions)}{_describe(values)}"
        log.info(f"{message} (best so far)" if is_best else message)
        for direction, scores in directions.items():
            log.info(f"  {direction}: {_describe(scores)}")

    def log_early_stop(self, fraction_spent: float) -> None:
        """Report that the run stops early, because validation has stopped improving."""
        log.info(
            f"Stopping early at step {self.progress.step:,}, with {fraction_spent:.0%} of the "
            "budget used: neither the dev score nor the dev loss has improved in "
            f"{self.progress.stale} validations. To continue, resume with a larger train.patience."
        )

    def _write(
        self, kind: str, values: Values, directions: dict[str, Values] | None = None
    ) -> None:
        progress = self.progress
        line: dict[str, Any] = {
            "kind": kind,
            "step": progress.step,
            "epoch": progress.epochs,
            "seconds": round(progress.seconds, 2),
        }
        line |= _for_json(values)
        if directions:
            line["directions"] = {name: _for_json(part) for name, part in directions.items()}
        with storage.writing(self.run.metrics), self.run.metrics.open("ab") as file:
            file.write(f"{json.dumps(line)}\n".encode())
            progress.metrics_size = file.tell()
        if self.tensorboard:
            groups = {kind: values} | {f"{kind}/{d}": v for d, v in (directions or {}).items()}
            for group, scalars in groups.items():
                for name, value in scalars.items():
                    self.tensorboard.add_scalar(f"{group}/{name}", value, progress.step)


def _describe(values: Values) -> str:
    scores = [
        f"dev {metric.label} {values[name]:.1f}" for name, metric in metrics_in(values).items()
    ]
    return f"{', '.join(scores)}, dev loss {values['loss']:.3f}"


def _for_json(values: Values) -> dict[str, float | None]:
    return {name: value if math.isfinite(value) else None for name, value in values.items()}


@contextmanager
def monitoring(
    run: Run, progress: Progress, fraction_spent: float, tensorboard: bool
) -> Iterator[Monitor]:
    """Open a monitor for `run`, whose progress bar starts at `fraction_spent`.

    With `tensorboard`, it also writes TensorBoard's event files.
    """
    with storage.writing(run.metrics), run.metrics.open("ab") as file:
        # Remove the lines from after the checkpoint, since those steps will be taken again.
        file.truncate(min(progress.metrics_size, file.tell()))
    with ExitStack() as stack:
        bar = tqdm(
            total=1.0,
            initial=fraction_spent,
            desc="Training: ",
            bar_format=BAR_LAYOUT,
            disable=not shows_bars(),
            leave=False,
            smoothing=0,
            mininterval=0.5,
        )
        stack.enter_context(bar)
        board = None
        if tensorboard:
            writer = summary_writer_class()(run.path / "tensorboard", purge_step=progress.step + 1)
            board = stack.enter_context(writer)
        yield Monitor(run, progress, bar, board)


def summary_writer_class() -> Any:
    """Import TensorBoard's writer, or say how to install it."""
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError as error:
        raise ConfigError(
            "train.tensorboard needs TensorBoard. Install it with: pip install tensorboard"
        ) from error
    return SummaryWriter
