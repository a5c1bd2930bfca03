"""First weights for the embeddings and the output layer, from counts."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Ids = NDArray[Any]

EMBEDDING_SCALE = 0.05  # standard deviation at the start
_MOST_FREQUENT_TOKENS = 4000  # only these get an embedding from counts
_MAX_SENTENCE_TOKENS = 60  # only the start of a longer sentence is counted


@torch.no_grad()
def initialize_from_counts(
    tables: list[Tensor], output_bias: Tensor, pairs: list[tuple[Ids, Ids]]
) -> None:
    """Give a network what it would otherwise spend its first steps on learning from `pairs`.

    `output_bias` becomes the log-frequency of each target token, and tokens that occur in the same
    pairs get similar embeddings in `tables`.
    """
    n_words, width = tables[0].shape
    counts = np.bincount(np.concatenate([target for _, target in pairs]), minlength=n_words) + 0.5
    output_bias.copy_(torch.from_numpy(np.log(counts / counts.sum())))
    vectors = _cooccurrence_vectors(pairs, n_words, width)
    for table in tables:
        table.mul_(0.5).add_(vectors * (EMBEDDING_SCALE * width**0.5))


def _cooccurrence_vectors(pairs: list[tuple[Ids, Ids]], n_words: int, width: int) -> Tensor:
    """Unit vectors [n_words, width] from the tokens' pointwise mutual information (PMI).

    They are a low-rank factorisation of the smoothed PMI matrix (Levy and Goldberg, 2014).
    """
    all_tokens = np.concatenate([side[:-1] for pair in pairs for side in pair])
    frequency = np.bincount(all_tokens, minlength=n_words)
    frequent = np.argsort(-frequency, kind="stable")[:_MOST_FREQUENT_TOKENS]
    counts = _count_cooccurrences(pairs, frequent, n_words)
    totals = counts.sum(dim=1) + 1
    pmi = counts.mul_(totals.sum()).div_(totals).div_(totals[:, None]).log1p_()
    basis, strengths, _ = torch.svd_lowrank(pmi.sub_(pmi.mean(dim=0)), min(width, len(frequent)))
    vectors = torch.zeros(n_words, width)
    vectors[frequent, : len(strengths)] = torch.nn.functional.normalize(basis * strengths.sqrt())
    return vectors * torch.from_numpy(frequency > 0)[:, None]


def _count_cooccurrences(pairs: list[tuple[Ids, Ids]], tokens: Ids, n_words: int) -> Tensor:
    """For each two of `tokens`, how often one is in a pair's source and the other in its target."""
    size = len(tokens)
    rank = np.full(n_words, size)  # all other tokens share one last row, which is dropped
    rank[tokens] = np.arange(size)

    def cells_of(source: Ids, target: Ids) -> Ids:
        rows = rank[source[:-1][:_MAX_SENTENCE_TOKENS]]
        columns = rank[target[:-1][:_MAX_SENTENCE_TOKENS]]
        return (rows[:, None] * (size + 1) + columns).ravel()

    counts = torch.zeros(size + 1, size + 1)
    for start in range(0, len(pairs), 1000):
        cells = np.concatenate([cells_of(*pair) for pair in pairs[start : start + 1000]])
        counts.view(-1).index_add_(0, torch.from_numpy(cells), torch.ones(len(cells)))
    return counts[:size, :size] + counts[:size, :size].t()
