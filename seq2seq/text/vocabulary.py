"""Everything that a model needs to process text: languages, normalisation, tokens and lexicon."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from seq2seq import migrations, storage
from seq2seq.text.directions import Direction, matching_directions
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
    A model of several directions has one `Vocabulary` for each. They differ only in their
    languages, lexicons and attachments.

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

    @property
    def direction(self) -> Direction:
        """The source and the target language."""
        return Direction(self.source, self.target)

    @property
    def tags(self) -> list[int]:
        """The ids to put before each source: that of the direction's tag, if the model has one."""
        index = self.lang.word2int.get(self.direction.tag)
        return [] if index is None else [index]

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

    def includes(self, other: "Vocabulary") -> bool:
        """Return whether every token of `other` has the same id here, or was removed by export."""
        if self.form != other.form or self.lang.n_words < other.lang.n_words:
            return False
        different = other.lang.word2int.items() - self.lang.word2int.items()
        return all(is_removed(token) or is_removed(self.lang.int2word[n]) for token, n in different)


def find_vocabulary(vocabularies: Sequence[Vocabulary], direction: Direction) -> Vocabulary | None:
    """Return the one of a model's `vocabularies` that is for the languages of `direction`.

    A model of one direction is taken to be for any variety of its languages, such as fr-CA for
    fr-FR.
    """
    if len(vocabularies) == 1:
        sides = zip(vocabularies[0].direction, direction, strict=True)
        is_same = all(canonical(a) == canonical(b) for a, b in sides)
        return vocabularies[0] if is_same else None
    by_direction = {vocabulary.direction: vocabulary for vocabulary in vocabularies}
    found = matching_directions(list(by_direction), *direction)
    return by_direction[found[0]] if len(found) == 1 else None


def save_vocabularies(vocabularies: Sequence[Vocabulary], folder: Path) -> list[Path]:
    """Write the `vocabularies` of a model's directions into `folder`, and return their files."""
    first = vocabularies[0]
    first.lang.save(folder / TOKENS_FILE)
    lexicons, attachments = [], []
    for vocabulary in vocabularies:
        prefix = file_prefix(vocabulary.direction, len(vocabularies))
        vocabulary.lexicon.save(folder / f"{prefix}{LEXICON_FILE}")
        lexicons.append(f"{prefix}{LEXICON_FILE}")
        for name, content in vocabulary.attachments.items():
            storage.write_bytes(folder / f"{prefix}{name}", content)
            attachments.append(f"{prefix}{name}")
    metadata = {
        "directions": [vocabulary.direction for vocabulary in vocabularies],
        **{name: getattr(first, name) for name in ("form", "n_outputs", "is_sorted")},
        "attachments": sorted(attachments),
    }
    storage.write_json(folder / METADATA_FILE, metadata)
    files = [folder / name for name in (METADATA_FILE, *lexicons, *attachments)]
    return [*files, *sorted(folder.glob(f"{TOKENS_FILE}*"))]


def load_vocabularies(folder: Path) -> list[Vocabulary]:
    """Load what `save_vocabularies` wrote into `folder`."""
    lang = Lang.load(folder / TOKENS_FILE)
    tokens = ((lang.tokenizer.surface(word), n) for word, n in lang.word2count.items())
    vocabularies = []
    with storage.reading_stored(folder / METADATA_FILE):
        shared = migrations.text_facts(folder, tokens)
        directions = [Direction(*codes) for codes in shared.pop("directions")]
        files = shared.pop("attachments")
        if not directions:
            raise ValueError("it lists no languages")
        for direction in directions:
            prefix = file_prefix(direction, len(directions))
            with storage.reading_stored(path := folder / f"{prefix}{LEXICON_FILE}"):
                lexicon = Lexicon(**migrations.lexicon(path))
            names = [name for name in files if name.startswith(prefix)]
            attachments = {name.removeprefix(prefix): files[name] for name in names}
            vocabularies.append(
                Vocabulary(
                    *direction, lang=lang, lexicon=lexicon, attachments=attachments, **shared
                )
            )
    return vocabularies


def file_prefix(direction: Direction, n_directions: int) -> str:
    """Return what the names of the files of `direction` start with, in a model of so many."""
    return f"{direction.name}." if n_directions > 1 else ""


def removed_token(index: int) -> str:
    """Return the placeholder that replaces the token with id `index` when an export removes it."""
    return "".join(_REMOVED_DIGITS[int(digit, 16)] for digit in f"{index:x}")


def is_removed(token: str) -> bool:
    """Return whether `token` is a placeholder from `removed_token`."""
    return not token.strip(_REMOVED_DIGITS)
