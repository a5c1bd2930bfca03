"""The first weights of a new network, and the seed of each step."""

import numpy as np
import torch
from torch import Tensor

from seq2seq.corpus.mixture import Ids, Mixture
from seq2seq.model.network import EMBEDDING_SCALE, Network

_SAMPLE_PAIRS = 30_000
_MOST_FREQUENT_TOKENS = 4000  # only these get an embedding from counts
_MAX_SENTENCE_TOKENS = 60  # only the start of a longer sentence is counted


def seed_step(seed: int, step: int, rank: int, device: torch.device) -> None:
    """Seed the generator of `device` from the run's `seed`, the `step` and the process's `rank`.

    A step's dropout then depends on nothing before it, so a checkpoint needs no random state.
    """
    step_seed = int(np.random.SeedSequence([seed, step, rank]).generate_state(1)[0])
    if device.type == "cpu":
        torch.default_generator.manual_seed(step_seed)
    else:
        torch.get_device_module(device).manual_seed(step_seed)


@torch.no_grad()
def initialize_from_counts(network: Network, corpus: Mixture, seed: int) -> None:
    """Give `network` what it would otherwise spend its first steps on learning.

    The output bias becomes the log-frequency of each target token, and tokens that occur in the
    same pairs get similar embeddings. The counts are from a sample of `corpus`, drawn by `seed`.
    """
    rows = np.random.default_rng(seed).permutation(len(corpus))[:_SAMPLE_PAIRS]
    pairs = [corpus[row] for row in rows.tolist()]
    n_words, width = network.source_table.shape
    counts = np.bincount(np.concatenate([target for _, target in pairs]), minlength=n_words) + 0.5
    network.output_bias.copy_(torch.from_numpy(np.log(counts / counts.sum())))
    vectors = _cooccurrence_vectors(pairs, n_words, width)
    for table in network.tables:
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
