"""The training loss."""

from torch import Tensor
from torch.nn import functional

from seq2seq.text.lang import PAD


def cross_entropy_loss(
    outputs: Tensor, weight: Tensor, bias: Tensor, targets: Tensor, smoothing: float
) -> Tensor:
    """Return the label-smoothed cross-entropy, summed over the target tokens.

    Args:
        outputs: The decoder's outputs, [R, E].
        weight: The output layer's weight, [V, E].
        bias: The output layer's bias, [V].
        targets: The true tokens, [R]. PAD does not count.
        smoothing: The share of the probability that is spread evenly over all tokens.
    """
    logits = functional.linear(outputs, weight, bias).float()
    return functional.cross_entropy(
        logits, targets, ignore_index=PAD, label_smoothing=smoothing, reduction="sum"
    )
