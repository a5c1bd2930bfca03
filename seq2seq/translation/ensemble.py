"""One or more networks behind the step interface, and their scores for given targets."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from seq2seq.batching.collate import Batch
from seq2seq.model.attention import Grid, Memory
from seq2seq.model.decoder import DecoderState
from seq2seq.model.network import Network
from seq2seq.text.lang import UNK


class _State(NamedTuple):
    decoders: list[DecoderState]  # one for each network
    memories: list[Memory | None]
    sentences: Tensor  # those that the memories still hold


class Ensemble:
    """The `Steps` of a batch, in its sorted order. Several networks' probabilities are averaged."""

    def __init__(self, networks: list[Network], batch: Batch) -> None:
        self._networks, self._batch = networks, batch

    def start(self) -> _State:
        memories, decoders = zip(*(n.encode(self._batch) for n in self._networks), strict=True)
        source = self._batch.source
        return _State(
            list(decoders), list(memories), torch.arange(len(source), device=source.device)
        )

    def step(
        self, state: _State, parents: Tensor, tokens: Tensor, slots: Tensor, width: int
    ) -> tuple[Tensor, _State]:
        decoders, memories, sentences = state
        live = (slots // width).unique_consecutive()
        if len(live) < 0.7 * len(sentences):  # enough have finished to be worth a copy
            rows, sentences = torch.searchsorted(sentences, live), live
            memories = [memory and memory.select(rows) for memory in memories]
        grid = Grid(torch.searchsorted(sentences, slots // width) * width + slots % width, width)
        results = [
            network.step(tokens, decoder.select(parents), memory, grid)
            for network, decoder, memory in zip(self._networks, decoders, memories, strict=True)
        ]
        log_probs, decoders = map(list, zip(*results, strict=True))
        return _average(log_probs), _State(decoders, memories, sentences)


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
