"""Tracing a network into two ONNX graphs, from the same code that trained it.

The encoder graph is `Network.start`. From `source` [B, S] it computes the tensors of the first
state: `memory_N` [B, ...] and `state_N` [B, ...].

The decoder graph is `Network.step`. It takes those tensors, `tokens`, `parents` and `slots` [R],
and `columns` [width], whose values are ignored: it only passes in the width of the grid. It returns
`log_probs` [R, V], `next_state_N` [R, ...] and, if the model has attention, `attention` [R, S].

If the model has a shortlist, the encoder also returns it, as `memory_shortlist_N` and
`common_tokens`, and the decoder returns `shortlist_log_probs`. The full `log_probs` are then
computed only if the input `exact_rows` numbers the rows from 0, and not if it is empty.
"""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from seq2seq.corpus.collate import collate_fn
from seq2seq.errors import ConfigError
from seq2seq.model.fast.kernels import FastKernels, use_kernels
from seq2seq.model.fast.recurrent import PackedWithPadding, is_single_layer
from seq2seq.model.grid import Grid
from seq2seq.model.lexicon import Shortlist
from seq2seq.model.network import Network, State, map_tensors
from seq2seq.text.lang import EOS
from seq2seq.translation.model_folder import DECODER_GRAPH, ENCODER_GRAPH

_OPSET = 20
# For each of torch's recurrent layers: the permutation from torch's order of gates to ONNX's, and
# the other attributes of the ONNX operator.
_RECURRENT_OPERATORS: dict[str, tuple[list[int], dict[str, Any]]] = {
    "LSTM": ([0, 3, 1, 2], {}),
    "GRU": ([1, 0, 2], {"linear_before_reset": 1}),
}


@torch.no_grad()
def write_graphs(network: Network, folder: Path) -> None:
    """Write the two graphs of `network` into `folder`."""
    # All dimensions of an example have different sizes, so that tracing cannot assume that two are
    # equal. The axes in which the two examples differ are marked as dynamic.
    state = _example_state(network, sentences=3, length=5, steps=2)
    other = _example_state(network, sentences=6, length=8, steps=9)
    tensors = _named_tensors(state)
    inputs = {name: (torch.zeros(7, dtype=torch.int64), [0]) for name in ("tokens", "parents")}
    inputs |= {"slots": (torch.arange(7), [0]), "columns": (torch.arange(4), [0])}
    for name, compared in _named_tensors(other).items():
        axes = [
            axis for axis, size in enumerate(compared.shape) if size != tensors[name].size(axis)
        ]
        inputs[name] = (tensors[name].clone(memory_format=torch.contiguous_format), axes)
    outputs = ["log_probs", *(f"next_{name}" for name in tensors if name.startswith("state_"))]
    if network.has_attention:
        outputs.append("attention")
    if state.shortlist:
        inputs["exact_rows"] = (torch.arange(2), [0])
        outputs.append("shortlist_log_probs")

    network = _with_onnx_parts(network)
    source = {"source": (state.source, [0, 1])}
    encoder_outputs = [*tensors, *(["common_tokens"] if state.shortlist else [])]
    _trace(_Start(network), source, encoder_outputs, folder / ENCODER_GRAPH)
    _trace(_Step(network, state), inputs, outputs, folder / DECODER_GRAPH)


def _example_state(network: Network, sentences: int, length: int, steps: int) -> State:
    source = torch.full((sentences, length), EOS)
    state = _start(network, collate_fn([(row, [EOS]) for row in source]).packed_source, source)
    for _ in range(steps):
        _, _, state = network.step(source[:, 0], state, Grid.one_row_each(source))
    if state.shortlist:  # A real sentence has a longer shortlist, and its length varies.
        *listed, columns, strengths = state.shortlist
        longer = (part.repeat_interleave(length, dim=1) for part in listed)
        state = state._replace(shortlist=Shortlist._make([*longer, columns, strengths]))
    return state


def _start(network: Network, packed_source: PackedSequence, source: Tensor) -> State:
    state = network.start(packed_source, source)
    return network.with_shortlist(state) if network.shape.has_shortlist else state


def _named_tensors(state: State) -> dict[str, Tensor]:
    named: dict[str, Tensor] = {}
    parts = {"memory": state[:2], "state": state.decoder, "memory_shortlist": state.shortlist}
    for prefix, part in parts.items():
        tensors: list[Tensor] = []
        map_tensors(tensors.append, part)
        named |= {f"{prefix}_{number}": tensor for number, tensor in enumerate(tensors)}
    return named


class _Start(nn.Module):
    """`Network.start`, with its state as separate tensors."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, source: Tensor) -> list[Tensor]:
        state = _start(self.network, PackedWithPadding.of(source), source)
        lexicon = self.network.lexicon
        common = [lexicon.common_tokens(source)] if lexicon and state.shortlist else []
        return [tensor.clone() for tensor in (*_named_tensors(state).values(), *common)]


class _Step(nn.Module):
    """`Network.step`, with its state as separate tensors that are nested like `example`."""

    def __init__(self, network: Network, example: State) -> None:
        super().__init__()
        self.network = network
        self.example = example._replace(common=None)
        # Each output layer gets a weight and a bias of its own, since slices cannot be quantised.
        whole = (network.output_embeddings, network.output_bias)
        self.whole = nn.ParameterList(part[: network.shape.n_outputs].clone() for part in whole)
        # With several directions, the rows of the common tokens are looked up at each step.
        self.common = nn.ParameterList(example.common if network.shape.n_directions == 1 else None)

    def forward(self, *inputs: Tensor) -> list[Tensor]:
        tokens, parents, slots, columns, *tensors = inputs
        state = map_tensors(lambda _: tensors.pop(0), self.example).select_hypotheses(parents)
        source = state.source
        grid = Grid(slots, source.size(0), columns.size(0))
        decoded, state = self.network.decode(tokens[:, None], state, grid)
        outputs: list[Tensor] = []
        map_tensors(outputs.append, (state.decoder, decoded.attention))
        if state.shortlist:
            common = tuple(self.common) or self.network.common_outputs(source)
            layer = self.network.search_output_layer(state._replace(common=common), grid)
            outputs.append(layer.logits(decoded).log_softmax(1))
            # Each exact row gets a copy of its source, so that nothing is computed without any.
            (rows,) = tensors
            decoded = map_tensors(lambda x: x.index_select(0, rows), decoded)
            source = source.index_select(0, grid.row_sentences.index_select(0, rows))
            grid = Grid(rows, rows.size(0), width=1)
        layer = self.network.output_layer(source, grid)
        layer.embeddings, layer.bias = self.whole
        return [layer.logits(decoded).log_softmax(1), *outputs]


def _with_onnx_parts(network: Network) -> Network:
    """Return a copy of `network` with ONNX operators in place of what cannot be traced."""
    network = deepcopy(network)
    for module in list(network.modules()):
        for name, child in module.named_children():
            if is_single_layer(child, bidirectional=True):
                setattr(module, name, _Recurrent(child))
    use_kernels(network, _OnnxKernels())
    return network


class _OnnxKernels(FastKernels):
    """Kernels that can be traced."""

    def run_packed(
        self, layer: nn.Module, packed: PackedSequence, padding: Tensor
    ) -> PackedSequence:
        if not isinstance(layer, _Recurrent):
            raise ConfigError(
                f"The encoder's {layer} cannot be exported. Only single bidirectional layers of "
                "nn.LSTM and nn.GRU can; model.encoder_layers stacks those."
            )
        batch_size, length = padding.shape
        lengths = (~padding).sum(dim=1).int()
        return packed._replace(data=layer(packed.data.view(length, batch_size, -1), lengths))


class _Recurrent(nn.Module):
    """A bidirectional layer as an ONNX operator, which skips padding as a packed sequence does."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.operator = layer.mode
        order, settings = _RECURRENT_OPERATORS[self.operator]
        self.size = layer.hidden_size
        self.settings = {"hidden_size": self.size, "direction": "bidirectional", **settings}
        parts = [p.unflatten(0, (len(order), -1))[order].flatten(0, 1) for p in layer.parameters()]
        inputs, hidden, input_bias, hidden_bias = (torch.stack(parts[n::4]) for n in range(4))
        self.weights = nn.ParameterList([inputs, hidden, torch.cat([input_bias, hidden_bias], 1)])

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        """Run over `x` [S, B, any], whose rows have these `lengths`. Returns [S * B, M]."""
        outputs = torch.onnx.ops.symbolic(
            self.operator,
            (x, *self.weights, lengths),
            self.settings,
            dtype=x.dtype,
            shape=(x.size(0), 2, x.size(1), self.size),
            version=_OPSET,
        )
        return outputs.transpose(1, 2).flatten(2).flatten(0, 1)


def _trace(
    module: nn.Module, inputs: dict[str, tuple[Tensor, list[int]]], outputs: list[str], path: Path
) -> None:
    """Trace `module` to `path`. `inputs` has an example tensor and the dynamic axes of each."""
    shapes: Any = torch.export.ShapesCollection()
    for example, axes in inputs.values():
        shapes[example] = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
    examples = tuple(example for example, _ in inputs.values())
    with _without_exporter_warnings():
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
        node.metadata_props.clear()  # It holds stack traces, which contain the user's paths.
    program.save(path, external_data=False)


@contextmanager
def _without_exporter_warnings() -> Iterator[None]:
    """Hide the exporter's warnings about its internals and about torchvision."""
    levels = {logger: logger.level for logger in map(logging.getLogger, ("torch.onnx", "onnx_ir"))}
    for logger in levels:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
