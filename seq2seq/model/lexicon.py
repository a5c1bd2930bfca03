"""The lexicon inside the network, through which it can translate a token that it has barely seen.

A source token's likeliest translations are added to its embedding. When the decoder attends to the
token, their logits rise too (after Arthur, Neubig and Nakamura, 2016). Both are part of training,
so the network learns from common words how far to trust them. Here K is `model.lexicon`.
"""

from collections.abc import Sequence
from typing import NamedTuple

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
    columns: Tensor  # [B, K, S]: where each translation of each source token is to be found
    strengths: Tensor  # [B, K, S], as `TokenLexicon.links` gives them


class TokenLexicon(nn.Module):
    """K translations of every token. They are stored with the weights, and are not trained.

    Each direction has its own rows in every table, after those of the direction before it. The tag
    at the start of a source sentence tells which rows apply.
    """

    targets: Tensor  # [directions * tokens, K], padded with PAD
    probabilities: Tensor  # [directions * tokens, K]
    common: Tensor  # [directions * COMMON_TOKENS]: the tokens that are on every shortlist
    uncommon: Tensor  # for shortlists, each token's best translations beyond the common tokens
    direction_of_tag: Tensor | None  # [tokens], if there are several directions

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.n_words = shape.n_words
        rows = shape.n_directions * shape.n_words
        self.register_buffer("targets", torch.full((rows, shape.lexicon), PAD))
        self.register_buffer("probabilities", torch.zeros(rows, shape.lexicon))
        self.register_buffer("common", torch.arange(COMMON_TOKENS).repeat(shape.n_directions))
        self.register_buffer("uncommon", torch.full((rows, SHORTLIST_TRANSLATIONS), PAD))
        no_tags = torch.zeros(shape.n_words, dtype=torch.int64)
        self.register_buffer("direction_of_tag", no_tags if shape.n_directions > 1 else None)
        if shape.attention != "none":  # the lexical bias follows the attention
            self.gate = nn.Linear(shape.embedding_size, 1)
            nn.init.zeros_(self.gate.weight)
            nn.init.ones_(self.gate.bias)

    def choose_common(self, counts: Tensor) -> None:
        """Choose each direction's common tokens, by their `counts` [directions, V] in its targets.

        A token that is among the first ids keeps its id as its column, so the special tokens do. A
        token that only other directions write is never chosen, and PAD fills any places left over.
        """
        counts = counts.float().index_fill(1, torch.tensor(list(SPECIALS)), torch.inf)
        counts = counts.masked_fill((counts == 0) & counts.any(dim=0), -1)
        for common, of_direction in zip(self.common.split(COMMON_TOKENS), counts, strict=True):
            chosen = of_direction.argsort(descending=True, stable=True)[:COMMON_TOKENS]
            chosen = chosen[of_direction[chosen] >= 0]
            later = chosen[chosen >= COMMON_TOKENS]
            torch.arange(COMMON_TOKENS, out=common)
            is_free = ~torch.isin(common, chosen)
            padding = (0, COMMON_TOKENS - len(chosen))
            common[is_free] = nn.functional.pad(later, padding, value=PAD)

    def fill(
        self,
        translations: dict[int, list[tuple[int, float]]],
        direction: int = 0,
        tags: Sequence[int] = (),
    ) -> None:
        """Take the `translations` of tokens, each with its probability, and the best first.

        They are those of the `direction` with that number, whose sources start with `tags`.
        """
        tables = (self.targets, self.probabilities, self.uncommon)
        targets, probabilities, uncommon = (
            table.split(self.n_words)[direction].numpy() for table in tables
        )
        targets[:], probabilities[:], uncommon[:] = PAD, 0, PAD
        common = set(self.common.split(COMMON_TOKENS)[direction].tolist())
        for token, ranked in translations.items():
            for rank, (target, probability) in enumerate(ranked[: targets.shape[1]]):
                targets[token, rank] = target
                probabilities[token, rank] = probability
            listed = [target for target, _ in ranked if target not in common]
            listed = listed[:SHORTLIST_TRANSLATIONS]
            uncommon[token, : len(listed)] = listed
        if self.direction_of_tag is not None:
            self.direction_of_tag[list(tags)] = direction

    def rows(self, source: Tensor) -> Tensor:
        """Return the row in the tables of each token of `source` [B, S]."""
        if self.direction_of_tag is None:
            return source
        return source + self.n_words * self.direction_of_tag[source[:, :1]]

    def common_tokens(self, source: Tensor) -> Tensor:
        """Return the common tokens for `source` [B, S], whose sentences have one direction."""
        if self.direction_of_tag is None:
            return self.common
        direction = self.direction_of_tag[source[:1, 0]]
        return self.common.view(-1, COMMON_TOKENS).index_select(0, direction).flatten()

    def entries(self, source: Tensor) -> tuple[Tensor, Tensor]:
        """Return the translations of `source` [B, S], and their probabilities: both [B, K, S]."""
        rows = self.rows(source)
        lookup = nn.functional.embedding  # several times faster than indexing
        return lookup(rows, self.targets).mT, lookup(rows, self.probabilities).mT

    def links(self, source: Tensor) -> tuple[Tensor, Tensor]:
        """Return what `entries` does, with the strength of the lexical bias for the probability."""
        translations, probabilities = self.entries(source)
        strengths = torch.log1p(probabilities / LEXICON_EPSILON)
        return translations.contiguous(), strengths.contiguous()

    def mix(self, rows: Tensor, embedded: Tensor) -> Tensor:
        """Mix the `embedded` translations [..., K, E] in these `rows` into one [..., E]."""
        weights = nn.functional.normalize(self.probabilities[rows], dim=-1, eps=0.1)
        return (weights[..., None] * embedded).sum(dim=-2)

    def lexical_bias(self, strengths: Tensor, attention: Tensor, outputs: Tensor) -> Tensor:
        """Return what to add to the logit of each translation of each source token: [R, K * S].

        Args:
            strengths: Those of the translations in each row's sentence, [R, K, S].
            attention: [R, S]
            outputs: The decoder's, [R, E]. They decide how much the lexicon counts at this point.
        """
        return ((self.gate(outputs) * attention)[:, None] * strengths).flatten(1)

    def shortlist(self, source: Tensor, weight: Tensor, bias: Tensor) -> Shortlist:
        """List the tokens of `source` [B, S] and their translations, as Marian does.

        `weight` and `bias` are those of the whole output layer.
        """
        rows = self.rows(source)
        common_columns = source.new_full((self.n_words,), -1).index_copy(
            0, self.common_tokens(source), torch.arange(COMMON_TOKENS, device=source.device)
        )
        copies = source.masked_fill((common_columns[source] >= 0) | (source >= len(bias)), PAD)
        tokens = _distinct(torch.cat([self.uncommon[rows].flatten(1), copies], dim=1))
        translations, strengths = self.links(source)
        places = (translations[..., None] == tokens[:, None, None]).byte().argmax(dim=3)
        columns = common_columns[translations]
        return Shortlist(
            tokens=tokens,
            weight=nn.functional.embedding(tokens, weight),
            bias=bias[tokens].masked_fill(tokens == PAD, -torch.inf),
            columns=torch.where(columns >= 0, columns, COMMON_TOKENS + places),
            strengths=strengths,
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
