"""Stand-ins for a model, for tests of what is done with its translations."""

import random
import re

from hypothesis import strategies as st

_MARKUP = r"\{\d+\}|%\d+\$d|</?g\d+>|<x\d+/>"
_HAZARDS = [
    *("%", "%s", "% d", "{", "}", "{9}", "$x", "~", "'", '"', "\\", "\n", "\n\n", "\0", "\x04"),
    *("<", ">", "&", "&amp;", "<b>", "</p>", "<!--", "-->", "*", "**", "_", "`", "|", "[", "]"),
    *("# ", "- ", "1. ", "> ", "!", "(", ": ", "0", "e", " ", "</g1>", "===", "~~"),
]


def each(translate):
    return lambda texts: [translate(text) for text in texts]


def shout(text):
    """Put the words in capitals, and leave the stand-ins for markup as they are."""
    return re.sub(rf"({_MARKUP})|.", lambda found: found[1] or found[0].upper(), text)


def backwards(text):
    return " ".join(reversed(text.split(" ")))


def _spoiler(seed):
    dice = random.Random(seed)

    def spoil(text):
        parts = re.findall(rf"{_MARKUP}|\w+|.", shout(text), re.DOTALL)
        for _ in range(dice.randrange(4)):
            place, other = dice.randrange(len(parts)), dice.randrange(len(parts))
            action = dice.randrange(6)
            if action == 0:
                parts[place] = ""
            elif action == 1:
                parts[place], parts[other] = parts[other], parts[place]
            elif action == 2:
                parts.insert(place, parts[other])
            else:
                parts.insert(dice.choice([0, place, len(parts)]), dice.choice(_HAZARDS))
        return "".join(parts)

    return spoil


# Translators that lose, swap and double what they are given, and add what formats reserve.
spoilers = st.integers(0, 2**32).map(_spoiler)
