"""Everything that a model needs to process text: languages, normalisation, tokens and lexicon."""

from dataclasses import dataclass, field
from pathlib import Path

from seq2seq import migrations, storage
from seq2seq.text.lang import UNK, Lang
from seq2seq.text.languages import canonical
from seq2seq.text.lexicon import Lexicon, lexicon_words
from seq2seq.text.normalization import normalize

TOKENS_FILE = "vocabulary.txt"
LEXICON_FILE = "lexicon.json"
METADATA_FILE = "text.json"
# A token that an export leaves out keeps its id. Its name is then that id in hexadecimal, with
# these Unicode noncharacters as the digits, so that no text can match it.
_REMOVED_DIGITS = "".join(map(chr, range(0xFDE0, 0xFDF0)))


@dataclass
class Vocabulary:
    """A model's `Lang`, together with its languages, its normalisation and its lexicon.

    The source and the target share one `Lang`, so a name or a number has the same ids in both.

    Attributes:
        source: The code of the source language.
        target: The code of the target language.
        form: The normal form of the text, `unicode` or `ascii`.
        n_outputs: The size of the output layer. Higher ids occur only in source text.
        is_sorted: Whether tokens of equal count are sorted, so that their order does not reveal
            the training text.
        lexicon: The word translations that were learnt from the corpus.
        attachments: The content of the files that the extras keep beside a model, by file name.
            The core saves and loads them, and never interprets them.
    """

    source: str
    target: str
    form: str
    lang: Lang
    n_outputs: int
    is_sorted: bool = True
    lexicon: Lexicon = field(default_factory=Lexicon)
    attachments: dict[str, bytes] = field(default_factory=dict)

    def tokens(self, text: str) -> list[str]:
        """Normalise `text`, and split it into tokens."""
        return self.lang.tokenizer.split(normalize(text, self.form))

    def words(self, text: str) -> list[str]:
        """Normalise `text`, and split it into words of the form that the lexicon uses."""
        return lexicon_words(normalize(text, self.form), self.lang.tokenizer)

    def encode(self, text: str) -> list[int]:
        """Normalise `text`, and return its ids, ending with EOS."""
        return self.lang.encode(normalize(text, self.form))

    def is_seen(self, index: int) -> bool:
        """Return whether the token with id `index` occurs in the training text."""
        return index != UNK and self.lang.word2count[self.lang.int2word[index]] > 0

    def save(self, folder: Path) -> list[Path]:
        """Write the vocabulary into `folder`, and return the paths of its files."""
        self.lang.save(folder / TOKENS_FILE)
        self.lexicon.save(folder / LEXICON_FILE)
        for name, content in self.attachments.items():
            storage.write_bytes(folder / name, content)
        names = ("source", "target", "form", "n_outputs", "is_sorted")
        metadata = {name: getattr(self, name) for name in names}
        metadata["attachments"] = sorted(self.attachments)
        storage.write_json(folder / METADATA_FILE, metadata)
        files = [folder / name for name in (METADATA_FILE, LEXICON_FILE, *self.attachments)]
        return [*files, *sorted(folder.glob(f"{TOKENS_FILE}*"))]

    @classmethod
    def load(cls, folder: Path) -> "Vocabulary":
        """Load a vocabulary that `save` wrote into `folder`."""
        lang = Lang.load(folder / TOKENS_FILE)
        with storage.reading_stored(folder / LEXICON_FILE):
            lexicon = Lexicon(**migrations.lexicon(folder / LEXICON_FILE))
        tokens = ((lang.tokenizer.surface(word), n) for word, n in lang.word2count.items())
        with storage.reading_stored(folder / METADATA_FILE):
            return cls(lang=lang, lexicon=lexicon, **migrations.text_facts(folder, tokens))

    def has_same_languages(self, other: "Vocabulary") -> bool:
        """Return whether `other` has the same source and target, however their codes are spelt."""
        sides = ((self.source, other.source), (self.target, other.target))
        return all(canonical(a) == canonical(b) for a, b in sides)

    def includes(self, other: "Vocabulary") -> bool:
        """Return whether every token of `other` has the same id here, or was removed by export."""
        if self.form != other.form or self.lang.n_words < other.lang.n_words:
            return False
        different = other.lang.word2int.items() - self.lang.word2int.items()
        return all(is_removed(token) or is_removed(self.lang.int2word[n]) for token, n in different)


def removed_token(index: int) -> str:
    """Return the placeholder that replaces the token with id `index` when an export removes it."""
    return "".join(_REMOVED_DIGITS[int(digit, 16)] for digit in f"{index:x}")


def is_removed(token: str) -> bool:
    """Return whether `token` is a placeholder from `removed_token`."""
    return not token.strip(_REMOVED_DIGITS)
