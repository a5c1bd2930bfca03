"""The choices of `model.cell`. To add one, give `CELLS` a row."""

from typing import NamedTuple

from torch import nn


class Cell(NamedTuple):
    """A kind of recurrent layer."""

    layer: type[nn.Module]  # built and called as nn.LSTM is
    state_tensors: int  # the hidden state, and any others


CELLS = {
    "lstm": Cell(nn.LSTM, state_tensors=2),
    "gru": Cell(nn.GRU, state_tensors=1),  # Cho et al., 2014
}
