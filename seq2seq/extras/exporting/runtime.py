"""The search's `start` and `step` interface for an exported model. It does not need PyTorch."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seq2seq import migrations
from seq2seq.errors import StorageError
from seq2seq.model.architecture import COMMON_TOKENS, Architecture
from seq2seq.search.next_tokens import Ints, NextTokens, column_tokens
from seq2seq.search.steps import Ids, Item, Layout, Result, StepDecoder, map_in_threads
from seq2seq.text.lang import PAD, UNK
from seq2seq.translation.model_folder import DECODER_GRAPH, ENCODER_GRAPH

# ONNX Runtime sends telemetry and writes a device id, unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

onnxruntime.disable_telemetry_events()  # in case the calling program imported it first

Arrays = dict[str, NDArray[Any]]
MIN_PART_SIZE = 8  # sentences; fewer do not repay a thread of their own


class State(NamedTuple):
    """The decoder state that one step passes to the next."""

    arrays: Arrays
    held: Ints  # the indices of the sentences whose encoder outputs are still in `arrays`
    column_tokens: Ints | None  # the token id of each output column, if there is a shortlist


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
        except Exception as error:  # ONNX Runtime's errors have no common base class.
            raise StorageError(
                f"ONNX Runtime {onnxruntime.__version__} cannot load {path} ({error}). "
                "Upgrade it, or export the model again."
            ) from error
        self.inputs = [item.name for item in self._session.get_inputs()]
        self.outputs = [item.name for item in self._session.get_outputs()]

    def run(self, arrays: Arrays) -> Arrays:
        """Return the graph's outputs, given its inputs among `arrays`."""
        outputs = self._session.run(self.outputs, {name: arrays[name] for name in self.inputs})
        return dict(zip(self.outputs, outputs, strict=True))


class OnnxDecoder(StepDecoder):
    """Runs the two graphs that `graphs.py` describes."""

    # A call has less overhead than in PyTorch, so batches can be smaller. That spreads the work
    # more evenly over the threads.
    search_batch_tokens = 8000

    def __init__(self, folder: Path, shape: Architecture, threads: int = 1) -> None:
        self.encoder = Graph(folder / ENCODER_GRAPH)
        self.decoder = Graph(folder / DECODER_GRAPH)
        self.has_attention = "attention" in self.decoder.outputs
        self.has_shortlist = shape.has_shortlist
        self.n_outputs = shape.n_outputs
        self._n_words = shape.n_words
        self._threads = threads

    def start(self, sources: list[Ids], shortlist: bool = False) -> State:
        max_length = max(map(len, sources))
        padded = np.array([ids + [PAD] * (max_length - len(ids)) for ids in sources], np.int64)
        arrays = self.encoder.run({"source": self._with_unknown_replaced(padded)})
        common = migrations.common_tokens(arrays, np.arange(COMMON_TOKENS))
        tokens = column_tokens(common, arrays["memory_shortlist_0"]) if shortlist else None
        return State(arrays, np.arange(len(sources)), tokens)

    def step(
        self, state: State, parents: Ints, tokens: Ints, sentences: Ints
    ) -> tuple[NextTokens, State]:
        arrays = state.arrays
        layout = Layout.of(sentences, state.held)
        if layout.kept is not None:
            memory = [name for name in arrays if name.startswith("memory_")]
            arrays = arrays | {name: arrays[name][layout.kept] for name in memory}
        uses_shortlist = state.column_tokens is not None
        rows = {
            "tokens": self._with_unknown_replaced(tokens),
            "parents": parents,
            "slots": layout.slots,
            "columns": np.arange(layout.width),
            "exact_rows": np.arange(0 if uses_shortlist else len(tokens)),
        }
        outputs = self.decoder.run(arrays | rows)
        arrays = {name: outputs.get(f"next_{name}", old) for name, old in arrays.items()}
        log_probs = outputs["shortlist_log_probs" if uses_shortlist else "log_probs"]
        next_tokens = NextTokens(
            log_probs, outputs.get("attention"), state.column_tokens, sentences
        )
        return next_tokens, State(arrays, layout.held, state.column_tokens)

    def map_batches(
        self, run: Callable[[list[Item]], list[Result]], batches: list[list[Item]], parallel: bool
    ) -> list[list[Result]]:
        """With fewer batches than threads, each batch is cut into parts."""
        threads = self._threads if parallel else 1
        parts = [
            (number, part)
            for number, batch in enumerate(batches)
            for part in _cut(batch, min(threads // len(batches), len(batch) // MIN_PART_SIZE))
        ]
        results: list[list[Result]] = [[] for _ in batches]
        found = map_in_threads(run, [part for _, part in parts], threads)
        for (number, _), of_part in zip(parts, found, strict=True):
            results[number] += of_part
        return results

    def _with_unknown_replaced(self, tokens: Ints) -> Ints:
        """Return `tokens`, with UNK for those that only another member of an ensemble has."""
        return np.where(tokens < self._n_words, tokens, UNK)


def _cut(batch: list[Item], parts: int) -> list[list[Item]]:
    size = math.ceil(len(batch) / max(parts, 1))
    return [batch[start : start + size] for start in range(0, len(batch), size)]
