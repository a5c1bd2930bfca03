"""A model-written corpus of made-up nouns: some are common, some rare, and some never occur."""

import random

from support import write_tsv

_RANDOM = random.Random(0)


def _made_up(consonants, rng):
    return "".join(rng.choice(consonants) + rng.choice("aeiou") for _ in range(4))


def made_up_nouns(count, rng):
    return [(_made_up("bdfgklm", rng), _made_up("nprstvz", rng)) for _ in range(count)]


NOUNS = made_up_nouns(400, _RANDOM)
COMMON, RARE, UNSEEN = NOUNS[:40], NOUNS[40:360], NOUNS[360:]
VERBS = [("sees", "voit"), ("wants", "veut"), ("finds", "trouve"), ("takes", "prend")]


def pair_about(noun, other, verb=VERBS[0]):
    """The two nouns change places, so their positions alone would mislead an aligner."""
    return f"The {other[0]} {verb[0]} a {noun[0]}.", f"Un {noun[1]} {verb[1]} le {other[1]}."


def pairs_about(nouns, rng):
    """Return a pair for each of `nouns`, with a random common noun and verb."""
    return [pair_about(noun, rng.choice(COMMON), rng.choice(VERBS)) for noun in nouns]


CORPUS = pairs_about(20 * COMMON + 3 * RARE, _RANDOM)


def settings_for(pairs, *words):
    """Write `pairs` and a dev and test set to files, and return the settings that name them."""
    write_tsv("pairs.tsv", pairs)
    write_tsv("held.tsv", [pair_about(COMMON[0], ("cat", "chat"))])
    return ["data.train=pairs.tsv", "data.dev=held.tsv", "data.test=held.tsv", *words]
