"""Fake translators, for tests of what is done with a model's translations."""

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
    """Put the words in capitals, and leave the placeholders for markup as they are."""
    return re.sub(rf"({_MARKUP})|.", lambda match: match[1] or match[0].upper(), text)


def backwards(text):
    return " ".join(reversed(text.split(" ")))


def _corrupting_translator(seed):
    rng = random.Random(seed)

    def corrupt(text):
        parts = re.findall(rf"{_MARKUP}|\w+|.", shout(text), re.DOTALL)
        for _ in range(rng.randrange(4)):
            index, other = rng.randrange(len(parts)), rng.randrange(len(parts))
            action = rng.randrange(6)
            if action == 0:
                parts[index] = ""
            elif action == 1:
                parts[index], parts[other] = parts[other], parts[index]
            elif action == 2:
                parts.insert(index, parts[other])
            else:
                parts.insert(rng.choice([0, index, len(parts)]), rng.choice(_HAZARDS))
        return "".join(parts)

    return corrupt


# Translators that drop, swap and duplicate tokens, and insert characters that formats reserve.
corrupting_translators = st.integers(0, 2**32).map(_corrupting_translator)
