"""The back end that runs exported models with ONNX Runtime, on the CPU and without PyTorch."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seq2seq import migrations
from seq2seq.errors import StorageError
from seq2seq.model.architecture import COMMON_TOKENS, Architecture
from seq2seq.search.steps import Floats, Ints, NextTokens
from seq2seq.text.lang import PAD, UNK, Lang
from seq2seq.translation.backend import Backend, Item, Result, in_threads
from seq2seq.translation.ensemble import Ids, Layout, Member, column_tokens
from seq2seq.translation.model_folder import DECODER_GRAPH, ENCODER_GRAPH

# ONNX Runtime sends telemetry and writes a device id, unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

onnxruntime.disable_telemetry_events()  # in case the calling program imported it first

Arrays = dict[str, NDArray[Any]]


class State(NamedTuple):
    """What one step hands to the next."""

    arrays: Arrays
    uses_shortlist: bool


class Graph:
    """One ONNX file. It runs on the thread that calls it."""

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # the shapes change at every step
        try:
            self._session = onnxruntime.InferenceSession(
                path.read_bytes(), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # ONNX Runtime's errors have no base class of their own
            raise StorageError(
                f"ONNX Runtime {onnxruntime.__version__} cannot load {path} ({error}). "
                "Upgrade it, or export the model again."
            ) from error
        self.inputs = [item.name for item in self._session.get_inputs()]
        self.outputs = [item.name for item in self._session.get_outputs()]

    def run(self, arrays: Arrays) -> Arrays:
        """Return the graph's outputs, given its inputs among `arrays`."""
        found = self._session.run(self.outputs, {name: arrays[name] for name in self.inputs})
        return dict(zip(self.outputs, found, strict=True))


class ExportedNetwork:
    """The two graphs that `exporting/graphs.py` describes, as a `Member` of an ensemble."""

    next_tokens = NextTokens

    def __init__(self, folder: Path, shape: Architecture) -> None:
        self.encoder = Graph(folder / ENCODER_GRAPH)
        self.decoder = Graph(folder / DECODER_GRAPH)
        self.has_attention = "attention" in self.decoder.outputs
        self.has_shortlist = shape.has_shortlist
        self.n_outputs = shape.n_outputs
        self._n_words = shape.n_words

    def start(self, sources: list[Ids], shortlist: bool) -> tuple[State, Ints | None]:
        """As `Member.start`."""
        longest = max(map(len, sources))
        padded = np.array([ids + [PAD] * (longest - len(ids)) for ids in sources], np.int64)
        arrays = self.encoder.run({"source": self._known(padded)})
        common = migrations.common_tokens(arrays, np.arange(COMMON_TOKENS))
        tokens = column_tokens(arrays["memory_shortlist_0"], common) if shortlist else None
        return State(arrays, shortlist), tokens

    def step(
        self, state: State, parents: Ints, tokens: Ints, layout: Layout
    ) -> tuple[Floats, Floats | None, State]:
        """As `Member.step`."""
        arrays = state.arrays
        if layout.kept is not None:
            memory = [name for name in arrays if name.startswith("memory_")]
            arrays = arrays | {name: arrays[name][layout.kept] for name in memory}
        rows = {
            "tokens": self._known(tokens),
            "parents": parents,
            "slots": layout.slots,
            "columns": np.arange(layout.width),
            "exact_rows": np.arange(0 if state.uses_shortlist else len(tokens)),
        }
        found = self.decoder.run(arrays | rows)
        arrays = {name: found.get(f"next_{name}", old) for name, old in arrays.items()}
        log_probs = found["shortlist_log_probs" if state.uses_shortlist else "log_probs"]
        return log_probs, found.get("attention"), state._replace(arrays=arrays)

    def _known(self, tokens: Ints) -> Ints:
        """Return `tokens`, with UNK for those that only another member of an ensemble has."""
        return np.where(tokens < self._n_words, tokens, UNK)


class ExportedBackend(Backend):
    """One exported model, or an ensemble of them."""

    # A call costs less than in PyTorch, so smaller batches pay: the threads share them more evenly.
    search_tokens = 8000

    def __init__(self, members: list[Member], lang: Lang, max_length: int, threads: int) -> None:
        super().__init__(members, lang, max_length)
        self._threads = threads

    def run_batches(
        self, run: Callable[[list[Item]], list[Result]], batches: list[list[Item]]
    ) -> list[list[Result]]:
        """As `Backend.run_batches`."""
        return in_threads(run, batches, self.usable_threads(self._threads, len(batches)))
