"""Directions of translation, and choosing among those that a model has."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from seq2seq.errors import ConfigError
from seq2seq.text import languages

# A tag token starts with this Unicode noncharacter, so that no text is tokenised into one.
_TAG_MARK = "\ufdd5"


class Direction(NamedTuple):
    """The codes of a source language and a target language."""

    source: str
    target: str

    def __str__(self) -> str:
        return f"{self.source} to {self.target}"

    @property
    def name(self) -> str:
        """The name of this direction in files and in JSON, such as `en-fr`."""
        return re.sub(r"[^\w-]", "_", f"{self.source}-{self.target}")

    @property
    def is_named(self) -> bool:
        """Whether the code of either language is known."""
        return not set(self) <= set(languages.UNNAMED)

    @property
    def tag(self) -> str:
        """The token that starts each source in a model of several directions.

        It tells the network which language to write (Johnson et al., 2017).
        """
        return _TAG_MARK + self.name

    def reversed(self) -> "Direction":
        """Return the direction from the target language to the source language."""
        return Direction(self.target, self.source)


def matching_directions(
    directions: Sequence[Direction], source: str | None, target: str | None
) -> list[Direction]:
    """Return those of `directions` that have these languages. None stands for any language."""
    found = list(directions)
    for side, code in enumerate((source, target)):
        if code is not None:
            closest = languages.closest([direction[side] for direction in found], code)
            found = [direction for direction in found if direction[side] in closest]
    return found


def select_directions(
    directions: Sequence[Direction], source: str | None, target: str | None
) -> list[Direction]:
    """Return those of a model's `directions` that have these languages. There must be some."""
    for code in (source, target):
        if not isinstance(code, str | None):
            raise ConfigError(f"{code!r} is not a language code. Give one code, such as fr.")
    if found := matching_directions(directions, source, target):
        return found
    asked = " ".join(filter(None, [source and f"from {source}", target and f"to {target}"]))
    raise ConfigError(
        f"The model was not trained to translate {asked or 'that'}. "
        f"It translates {listing(directions)}."
    )


def choose_direction(
    directions: Sequence[Direction], source: str | None = None, target: str | None = None
) -> Direction:
    """Return the one of a model's `directions` that has these languages. There must be just one."""
    first, *others = select_directions(directions, source, target)
    if others:
        raise ConfigError(
            f"The model translates {listing([first, *others])}. Choose one direction, as in "
            f"data.source={first.source} data.target={first.target} (in Python and in requests to "
            "the server, source and target)."
        )
    return first


def listing(directions: Sequence[Direction]) -> str:
    """Name `directions` in a sentence: "en to fr, en to de and fr to en"."""
    *first, last = map(str, directions)
    return f"{', '.join(first)} and {last}" if first else last
