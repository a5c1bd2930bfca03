"""The lexicon inside the network, through which it can translate a token that it has barely seen.

A source token's likeliest translations are added to its embedding. When the decoder attends to the
token, their logits rise too (after Arthur, Neubig and Nakamura, 2016). Both are part of training,
so the network learns from common words how far to trust them. Here K is `model.lexicon`.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from seq2seq.model.architecture import COMMON_TOKENS, Architecture
from seq2seq.text.lang import PAD, SPECIALS

SHORTLIST_TRANSLATIONS = 16  # of each source token; `model.lexicon` is at most this
LEXICON_EPSILON = 0.01  # a probability far below this hardly raises a logit


class Shortlist(NamedTuple):
    """The L tokens that a search of each sentence may write, besides the common ones."""

    tokens: Tensor  # [B, L], padded with PAD
    weight: Tensor  # [B, L, E]: their rows of the output layer
    bias: Tensor  # [B, L]; -inf for PAD
    columns: Tensor  # [B, S * K]: where each translation of each source token is to be found


class TokenLexicon(nn.Module):
    """K translations of every token. They are stored with the weights, and are not trained."""

    targets: Tensor  # [tokens, K], padded with PAD
    probabilities: Tensor  # [tokens, K]
    common: Tensor  # [COMMON_TOKENS]: the tokens that are on every shortlist
    uncommon: Tensor  # for shortlists, each token's best translations beyond the common tokens

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.register_buffer("targets", torch.full((shape.n_words, shape.lexicon), PAD))
        self.register_buffer("probabilities", torch.zeros(shape.n_words, shape.lexicon))
        self.register_buffer("common", torch.arange(COMMON_TOKENS))
        self.register_buffer("uncommon", torch.full((shape.n_words, SHORTLIST_TRANSLATIONS), PAD))
        if shape.attention != "none":  # the lexical bias follows the attention
            self.gate = nn.Linear(shape.embedding_size, 1)
            nn.init.zeros_(self.gate.weight)
            nn.init.ones_(self.gate.bias)

    def choose_common(self, counts: Tensor) -> None:
        """Put the tokens with the highest `counts` [V] in the targets on every shortlist.

        A token that is among the first ids keeps its id as its column, so the special tokens do.
        """
        counts = counts.float().index_fill(0, torch.tensor(list(SPECIALS)), torch.inf)
        chosen = counts.argsort(descending=True, stable=True)[:COMMON_TOKENS]
        common = torch.arange(COMMON_TOKENS)
        common[~torch.isin(common, chosen)] = chosen[chosen >= COMMON_TOKENS]
        self.common.copy_(common)

    def fill(self, translations: dict[int, list[tuple[int, float]]]) -> None:
        """Take the `translations` of tokens, each with its probability, and the best first."""
        targets, probabilities, uncommon = (
            np.full(table.shape, filler)
            for table, filler in (
                (self.targets, PAD),
                (self.probabilities, 0.0),
                (self.uncommon, PAD),
            )
        )
        common = set(self.common.tolist())
        for token, ranked in translations.items():
            for rank, (target, probability) in enumerate(ranked[: targets.shape[1]]):
                targets[token, rank] = target
                probabilities[token, rank] = probability
            listed = [target for target, _ in ranked if target not in common][
                :SHORTLIST_TRANSLATIONS
            ]
            uncommon[token, : len(listed)] = listed
        self.targets.copy_(torch.from_numpy(targets))
        self.probabilities.copy_(torch.from_numpy(probabilities))
        self.uncommon.copy_(torch.from_numpy(uncommon))

    def entries(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        """Return the translations of the tokens `ids`, and their probabilities: both [..., K]."""
        lookup = nn.functional.embedding  # several times faster than indexing
        return lookup(ids, self.targets), lookup(ids, self.probabilities)

    def mix(self, ids: Tensor, embedded: Tensor) -> Tensor:
        """Mix the `embedded` translations [..., K, E] of the tokens `ids` into one [..., E]."""
        weights = nn.functional.normalize(self.probabilities[ids], dim=-1, eps=0.1)
        return (weights[..., None] * embedded).sum(dim=-2)

    def lexical_bias(self, probabilities: Tensor, attention: Tensor, outputs: Tensor) -> Tensor:
        """Return what to add to the logit of each translation of each source token: [R, S * K].

        Args:
            probabilities: Those of the translations in each row's sentence, [R, S, K].
            attention: [R, S]
            outputs: The decoder's, [R, E]. They decide how much the lexicon counts at this point.
        """
        strengths = torch.log1p(probabilities / LEXICON_EPSILON)
        return ((self.gate(outputs) * attention)[:, :, None] * strengths).flatten(1)

    def shortlist(self, source: Tensor, weight: Tensor, bias: Tensor) -> Shortlist:
        """List the tokens of `source` [B, S] and their translations, as Marian does.

        `weight` and `bias` are those of the whole output layer.
        """
        common_columns = torch.full_like(self.targets[:, 0], -1).index_copy(
            0, self.common, torch.arange(COMMON_TOKENS, device=source.device)
        )
        copies = source.masked_fill((common_columns[source] >= 0) | (source >= len(bias)), PAD)
        tokens = _distinct(torch.cat([self.uncommon[source].flatten(1), copies], dim=1))
        translations = self.targets[source].flatten(1)
        places = (translations[:, :, None] == tokens[:, None]).byte().argmax(dim=2)
        columns = common_columns[translations]
        return Shortlist(
            tokens=tokens,
            weight=nn.functional.embedding(tokens, weight),
            bias=bias[tokens].masked_fill(tokens == PAD, -torch.inf),
            columns=torch.where(columns >= 0, columns, COMMON_TOKENS + places),
        )


def _distinct(tokens: Tensor) -> Tensor:
    """Each row of `tokens` without repeats, and padded with PAD to the longest."""
    tokens = nn.functional.pad(tokens, (0, 1), value=PAD).sort(dim=1, descending=True).values
    tokens = tokens[:, :-1].masked_fill(tokens[:, :-1] == tokens[:, 1:], PAD)
    tokens = tokens.sort(dim=1, descending=True).values
    is_needed = (tokens != PAD).any(dim=0) | (
        torch.arange(tokens.size(1), device=tokens.device) < 2
    )
    return tokens.index_select(1, is_needed.nonzero()[:, 0])
