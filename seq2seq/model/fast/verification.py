"""Using a fast kernel only while it computes what the model's own code does."""

import logging

import torch
from torch import Tensor

from seq2seq.batching.collate import collate_fn
from seq2seq.model.fast import cross_entropy, kernels
from seq2seq.model.fast.grid import Grid
from seq2seq.model.network import Network
from seq2seq.text.lang import EOS, UNK

log = logging.getLogger(__name__)


def use_verified_kernels(network: Network) -> None:
    """Give `network`, which is on the CPU, the fast kernels for training.

    The fused loss does not call `OutputLayer.log_probs`. So if someone has changed that method, the
    two losses differ, and the plain one is used.
    """
    was_training = network.training
    kernels.use_kernels(network.eval(), kernels.FAST._replace(cross_entropy=cross_entropy.plain))
    expected = _loss_and_gradients(network)
    kernels.use_kernels(network, kernels.FAST)
    if (_loss_and_gradients(network) - expected).norm() > 1e-4 * expected.norm():
        kernels.use_kernels(network, kernels.FAST._replace(cross_entropy=cross_entropy.plain))
        log.info("The output layer is not the usual one, so the loss is not fused or sampled.")
    network.train(was_training)


def _loss_and_gradients(network: Network) -> Tensor:
    """Those of one made-up pair, as one vector."""
    batch = collate_fn(
        [([network.shape.n_words - 1, EOS], [network.shape.n_outputs - 1, UNK, EOS])]
    )
    loss = network.output_layer(batch.source, Grid.of_targets(batch)).loss(
        network(batch), batch.target_tokens, 0.1, 1
    )
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    gradients = torch.autograd.grad(loss, trained, materialize_grads=True)
    return torch.cat([loss.detach()[None], *(gradient.flatten() for gradient in gradients)])
