"""Coverage: the decoder's record of which source tokens it has already translated.

Each token that has been written is aligned to the source, and the running sum of these alignments
is the coverage (Tu et al., 2016). An alignment depends only on the token and the source, and not on
the decoder's state. So training computes all of them at once, and the LSTM still runs in one call.

Here W is the width of the `Grid`: the target positions in training, and the beam in search.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from seq2seq.model.architecture import Architecture
from seq2seq.model.grid import Grid
from seq2seq.model.lexicon import TokenLexicon

COPY_PROBABILITY = 0.5  # the prior of a link between two equal tokens
MIN_PROBABILITY = 0.002  # the prior of a link that the lexicon does not list
UNALIGNED_SCORE = -3.0  # the logit of aligning a token to no source token
MAX_JUMP = 3  # attention is biased within so many positions of the last alignment


class CoverageMemory(NamedTuple):
    """What written tokens are aligned to. It is computed once for each sentence."""

    translations: Tensor  # [B, K + 1, S]: each source token's listed translations, and itself
    probabilities: Tensor  # [B, K + 1, S]
    states: Tensor  # [B, S, E]: the encoder's states, projected
    fertility: Tensor  # [B, S]: how likely each source token is to need a translation
    padding: Tensor  # [B, S]


class Coverage(nn.Module):
    """Aligns written tokens to the source, and biases attention by those alignments."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.state_proj = nn.Linear(shape.encoder_size, shape.embedding_size, bias=False)
        self.fertility = nn.Linear(shape.encoder_size, 1)
        # The decoder's state sets the weight of each term of the attention bias.
        self.gates = nn.Linear(shape.hidden_size, 2 + (2 * MAX_JUMP + 1))
        nn.init.zeros_(self.gates.weight)
        nn.init.zeros_(self.gates.bias)

    def memory(
        self, ids: Tensor, states: Tensor, padding: Tensor, lexicon: TokenLexicon | None
    ) -> CoverageMemory:
        """Prepare to align tokens to the source `ids` [B, S], whose encoder `states` are given."""
        translations = ids[:, None]
        probabilities = torch.full_like(translations, COPY_PROBABILITY, dtype=torch.float32)
        if lexicon:
            listed, listed_probabilities = lexicon.entries(ids)
            translations = torch.cat([listed, translations], dim=1)
            probabilities = torch.cat([listed_probabilities, probabilities], dim=1)
        projected = self.state_proj(states)
        fertility = self.fertility(states).squeeze(2).sigmoid()
        return CoverageMemory(translations, probabilities, projected, fertility, padding)

    def align(self, tokens: Tensor, embedded: Tensor, memory: CoverageMemory, grid: Grid) -> Tensor:
        """Align the written `tokens` [N, T], which are `embedded` as [N, T, E]: [B, W, S].

        The lexicon gives the prior, and a learnt dot product corrects it. A token's weights sum to
        less than 1, by the probability that it translates no source token.
        """
        is_listed = (
            grid.sequences_to_grid(tokens[:, :, None])[:, None] == memory.translations[:, :, None]
        )
        prior = (is_listed * memory.probabilities[:, :, None]).sum(dim=1) + MIN_PROBABILITY
        similarity = grid.sequences_to_grid(embedded) @ memory.states.mT / embedded.size(2)
        scores = (prior.log() + similarity).masked_fill(memory.padding[:, None], -torch.inf)
        return nn.functional.pad(scores, (0, 1), value=UNALIGNED_SCORE).softmax(dim=2)[:, :, :-1]

    def forward(
        self, states: Tensor, alignment: Tensor, before: Tensor, memory: CoverageMemory, grid: Grid
    ) -> tuple[Tensor, Tensor]:
        """Return the bias of the attention scores [B, W, S], and the coverage at the end [N, S].

        The bias penalises a source position for being covered, and for the untranslated tokens
        before it, which attending there would skip. It also has a term for each short jump.

        Args:
            states: The decoder's, [B, W, H].
            alignment: That of the last token written, [B, W, S].
            before: The sum of all earlier alignments, [N, S].
            grid: Tells the sentence of each sequence.
        """
        coverage = before[:, None] + grid.grid_to_sequences(alignment).cumsum(dim=1)
        covered = grid.sequences_to_grid(coverage).clamp(max=1)
        covered_gate, skipped_gate, *jump_gates = self.gates(states).split(1, dim=2)
        untranslated = (1 - covered) * memory.fertility[:, None]
        skipped = untranslated.cumsum(dim=2) - untranslated
        # The gates start at zero, so both penalties start with a weight of 1.
        bias = (covered_gate - 1) * covered + (skipped_gate - 1) * skipped
        # Each gate favours one distance from the last alignment. The 2 lets them learn faster.
        padded = nn.functional.pad(2 * alignment, (MAX_JUMP, MAX_JUMP))
        for start, gate in enumerate(jump_gates):
            bias = bias.addcmul(gate, padded.narrow(2, start, alignment.size(2)))
        return bias, coverage[:, -1]
