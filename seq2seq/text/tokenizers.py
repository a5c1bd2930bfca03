"""Tokenizers: they split a sentence into tokens, and join tokens back into a sentence."""

import codecs
import io
import struct
import textwrap
from collections.abc import Container, Iterable, Sequence
from itertools import accumulate, pairwise

import sentencepiece

from seq2seq.errors import ConfigError

_MAX_SENTENCE_BYTES = 4192  # SentencePiece's trainer skips longer sentences
_MAX_PIECE_BYTES = 100
_UNUSED_TYPE = 5  # the piece type UNUSED in SentencePiece's model format


class Tokenizer:
    """The base class of the tokenizers."""

    kind: str
    space = " "  # the token that represents a space on its own

    def split(self, sentence: str) -> list[str]:
        """Split `sentence` into tokens."""
        raise NotImplementedError

    def texts(self, tokens: Sequence[str]) -> list[str]:
        """Return the text that each token adds to the sentence, including any leading space."""
        raise NotImplementedError

    def join(self, tokens: Sequence[str]) -> str:
        """Join `tokens` into a sentence. This is the inverse of `split`."""
        return "".join(self.texts(tokens)).removeprefix(" ")

    def surface(self, token: str) -> str:
        """Return the text of one `token`."""
        return self.texts([token])[0]

    def inventory(self) -> list[str]:
        """Return the tokens that a vocabulary needs even if its corpus lacks them."""
        return []

    def works_word_by_word(self) -> bool:
        """Return whether tokenising each word separately equals tokenising the whole sentence."""
        return True


class CharTokenizer(Tokenizer):
    """One token for each character."""

    kind = "char"

    def split(self, sentence: str) -> list[str]:
        return list(sentence)

    def texts(self, tokens: Sequence[str]) -> list[str]:
        return list(tokens)

    def join(self, tokens: Sequence[str]) -> str:
        return "".join(tokens)

    def works_word_by_word(self) -> bool:
        """Return False, since spaces are tokens too."""
        return False


class SpaceTokenizer(Tokenizer):
    """Splits at spaces, and nowhere else."""

    kind = "space"

    def split(self, sentence: str) -> list[str]:
        return sentence.split()

    def texts(self, tokens: Sequence[str]) -> list[str]:
        return [f" {token}" for token in tokens]


class WordTokenizer(Tokenizer):
    """Splits at spaces, and separates punctuation from words.

    A punctuation token has a joiner character on the side where it was attached, so that `join`
    can restore the original spacing.
    """

    kind = "word"
    _JOINER = "\u2060"  # Unicode's word joiner, which normalised text never contains
    _OPENING = '("«“¿¡'
    _CLOSING = '.,;:!?…)"»”'

    def split(self, sentence: str) -> list[str]:
        return [token for word in sentence.split() for token in self._split_punctuation(word)]

    def _split_punctuation(self, word: str) -> list[str]:
        opened = word.lstrip(self._OPENING)
        core = opened.rstrip(self._CLOSING)
        if not core or core == word:
            return [word]
        before = [mark + self._JOINER for mark in word[: len(word) - len(opened)]]
        return [*before, core, *(self._JOINER + mark for mark in opened[len(core) :])]

    def texts(self, tokens: Sequence[str]) -> list[str]:
        """Put a space before each of `tokens` that was not attached to the one before."""
        joiner = self._JOINER
        return [
            ("" if previous.endswith(joiner) or token.startswith(joiner) else " ")
            + token.strip(joiner)
            for previous, token in pairwise(["", *tokens])
        ]


class SubwordTokenizer(Tokenizer):
    """Byte-pair encoding with SentencePiece. An unknown character falls back to its UTF-8 bytes."""

    kind = "subword"
    space = "▁"
    # SentencePiece writes a space as ▁, so a literal ▁ is escaped as this Unicode noncharacter.
    _ESCAPE = "\ufdd0"
    _BYTES = {f"<0x{byte:02X}>": byte for byte in range(256)}  # noqa: RUF012

    def __init__(self, model: bytes) -> None:
        self.model = model
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)

    @classmethod
    def learn(
        cls,
        sentences: list[str],
        size: int,
        reserved: Sequence[str] = (),
        dummy_prefix: bool = True,
    ) -> "SubwordTokenizer":
        """Learn up to `size` pieces from `sentences`. A small corpus yields fewer.

        If `size` leaves room, each token in `reserved` becomes a piece that is never merged. With
        `dummy_prefix`, the first word of a sentence is marked like one that follows a space.
        """
        sentences = [part for sentence in sentences for part in _parts(cls._escape(sentence))]
        min_size = cls.min_size(sentences)
        if size < min_size:
            raise ConfigError(
                f"tokenizer.vocab_size={size} cannot hold this corpus's characters and the 256 "
                f"bytes. Use {min_size} or more, or leave it unset."
            )
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sentences),
            model_writer=model,
            model_type="bpe",
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=1.0,
            byte_fallback=True,
            user_defined_symbols=list(reserved) if size >= min_size + len(reserved) else [],
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            add_dummy_prefix=dummy_prefix,
            bos_id=-1,
            eos_id=-1,
            minloglevel=2,
        )
        return cls(model.getvalue())

    def with_pieces(self, pieces: list[str], unused: Container[str] = ()) -> "SubwordTokenizer":
        """Return a copy with `pieces` added. They are merged last, in the order given.

        A piece that is also in `unused` is only an intermediate merge, and is never output.
        """
        # The model is a protocol buffer, so appending entries extends its list of pieces (field 1).
        # An entry has the text in field 1, the score in field 2 and the type in field 3. It is
        # shorter than 128 bytes, so each length fits in one byte.
        parts = [self.model]
        for rank, piece in enumerate(pieces, self._processor.get_piece_size()):
            text = piece.encode()
            entry = bytes([0x0A, len(text), *text, 0x15]) + struct.pack("<f", -rank)
            entry += bytes([0x18, _UNUSED_TYPE]) if piece in unused else b""
            parts.append(bytes([0x0A, len(entry), *entry]))
        return SubwordTokenizer(b"".join(parts))

    def with_words(self, words: Iterable[Sequence[str]]) -> "SubwordTokenizer":
        """Return a copy in which each of `words` is one piece. Give each as its current pieces."""
        words = [word for word in words if len("".join(word).encode()) <= _MAX_PIECE_BYTES]
        # Merges join two pieces at a time, so each prefix of a word must be a piece too.
        prefixes = dict.fromkeys(prefix for word in words for prefix in accumulate(word))
        processor = self._processor
        new = [prefix for prefix in prefixes if processor.is_unknown(processor.piece_to_id(prefix))]
        return self.with_pieces(new, unused=set(new).difference(map("".join, words)))

    def without_normalizer(self) -> "SubwordTokenizer":
        """Return a copy with the same pieces that does not apply SentencePiece's normalisation."""
        # A later field of a protocol buffer overrides an earlier one. This empties the table of
        # replacements (field 2) in the normaliser (field 3).
        return SubwordTokenizer(self.model + bytes([0x1A, 2, 0x12, 0]))

    @classmethod
    def min_size(cls, sentences: list[str]) -> int:
        """Return the smallest vocabulary size that fits all bytes and characters of `sentences`."""
        return len(set().union(*sentences)) + len(cls._BYTES) + 2  # 2: the space and <unk>

    @classmethod
    def _escape(cls, sentence: str) -> str:
        return sentence.replace(cls.space, cls._ESCAPE)

    def split(self, sentence: str) -> list[str]:
        pieces: list[str] = self._processor.encode(self._escape(sentence), out_type=str)
        return pieces

    def texts(self, tokens: Sequence[str]) -> list[str]:
        """Return the text of each token. A character in several bytes belongs to the last one."""
        texts = tokens
        if not self._BYTES.keys().isdisjoint(tokens):
            utf8 = codecs.getincrementaldecoder("utf-8")("replace")
            parts = [bytes([self._BYTES[t]]) if t in self._BYTES else t.encode() for t in tokens]
            texts = [utf8.decode(part) for part in parts]
        return [text.replace(self.space, " ").replace(self._ESCAPE, self.space) for text in texts]

    def inventory(self) -> list[str]:
        """Return every piece and byte."""
        processor = self._processor
        return [
            processor.id_to_piece(index)
            for index in range(processor.get_piece_size())
            if not (processor.is_unknown(index) or processor.is_control(index))
            if not processor.is_unused(index)
        ]

    def works_word_by_word(self) -> bool:
        """Return True for any model from `learn`.

        A model that was trained elsewhere may have pieces that span a space, or may not mark the
        start of a sentence's first word.
        """
        marks_first_word = self.split("a")[0].startswith(self.space)
        return marks_first_word and not any(self.space in piece[1:] for piece in self.inventory())


def _parts(sentence: str) -> list[str]:
    """Split `sentence` into parts that are short enough for SentencePiece's trainer."""
    if len(sentence.encode()) <= _MAX_SENTENCE_BYTES:
        return [sentence]
    return textwrap.wrap(sentence, _MAX_SENTENCE_BYTES // 4, break_on_hyphens=False)


PLAIN_TOKENIZERS: dict[str, type[Tokenizer]] = {
    "word": WordTokenizer,
    "space": SpaceTokenizer,
    "char": CharTokenizer,
}
