"""The model that training starts from."""

from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from seq2seq.corpus.store import Prepared
from seq2seq.model.network import EMBEDDING_SCALE, Architecture, Network
from seq2seq.runs import Run
from seq2seq.settings.schema import Config
from seq2seq.training.opening import START
from seq2seq.translation.model_folder import Model

_SAMPLE = 30_000  # pairs
_ASSOCIATED = 4000  # tokens, the most frequent
_REACH = 60  # tokens of each sentence

Ids = NDArray[Any]


def new_model(run: Run, config: Config, data: Prepared, fresh: bool) -> Model:
    """Unless it is `fresh`, a checkpoint is about to replace its weights."""
    vocabulary = data.vocabulary
    torch.default_generator.manual_seed(config.seed)
    network = Network(
        Architecture(vocabulary.lang.n_words, vocabulary.n_outputs, **asdict(config.model))
    )
    if fresh and config.train.init_from:
        network.load_state_dict(Model.load(run.path / START).network.state_dict())
    elif fresh:
        _start_from_counts(network, data, config.seed)
    return Model(network, vocabulary, config.max_length, config.search)


@torch.no_grad()
def _start_from_counts(network: Network, data: Prepared, seed: int) -> None:
    """Give the network for free what it would spend its first steps on learning."""
    rows = np.random.default_rng(seed).permutation(len(data.train))[:_SAMPLE]
    pairs = [data.train[row] for row in rows.tolist()]
    n_words, width = network.tables[0].shape
    counts = np.bincount(np.concatenate([target for _, target in pairs]), minlength=n_words) + 0.5
    network.output_bias.copy_(torch.from_numpy(np.log(counts / counts.sum())))
    vectors = _association_vectors(pairs, n_words, width)
    for table in network.tables:
        table.mul_(0.5).add_(vectors * (EMBEDDING_SCALE * width**0.5))


def _association_vectors(pairs: list[tuple[Ids, Ids]], n_words: int, width: int) -> Tensor:
    """Unit vectors [n_words, width], alike for tokens that meet the same ones across pairs.

    They factorise the tokens' smoothed pointwise mutual information (Levy and Goldberg, 2014).
    """
    frequency = np.bincount(
        np.concatenate([side[:-1] for pair in pairs for side in pair]), minlength=n_words
    )
    frequent = np.argsort(-frequency, kind="stable")[:_ASSOCIATED]
    size = len(frequent)
    rank = np.full(n_words, size)  # the others share one row, which is then dropped
    rank[frequent] = np.arange(size)
    met = torch.zeros(size + 1, size + 1)
    for start in range(0, len(pairs), 1000):
        cells = [
            (rank[source[:-1][:_REACH], None] * (size + 1) + rank[target[:-1][:_REACH]]).ravel()
            for source, target in pairs[start : start + 1000]
        ]
        places = torch.from_numpy(np.concatenate(cells))
        met.view(-1).index_add_(0, places, torch.ones(len(places)))
    met = met[:size, :size] + met[:size, :size].t()
    totals = met.sum(dim=1) + 1
    met.mul_(totals.sum()).div_(totals).div_(totals[:, None]).log1p_()
    basis, strengths, _ = torch.svd_lowrank(met.sub_(met.mean(dim=0)), min(width, size))
    vectors = torch.zeros(n_words, width)
    vectors[frequent, : len(strengths)] = torch.nn.functional.normalize(basis * strengths.sqrt())
    return vectors * torch.from_numpy(frequency > 0)[:, None]
