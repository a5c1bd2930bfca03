"""The bilingual lexicon: word translation probabilities, learnt by `corpus/lexicon_learning.py`."""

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

_MAX_OLD_COUNT = 20  # caps the weight of a word's old translations in fine-tuning
_WORD_RUN = regex.compile(rf"{WORD_PART}+|[[\p{{L}}\p{{M}}]&&[{UNSPACED}]]+", regex.V1)


def lexicon_words(text: str, tokenizer: Tokenizer | None = None) -> list[str]:
    """Return the runs of letters and digits in `text`, in lower case.

    Text in a script without spaces is split into subwords if `tokenizer` is a subword tokenizer,
    and into characters otherwise.
    """
    words = []
    for run in _WORD_RUN.findall(text):
        if run.isascii() or not is_unspaced(run):
            words.append(_lower(run))
        elif tokenizer and tokenizer.kind == "subword":
            words += filter(None, map(str.strip, tokenizer.texts(tokenizer.split(run))))
        else:
            words += run
    return words


def record_spellings(text: str, spellings: dict[str, str]) -> None:
    """Record in `spellings` how each word of `text` is capitalised, keyed by its lowercase form.

    A word that ever occurs in lower case is recorded that way. Any other keeps its first spelling.
    """
    for run in _WORD_RUN.findall(text):
        word = _lower(run)
        if word == run or word not in spellings:
            spellings[word] = run


def _lower(word: str) -> str:
    return word.replace("İ", "i").lower()


@dataclass
class Lexicon:
    """The translations of a corpus's source words. Words are in the form of `lexicon_words`.

    Attributes:
        counts: For each source word, the number of pairs that contain it.
        translations: For each source word, its likeliest target words with P(target | source),
            best first. These may sum to less than 1, mainly because a word can be left unaligned.
        mutual: The source and target words that are each other's likeliest translation.
        is_of_word_list: Whether the corpus is a list in which few words recur, such as a
            pronunciation dictionary.
        spellings: For the source and the target side, the capitalisation of each word that never
            occurs in lower case.
    """

    counts: dict[str, int] = field(default_factory=dict)
    translations: dict[str, dict[str, float]] = field(default_factory=dict)
    mutual: dict[str, str] = field(default_factory=dict)
    is_of_word_list: bool = False
    spellings: list[dict[str, str]] = field(default_factory=lambda: [{}, {}])

    @property
    def is_of_sentences(self) -> bool:
        """Whether words recur in the corpus, which a network needs to learn to use the lexicon."""
        return bool(self.counts) and not self.is_of_word_list

    def probability(self, word: str, translation: str) -> float:
        """Return P(`translation` | `word`), which is 0 if it is not among the likeliest."""
        return self.translations.get(word, {}).get(translation, 0.0)

    def updated_by(self, newer: "Lexicon") -> "Lexicon":
        """Return this lexicon merged with `newer`, the lexicon of a fine-tuning corpus.

        For a word that is in both, the probabilities are interpolated in proportion to its counts.
        The old count is capped, so that a few dozen new pairs can change a word's translation.
        """
        counts = dict(Counter(self.counts) + Counter(newer.counts))
        translations = dict(self.translations)
        for word, new in newer.translations.items():
            old = self.translations.get(word, {})
            old_count = min(self.counts.get(word, 0), _MAX_OLD_COUNT)
            weight = newer.counts[word] / (newer.counts[word] + old_count)
            mixed = {
                target: (1 - weight) * old.get(target, 0) + weight * new.get(target, 0)
                for target in [*old, *new]
            }
            ranked = sorted(mixed, key=lambda target: -mixed[target])
            translations[word] = {target: round(mixed[target], 4) for target in ranked}
        mutual = {
            word: target
            for word, target in (*self.mutual.items(), *newer.mutual.items())
            if next(iter(translations[word])) == target
        }
        is_of_word_list = self.is_of_word_list and newer.is_of_word_list
        spellings = [new | old for old, new in zip(self.spellings, newer.spellings, strict=True)]
        return Lexicon(counts, translations, mutual, is_of_word_list, spellings)

    def save(self, path: Path) -> None:
        """Write this lexicon to `path`."""
        storage.write_bytes(path, self._as_json)

    @cached_property
    def _as_json(self) -> bytes:
        # The words are sorted because their original order would reveal training sentences.
        stored = ((name, getattr(self, name)) for name in ("counts", "translations", "mutual"))
        parts = {name: dict(sorted(part.items())) for name, part in stored}
        spellings = [dict(sorted(side.items())) for side in self.spellings]
        content = parts | {"is_of_word_list": self.is_of_word_list, "spellings": spellings}
        return json.dumps(content, ensure_ascii=False, separators=(",", ":")).encode()
