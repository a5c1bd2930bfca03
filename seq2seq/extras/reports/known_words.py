"""Measuring how many of the words that a corpus teaches are translated, and which it lacks.

BLEU depends mostly on common words, while rare words carry much of the meaning. A source word is
"taught" if it and a different target word are each other's likeliest translation. It is counted in
a test sentence only if the reference has that translation, so a dictionary lookup would score 100%.
"""

import math
from collections import Counter
from typing import Any

from seq2seq.evaluation.testset import TestSet
from seq2seq.text.lexicon import Lexicon
from seq2seq.text.vocabulary import Vocabulary

# Taught words are grouped by the number of training pairs that have them.
_BANDS = {"2-4": (2, 4), "5-19": (5, 19), "20-99": (20, 99), "100+": (100, math.inf)}
_RARE = (2, 19)
_MAX_LACKING_WORDS = 20


def known_words(translations: list[str], test: TestSet, vocabulary: Vocabulary) -> dict[str, Any]:
    """Count the taught words in the `translations` of `test`, and list words the corpus lacks.

    `vocabulary` is the model's, with the lexicon of its corpus.
    """
    assert test.sources is not None
    lexicon = vocabulary.lexicon

    def words_of(text: str) -> set[str]:
        return set(vocabulary.words(text))

    cases = []  # For each taught word: its count in the corpus, and whether it was translated.
    lacking: Counter[str] = Counter()
    sentences_lacking = 0
    for source, translation, *references in zip(
        test.sources, translations, *test.references, strict=True
    ):
        if not (reference_words := words_of(" ".join(references))):
            continue
        source_words = words_of(source)
        output_words = words_of(translation)
        cases += [
            (lexicon.counts.get(word, 0), lexicon.mutual[word] in output_words)
            for word in source_words
            if lexicon.mutual.get(word) in reference_words - {word}
        ]
        # A word that the reference keeps, such as a name, needs no teaching.
        absent = [
            word for word in sorted(source_words - reference_words) if _is_lacking(word, lexicon)
        ]
        lacking.update(absent)
        sentences_lacking += bool(absent)

    def tally(min_count: float, max_count: float) -> dict[str, int]:
        found = [success for count, success in cases if min_count <= count <= max_count]
        return {"words": len(found), "translated": sum(found)}

    return {
        "by_count": [{"count": name, **tally(*band)} for name, band in _BANDS.items()],
        "rare": tally(*_RARE),
        "lacking": [
            {"word": word, "sentences": n} for word, n in lacking.most_common(_MAX_LACKING_WORDS)
        ],
        "sentences_lacking": sentences_lacking,
    }


def _is_lacking(word: str, lexicon: Lexicon) -> bool:
    # A word from a dictionary may have translations but no count.
    is_known = word in lexicon.counts or word in lexicon.translations
    return not is_known and not any(map(str.isdigit, word))


def as_table(known: dict[str, Any]) -> list[list[str]]:
    """Format the result of `known_words` as rows of cells. The first row is the header."""
    rows = {band["count"]: band for band in known["by_count"]}
    rows[f"rare: {_RARE[0]}-{_RARE[1]}"] = known["rare"]
    table = [["times in the corpus", "test words", "translated"]]
    for name, row in rows.items():
        share = f"{row['translated'] / row['words']:.0%}" if row["words"] else "-"
        table.append([name, f"{row['words']:,}", share])
    return table
