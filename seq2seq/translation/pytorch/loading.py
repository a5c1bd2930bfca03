"""From model folders to a back end on the chosen device."""

from pathlib import Path

from seq2seq.hardware import choose_device
from seq2seq.translation.model_folder import ModelDescription
from seq2seq.translation.pytorch.backend import TorchBackend
from seq2seq.translation.pytorch.model import load_network


def load_backend(folders: list[Path], members: list[ModelDescription], device: str) -> TorchBackend:
    """Load the networks in `folders`, which `members` describe, onto the `device` of that name."""
    chosen = choose_device(device)
    networks = [
        load_network(folder, member.architecture).to(chosen)
        for folder, member in zip(folders, members, strict=True)
    ]
    max_length = min(member.max_length for member in members)
    return TorchBackend(networks, members[0].vocabulary.lang, max_length)
