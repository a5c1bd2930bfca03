"""Quantising the constant matrices of exported graphs to int8.

The quantisation is static: the scale of each matrix's input is fixed here, and not computed for
each batch. So a sentence's translation does not depend on the other sentences in its batch.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx

from seq2seq.extras.exporting.runtime import Arrays, OnnxDecoder
from seq2seq.text.lang import EOS, SOS
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.translation.model_folder import DECODER_GRAPH, ENCODER_GRAPH, ModelDescription

_OPERATORS = ["MatMul", "Gemm"]
# The ranges of the activations are calibrated on random sentences. All those activations are
# normalised or bounded, so their ranges depend little on the text.
_CALIBRATION_SENTENCES = 64
_CALIBRATION_LENGTH = 24


def quantize(folder: Path, model: ModelDescription) -> None:
    """Replace the fp32 graphs of `model` in `folder` by int8 ones."""
    # Imported here, after `runtime` has turned ONNX Runtime's telemetry off.
    from onnxruntime import quantization

    decoder = OnnxDecoder(folder, model.architecture)
    inputs = [_calibration_inputs(decoder, vocabulary) for vocabulary in model.vocabularies]
    for name in (ENCODER_GRAPH, DECODER_GRAPH):
        examples = [example for of_direction in inputs for example in of_direction[name]]
        graph = onnx.load(folder / name).graph
        constants = {tensor.name for tensor in graph.initializer}
        products = [
            n.name for n in graph.node if n.op_type in _OPERATORS and n.input[1] in constants
        ]
        with _without_quantizer_logging():
            quantization.quantize_static(
                folder / name,
                folder / name,
                _CalibrationData(examples),
                op_types_to_quantize=_OPERATORS,
                nodes_to_quantize=products,
                activation_type=quantization.QuantType.QUInt8,
                per_channel=True,
                reduce_range=True,  # sums of 8-bit products overflow on CPUs without VNNI
                extra_options={"OpTypesToExcludeOutputQuantization": _OPERATORS},
            )


def _calibration_inputs(network: OnnxDecoder, vocabulary: Vocabulary) -> dict[str, list[Arrays]]:
    """Record each graph's inputs during a greedy search on random sentences.

    The source tokens are sampled in proportion to their frequency in the corpus.
    """
    lang = vocabulary.lang
    counts = np.array([lang.word2count[word] + 1 for word in lang.word2int])
    ids = list(lang.word2int.values())
    source = np.random.default_rng(0).choice(
        ids, (_CALIBRATION_SENTENCES, _CALIBRATION_LENGTH), p=counts / counts.sum()
    )
    source[:, : len(vocabulary.tags)] = vocabulary.tags
    source[:, -1] = EOS
    rows = np.arange(_CALIBRATION_SENTENCES)
    arrays = network.encoder.run({"source": source})
    arrays |= {
        "parents": rows,
        "slots": rows,
        "exact_rows": rows,
        "columns": rows[:1],
        "tokens": np.full_like(rows, SOS),
    }
    steps = []
    for _ in range(_CALIBRATION_LENGTH):
        steps.append({name: arrays[name] for name in network.decoder.inputs})
        found = network.decoder.run(arrays)
        arrays = {name: found.get(f"next_{name}", old) for name, old in arrays.items()}
        arrays["tokens"] = found["log_probs"].argmax(axis=1)
    return {ENCODER_GRAPH: [{"source": source}], DECODER_GRAPH: steps}


class _CalibrationData:
    """Implements ONNX Runtime's `CalibrationDataReader` interface."""

    def __init__(self, examples: list[Arrays]) -> None:
        self._examples = iter(examples)

    def get_next(self) -> Arrays | None:
        return next(self._examples, None)


@contextmanager
def _without_quantizer_logging() -> Iterator[None]:
    """Hide the quantiser's log messages, and keep it from configuring the root logger."""
    root = logging.getLogger()
    handlers = root.handlers
    root.handlers = [logging.NullHandler()]
    try:
        yield
    finally:
        root.handlers = handlers
