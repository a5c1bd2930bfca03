"""Tracing a network into two ONNX graphs. They are made from the code that trained it.

| graph | inputs | outputs |
| encoder | source [B, S] | state_N [B, any], memory_N [B, ...] |
| decoder | tokens, parents and slots [R], columns [width], state_N, memory_N | log_probs [R, V],
  attention [R, S], next_state_N [R, any] |

Of `columns` only the length counts. Without attention there is no memory, slots or columns.
"""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from seq2seq.errors import ConfigError
from seq2seq.model.attention import Grid, Memory
from seq2seq.model.decoder import DecoderState
from seq2seq.model.encoder import Encoded, last_states
from seq2seq.model.network import Network
from seq2seq.text.lang import EOS, PAD
from seq2seq.translation.model_folder import DECODER_GRAPH, ENCODER_GRAPH

_OPSET = 20
# For each kind of torch's layers: where ONNX's gates stand among torch's, and its other settings.
_RECURRENT_OPERATORS: dict[str, tuple[list[int], dict[str, Any]]] = {
    "LSTM": ([0, 3, 1, 2], {}),
    "GRU": ([1, 0, 2], {"linear_before_reset": 1}),
}


@torch.no_grad()
def write_graphs(network: Network, folder: Path) -> None:
    """Write the two graphs of `network` into `folder`."""
    # Every size of the examples differs from the others, so that tracing ties no two together.
    source = torch.full((3, 5), EOS)
    encoded = Encoded(
        states=torch.zeros(3, 5, network.shape.encoder_size),
        summary=torch.zeros(3, network.shape.encoder_size),
        embedded=network.embed_source(source),
        padding=source == PAD,
    )
    states, memory = _decoder_inputs(network, encoded)
    state_names = [f"state_{n}" for n in range(len(states))]
    memory_names = [f"memory_{n}" for n in range(len(memory))]
    _trace(
        _Encoding(network),
        {"source": (source, [0, 1])},
        [*state_names, *memory_names],
        folder / ENCODER_GRAPH,
    )

    inputs = {name: (torch.zeros(7, dtype=torch.int64), [0]) for name in ("tokens", "parents")}
    inputs |= {name: (state.clone(), [0]) for name, state in zip(state_names, states, strict=True)}
    outputs = ["log_probs", *(f"next_{name}" for name in state_names)]
    if memory:
        inputs |= {"slots": (torch.arange(7), [0]), "columns": (torch.arange(4), [0])}
        for name, tensor, axis in zip(memory_names, memory, (2, 2, 1), strict=True):
            inputs[name] = (tensor.contiguous(), [0, axis])  # the sentences and their positions
        outputs.append("attention")
    _trace(_Decoding(network, len(states)), inputs, outputs, folder / DECODER_GRAPH)


class _Encoding(nn.Module):
    """`Network.encode`, on a padded source."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        self.layers = nn.ModuleList(map(_Recurrent, network.encoder.lstms))

    def forward(self, source: Tensor) -> list[Tensor]:
        padding = source == PAD
        lengths = (~padding).sum(dim=1).int()
        x = embedded = self.network.embed_source(source)
        for depth, layer in enumerate(self.layers):
            x = self.network.encoder.after_layer(depth, x, layer(x, lengths))
        encoded = Encoded(x, last_states(x, padding), embedded, padding)
        states, memory = _decoder_inputs(self.network, encoded)
        return [*states, *memory]


class _Recurrent(nn.Module):
    """A bidirectional layer as ONNX's own operator, which skips padding as packing does."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.operator = getattr(layer, "mode", type(layer).__name__)
        if self.operator not in _RECURRENT_OPERATORS:
            raise ConfigError(
                f"A {self.operator} encoder cannot be exported. Use model.cell=lstm or gru."
            )
        order, settings = _RECURRENT_OPERATORS[self.operator]
        self.size = layer.hidden_size
        self.settings = {"hidden_size": self.size, "direction": "bidirectional", **settings}
        parts = [p.unflatten(0, (len(order), -1))[order].flatten(0, 1) for p in layer.parameters()]
        inputs, hidden, input_bias, hidden_bias = (torch.stack(parts[n::4]) for n in range(4))
        self.weights = nn.ParameterList([inputs, hidden, torch.cat([input_bias, hidden_bias], 1)])

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        outputs = torch.onnx.ops.symbolic(
            self.operator,
            (x.transpose(0, 1), *self.weights, lengths),
            self.settings,
            dtype=x.dtype,
            shape=(x.size(1), 2, x.size(0), self.size),
            version=_OPSET,
        )
        return outputs.permute(2, 0, 1, 3).flatten(2)


class _Decoding(nn.Module):
    """`Network.step`, with its state and memory as separate tensors."""

    def __init__(self, network: Network, state_count: int) -> None:
        super().__init__()
        self.network = network
        self.state_count = state_count
        # A matrix of its own, and not a slice of the embeddings, so that it can be quantised.
        self.output_layer = nn.ParameterList(part.clone() for part in network.output_layer())

    def forward(self, *inputs: Tensor) -> list[Tensor]:
        tokens, parents, *others = inputs
        decoder = self.network.decoder
        states = others[: self.state_count]
        last_output = states.pop() if decoder.input_feeding else None
        count = decoder.cell.state_tensors
        layers = [tuple(states[n : n + count]) for n in range(0, len(states), count)]
        state = DecoderState(layers, last_output).select(parents)
        memory = None
        grid = Grid(parents, width=1)
        if decoder.attention:
            slots, columns, *tensors = others[self.state_count :]
            memory = Memory(*tensors)
            grid = Grid(slots, width=columns.size(0))
        decoded, state = decoder.step(self.network.embed_target(tokens), state, memory, grid)
        logits = nn.functional.linear(decoded.outputs, *self.output_layer)
        outputs = [logits.log_softmax(dim=1), *_tensors_of(state)]
        if decoded.attention is not None:
            outputs.append(decoded.attention.mean(dim=1).flatten(0, 1).index_select(0, grid.slots))
        return outputs


def _decoder_inputs(network: Network, encoded: Encoded) -> tuple[list[Tensor], list[Tensor]]:
    """The tensors of the decoder's first state, and those of attention's memory."""
    attention = network.decoder.attention
    memory = list(attention.memory(encoded)) if attention else []
    return _tensors_of(network.decoder.initial_state(encoded.summary)), memory


def _tensors_of(state: DecoderState) -> list[Tensor]:
    tensors = [tensor for layer in state.layers for tensor in layer]
    return tensors if state.last_output is None else [*tensors, state.last_output]


def _trace(
    module: nn.Module, inputs: dict[str, tuple[Tensor, list[int]]], outputs: list[str], path: Path
) -> None:
    """Write `module` to `path`. Each of `inputs` has an example, and the axes that may vary."""
    shapes: Any = torch.export.ShapesCollection()
    for example, axes in inputs.values():
        shapes[example] = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
    examples = tuple(example for example, _ in inputs.values())
    with _quietly():
        traced = torch.export.export(module.eval(), examples, dynamic_shapes=shapes)
        program = torch.onnx.export(
            traced,
            input_names=list(inputs),
            output_names=outputs,
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, which name the folders of this machine
    program.save(path, external_data=False)


@contextmanager
def _quietly() -> Iterator[None]:
    """Hide the exporter's remarks about its own internals, and about torchvision."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            yield
    finally:
        logger.setLevel(level)
