"""Computing only real target positions and live hypotheses, as packing does for the source."""

from typing import NamedTuple

import torch
from torch import Tensor

from seq2seq.corpus.collate import Batch


class Grid(NamedTuple):
    """The place of each of R rows in a [B, width] grid, which tells the row's source sentence.

    In training the rows are target tokens, and the width is T. In search they are hypotheses, and
    the width is the beam size. Only attention works on the whole grid, so that the rows of one
    sentence share its keys and values. Elsewhere, padding and finished hypotheses cost nothing.

    For example, two targets of 3 tokens and 1 token have the grid [[a, b, c], [d, PAD, PAD]]. Its
    rows are a, b, c and d, in the slots 0 to 3. "Sequences" are what the decoder's LSTM reads: the
    padded targets in training, and one token for each hypothesis in search.
    """

    slots: Tensor  # [R], indices into the flattened grid
    sentences: int
    width: int
    is_padded: bool = False  # whether the decoder's input is the whole grid, as in training
    is_full: bool = False  # whether every slot is known to have a row, so that none must move

    @classmethod
    def of_targets(cls, batch: Batch) -> "Grid":
        """Return the grid of the real target tokens of `batch`."""
        sentences, width = batch.target.shape
        return cls(batch.target_slots, sentences, width, is_padded=True)

    @classmethod
    def one_row_each(cls, x: Tensor) -> "Grid":
        """Return the grid that has one row for each sentence of `x` [B, ...]."""
        return cls(torch.arange(len(x), device=x.device), len(x), width=1, is_full=True)

    @property
    def row_sentences(self) -> Tensor:
        """The source sentence of each row: [R]."""
        return self.slots // self.width

    def sequences_to_rows(self, sequences: Tensor) -> Tensor:
        """[N, T, any] to [R, any]."""
        return self.grid_to_rows(sequences) if self.is_padded else sequences.squeeze(1)

    def rows_to_sequences(self, rows: Tensor) -> Tensor:
        """[R, any] to [N, T, any]."""
        return self.rows_to_grid(rows) if self.is_padded else rows[:, None]

    def sequences_to_grid(self, sequences: Tensor) -> Tensor:
        """[N, T, any] to [B, width, any]."""
        return sequences if self.is_padded else self.rows_to_grid(sequences.squeeze(1))

    def grid_to_sequences(self, grid: Tensor) -> Tensor:
        """[B, width, any] to [N, T, any]."""
        return grid if self.is_padded else self.grid_to_rows(grid)[:, None]

    def rows_to_grid(self, rows: Tensor) -> Tensor:
        """[R, any] to [B, width, any], with zeros in the empty places."""
        if self.is_full:
            return rows.reshape(self.sentences, self.width, -1)
        grid = rows.new_zeros(self.sentences * self.width, rows.size(1))
        return grid.index_copy_(0, self.slots, rows).view(self.sentences, self.width, -1)

    def grid_to_rows(self, grid: Tensor) -> Tensor:
        """[B, width, any] to [R, any]."""
        rows = grid.flatten(0, 1)
        return rows if self.is_full else rows.index_select(0, self.slots)
