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
    source: Tensor  # [B, S], PAD at the end
    target: Tensor  # [B, T], PAD at the end
    # Where the real tokens are in `target.flatten()`. Finding them on a GPU would stall it.
    target_slots: Tensor  # [R]
    # These three stay on the CPU.
    source_lengths: Tensor  # [B]
    target_lengths: Tensor  # [B]
    restore: Tensor  # [B]
    framed: bool = False  # padded to a CUDA graph's shape, with the padding packed too

    def to(self, device: torch.device | str) -> "Batch":
        overlap = torch.device(device).type == "cuda"
        return self._map(lambda tensor: tensor.to(device, non_blocking=overlap))

    def pin_memory(self) -> "Batch":
        return self._map(Tensor.pin_memory)

    def _map(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        packed = self.packed_source
        return replace(
            self,
            packed_source=PackedSequence(change(packed.data), packed.batch_sizes),
            source=change(self.source),
            target=change(self.target),
            target_slots=change(self.target_slots),
        )


def collate_fn(pairs: Sequence[tuple[Ids, Ids]]) -> Batch:
    """Make a batch of (source ids, target ids), each as `Lang.encode` gives them."""
    if not len(pairs) or not all(len(source) for source, _ in pairs):
        raise DataError("A batch needs a pair, and each source an id. Use `Lang.encode`.")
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


def _pad(sequences: list[Ids]) -> tuple[Tensor, Tensor]:
    lengths = np.array([len(sequence) for sequence in sequences], dtype=np.int64)
    padded = np.full((len(sequences), lengths.max()), PAD, dtype=np.int64)
    padded[np.arange(padded.shape[1]) < lengths[:, None]] = np.concatenate(sequences)
    return torch.from_numpy(padded), torch.from_numpy(lengths)
