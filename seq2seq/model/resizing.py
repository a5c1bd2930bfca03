"""Fitting a network's weights to other tokens, or to fewer directions."""

import torch
from torch import nn

from seq2seq.model.architecture import COMMON_TOKENS
from seq2seq.model.weights import Tensors, with_prefix_removed
from seq2seq.text.lang import PAD, SPECIALS, UNK, Lang

# The lexicon's tables that have a row for each direction and token, with what fills an empty row.
_LEXICON_TABLES = {"lexicon.targets": PAD, "lexicon.probabilities": 0, "lexicon.uncommon": PAD}
_COMMON = "lexicon.common"
_TAGS = "lexicon.direction_of_tag"


def with_more_tokens(weights: Tensors, n_words: int) -> Tensors:
    """Return a network's `weights` for `n_words` tokens. It reads the new ones as UNK."""
    bias = weights["output_bias"]
    added = n_words - len(bias)
    grown = {"output_bias": torch.cat([bias, bias.median().expand(added)])}
    for name, rows in with_prefix_removed(weights, "embeddings.").items():
        grown[f"embeddings.{name}"] = torch.cat([rows, rows[UNK].expand(added, -1)])
    for name in weights.keys() & _LEXICON_TABLES:
        by_direction = weights[name].unflatten(0, (-1, len(bias)))
        padded = nn.functional.pad(by_direction, (0, 0, 0, added), value=_LEXICON_TABLES[name])
        grown[name] = padded.flatten(0, 1)
    if _TAGS in weights:
        grown[_TAGS] = nn.functional.pad(weights[_TAGS], (0, added))
    return weights | grown


def with_directions(weights: Tensors, directions: list[int]) -> Tensors:
    """Return a network's `weights` with only the `directions` of these numbers, in that order."""
    if _TAGS not in weights:
        return weights
    kept = dict(weights)
    old_numbers = kept.pop(_TAGS)
    sizes = dict.fromkeys(_LEXICON_TABLES, len(old_numbers)) | {_COMMON: COMMON_TOKENS}
    for name, size in sizes.items():
        kept[name] = weights[name].unflatten(0, (-1, size))[directions].flatten(0, 1)
    if len(directions) > 1:
        kept[_TAGS] = (old_numbers[:, None] == torch.tensor(directions)).byte().argmax(dim=1)
    return kept


def parameters_for(parameters: Tensors, old: Lang, new: Lang) -> Tensors:
    """Return the `parameters` of a network whose tokens are `old`, for the tokens `new`.

    A token that both have keeps its embeddings, whatever its id. Any other starts from the mean of
    the old tokens that spell it (Gee et al., 2022).
    """
    spellings = [[index] for index in SPECIALS] + [_spelling(t, old, new) for t in new.word2int]
    ids = torch.tensor([index for spelling in spellings for index in spelling])
    lengths = torch.tensor(list(map(len, spellings)))
    starts = lengths.cumsum(0) - lengths
    bias = parameters["output_bias"]
    is_known = torch.tensor([True] * len(SPECIALS) + [t in old.word2int for t in new.word2int])
    fitted = {"output_bias": torch.where(is_known, bias[ids[starts]], bias.median())}
    for name, rows in with_prefix_removed(parameters, "embeddings.").items():
        fitted[f"embeddings.{name}"] = nn.functional.embedding_bag(ids, rows, starts, mode="mean")
    return parameters | fitted


def _spelling(token: str, old: Lang, new: Lang) -> list[int]:
    """Return the ids in `old` of a `token` of `new`."""
    if token in old.word2int:
        return [old.word2int[token]]
    text = new.tokenizer.surface(token)
    pieces = old.tokenizer.split(text.strip())
    if pieces and not text.startswith(" "):  # the tokenizer takes any text to start a word
        pieces = [pieces[0].removeprefix(old.tokenizer.space), *pieces[1:]]
    return [index for index in old.ids(pieces) if index != UNK] or [UNK]
