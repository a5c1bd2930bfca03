"""One or more networks behind the step interface, and their scores for given targets."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from seq2seq.batching.collate import Batch
from seq2seq.model.attention import Grid
from seq2seq.model.decoder import DecoderState
from seq2seq.model.network import Network
from seq2seq.text.lang import UNK


class Ensemble:
    """The `Steps` of a batch, in its sorted order. Several networks' probabilities are averaged."""

    def __init__(self, networks: list[Network], batch: Batch) -> None:
        self._networks = networks
        self._encoded = [network.encode(batch) for network in networks]

    def start(self) -> list[DecoderState]:
        return [state for _, state in self._encoded]

    def step(
        self, state: list[DecoderState], parents: Tensor, tokens: Tensor, slots: Tensor, width: int
    ) -> tuple[Tensor, list[DecoderState]]:
        results = [
            network.step(tokens, own.select(parents), memory, Grid(slots, width))
            for network, own, (memory, _) in zip(self._networks, state, self._encoded, strict=True)
        ]
        return _average([log_probs for log_probs, _ in results]), [own for _, own in results]


class Forced(NamedTuple):
    log_probs: Tensor  # [B, T], zero at padding
    attention: Tensor | None  # [B, T, S]


def force(networks: list[Network], batch: Batch) -> Forced:
    """What the networks make of the batch's targets, in its sorted order, on the CPU."""
    decoded = [network(batch) for network in networks]
    log_probs = _average([n.log_probs(d.outputs) for n, d in zip(networks, decoded, strict=True)])
    targets = batch.target.flatten()[batch.target_slots]
    targets = targets.masked_fill(targets >= log_probs.size(1), UNK)  # never seen in a target
    padded = log_probs.new_zeros(batch.target.numel())
    padded[batch.target_slots] = log_probs.gather(1, targets[:, None])[:, 0]
    weights = [d.weights.mean(dim=1) for d in decoded if d.weights is not None]
    attention = torch.stack(weights).mean(dim=0).cpu() if weights else None
    return Forced(padded.view(batch.target.shape).cpu(), attention)


def _average(members: list[Tensor]) -> Tensor:
    if len(members) == 1:
        return members[0]
    size = max(member.size(1) for member in members)  # fine-tuning may widen an output layer
    wide = [torch.nn.functional.pad(m, (0, size - m.size(1)), value=-torch.inf) for m in members]
    return torch.stack(wide).logsumexp(dim=0) - math.log(len(members))
