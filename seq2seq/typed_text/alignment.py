"""A source and its translation, linked by attention, and word alignments made from that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from seq2seq.text.sentences import space_between
from seq2seq.text.words import WORD
from seq2seq.typed_text.attention_map import attention_map

Matrix = NDArray[np.float32]

_MOST_LINKED = 4000  # tokens of one sentence; past that, its attention would take too much memory


@dataclass(frozen=True)
class Alignment:
    """Attention between words; in scripts without spaces, between characters."""

    source: list[str]
    target: list[str]
    weights: list[list[float]]  # a row for each target word, which sums to 1

    @property
    def links(self) -> list[tuple[int, int]]:
        """(source position, target position) for the word that each target word attends to most."""
        return [(row.index(max(row)), n) for n, row in enumerate(self.weights) if row]

    def _repr_html_(self) -> str:
        return attention_map(self.source, self.target, self.weights)


@dataclass
class Aligned:
    """A piece of source text and its translation, each cut into the texts of its tokens."""

    source: list[str]
    target: list[str]
    # [target, source], if it was needed. Without it, words are taken to keep their order.
    attention: Matrix | None = None
    log_prob: float = 0.0
    token_count: int = 0  # that the model wrote, with EOS
    doubts: frozenset[str] = frozenset()

    @classmethod
    def copied(cls, source: str, target: str | None = None) -> "Aligned":
        """Return `source` as its own translation, or with a `target` that no model wrote."""
        return cls([source], [source if target is None else target])

    @property
    def source_text(self) -> str:
        """The whole source."""
        return "".join(self.source)

    @property
    def target_text(self) -> str:
        """The whole translation."""
        return "".join(self.target)

    def reworded(self, source: str, target: str) -> "Aligned":
        """Return the same links for a `source` and a `target` that are slightly changed."""
        if self.attention is None:
            sides = [source], [target]
        else:
            sides = _recut(self.source, source), _recut(self.target, target)
        return Aligned(*sides, self.attention, self.log_prob, self.token_count, self.doubts)

    def mapped(self, source: Callable[[str], str], target: Callable[[str], str]) -> "Aligned":
        """Return this with the functions `source` and `target` applied to each token's text."""
        sides = list(map(source, self.source)), list(map(target, self.target))
        return Aligned(*sides, self.attention, self.log_prob, self.token_count, self.doubts)

    def shares(self, start: int, end: int) -> Matrix:
        """Return how much each target character attends to the source from `start` to `end`."""
        source, target, attention = self._by_token()
        owners = np.repeat(np.arange(len(source)), [len(token) for token in source])
        is_content = _content_mask(self.source_text)
        letters = np.bincount(owners, is_content, len(source))
        stretch = slice(max(start, 0), max(end, 0))
        inside = np.bincount(owners[stretch], is_content[stretch], len(source)) / letters.clip(1)
        weights = np.where(letters > 0, 1.0, 0.1)  # punctuation draws idle attention
        by_token = attention @ (inside * weights) / np.maximum(attention @ weights, 1e-9)
        return np.repeat(by_token, [len(token) for token in target]).astype(np.float32)

    def by_word(self) -> Alignment:
        """Pool the attention between tokens into attention between words."""
        source, target, attention = self._by_token()
        source_words, source_tokens = _words(source)
        target_words, target_tokens = _words(target)
        pooled = target_tokens @ attention @ source_tokens.T + 1e-30
        weights = pooled / pooled.sum(axis=1, keepdims=True)
        return Alignment(source_words, target_words, weights.tolist())

    def _by_token(self) -> tuple[list[str], list[str], Matrix]:
        if self.attention is not None:
            return self.source, self.target, self.attention
        source = _cut_at_words(self.source_text)
        target = _cut_at_words(self.target_text)
        attention = np.zeros((len(target), len(source)), dtype=np.float32)
        rows = np.arange(len(target))
        attention[rows, ((rows + 0.5) * len(source) / len(target)).astype(int)] = 1
        return source, target, attention


def joined(parts: Sequence[Aligned]) -> Aligned:
    """Join the consecutive `parts` of a sentence, with spaces where the script has them."""
    if len(parts) == 1:
        return parts[0]
    whole = Aligned([], [])
    blocks = []
    has_attention = any(part.attention is not None for part in parts)
    ends = ["", ""]
    for part in parts:
        source, target, attention = part._by_token()
        for side, (own, tokens) in enumerate(((whole.source, source), (whole.target, target))):
            text = "".join(tokens)
            own += [space_between(ends[side], text) + tokens[0], *tokens[1:]]
            ends[side] = text[-1:] or ends[side]
        blocks.append(attention)
        whole.log_prob += part.log_prob
        whole.token_count += part.token_count
    if has_attention and len(whole.source) <= _MOST_LINKED:
        whole.attention = _block_diagonal(blocks)
    return whole


def side_by_side(alignments: Sequence[Alignment]) -> Alignment:
    """Join the `alignments` of consecutive pieces of a text."""
    source = [word for alignment in alignments for word in alignment.source]
    target = [word for alignment in alignments for word in alignment.target]
    weights = []
    done = 0
    for alignment in alignments:
        rest = len(source) - done - len(alignment.source)
        weights += [[0.0] * done + row + [0.0] * rest for row in alignment.weights]
        done += len(alignment.source)
    return Alignment(source, target, weights)


def _block_diagonal(blocks: list[Matrix]) -> Matrix:
    whole = np.zeros(np.sum([block.shape for block in blocks], axis=0), dtype=np.float32)
    row = 0
    column = 0
    for block in blocks:
        whole[row : row + block.shape[0], column : column + block.shape[1]] = block
        row += block.shape[0]
        column += block.shape[1]
    return whole


@lru_cache(4)
def _content_mask(text: str) -> NDArray[np.bool_]:
    """Which characters are letters, digits or masks. Each mark of a sentence asks for this."""
    return np.array([char.isalnum() or char >= "\U000f0000" for char in text], dtype=bool)


def _cut_at_words(text: str) -> list[str]:
    starts = [word.start() for word in WORD.finditer(text)][1:]
    return [text[a:b] for a, b in zip([0, *starts], [*starts, len(text)], strict=True)]


def _words(tokens: list[str]) -> tuple[list[str], Matrix]:
    """The words that the tokens spell, and a [word, token] matrix of which tokens each has."""
    owners = [number for number, token in enumerate(tokens) for _ in token]
    words = list(WORD.finditer("".join(tokens)))
    members = np.zeros((len(words), len(tokens)), dtype=np.float32)
    for number, word in enumerate(words):
        members[number, owners[word.start() : word.end()]] = 1
    return [word[0] for word in words], members


def _recut(tokens: list[str], text: str) -> list[str]:
    """Cut `text` into as many pieces as there are `tokens`, each like its token."""
    old = "".join(tokens)
    if old == text:
        return tokens
    owners = [number for number, token in enumerate(tokens) for _ in token] or [0]
    pieces = [""] * len(tokens)
    matcher = SequenceMatcher(None, _caseless(old), _caseless(text), autojunk=len(old) > 2000)
    for _, old_start, old_end, start, end in matcher.get_opcodes():
        for offset, character in enumerate(text[start:end]):
            # What was inserted joins the character before it.
            at = (
                old_start + offset * (old_end - old_start) // (end - start) - (old_start == old_end)
            )
            pieces[owners[min(max(at, 0), len(owners) - 1)]] += character
    return pieces


def _caseless(text: str) -> list[str]:
    return [" " if character.isspace() else character.lower() for character in text]
