"""`collate_fn`, which turns a list of encoded pairs into one sorted, padded and packed batch.

In the shapes, B is the number of pairs, S and T are the lengths of the longest source and the
longest target, and R is the number of target tokens that are not padding.
"""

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
    """A batch of pairs as tensors of token ids.

    The rows are sorted by source length, longest first. `tensor[batch.restore]` puts the rows of
    any tensor back in the order in which the pairs were given.
    """

    packed_source: PackedSequence  # the ids of `source`, packed for an LSTM
    source: Tensor  # [B, S], padded with PAD
    target: Tensor  # [B, T], padded with PAD
    # The positions in `target.flatten()` that are not padding. They are computed here, because
    # finding them on a GPU would force a synchronisation.
    target_slots: Tensor  # [R]
    # These three stay on the CPU when the batch is moved to a device.
    source_lengths: Tensor  # [B]
    target_lengths: Tensor  # [B]
    restore: Tensor  # [B]

    @property
    def target_tokens(self) -> Tensor:
        """The target tokens without padding, row by row. [R]"""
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
    """Sort, pad and pack `pairs` into a `Batch`. Pass this function to a `DataLoader`.

    Each pair is (source ids, target ids), and each side ends with EOS, as from `Lang.encode`.
    """
    if len(pairs) == 0 or any(isinstance(source, str) or len(source) == 0 for source, _ in pairs):
        raise DataError(
            "A batch needs at least one pair, and each source at least one id. Use `Lang.encode`."
        )
    # Packing needs the longest source first.
    order = sorted(range(len(pairs)), key=lambda index: -len(pairs[index][0]))
    source, source_lengths = _pad([pairs[index][0] for index in order])
    target, target_lengths = _pad([pairs[index][1] for index in order])
    is_token = torch.arange(target.size(1), device="cpu") < target_lengths[:, None]
    return Batch(
        packed_source=pack_padded_sequence(source, source_lengths, batch_first=True),
        source=source,
        target=target,
        target_slots=is_token.flatten().nonzero()[:, 0],
        source_lengths=source_lengths,
        target_lengths=target_lengths,
        restore=torch.from_numpy(np.argsort(order).astype(np.int64)),
    )


def split_batch(batch: Batch, count: int) -> list[Batch]:
    """Split a CPU `batch` into `count` micro-batches, or fewer if it has fewer pairs."""
    if count == 1:
        return [batch]
    sources = _unpad(batch.source, batch.source_lengths)
    targets = _unpad(batch.target, batch.target_lengths)
    pairs = list(zip(sources, targets, strict=True))
    return [collate_fn(pairs[start::count]) for start in range(min(count, len(pairs)))]


def _pad(sequences: list[Ids]) -> tuple[Tensor, Tensor]:
    """Return `sequences` as the rows of one padded tensor, and their lengths."""
    lengths = np.array([len(sequence) for sequence in sequences], dtype=np.int64)
    padded = np.full((len(sequences), lengths.max()), PAD, dtype=np.int64)
    is_token = np.arange(padded.shape[1]) < lengths[:, None]
    padded[is_token] = np.concatenate(sequences)
    return torch.from_numpy(padded), torch.from_numpy(lengths)


def _unpad(padded: Tensor, lengths: Tensor) -> list[Ids]:
    return [row[:length] for row, length in zip(padded.numpy(), lengths.tolist(), strict=True)]
