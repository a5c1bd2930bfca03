"""Does a model translate the words that its corpus teaches, and which words does the corpus lack?

BLEU is carried by common words, and meaning by rare ones. A source word is taught if it and another
target word are each other's likeliest translation. It counts in a test sentence whose reference
has that translation, so looking words up in the corpus would score 100%.
"""

import math
from collections import Counter
from typing import Any

from seq2seq.evaluation.testset import TestSet
from seq2seq.text.lexicon import Lexicon
from seq2seq.text.vocabulary import Vocabulary

_BANDS = {"2-4": (2, 4), "5-19": (5, 19), "20-99": (20, 99), "100+": (100, math.inf)}
_RARE = (2, 19)
_LISTED = 20  # of the words that the corpus lacks


def known_words(translations: list[str], test: TestSet, vocabulary: Vocabulary) -> dict[str, Any]:
    """Return how many taught words are in the `translations` of `test`, and the words untaught.

    `vocabulary` is the model's, with the lexicon of its corpus.
    """
    assert test.sources is not None
    lexicon = vocabulary.lexicon

    def words_of(text: str) -> set[str]:
        return set(vocabulary.words(text))

    cases = []  # for each taught word in a sentence: its count in the corpus, and its success
    lacking: Counter[str] = Counter()
    sentences_lacking = 0
    for source, translation, *references in zip(
        test.sources, translations, *test.references, strict=True
    ):
        if not (expected := words_of(" ".join(references))):
            continue
        given = words_of(source)
        written = words_of(translation)
        cases += [
            (lexicon.counts.get(word, 0), lexicon.mutual[word] in written)
            for word in given
            if lexicon.mutual.get(word) in expected - {word}
        ]
        # A word that the reference keeps, such as a name, needs no teaching.
        absent = [word for word in sorted(given - expected) if _is_lacking(word, lexicon)]
        lacking.update(absent)
        sentences_lacking += bool(absent)

    def tally(least: float, most: float) -> dict[str, int]:
        found = [success for count, success in cases if least <= count <= most]
        return {"words": len(found), "translated": sum(found)}

    return {
        "by_count": [{"count": name, **tally(*band)} for name, band in _BANDS.items()],
        "rare": tally(*_RARE),
        "lacking": [{"word": word, "sentences": n} for word, n in lacking.most_common(_LISTED)],
        "sentences_lacking": sentences_lacking,
    }


def _is_lacking(word: str, lexicon: Lexicon) -> bool:
    is_known = word in lexicon.counts or word in lexicon.translations  # as from a dictionary
    return not is_known and not any(map(str.isdigit, word))


def as_table(known: dict[str, Any]) -> list[list[str]]:
    """Return the result `known` of `known_words` as cells, after a header."""
    rows = {band["count"]: band for band in known["by_count"]}
    rows[f"rare: {_RARE[0]}-{_RARE[1]}"] = known["rare"]
    table = [["times in the corpus", "test words", "translated"]]
    for name, row in rows.items():
        share = f"{row['translated'] / row['words']:.0%}" if row["words"] else "-"
        table.append([name, f"{row['words']:,}", share])
    return table
