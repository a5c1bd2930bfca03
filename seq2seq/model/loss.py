"""The loss that training minimises."""

from torch import Tensor

from seq2seq.batching.collate import Batch
from seq2seq.model.fast.grid import Grid
from seq2seq.model.network import Network
from seq2seq.model.output import Decoded


def training_loss(
    network: Network,
    batch: Batch,
    decoded: Decoded,
    smoothing: float,
    share: float = 1,
    all_tokens: bool = False,
) -> Tensor:
    """Return the label-smoothed cross-entropy of `batch`, summed over its target tokens.

    Make a further term a sum over tokens too. An update adds this up over the pieces of its batch,
    two on a CPU, and divides by the number of tokens. On a GPU, some rows of `decoded` are padding,
    where `batch.target_tokens` is PAD.

    Args:
        network: The model.
        batch: The pairs.
        decoded: What the model made of them: its `outputs` and its `attention`.
        smoothing: As for `OutputLayer.loss`.
        share: Likewise.
        all_tokens: As for `Network.output_layer`.
    """
    output_layer = network.output_layer(batch.source, Grid.of_targets(batch), all_tokens)
    return output_layer.loss(decoded, batch.target_tokens, smoothing, share)
