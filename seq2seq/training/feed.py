"""The endless stream of batches, from any point in a run, for any number of processes."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch.utils.data import DataLoader

from seq2seq.batching.collate import Batch, collate_fn
from seq2seq.batching.sampler import EpochPlanner, Indices
from seq2seq.corpus.store import EncodedPairs
from seq2seq.training.cluster import Cluster


class Work(NamedTuple):
    """One update. Its pairs do not depend on the number of processes; they are dealt out."""

    batch: Batch | None  # this process's share, if there was a pair left for it
    tokens: int  # real target tokens, over all processes
    batches_in_epoch: int


def feed(
    pairs: EncodedPairs,
    planner: EpochPlanner,
    cluster: Cluster,
    device: torch.device,
    epoch: int,
    position: int,
) -> Iterator[Work]:
    while True:
        plan = planner.batches(epoch)
        shares: list[Indices] = [rows[cluster.rank :: cluster.size] for rows in plan[position:]]
        loader = DataLoader(
            pairs,  # type: ignore[arg-type, var-annotated]
            batch_sampler=(rows.tolist() for rows in shares if len(rows)),
            collate_fn=collate_fn,
            pin_memory=device.type == "cuda",
            generator=torch.Generator(),  # or it would draw from the generator that dropout uses
        )
        batches = iter(loader)
        for rows, share in zip(plan[position:], shares, strict=True):
            tokens = int(pairs.lengths[rows, 1].sum())
            yield Work(next(batches) if len(share) else None, tokens, len(plan))
        epoch, position = epoch + 1, 0


def split(batch: Batch, pieces: int) -> Iterator[Batch]:
    """A batch on the CPU as up to `pieces` smaller ones."""
    if pieces == 1:
        yield batch
        return
    sides = (batch.source, batch.source_lengths), (batch.target, batch.target_lengths)
    sources, targets = (
        [row[:length] for row, length in zip(ids.numpy(), lengths.tolist(), strict=True)]
        for ids, lengths in sides
    )
    pairs = list(zip(sources, targets, strict=True))
    for piece in range(min(pieces, len(pairs))):
        yield collate_fn(pairs[piece::pieces])
