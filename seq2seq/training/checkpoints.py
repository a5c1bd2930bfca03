"""Checkpoints: one file each, written whole or not at all."""

import logging
from dataclasses import asdict
from pathlib import Path

from seq2seq import storage
from seq2seq.errors import DamagedError
from seq2seq.model.weights import Tensors, read_tensors, write_tensors
from seq2seq.training.progress import Progress

log = logging.getLogger(__name__)

FORMAT = 1


def save(folder: Path, tensors: Tensors, progress: Progress, keep: int) -> None:
    path = folder / f"step-{progress.step:09d}.safetensors"
    write_tensors(path, tensors, {"format_version": FORMAT, "progress": asdict(progress)})
    with storage.writing(folder):
        for old in _newest_first(folder)[keep:]:
            old.unlink()


def load(path: Path) -> tuple[Tensors, Progress]:
    tensors, header = read_tensors(path, FORMAT)
    return tensors, Progress(**header["progress"])


def newest_whole(folder: Path) -> tuple[Path, Progress] | None:
    """The newest checkpoint that is undamaged. Newer ones are set aside, not deleted."""
    damaged: list[Path] = []
    for path in _newest_first(folder):
        try:
            _, progress = load(path)
        except DamagedError as error:
            log.warning(f"{path} is damaged ({error.__cause__}); trying the checkpoint before it.")
            damaged.append(path)
            continue
        with storage.writing(folder):
            for newer in damaged:
                newer.replace(newer.with_suffix(".damaged"))
        return path, progress
    if damaged:
        raise DamagedError(
            f"Every checkpoint in {folder} is damaged. Restore one from a copy, or go on from the "
            f"best model in a new run, with train.init_from={folder.parent}."
        )
    return None


def _newest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-*.safetensors"), reverse=True)
