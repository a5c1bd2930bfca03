"""The recurrent cells.

To add a kind, subclass `Cell` and name it in `CELLS` at the end of this file.
"""

import torch
from torch import Tensor, nn

CellState = tuple[Tensor, ...]  # each [R, H]; the first is the hidden state


class Cell:
    """How the encoder and the decoder use one kind of torch's recurrent layers."""

    layer: type[nn.Module]  # built, and called on a sequence, as nn.LSTM is
    state_tensors = 1

    def initial_state(self, parts: tuple[Tensor, ...]) -> CellState:
        """Make the decoder's first state from `parts`, one [B, H] for each state tensor."""
        return (parts[0].tanh(),)

    def run(self, layer: nn.Module, inputs: Tensor, state: CellState) -> Tensor:
        """Run `layer` from `state` over all `inputs` [B, T, any]. Returns its outputs [B, T, H]."""
        outputs, _ = layer(inputs, state[0][None])
        return outputs

    def step(self, layer: nn.Module, inputs: Tensor, state: CellState) -> CellState:
        """Run `layer` from `state` for one step of `inputs` [R, any]. Returns the next state."""
        return (self.run(layer, inputs[:, None], state)[:, 0],)


class LSTMCell(Cell):
    """Long short-term memory. Its state is the hidden state and the memory cell."""

    layer = nn.LSTM
    state_tensors = 2

    def initial_state(self, parts: tuple[Tensor, ...]) -> CellState:
        """Bound the hidden state, the first of `parts`, and leave the memory cell unbounded."""
        hidden, memory = parts
        return hidden.tanh(), memory.contiguous()

    def run(self, layer: nn.Module, inputs: Tensor, state: CellState) -> Tensor:
        """As `Cell.run`."""
        hidden, memory = state
        outputs, _ = layer(inputs, (hidden[None], memory[None]))
        return outputs

    def step(self, layer: nn.Module, inputs: Tensor, state: CellState) -> CellState:
        """As `Cell.step`. This is what nn.LSTMCell computes, with the weights of `layer`."""
        return torch.lstm_cell(inputs, state, *layer.parameters())


class GRUCell(Cell):
    """Gated recurrent unit (Cho et al., 2014). Its state is the hidden state alone."""

    layer = nn.GRU

    def step(self, layer: nn.Module, inputs: Tensor, state: CellState) -> CellState:
        """As `Cell.step`. This is what nn.GRUCell computes, with the weights of `layer`."""
        return (torch.gru_cell(inputs, state[0], *layer.parameters()),)


# The choices of `model.cell`.
CELLS: dict[str, Cell] = {"lstm": LSTMCell(), "gru": GRUCell()}
