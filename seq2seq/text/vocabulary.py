"""All that a model knows about text: its languages, normaliser and tokens."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from seq2seq import storage
from seq2seq.text.lang import Lang
from seq2seq.text.normalization import normalize

_WORD = re.compile("[A-Za-z0-9]+")


@dataclass
class Vocabulary:
    """One `Lang` serves both sides, so names and numbers have the same ids in each."""

    source: str
    target: str
    form: str  # of normalisation
    lang: Lang
    n_outputs: int  # ids below this can be written; the others occur only in source text
    copied: list[str]  # words that translations take over unchanged, the most reliable first

    def tokens(self, text: str) -> list[str]:
        return self.lang.tokenizer.split(normalize(text, self.form))

    def encode(self, text: str) -> list[int]:
        return self.lang.encode(normalize(text, self.form))

    def save(self, folder: Path) -> list[Path]:
        self.lang.save(folder / "vocabulary.txt")
        storage.write_json(
            folder / "text.json", {k: v for k, v in vars(self).items() if k != "lang"}
        )
        return [folder / "text.json", *sorted(folder.glob("vocabulary.*"))]

    @classmethod
    def load(cls, folder: Path) -> "Vocabulary":
        with storage.reading_stored(folder / "text.json"):
            fields = storage.read_json(folder / "text.json")
            return cls(lang=Lang.load(folder / "vocabulary.txt"), **fields)

    def same_ids(self, other: "Vocabulary") -> bool:
        return self.form == other.form and self.lang.word2int == other.lang.word2int


def copied_words(pairs: list[tuple[str, str]], most: int = 8) -> list[str]:
    """The numbers and the other words that most reliably stand on both sides of a pair."""
    seen: Counter[str] = Counter()
    copied: Counter[str] = Counter()
    for source, target in pairs:
        words = set(_WORD.findall(source))
        seen.update(words)
        copied.update(words.intersection(_WORD.findall(target)))
    share = {word: count / (seen[word] + 10) for word, count in copied.items() if count > 2}
    ranked = sorted(share, key=lambda word: (-share[word], word))
    numbers = [word for word in ranked if word.isdigit()]
    names = [word for word in ranked if word.isalpha() and len(word) > 2 and share[word] > 0.3]
    return numbers[:most] + names[:most]
