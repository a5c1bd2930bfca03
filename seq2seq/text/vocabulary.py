"""What a model knows about text: its languages, its normal form, its tokens and its lexicon."""

from dataclasses import dataclass, field
from pathlib import Path

from seq2seq import migrations, storage
from seq2seq.text.lang import Lang
from seq2seq.text.lexicon import Lexicon, lexicon_words
from seq2seq.text.normalization import normalize

TOKENS_FILE = "vocabulary.txt"
LEXICON_FILE = "lexicon.json"
FACTS_FILE = "text.json"
# A token that an export leaves out keeps its id. Its name is then that id in hexadecimal, with
# these Unicode noncharacters as the digits, so that no text can match it.
_REMOVED_DIGITS = "".join(map(chr, range(0xFDE0, 0xFDF0)))


@dataclass
class Vocabulary:
    """One `Lang` serves both sides, so names and numbers have the same ids in each."""

    source: str
    target: str
    form: str  # of normalisation
    lang: Lang
    n_outputs: int  # ids below this can be written; the others occur only in source text
    is_sorted: bool = True  # whether the order of its tokens says nothing of the corpus's order
    lexicon: Lexicon = field(default_factory=Lexicon)
    # Files that the extras keep beside a model, by name. The core stores them and never reads them.
    attachments: dict[str, bytes] = field(default_factory=dict)

    def tokens(self, text: str) -> list[str]:
        """Normalise `text`, and cut it into tokens."""
        return self.lang.tokenizer.split(normalize(text, self.form))

    def words(self, text: str) -> list[str]:
        """Normalise `text`, and cut it into the words of the lexicon."""
        return lexicon_words(normalize(text, self.form), self.lang.tokenizer)

    def encode(self, text: str) -> list[int]:
        """Normalise `text`, and return its ids, ending with EOS."""
        return self.lang.encode(normalize(text, self.form))

    def save(self, folder: Path) -> list[Path]:
        """Write the vocabulary into `folder`, and return the paths of its files."""
        self.lang.save(folder / TOKENS_FILE)
        self.lexicon.save(folder / LEXICON_FILE)
        for name, content in self.attachments.items():
            storage.write_bytes(folder / name, content)
        names = ("source", "target", "form", "n_outputs", "is_sorted")
        facts = {name: getattr(self, name) for name in names}
        storage.write_json(folder / FACTS_FILE, facts | {"attachments": sorted(self.attachments)})
        files = [folder / name for name in (FACTS_FILE, LEXICON_FILE, *self.attachments)]
        return [*files, *sorted(folder.glob(f"{TOKENS_FILE}*"))]

    @classmethod
    def load(cls, folder: Path) -> "Vocabulary":
        """Read what `save` wrote into `folder`."""
        lang = Lang.load(folder / TOKENS_FILE)
        with storage.reading_stored(folder / LEXICON_FILE):
            lexicon = Lexicon(**migrations.lexicon(folder / LEXICON_FILE))
        tokens = ((lang.tokenizer.surface(word), n) for word, n in lang.word2count.items())
        with storage.reading_stored(folder / FACTS_FILE):
            return cls(lang=lang, lexicon=lexicon, **migrations.text_facts(folder, tokens))

    def includes(self, other: "Vocabulary") -> bool:
        """Return whether every token of `other` has the same id here, or was removed by export."""
        if self.form != other.form or self.lang.n_words < other.lang.n_words:
            return False
        different = other.lang.word2int.items() - self.lang.word2int.items()
        return all(is_removed(token) or is_removed(self.lang.int2word[n]) for token, n in different)


def removed_token(index: int) -> str:
    """Return the name that stands for the token with that `index` once an export has removed it."""
    return "".join(_REMOVED_DIGITS[int(digit, 16)] for digit in f"{index:x}")


def is_removed(token: str) -> bool:
    """Return whether `token` is a name that `removed_token` gave."""
    return not token.strip(_REMOVED_DIGITS)
