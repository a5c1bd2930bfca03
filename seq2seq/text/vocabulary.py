"""All that a model knows about text: its languages, normaliser, tokens, lexicon and conventions."""

from dataclasses import dataclass, field
from pathlib import Path

from seq2seq import migrations, storage
from seq2seq.text.conventions import Conventions
from seq2seq.text.lang import Lang
from seq2seq.text.lexicon import Lexicon, lexicon_words
from seq2seq.text.normalization import normalize
from seq2seq.text.shareable import Shareable, is_removed
from seq2seq.text.words import PLACEHOLDERS

_TOKENS = "vocabulary.txt"
_LEXICON = "lexicon.json"
_FACTS = "text.json"
_CONVENTIONS = "conventions.json"
_SHAREABLE = "shareable.json"


@dataclass
class Vocabulary:
    """One `Lang` serves both sides, so names and numbers have the same ids in each."""

    source: str
    target: str
    form: str  # of normalisation
    lang: Lang
    n_outputs: int  # ids below this can be written; the others occur only in source text
    copied: list[str]  # words that translations take over unchanged, the most reliable first
    conventions: Conventions
    is_sorted: bool = True  # whether the order of its tokens says nothing of the corpus's order
    lexicon: Lexicon = field(default_factory=Lexicon)
    shareable: Shareable | None = None  # an export has none, and nor has a model before format 4

    @property
    def placeholders(self) -> list[str]:
        """The placeholder tokens that the model was trained to write. There may be none."""
        ids = self.lang.word2int
        return [token for token in PLACEHOLDERS if ids.get(token, self.n_outputs) < self.n_outputs]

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
        self.lang.save(folder / _TOKENS)
        self.conventions.save(folder / _CONVENTIONS)
        self.lexicon.save(folder / _LEXICON)
        if self.shareable:
            self.shareable.save(folder / _SHAREABLE)
        facts = ("source", "target", "form", "n_outputs", "copied", "is_sorted")
        storage.write_json(folder / _FACTS, {name: getattr(self, name) for name in facts})
        return [
            folder / _FACTS,
            folder / _CONVENTIONS,
            folder / _LEXICON,
            *([folder / _SHAREABLE] if self.shareable else []),
            *sorted(folder.glob(f"{_TOKENS}*")),
        ]

    @classmethod
    def load(cls, folder: Path) -> "Vocabulary":
        """Read what `save` wrote into `folder`."""
        lang = Lang.load(folder / _TOKENS)
        tokens = ((lang.tokenizer.surface(word), n) for word, n in lang.word2count.items())
        with storage.reading_stored(folder / _CONVENTIONS):
            conventions = Conventions.of(migrations.conventions(folder / _CONVENTIONS, tokens))
        with storage.reading_stored(folder / _LEXICON):
            lexicon = Lexicon(**migrations.lexicon(folder / _LEXICON))
        with storage.reading_stored(path := folder / _SHAREABLE):
            shareable = Shareable(**storage.read_json(path)) if path.exists() else None
        with storage.reading_stored(folder / _FACTS):
            facts = migrations.text_facts(storage.read_json(folder / _FACTS))
            return cls(
                lang=lang, conventions=conventions, lexicon=lexicon, shareable=shareable, **facts
            )

    def includes(self, other: "Vocabulary") -> bool:
        """Return whether every token of `other` has the same id here, or was removed by export."""
        if self.form != other.form or self.lang.n_words < other.lang.n_words:
            return False
        different = other.lang.word2int.items() - self.lang.word2int.items()
        return all(is_removed(token) or is_removed(self.lang.int2word[n]) for token, n in different)
