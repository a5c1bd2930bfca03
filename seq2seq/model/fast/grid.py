"""Working only on real target positions and live hypotheses, as packing does for the source."""

from typing import NamedTuple

import torch
from torch import Tensor

from seq2seq.batching.collate import Batch


class Grid(NamedTuple):
    """The place of each of R rows in a [B, width] grid, which tells the row's sentence.

    In training the rows are target tokens, and the width is T. In search they are hypotheses, and
    the width is the beam size. Only attention works on the whole grid, so that the rows of one
    sentence share its memory. Padding and finished hypotheses cost nothing elsewhere.
    """

    slots: Tensor  # [R], indices into the flattened grid
    sentences: int
    width: int
    is_padded: bool = False  # whether the decoder's input is the whole grid, and not just the rows

    @classmethod
    def of_targets(cls, batch: Batch) -> "Grid":
        """Return the grid of the real target tokens of `batch`."""
        sentences, width = batch.target.shape
        return cls(batch.target_slots, sentences, width, is_padded=True)

    @classmethod
    def one_for_each(cls, x: Tensor) -> "Grid":
        """Return the grid with one row for each sentence of `x` [B, ...]."""
        return cls(torch.arange(len(x), device=x.device), len(x), width=1)

    def real_rows(self, x: Tensor) -> Tensor:
        """[N, T, any] to [R, any]."""
        return self.as_rows(x) if self.is_padded else x.squeeze(1)

    def as_sequences(self, rows: Tensor) -> Tensor:
        """[R, any] to [N, T, any], which undoes `real_rows`."""
        return self.by_sentence(rows) if self.is_padded else rows[:, None]

    def spread(self, sequences: Tensor) -> Tensor:
        """[N, T, any] to [B, width, any]."""
        return sequences if self.is_padded else self.by_sentence(sequences.squeeze(1))

    def gather(self, x: Tensor) -> Tensor:
        """[B, width, any] to [N, T, any], which undoes `spread`."""
        return x if self.is_padded else self.as_rows(x)[:, None]

    def by_sentence(self, rows: Tensor) -> Tensor:
        """[R, any] to [B, width, any], with zeros in the empty places."""
        grid = rows.new_zeros(self.sentences * self.width, rows.size(1))
        return grid.index_copy_(0, self.slots, rows).view(self.sentences, self.width, -1)

    def as_rows(self, x: Tensor) -> Tensor:
        """[B, width, any] to [R, any]."""
        return x.flatten(0, 1).index_select(0, self.slots)
