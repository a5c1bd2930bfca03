"""The back end that runs exported models with ONNX Runtime, on the CPU and without PyTorch."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seq2seq.errors import StorageError
from seq2seq.search.steps import Candidates, Floats, Ints
from seq2seq.text.lang import PAD, SOS, UNK, Lang
from seq2seq.translation.backend import (
    Backend,
    Forced,
    Ids,
    Item,
    Layout,
    Result,
    in_threads,
    pause,
    usable_threads,
)
from seq2seq.translation.model_folder import DECODER_GRAPH, ENCODER_GRAPH

# ONNX Runtime sends telemetry and writes a device id, unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

onnxruntime.disable_telemetry_events()  # in case the calling program imported it first

Arrays = dict[str, NDArray[Any]]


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
    """The two graphs that `exporting/graphs.py` describes."""

    def __init__(self, folder: Path, n_words: int) -> None:
        self.encoder = Graph(folder / ENCODER_GRAPH)
        self.decoder = Graph(folder / DECODER_GRAPH)
        self._n_words = n_words

    def known(self, tokens: Ints) -> Ints:
        """Return `tokens`, with UNK for those that only another member of an ensemble has."""
        return np.where(tokens < self._n_words, tokens, UNK)


class _State(NamedTuple):
    arrays: list[Arrays]  # for each network, the decoder's state and attention's memory
    held: Ints  # the sentences that the memories still hold


class ExportedSteps:
    """The `Steps` of a batch. Several networks' probabilities are averaged."""

    def __init__(self, networks: list[ExportedNetwork], sources: list[Ids]) -> None:
        self._networks = networks
        self._source = _padded(sources)

    def start(self) -> _State:
        """As `Steps.start`."""
        arrays = [own.encoder.run({"source": own.known(self._source)}) for own in self._networks]
        return _State(arrays, np.arange(len(self._source)))

    def step(
        self, state: _State, parents: Ints, tokens: Ints, sentences: Ints, count: int
    ) -> tuple[Candidates, _State]:
        """As `Steps.step`."""
        log_probs, _, state = self.decode(state, parents, tokens, sentences)
        return Candidates.best_of(log_probs, count), state

    def decode(
        self, state: _State, parents: Ints, tokens: Ints, sentences: Ints
    ) -> tuple[Floats, list[Floats], _State]:
        """Take a step, with `state`, `parents`, `tokens` and `sentences` as for `Steps.step`.

        Returns:
            All log-probabilities [R, V], each network's attention [R, S], and the next state.
        """
        pause()
        layout = Layout.of(sentences, state.held)
        rows = {"parents": parents, "slots": layout.slots, "columns": np.arange(layout.width)}
        results = []
        following = []
        for network, arrays in zip(self._networks, state.arrays, strict=True):
            if layout.kept is not None:
                memory = [name for name in arrays if name.startswith("memory_")]
                arrays = arrays | {name: arrays[name][layout.kept] for name in memory}
            found = network.decoder.run({**arrays, **rows, "tokens": network.known(tokens)})
            results.append(found)
            following.append({name: found.get(f"next_{name}", old) for name, old in arrays.items()})
        log_probs = _average([found["log_probs"] for found in results])
        attention = [found["attention"] for found in results if "attention" in found]
        return log_probs, attention, _State(following, layout.held)


class ExportedBackend(Backend):
    """One exported model, or an ensemble of them."""

    forced_tokens = 4000

    def __init__(
        self, networks: list[ExportedNetwork], lang: Lang, max_length: int, threads: int
    ) -> None:
        has_attention = any("attention" in network.decoder.outputs for network in networks)
        super().__init__(lang, max_length, has_attention)
        self.networks = networks
        self._threads = threads

    def steps(self, sources: list[Ids]) -> ExportedSteps:
        """As `Backend.steps`."""
        return ExportedSteps(self.networks, sources)

    def force_batch(self, pairs: list[tuple[Ids, Ids]], attention: bool) -> list[Forced]:
        """As `Backend.force_batch`, one target position at a time."""
        steps = self.steps([source for source, _ in pairs])
        targets = _padded([[SOS, *target] for _, target in pairs])
        lengths = np.array([len(target) for _, target in pairs])
        shape = (len(pairs), lengths.max())
        scores = np.zeros(shape, np.float32)
        weights = None
        if attention and self.has_attention:
            weights = np.zeros((*shape, max(len(source) for source, _ in pairs)), np.float32)
        state = steps.start()
        live = np.arange(len(pairs))
        for position in range(shape[1]):
            parents = (lengths[live] > position).nonzero()[0]
            live = live[parents]
            log_probs, attended, state = steps.decode(state, parents, targets[live, position], live)
            wanted = targets[live, position + 1]
            wanted[wanted >= log_probs.shape[1]] = UNK  # no training target held that token
            scores[live, position] = log_probs[np.arange(len(live)), wanted]
            if weights is not None:
                weights[live, position] = np.mean(attended, axis=0)
        results = []
        for row, (source, target) in enumerate(pairs):
            own = None if weights is None else weights[row, : len(target), : len(source)]
            results.append(Forced(scores[row, : len(target)], own))
        return results

    def run_batches(
        self, run: Callable[[list[Item]], list[Result]], batches: list[list[Item]]
    ) -> list[list[Result]]:
        """As `Backend.run_batches`."""
        return in_threads(run, batches, usable_threads(self._threads, len(batches)))


def _padded(sentences: list[Ids]) -> Ints:
    longest = max(map(len, sentences))
    return np.array([ids + [PAD] * (longest - len(ids)) for ids in sentences], np.int64)


def _average(members: list[Floats]) -> Floats:
    """The log of the mean of the members' probabilities."""
    if len(members) == 1:
        return members[0]
    size = max(member.shape[1] for member in members)  # fine-tuning may widen an output layer
    total = np.full((len(members[0]), size), -np.inf, np.float32)
    for member in members:
        covered = total[:, : member.shape[1]]
        np.logaddexp(covered, member, out=covered)
    return total - np.float32(np.log(len(members)))
