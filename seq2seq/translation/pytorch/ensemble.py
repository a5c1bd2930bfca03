"""One or more networks as a single model: step by step for search, or over given targets."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from seq2seq.batching.collate import Batch
from seq2seq.model.attention import Grid, Memory
from seq2seq.model.decoder import DecoderState
from seq2seq.model.network import Network
from seq2seq.search.steps import Candidates, Ints
from seq2seq.text.lang import EOS, PAD, SOS, UNK
from seq2seq.translation.backend import Layout, pause

_ROWS_AT_A_TIME = 2048  # whose log-probabilities over the whole vocabulary are held


class _State(NamedTuple):
    decoders: list[DecoderState]  # one for each network
    memories: list[Memory | None]
    held: Ints  # the sentences that the memories still hold


class Ensemble:
    """The `Steps` of a batch, in its sorted order. Several networks' probabilities are averaged."""

    def __init__(self, networks: list[Network], batch: Batch) -> None:
        self._networks = networks
        self._batch = batch

    def start(self) -> _State:
        """As `Steps.start`."""
        encoded = [network.encode(self._batch) for network in self._networks]
        return _State(
            decoders=[decoder for _, decoder in encoded],
            memories=[memory for memory, _ in encoded],
            held=np.arange(len(self._batch.source)),
        )

    def step(
        self, state: _State, parents: Ints, tokens: Ints, sentences: Ints, count: int
    ) -> tuple[Candidates, _State]:
        """As `Steps.step`."""
        pause()
        layout = Layout.of(sentences, state.held)
        memories = state.memories
        if layout.kept is not None:
            kept = self._on_device(layout.kept)
            memories = [memory.select(kept) if memory else None for memory in memories]
        rows, last_tokens, slots = self._on_device(np.stack([parents, tokens, layout.slots]))
        results = [
            network.step(last_tokens, decoder.select(rows), memory, Grid(slots, layout.width))
            for network, decoder, memory in zip(
                self._networks, state.decoders, memories, strict=True
            )
        ]
        candidates = _candidates(_average([log_probs for log_probs, _ in results]), count)
        return candidates, _State([decoder for _, decoder in results], memories, layout.held)

    def _on_device(self, indices: Ints) -> Tensor:
        return torch.from_numpy(indices).to(self._batch.source.device)


def _candidates(log_probs: Tensor, count: int) -> Candidates:
    if log_probs.device.type == "cpu" or count >= log_probs.size(1):
        return Candidates.best_of(log_probs.cpu().numpy(), count)
    return pick_on_device(log_probs, count)


def pick_on_device(log_probs: Tensor, count: int) -> Candidates:
    """Do what `Candidates.best_of` does, so that only `count` of `log_probs` leave a GPU."""
    log_probs[:, SOS] = -torch.inf
    log_probs[:, PAD] = -torch.inf
    best, tokens = log_probs.topk(count)
    return Candidates(tokens.cpu().numpy(), best.cpu().numpy(), log_probs[:, EOS].cpu().numpy())


class ForcedBatch(NamedTuple):
    """Forced decoding of a batch, in its sorted order and on the CPU."""

    log_probs: Tensor  # [B, T], zero at padding
    attention: Tensor | None  # [B, T, S], averaged over heads and networks


def force(networks: list[Network], batch: Batch) -> ForcedBatch:
    """Score the targets of `batch` under the average of `networks`."""
    decoded = [network(batch) for network in networks]
    targets = batch.target_tokens
    padded = torch.zeros(batch.target.numel(), device=targets.device)
    for start in range(0, len(targets), _ROWS_AT_A_TIME):
        rows = slice(start, start + _ROWS_AT_A_TIME)
        members = zip(networks, decoded, strict=True)
        log_probs = _average([network.log_probs(own.outputs[rows]) for network, own in members])
        # A token that no training target held has no row in the output layer.
        tokens = targets[rows].masked_fill(targets[rows] >= log_probs.size(1), UNK)
        padded[batch.target_slots[rows]] = log_probs.gather(1, tokens[:, None])[:, 0]
    weights = [d.attention.mean(dim=1) for d in decoded if d.attention is not None]
    attention = torch.stack(weights).mean(dim=0).float().cpu() if weights else None
    return ForcedBatch(padded.view(batch.target.shape).cpu(), attention)


def _average(members: list[Tensor]) -> Tensor:
    """The log of the mean of the members' probabilities."""
    if len(members) == 1:
        return members[0]
    size = max(member.size(1) for member in members)  # fine-tuning may widen an output layer
    wide = [torch.nn.functional.pad(m, (0, size - m.size(1)), value=-torch.inf) for m in members]
    return torch.stack(wide).logsumexp(dim=0) - math.log(len(members))
