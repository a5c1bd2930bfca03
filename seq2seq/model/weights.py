"""Tensors on disk: safetensors with a JSON header and a checksum, and no pickle."""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from seq2seq import migrations, storage
from seq2seq.errors import StorageError

Tensors = dict[str, Tensor]


def write_tensors(path: Path, tensors: Tensors, header: dict[str, Any]) -> None:
    """Write `tensors` to `path`, with `header` and a checksum in the file's metadata."""
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    header = {"format_version": migrations.FORMAT, **header}
    metadata = {"seq2seq": json.dumps({**header, "checksum": _checksum(tensors, header)})}
    storage.write_bytes(path, safetensors.torch.save(tensors, metadata))


def read_tensors(path: Path) -> tuple[Tensors, dict[str, Any]]:
    """Return the tensors and the header at `path`, after checking them."""
    with storage.reading_stored(path):
        content = path.read_bytes()  # in one read: the file may be replaced at any moment
        size = int.from_bytes(content[:8], "little")
        header = json.loads(json.loads(content[8 : 8 + size])["__metadata__"]["seq2seq"])
        migrations.check_format(path, header["format_version"])
        try:
            tensors = safetensors.torch.load(content)
        except safetensors.SafetensorError as error:
            raise ValueError(error) from error
        if header.pop("checksum") != _checksum(tensors, header):
            raise ValueError("its checksum does not match")
    return migrations.tensor_names(tensors), header


def _checksum(tensors: Tensors, header: dict[str, Any]) -> str:
    checksum = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name in sorted(tensors):
        checksum.update(name.encode())
        checksum.update(tensors[name].flatten().view(torch.uint8).numpy().data)
    return checksum.hexdigest()


def load_weights(network: nn.Module, weights: Tensors, path: Path) -> None:
    """Give `network` the `weights` from `path`, which must be those of its layers."""
    weights = migrations.weights(weights, network.state_dict())
    expected = {name: tensor.shape for name, tensor in network.state_dict().items()}
    stored = {name: tensor.shape for name, tensor in weights.items()}
    if different := sorted({name for name, _ in expected.items() ^ stored.items()}):
        raise StorageError(
            f"The weights in {path} do not fit the network: {', '.join(different[:4])} differ. If "
            "you have changed the model's code, train anew, or use the code that trained it. If "
            "not, restore its model.json or config.yaml from a copy."
        )
    network.load_state_dict(weights)


def with_prefix_removed(tensors: Tensors, prefix: str) -> Tensors:
    """Return those of `tensors` whose names start with `prefix`, named without it."""
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}
