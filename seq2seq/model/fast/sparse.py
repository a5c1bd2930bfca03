"""Gradients for only those rows of the embedding tables that a batch touches."""

from functools import partial

from torch import Tensor, nn

from seq2seq.model.network import Network


def use_sparse_gradients(network: Network) -> None:
    """Have look-ups in the tables of `network` give sparse gradients."""
    network.kernels = network.kernels._replace(lookup=partial(nn.functional.embedding, sparse=True))
    for table in network.tables:
        if table.requires_grad:
            table.register_hook(_with_each_row_once)


def _with_each_row_once(gradient: Tensor) -> Tensor:
    """The gradients of two threads then have the same sum, whichever of them comes first."""
    return gradient.coalesce() if gradient.is_sparse else gradient
