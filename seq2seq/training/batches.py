"""The endless stream of batches, from any point in a run, for any number of processes."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch.utils.data import DataLoader

from seq2seq.corpus.collate import Batch, collate_fn
from seq2seq.corpus.mixture import Mixture
from seq2seq.corpus.sampler import BatchSampler
from seq2seq.settings.schema import Config
from seq2seq.training.progress import Progress
from seq2seq.training.runtime.distributed import Cluster


class StepData(NamedTuple):
    """The data of one update. Its pairs are the same however many processes share them."""

    batch: Batch | None  # this process's share; None if there were fewer pairs than processes
    tokens: int  # real target tokens, over all processes
    batches_in_epoch: int


def training_batches(
    config: Config, pairs: Mixture, start: Progress, cluster: Cluster, pin_memory: bool
) -> Iterator[StepData]:
    """Yield the data of each step, epoch after epoch.

    Args:
        config: The run's settings.
        pairs: What it trains on.
        start: Where to begin. Its position is fitted to the length of an epoch of `pairs`.
        cluster: Tells this process's share of each batch.
        pin_memory: Whether the batches are bound for a GPU.
    """
    train = config.train
    sampler = BatchSampler(
        lengths=pairs.lengths,
        corpora=pairs.corpora,
        batch_size=(train.batch_sentences or train.batch_tokens or 1) * train.accumulate,
        seed=config.seed,
        bucket=train.bucket,
        counts_pairs=bool(train.batch_sentences),
    )
    plan = sampler.batches(start.epoch)
    start.fit_position(len(plan))
    epoch = start.epoch
    position = start.position
    while True:
        shares = [rows[cluster.rank :: cluster.size] for rows in plan[position:]]
        loader = DataLoader(
            pairs,  # type: ignore[arg-type, var-annotated]
            batch_sampler=(rows.tolist() for rows in shares if len(rows)),
            collate_fn=collate_fn,
            pin_memory=pin_memory,
            generator=torch.Generator(),  # or it would draw from the generator that dropout uses
        )
        batches = iter(loader)
        for rows, share in zip(plan[position:], shares, strict=True):
            tokens = int(pairs.lengths[rows, 1].sum())
            yield StepData(next(batches) if len(share) else None, tokens, len(plan))
        epoch += 1
        position = 0
        plan = sampler.batches(epoch)
