"""Checking that a network decodes step by step as it does in training.

Training sees a whole target at once, and search one token of several hypotheses. A part that looks
across target positions, without keeping a state, trains as one model and translates as another.
"""

from dataclasses import replace

import torch

from seq2seq.corpus.collate import collate_fn
from seq2seq.errors import ConfigError
from seq2seq.model.architecture import Architecture
from seq2seq.model.grid import Grid
from seq2seq.model.network import Network, build_network
from seq2seq.text.lang import EOS, SOS, UNK

TOLERANCE = 1e-2  # of a log-probability
NOISE = 0.3  # added to the weights, since one that starts at zero would hide its effect


def check_architecture(shape: Architecture) -> None:
    """Refuse a `shape` whose networks would translate differently from how they train."""
    size = min(shape.n_words, 20)
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        network = build_network(replace(shape, n_words=size, n_outputs=size)).eval()
        for parameter in network.parameters():
            parameter.add_(NOISE * torch.randn_like(parameter) / parameter.shape[1:].numel() ** 0.5)
        check_stepwise_decoding(network)


@torch.no_grad()
def check_stepwise_decoding(network: Network) -> None:
    """Raise unless a beam of two made-up targets has the scores that teacher forcing gives them."""
    ids = [UNK + n % (network.shape.n_outputs - UNK) for n in range(12)]
    source = [*ids[:4], EOS]
    batch = collate_fn([(source, ids[:6]), (source, ids[6:])]).to(network.device)
    expected = network(batch).log_softmax(dim=2)

    alone = collate_fn([(source, [EOS])]).to(network.device)
    state = network.start(alone.packed_source, alone.source)
    rows = torch.arange(2, device=network.device)
    state = state.select_hypotheses(torch.zeros_like(rows))
    tokens = torch.full_like(rows, SOS)
    for position, true_tokens in enumerate(batch.target.unbind(1)):
        log_probs, _, state = network.step(tokens, state, Grid(rows, sentences=1, width=2))
        if (difference := (log_probs - expected[:, position]).abs().max()) > TOLERANCE:
            raise ConfigError(
                f"The {network.shape.kind} model with the attention {network.shape.attention!r} "
                "gives other results step by step than in training (a log-probability differs by "
                f"{difference:.2g}), so it would translate badly. Some part of it looks at other "
                "target positions, or is random in eval mode. An attention that needs earlier "
                "positions must keep them in a state: write its initial_state and next_state."
            )
        tokens = true_tokens
