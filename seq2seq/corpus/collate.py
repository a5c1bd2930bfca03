"""`collate_fn`: a list of encoded pairs becomes one sorted, padded, packed batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence

from seq2seq.errors import DataError
from seq2seq.text.lang import PAD

Ids = Sequence[int] | NDArray[Any] | Tensor


@dataclass(frozen=True)
class Batch:
    """Rows are sorted by source length, longest first; `tensor[restore]` undoes the sort."""

    packed_source: PackedSequence  # of ids
    source: Tensor  # [B, S], padded with PAD
    target: Tensor  # [B, T], padded with PAD
    # The indices of the real tokens in `target.flatten()`. Finding them on a GPU would stall it.
    target_slots: Tensor  # [R]
    # These three stay on the CPU.
    source_lengths: Tensor  # [B]
    target_lengths: Tensor  # [B]
    restore: Tensor  # [B]

    @property
    def target_tokens(self) -> Tensor:
        """The real target tokens [R], row by row."""
        return self.target.flatten().index_select(0, self.target_slots)

    def to(self, device: torch.device | str) -> "Batch":
        """Return this batch on `device`."""
        is_cuda = torch.device(device).type == "cuda"
        return self._map(lambda tensor: tensor.to(device, non_blocking=is_cuda))

    def pin_memory(self) -> "Batch":
        """Return this batch in pinned memory. A `DataLoader` calls this."""
        return self._map(Tensor.pin_memory)

    def _map(self, function: Callable[[Tensor], Tensor]) -> "Batch":
        return replace(
            self,
            packed_source=self.packed_source._replace(data=function(self.packed_source.data)),
            source=function(self.source),
            target=function(self.target),
            target_slots=function(self.target_slots),
        )


def collate_fn(pairs: Sequence[tuple[Ids, Ids]]) -> Batch:
    """Sort, pad and pack `pairs` of (source ids, target ids), each as `Lang.encode` gives them."""
    if len(pairs) == 0 or any(len(source) == 0 for source, _ in pairs):
        raise DataError(
            "A batch needs at least one pair, and each source at least one id. Use `Lang.encode`."
        )
    # Packing needs the longest source first.
    order = sorted(range(len(pairs)), key=lambda index: -len(pairs[index][0]))
    source, source_lengths = _pad([pairs[index][0] for index in order])
    target, target_lengths = _pad([pairs[index][1] for index in order])
    is_real = torch.arange(target.size(1), device="cpu") < target_lengths[:, None]
    return Batch(
        packed_source=pack_padded_sequence(source, source_lengths, batch_first=True),
        source=source,
        target=target,
        target_slots=is_real.flatten().nonzero()[:, 0],
        source_lengths=source_lengths,
        target_lengths=target_lengths,
        restore=torch.from_numpy(np.argsort(order).astype(np.int64)),
    )


def split_batch(batch: Batch, count: int) -> list[Batch]:
    """Split a `batch` that is on the CPU into `count` smaller ones, or one for each pair."""
    if count == 1:
        return [batch]
    sources = _unpad(batch.source, batch.source_lengths)
    targets = _unpad(batch.target, batch.target_lengths)
    pairs = list(zip(sources, targets, strict=True))
    return [collate_fn(pairs[start::count]) for start in range(min(count, len(pairs)))]


def _pad(sequences: list[Ids]) -> tuple[Tensor, Tensor]:
    """Return the sequences as the rows of one tensor, and their lengths."""
    lengths = np.array([len(sequence) for sequence in sequences], dtype=np.int64)
    padded = np.full((len(sequences), lengths.max()), PAD, dtype=np.int64)
    is_real = np.arange(padded.shape[1]) < lengths[:, None]
    padded[is_real] = np.concatenate(sequences)
    return torch.from_numpy(padded), torch.from_numpy(lengths)


def _unpad(padded: Tensor, lengths: Tensor) -> list[Ids]:
    return [row[:length] for row, length in zip(padded.numpy(), lengths.tolist(), strict=True)]
