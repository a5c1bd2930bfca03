"""The vocabulary: tokens, their ids and their counts."""

import json
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

from seq2seq import storage
from seq2seq.text.tokenizers import PLAIN_TOKENIZERS, SubwordTokenizer, Tokenizer, WordTokenizer

SOS, EOS, PAD, UNK = range(4)
SPECIALS = {SOS: "SOS", EOS: "EOS", PAD: "PAD", UNK: "UNK"}
UNKNOWN_TEXT = "<unk>"


class Lang:
    """A vocabulary that maps words to ids, and the tokenizer that splits text into those words.

    A "word" is any token: with a subword tokenizer, it is a subword. The default tokenizer splits
    at spaces and separates punctuation.

    The ids 0 to 3 are the special tokens SOS, EOS, PAD and UNK. They are not in `word2int`, so the
    word "EOS" in a sentence gets an ordinary id.
    """

    def __init__(self, name: str, tokenizer: Tokenizer | None = None) -> None:
        self.name = name
        self.tokenizer = tokenizer or WordTokenizer()
        self.word2int: dict[str, int] = {}
        self.word2count: dict[str, int] = {}
        self.int2word: dict[int, str] = dict(SPECIALS)

    @property
    def n_words(self) -> int:
        """The size of the vocabulary, including the special tokens."""
        return len(self.int2word)

    def add_word(self, word: str, count: int = 1) -> int:
        """Add `word` if it is new, increase its count by `count`, and return its id."""
        if word in self.word2int:
            self.word2count[word] += count
            return self.word2int[word]
        index = self.n_words
        self.word2int[word] = index
        self.int2word[index] = word
        self.word2count[word] = count
        return index

    def add_sentence(self, sentence: str) -> list[int]:
        """Add the words of `sentence` to the vocabulary, and return their ids, ending with EOS."""
        return [*map(self.add_word, self.tokenizer.split(sentence)), EOS]

    def encode(self, sentence: str) -> list[int]:
        """Return the ids of `sentence`, ending with EOS. An unknown word becomes UNK."""
        return [*self.ids(self.tokenizer.split(sentence)), EOS]

    def decode(self, ids: Iterable[int]) -> str:
        """Return the text of `ids` up to the first EOS, without SOS and PAD."""
        return self.tokenizer.join(self.words(ids))

    def ids(self, words: Iterable[str]) -> list[int]:
        """Return the id of each word in `words`. An unknown word becomes UNK."""
        return [self.word2int.get(word, UNK) for word in words]

    def words(self, ids: Iterable[int]) -> list[str]:
        """Return the words of `ids` up to the first EOS, without SOS and PAD."""
        words = []
        for index in map(int, ids):
            if index == EOS:
                break
            if index not in (SOS, PAD):
                words.append(UNKNOWN_TEXT if index == UNK else self.int2word[index])
        return words

    def trimmed(self, min_count: int = 1, max_size: int | None = None) -> "Lang":
        """Return a copy with the most frequent words first.

        The copy has the words that occur at least `min_count` times. Its size, including the
        special tokens, is at most `max_size`.
        """
        words = [word for word, count in self.word2count.items() if count >= min_count]
        words.sort(key=lambda word: -self.word2count[word])
        if max_size is not None:
            words = words[: max(max_size - len(SPECIALS), 0)]
        return self.restricted(words)

    def with_ties_sorted(self, boundary: int = 0) -> "Lang":
        """Return a copy in which neighbouring words of equal count are in alphabetical order.

        This protects the training text: rare words that stay in the order in which they were
        added reveal the sentences that they came from. The words with ids below `boundary` are
        sorted separately from the others, so their ids stay below it.
        """
        ties = groupby(
            self.word2int, lambda word: (self.word2int[word] < boundary, self.word2count[word])
        )
        return self.restricted(word for _, words in ties for word in sorted(words))

    def restricted(self, words: Iterable[str]) -> "Lang":
        """Return a copy that holds only `words`, in that order."""
        lang = Lang(self.name, self.tokenizer)
        for word in words:
            lang.add_word(word, self.word2count[word])
        return lang

    def save(self, path: str | Path) -> None:
        """Write the vocabulary to `path` as JSON lines: a header, then `[word, count]` in id order.

        The special tokens are not written. A subword tokenizer's model is saved in a second file,
        whose name is `path` with `.spm` added.
        """
        header = {"name": self.name, "tokenizer": self.tokenizer.kind, "n_words": self.n_words}
        if isinstance(self.tokenizer, SubwordTokenizer):
            storage.write_bytes(Path(f"{path}.spm"), self.tokenizer.model)
        rows = [header, *self.word2count.items()]
        storage.write_lines(Path(path), (json.dumps(row, ensure_ascii=False) for row in rows))

    @classmethod
    def load(cls, path: str | Path) -> "Lang":
        """Load a vocabulary that `save` wrote to `path`."""
        with storage.reading_stored(Path(path)):
            header, *rows = map(json.loads, storage.read_lines(Path(path)))
            lang = cls(header["name"], _load_tokenizer(header["tokenizer"], Path(f"{path}.spm")))
            for word, count in rows:
                lang.add_word(word, count)
            if lang.n_words != header["n_words"]:
                raise ValueError(f"it has {lang.n_words} of {header['n_words']} words")
        return lang


def _load_tokenizer(kind: str, model: Path) -> Tokenizer:
    if kind != SubwordTokenizer.kind:
        return PLAIN_TOKENIZERS[kind]()
    with storage.reading_stored(model):
        try:
            return SubwordTokenizer(model.read_bytes())
        except RuntimeError as error:
            raise ValueError("SentencePiece cannot parse it") from error
