"""What an export may list of a model's training text. `corpus/shareable.py` finds it."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from seq2seq import storage

# A token that an export leaves out keeps its id. Its name is then that id in hexadecimal, with
# these Unicode noncharacters as the digits, so that no text can match it.
_REMOVED_DIGITS = "".join(map(chr, range(0xFDE0, 0xFDF0)))


@dataclass
class Shareable:
    """What occurs in two or more training pairs, or in a dictionary. Each list is sorted."""

    words: list[str]  # of either side, folded
    tokens: list[str]
    links: list[str]  # a source word of the lexicon, a space, and one of its translations
    is_estimated: bool = False  # from the counts in a model whose training pairs are not at hand

    def union(self, other: "Shareable") -> "Shareable":
        """Return what is shareable of a model that was trained on both corpora."""
        return Shareable(
            words=sorted({*self.words, *other.words}),
            tokens=sorted({*self.tokens, *other.tokens}),
            links=sorted({*self.links, *other.links}),
            is_estimated=self.is_estimated or other.is_estimated,
        )

    def save(self, path: Path) -> None:
        """Write these lists to `path`."""
        storage.write_bytes(path, self._as_json)

    @cached_property
    def _as_json(self) -> bytes:
        return json.dumps(vars(self), ensure_ascii=False, separators=(",", ":")).encode()


def removed_token(index: int) -> str:
    """Return the name that stands for the token with that `index` once it is removed."""
    return "".join(_REMOVED_DIGITS[int(digit, 16)] for digit in f"{index:x}")


def is_removed(token: str) -> bool:
    """Return whether `token` is a name that `removed_token` gave."""
    return not token.strip(_REMOVED_DIGITS)
