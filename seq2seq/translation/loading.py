"""From model folders to the back end that runs them. Each back end is imported only if needed."""

from importlib.util import find_spec
from pathlib import Path

from seq2seq.cores import thread_count
from seq2seq.errors import NEEDS_TRAINING_PACKAGES, ConfigError
from seq2seq.translation.backend import Backend
from seq2seq.translation.ensemble import Member
from seq2seq.translation.model_folder import ModelDescription

Members = list[tuple[Path, ModelDescription]]


def load_backend(
    members: Members, whole: ModelDescription, device: str, threads: int | None
) -> Backend:
    """Load the networks of a model or an ensemble.

    Args:
        members: Each network's folder and description.
        whole: Describes them together.
        device: As for `Translator.load`.
        threads: Likewise.
    """
    exported = [bool(member.exported) for _, member in members]
    if all(exported):
        return _load_exported(members, whole, device, threads)
    if any(exported):
        raise ConfigError("An ensemble's members must all be exported models, or none of them.")
    return _load_with_torch(members, whole, device, threads)


def _load_exported(
    members: Members, whole: ModelDescription, device: str, threads: int | None
) -> Backend:
    if device not in ("auto", "cpu"):
        raise ConfigError(f"An exported model runs on the CPU. Leave out device={device}.")
    if not find_spec("onnxruntime"):
        raise ConfigError("An exported model needs ONNX Runtime: pip install onnxruntime")
    from seq2seq.translation.exported import ExportedBackend, ExportedNetwork

    networks: list[Member] = [ExportedNetwork(folder, own.architecture) for folder, own in members]
    return ExportedBackend(networks, whole.vocabulary.lang, whole.max_length, thread_count(threads))


def _load_with_torch(
    members: Members, whole: ModelDescription, device: str, threads: int | None
) -> Backend:
    if not find_spec("torch"):
        raise ConfigError(f"This model is not an exported one. {NEEDS_TRAINING_PACKAGES}")
    from seq2seq.hardware import choose_device
    from seq2seq.translation.pytorch.backend import TorchBackend
    from seq2seq.translation.pytorch.model import load_network

    chosen = choose_device(device)
    lang = whole.vocabulary.lang
    networks = [
        load_network(folder, own.architecture, lang.n_words).to(chosen) for folder, own in members
    ]
    return TorchBackend(networks, lang, whole.max_length, threads and thread_count(threads))
