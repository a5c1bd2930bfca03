"""Checking that a network decodes step by step as it does in training.

Training sees a whole target at once, and search one token of several hypotheses. A part that looks
across target positions, without keeping a state, trains as one model and translates as another.
"""

from dataclasses import replace

import torch
from torch import nn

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
def check_causal(module: nn.Module, n_words: int) -> None:
    """Raise if the logits of `module` depend on the token that they predict, or on a later one."""
    ids = [UNK + n % (n_words - UNK) for n in range(6)]
    source = [*ids[:4], EOS]
    batch = collate_fn([(source, ids[:4]), (source, [*ids[:2], *ids[4:]])])
    logits = module(batch.to(next(module.parameters()).device))
    expected = (*batch.target.shape, n_words)
    if not isinstance(logits, torch.Tensor) or logits.shape != expected:
        found = list(logits.shape) if isinstance(logits, torch.Tensor) else type(logits).__name__
        raise ConfigError(
            f"model(batch) gives {found}, and a search needs logits of the shape "
            f"{list(expected)}: [pairs, target positions, lang.n_words]."
        )
    # The targets share two tokens, so their first three predictions must agree.
    if (logits[0, :3] - logits[1, :3]).abs().max() > TOLERANCE:
        raise ConfigError(
            "The model sees the target token that it is to predict, so it cannot translate. Feed "
            "its decoder the target shifted right: pad(batch.target[:, :-1], (1, 0), value=SOS)."
        )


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
                "positions must keep them in a state: write its initial_state and next_state. A "
                "change to the logits belongs in OutputLayer.logits, and not in forward."
            )
        tokens = true_tokens
