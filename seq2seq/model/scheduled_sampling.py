"""Training with less than full teacher forcing (scheduled sampling; Bengio et al., 2015)."""

import torch
from torch import Tensor, nn

from seq2seq.batching.collate import Batch
from seq2seq.model.attention import Grid
from seq2seq.model.network import Network
from seq2seq.text.lang import SOS


def decode_with_own_guesses(
    network: Network, batch: Batch, teacher_forcing: float, all_tokens: bool = False
) -> Tensor:
    """Return the decoder's outputs [R, E] for the real target tokens, as `Network.forward` does.

    Args:
        network: The model.
        batch: Its input.
        teacher_forcing: The chance that a step is fed the true token, and not the model's guess.
        all_tokens: As for `Network.output_layer`.
    """
    memory, state = network.encode(batch)
    grid = Grid(torch.arange(len(batch.source), device=batch.source.device), width=1)
    tokens = torch.full_like(grid.slots, SOS)
    outputs = []
    for true_tokens in batch.target.unbind(1):
        decoded, state = network.decoder.step(network.embed_target(tokens), state, memory, grid)
        outputs.append(decoded.outputs)
        with torch.no_grad():
            logits = nn.functional.linear(decoded.outputs, *network.output_layer(all_tokens))
        is_taught = torch.rand(len(tokens), device=tokens.device) < teacher_forcing
        tokens = torch.where(is_taught, true_tokens, logits.argmax(dim=1))
    return torch.stack(outputs, dim=1).flatten(0, 1).index_select(0, batch.target_slots)
