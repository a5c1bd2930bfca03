"""A network together with its description, saved to and loaded from a model folder."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from seq2seq import storage
from seq2seq.errors import ConfigError
from seq2seq.model.architecture import Architecture
from seq2seq.model.attention import ATTENTIONS
from seq2seq.model.fast.kernels import use_kernels
from seq2seq.model.network import Network, build_network, network_class, rough_parameter_count
from seq2seq.model.resizing import with_directions, with_more_tokens
from seq2seq.model.weights import Tensors, load_weights, read_tensors, write_tensors
from seq2seq.text.directions import Direction
from seq2seq.translation.model_folder import (
    DESCRIPTION,
    WEIGHTS,
    ModelDescription,
    opened_model,
)


@dataclass
class Model:
    """A trained model."""

    network: Network
    description: ModelDescription

    def save(self, folder: Path, weights: Tensors) -> None:
        """Write the model with `weights` into `folder`, which can be loaded at every instant."""
        if folder.is_dir():
            # Within a run only the weights change, so replacing file by file never mixes models.
            self._write(folder, weights)
            return
        with storage.replacing(folder) as scratch:
            scratch.mkdir()
            self._write(scratch, weights)

    def _write(self, folder: Path, weights: Tensors) -> None:
        write_tensors(folder / WEIGHTS, weights, {})
        self.description.write(folder)

    def restricted(self, directions: list[Direction]) -> "Model":
        """Return this model with only those `directions`, in that order."""
        old = self.description
        if directions == old.directions:
            return self
        numbers = list(map(old.directions.index, directions))
        shape = replace(old.architecture, n_directions=len(numbers))
        new = replace(old, architecture=shape, vocabularies=[old.vocabularies[n] for n in numbers])
        tuned = {d: old.search_by_direction.get(d.name, {}) for d in directions}
        network = _untrained_network(shape)
        network.load_state_dict(with_directions(self.network.state_dict(), numbers))
        return Model(network, new.with_search(old.search, tuned))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        """Load the model folder at `path`, or the model of the run there, onto the CPU."""
        with opened_model(path) as folder:
            description = ModelDescription.read(folder)
            if description.exported:
                raise ConfigError(
                    f"{path} is an exported model, which can only translate and score. "
                    "Name the run or model that it was exported from."
                )
            return cls(load_network(folder, description.architecture), description)


def load_network(folder: Path, architecture: Architecture, n_words: int = 0) -> Network:
    """Load the weights in `folder` into a network of `architecture`, ready to translate.

    With `n_words` it can also read the further tokens of a vocabulary that has grown to that size.
    """
    if architecture.attention not in ATTENTIONS:
        raise ConfigError(
            f"{folder} was trained with the attention {architecture.attention!r}, which is not "
            "built in. A model holds no code: define or import that class in Python, then load it."
        )
    weights, _ = read_tensors(folder / WEIGHTS)
    with storage.reading_stored(folder / DESCRIPTION):
        try:
            network_class(architecture.settings)
        except ConfigError as error:
            raise ValueError(str(error).rstrip(".")) from error
        _check_size(architecture, weights)
        if n_words > architecture.n_words:
            architecture = replace(architecture, n_words=n_words)
            weights = with_more_tokens(weights, n_words)
        network = _untrained_network(architecture)
    load_weights(network, weights, folder)
    return network


def _untrained_network(architecture: Architecture) -> Network:
    with torch.random.fork_rng(devices=[]):  # loading leaves the caller's seed alone
        network = build_network(architecture)
    use_kernels(network)
    return network.eval()


def _check_size(shape: Architecture, weights: Tensors) -> None:
    """Refuse sizes that are far too large for `weights` before any memory is taken for them."""
    if rough_parameter_count(shape) > 10 * sum(tensor.numel() for tensor in weights.values()):
        raise ValueError("it describes a larger network than the weights beside it")
