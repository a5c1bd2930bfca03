"""A model-written corpus in English and two made-up languages that share no word."""

import random
from pathlib import Path

from support import write_tsv

_RANDOM = random.Random(0)
_SPELLINGS = {"en": "bdfgklm", "qaa": "nprst", "qab": "vzjhw"}  # qaa and qab are private codes


def _made_up(consonants):
    words = {
        "".join(_RANDOM.choice(consonants) + _RANDOM.choice("aeiou") for _ in "123")
        for _ in range(99)
    }
    return _RANDOM.sample(sorted(words), 30)


WORDS = {language: _made_up(consonants) for language, consonants in _SPELLINGS.items()}


def _row():
    """Return one sentence in every language. The words of qab are in reverse order."""
    meaning = _RANDOM.sample(range(30), _RANDOM.randint(3, 5))
    orders = {"en": meaning, "qaa": meaning, "qab": meaning[::-1]}
    return {
        language: " ".join(WORDS[language][word] for word in order).capitalize() + "."
        for language, order in orders.items()
    }


ROWS = list({row["en"]: row for row in (_row() for _ in range(900))}.values())
UNSEEN, ROWS = ROWS[:20], ROWS[20:]


def pairs(source, target, rows=ROWS):
    return [(row[source], row[target]) for row in rows]


def write_table(path="table.tsv", rows=ROWS):
    return write_tsv(path, [list(WORDS), *(row.values() for row in rows)])


def write_sides(prefix, languages, rows=ROWS):
    Path(prefix).parent.mkdir(parents=True, exist_ok=True)
    for language in languages:
        write_tsv(f"{prefix}.{language}", [[row[language]] for row in rows])


def share_right(translations, target, rows=UNSEEN):
    return sum(text == row[target] for text, row in zip(translations, rows, strict=True)) / len(
        rows
    )
