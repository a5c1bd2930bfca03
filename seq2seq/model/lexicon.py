"""The lexicon inside the network, through which it can translate a token that it has barely seen.

A source token's likeliest translations are added to its embedding. When the decoder attends to the
token, their logits rise too (after Arthur, Neubig and Nakamura, 2016). Both are part of training,
so the network learns from common words how far to trust them. Here K is `model.lexicon`.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from seq2seq.model.architecture import COMMON_TOKENS, Architecture
from seq2seq.text.lang import PAD

_FAINT = 0.01  # a probability far below this raises a logit hardly at all


class Shortlist(NamedTuple):
    """The L tokens that a search of each sentence may write, besides the common ones."""

    tokens: Tensor  # [B, L]
    weight: Tensor  # [B, E, L]: their rows of the output layer
    bias: Tensor  # [B, L]; -inf for a token that has an earlier column already
    columns: Tensor  # [B, S * K]: where each translation of each source token is to be found


class TokenLexicon(nn.Module):
    """K translations of every token. They are stored with the weights, and are not trained."""

    targets: Tensor  # [tokens, K], filled up with PAD
    probabilities: Tensor  # [tokens, K]

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.register_buffer("targets", torch.full((shape.n_words, shape.lexicon), PAD))
        self.register_buffer("probabilities", torch.zeros(shape.n_words, shape.lexicon))
        if shape.attention != "none":  # `boosts` needs it
            self.gate = nn.Linear(shape.embedding_size, 1)
            nn.init.zeros_(self.gate.weight)
            nn.init.ones_(self.gate.bias)

    def mixed(self, ids: Tensor, embedded: Tensor) -> Tensor:
        """Mix the `embedded` translations [..., K, E] of the tokens `ids` into one [..., E]."""
        weights = nn.functional.normalize(self.probabilities[ids], dim=-1, eps=0.1)
        return (weights[..., None] * embedded).sum(dim=-2)

    def boosts(self, source: Tensor, attention: Tensor, outputs: Tensor) -> Tensor:
        """Return what to add to the logit of each translation of each source token: [R, S * K].

        Args:
            source: The ids of each row's sentence, [R, S].
            attention: [R, S]
            outputs: The decoder's, [R, E]. They decide how much the lexicon counts at this point.
        """
        strengths = torch.log1p(self.probabilities[source] / _FAINT)
        return ((self.gate(outputs) * attention)[:, :, None] * strengths).flatten(1)

    def shortlist(self, source: Tensor, weight: Tensor, bias: Tensor) -> Shortlist:
        """List the tokens of `source` [B, S] and their translations, as Marian does.

        `weight` and `bias` are those of the whole output layer.
        """
        translations = self.targets[source].flatten(1)
        tokens = torch.cat([translations, source.masked_fill(source >= len(bias), PAD)], dim=1)
        first_places = (tokens[:, :, None] == tokens[:, None]).byte().argmax(dim=2)
        columns = torch.where(tokens < COMMON_TOKENS, tokens, COMMON_TOKENS + first_places)
        own_columns = COMMON_TOKENS + torch.arange(tokens.size(1), device=tokens.device)
        return Shortlist(
            tokens=tokens,
            weight=weight[tokens].transpose(1, 2).contiguous(),
            bias=bias[tokens].masked_fill(columns != own_columns, -torch.inf),
            columns=columns[:, : translations.size(1)],
        )
