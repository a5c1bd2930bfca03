"""Which words translate each other. It is learnt once, by `corpus/word_alignment.py`."""

import json
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import regex

from seq2seq import storage
from seq2seq.text.languages import UNSPACED
from seq2seq.text.tokenizers import Tokenizer
from seq2seq.text.words import WORD_PART, is_unspaced

_MOST_OLD_COUNT = 20
_RUN = regex.compile(rf"{WORD_PART}+|[[\p{{L}}\p{{M}}]&&[{UNSPACED}]]+", regex.V1)


def lexicon_words(text: str, tokenizer: Tokenizer | None = None) -> list[str]:
    """Return the runs of letters and digits in `text`, in lower case.

    A script without spaces is cut into the pieces of the `tokenizer`, or else into characters.
    """
    words = []
    for run in _RUN.findall(text):
        if run.isascii() or not is_unspaced(run):
            words.append(_lower(run))
        elif tokenizer and tokenizer.kind == "subword":
            words += filter(None, map(str.strip, tokenizer.texts(tokenizer.split(run))))
        else:
            words += run
    return words


def record_spellings(text: str, spellings: dict[str, str]) -> None:
    """Add the words of `text` to `spellings`. Lower case wins, and otherwise the first spelling."""
    for run in _RUN.findall(text):
        word = _lower(run)
        if word == run or word not in spellings:
            spellings[word] = run


def _lower(word: str) -> str:
    return word.replace("İ", "i").lower()


@dataclass
class Lexicon:
    """The translations of a corpus's source words. All words are as `lexicon_words` gives them."""

    counts: dict[str, int] = field(default_factory=dict)  # the pairs that have each source word
    # The likeliest few target words, best first, with P(target | source). What their sum lacks is
    # mostly the chance that the word has no counterpart.
    translations: dict[str, dict[str, float]] = field(default_factory=dict)
    mutual: dict[str, str] = field(default_factory=dict)  # each other's likeliest translation
    is_of_word_list: bool = False  # such as one with pronunciations, in which few words recur
    # How the source side and the target side spell the words that are never in lower case.
    spellings: list[dict[str, str]] = field(default_factory=lambda: [{}, {}])

    @property
    def is_of_sentences(self) -> bool:
        """Whether its corpus has words that recur, so that a network can learn to use it."""
        return bool(self.counts) and not self.is_of_word_list

    def probability(self, word: str, translation: str) -> float:
        """Return P(`translation` | `word`), which is 0 if it is not among the likeliest."""
        return self.translations.get(word, {}).get(translation, 0.0)

    def updated_by(self, newer: "Lexicon") -> "Lexicon":
        """Return the lexicon of a model that is fine-tuned on a corpus with a `newer` one.

        Where both have a word, the newer counts for more than its pairs alone would make it.
        """
        counts = dict(Counter(self.counts) + Counter(newer.counts))
        translations = dict(self.translations)
        for word, found in newer.translations.items():
            old_count = min(self.counts.get(word, 0), _MOST_OLD_COUNT)
            share = newer.counts[word] / (newer.counts[word] + old_count)
            mixed = {
                other: (1 - share) * self.probability(word, other) + share * found.get(other, 0)
                for other in [*translations.get(word, {}), *found]
            }
            ranked = sorted(mixed, key=lambda other: -mixed[other])
            translations[word] = {other: round(mixed[other], 4) for other in ranked}
        mutual = {
            word: other
            for word, other in (*self.mutual.items(), *newer.mutual.items())
            if next(iter(translations[word])) == other
        }
        is_of_word_list = self.is_of_word_list and newer.is_of_word_list
        spellings = [new | old for old, new in zip(self.spellings, newer.spellings, strict=True)]
        return Lexicon(counts, translations, mutual, is_of_word_list, spellings)

    def save(self, path: Path) -> None:
        """Write this lexicon to `path`."""
        storage.write_bytes(path, self._as_json)

    @cached_property
    def _as_json(self) -> bytes:
        # Words in the order in which they were counted would spell out training sentences.
        stored = ((name, getattr(self, name)) for name in ("counts", "translations", "mutual"))
        parts = {name: dict(sorted(part.items())) for name, part in stored}
        spellings = [dict(sorted(side.items())) for side in self.spellings]
        content = parts | {"is_of_word_list": self.is_of_word_list, "spellings": spellings}
        return json.dumps(content, ensure_ascii=False, separators=(",", ":")).encode()
