"""The loss that training minimises."""

from torch import Tensor

from seq2seq.batching.collate import Batch
from seq2seq.model.output import Decoded, OutputLayer


def training_loss(
    decoded: Decoded, output_layer: OutputLayer, batch: Batch, smoothing: float, share: float = 1
) -> Tensor:
    """Return the label-smoothed cross-entropy of `batch`, summed over its target tokens.

    A further term should be a sum over tokens too, since the trainer divides by their number. It
    can use `decoded.outputs`, `decoded.attention` or `output_layer.log_probs(decoded)`. On a GPU
    some of their rows are padding, where `batch.target_tokens` is PAD.

    `smoothing` and `share` are as for `OutputLayer.loss`.
    """
    return output_layer.loss(decoded, batch.target_tokens, smoothing, share)
