"""The endless stream of training batches. It can start at any step, on any number of processes."""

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

    batch: Batch | None  # this process's shard; None if there were fewer pairs than processes
    tokens: int  # target tokens without padding, summed over all processes
    batches_in_epoch: int


def training_batches(
    config: Config, pairs: Mixture, start: Progress, cluster: Cluster, pin_memory: bool
) -> Iterator[StepData]:
    """Yield the data of each step, epoch after epoch.

    Args:
        start: Where to begin. Its position is rescaled to the length of an epoch of `pairs`.
        cluster: Decides which shard of each batch this process gets.
        pin_memory: Whether the batches will be copied to a GPU.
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
    epoch_batches = sampler.batches(start.epoch)
    start.rescale_position(len(epoch_batches))
    epoch = start.epoch
    position = start.position
    while True:
        shards = [rows[cluster.rank :: cluster.size] for rows in epoch_batches[position:]]
        loader = DataLoader(
            pairs,  # type: ignore[arg-type, var-annotated]
            batch_sampler=(rows.tolist() for rows in shards if len(rows)),
            collate_fn=collate_fn,
            pin_memory=pin_memory,
            generator=torch.Generator(),  # so that it does not draw from dropout's generator
        )
        batches = iter(loader)
        for rows, shard in zip(epoch_batches[position:], shards, strict=True):
            tokens = int(pairs.lengths[rows, 1].sum())
            yield StepData(next(batches) if len(shard) else None, tokens, len(epoch_batches))
        epoch += 1
        position = 0
        epoch_batches = sampler.batches(epoch)
