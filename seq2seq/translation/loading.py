"""From model folders to a `PlainTranslator`. PyTorch is imported only if a model needs it."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from seq2seq.cores import thread_count
from seq2seq.errors import NEEDS_TRAINING_PACKAGES, ConfigError
from seq2seq.search.steps import StepDecoder
from seq2seq.text.directions import listing
from seq2seq.text.vocabulary import find_vocabulary
from seq2seq.translation.ensemble import Ensemble
from seq2seq.translation.model_folder import ModelDescription, opened_model
from seq2seq.translation.translator import PlainTranslator

PathLike = str | os.PathLike[str]
# Loads the model in a folder, given its description, the size of the shared vocabulary, the device
# and the number of threads.
DecoderLoader = Callable[[Path, ModelDescription, int, str, int | None], StepDecoder]


def load_torch_decoder(
    folder: Path, description: ModelDescription, n_words: int, device: str, threads: int | None
) -> StepDecoder:
    """The `DecoderLoader` of a model that has not been exported."""
    if not find_spec("torch"):
        raise ConfigError(f"This model is not an exported one. {NEEDS_TRAINING_PACKAGES}")
    from seq2seq.devices import choose_device
    from seq2seq.translation.torch_decoder import NetworkDecoder
    from seq2seq.translation.trained_model import load_network

    chosen = choose_device(device)
    network = load_network(folder, description.architecture, n_words).to(chosen)
    return NetworkDecoder(network, threads and thread_count(threads))


def load_translators(
    paths: Sequence[PathLike],
    device: str = "auto",
    threads: int | None = None,
    load_decoder: DecoderLoader = load_torch_decoder,
) -> tuple[list[PlainTranslator], ModelDescription]:
    """Load the model at the one of `paths`, or an ensemble of several.

    Returns:
        A translator for each direction, all of which share the weights, and the description.
    """
    if not paths:
        raise ConfigError("There is no model to load. Name a run folder or a model folder.")
    if threads is not None and not (isinstance(threads, int) and threads > 0):
        raise ConfigError(f"threads={threads!r} is not valid: it must be 1 or more.")
    with ExitStack() as stack:
        folders = [stack.enter_context(opened_model(path)) for path in paths]
        members = [ModelDescription.read(folder) for folder in folders]
        whole = _ensemble_description(paths, members)
        decoders = [
            load_decoder(folder, member, whole.lang.n_words, device, threads)
            for folder, member in zip(folders, members, strict=True)
        ]
    decoder = decoders[0] if len(decoders) == 1 else Ensemble(decoders)
    return [PlainTranslator(decoder, v, whole.max_length) for v in whole.vocabularies], whole


def _ensemble_description(
    paths: Sequence[PathLike], members: list[ModelDescription]
) -> ModelDescription:
    """Check that the members can work together, and describe them as one model.

    It has the directions that all of them have.
    """
    shared = members[0].vocabularies
    # Fine-tuning may have added tokens to one of them.
    largest = max((member.vocabularies[0] for member in members), key=lambda v: v.lang.n_words)
    for path, member in zip(paths[1:], members[1:], strict=True):
        other = member.vocabularies[0]
        if other.direction.is_named == shared[0].direction.is_named:
            shared = [v for v in shared if find_vocabulary(member.vocabularies, v.direction)]
        if not shared:
            raise ConfigError(
                f"{path} translates {listing(member.directions)}, and {paths[0]} "
                f"{listing(members[0].directions)}. An ensemble's members need the same languages."
            )
        has_same_tags = all(v.tags == replace(v, lang=other.lang).tags for v in shared)
        if not (largest.includes(other) and largest.includes(shared[0]) and has_same_tags):
            raise ConfigError(
                f"{path} and {paths[0]} have different vocabularies, so they cannot be an "
                "ensemble. Give the others the first one's, with tokenizer.model=."
            )
    if len({bool(member.exported) for member in members}) > 1:
        raise ConfigError("An ensemble's members must all be exported models, or none of them.")
    vocabularies = [replace(vocabulary, lang=largest.lang) for vocabulary in shared]
    max_length = min(member.max_length for member in members)
    return replace(members[0], vocabularies=vocabularies, max_length=max_length)
