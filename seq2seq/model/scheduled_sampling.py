"""Training with less than full teacher forcing (scheduled sampling; Bengio et al., 2015)."""

import torch

from seq2seq.batching.collate import Batch
from seq2seq.model.fast.grid import Grid
from seq2seq.model.network import Network
from seq2seq.model.output import Decoded
from seq2seq.text.lang import SOS


def decode_with_own_guesses(
    network: Network, batch: Batch, teacher_forcing: float, all_tokens: bool = False
) -> Decoded:
    """Decode each real target token of `batch`, as `network(batch)` does, but one at a time.

    Args:
        network: The model.
        batch: Its input.
        teacher_forcing: The chance that a step is fed the true token, and not the model's guess.
        all_tokens: As for `Network.output_layer`.
    """
    state = network.start(batch.packed_source, batch.source)
    column = Grid.one_for_each(batch.source)
    output_layer = network.output_layer(batch.source, column, all_tokens)
    tokens = torch.full_like(batch.target[:, 0], SOS)
    steps = []
    for true_tokens in batch.target.unbind(1):
        decoded, state = network.decode(tokens[:, None], state, column)
        steps.append(decoded)
        with torch.no_grad():
            guesses = output_layer.log_probs(decoded).argmax(dim=1)
        is_taught = torch.rand(len(tokens), device=tokens.device) < teacher_forcing
        tokens = torch.where(is_taught, true_tokens, guesses)
    return Decoded.joined(steps, Grid.of_targets(batch))
