"""From model folders to a back end on the chosen device."""

from pathlib import Path

from seq2seq.hardware import choose_device
from seq2seq.translation.model_folder import ModelDescription
from seq2seq.translation.pytorch.backend import TorchBackend
from seq2seq.translation.pytorch.model import load_network


def load_backend(
    members: list[tuple[Path, ModelDescription]], whole: ModelDescription, device: str
) -> TorchBackend:
    """Load networks onto the `device` of that name.

    Args:
        members: Each network's folder and description.
        whole: Describes them together.
        device: As for `Translator.load`.
    """
    chosen = choose_device(device)
    lang = whole.vocabulary.lang
    networks = [
        load_network(folder, member.architecture, lang.n_words).to(chosen)
        for folder, member in members
    ]
    return TorchBackend(networks, lang, whole.max_length)
