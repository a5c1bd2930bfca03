"""Cutting a sentence into tokens, and joining tokens into a sentence."""

import codecs
import io
import struct
import textwrap
from collections.abc import Container, Iterable, Sequence
from itertools import accumulate, pairwise

import sentencepiece

from seq2seq.errors import ConfigError

_MOST_BYTES = 4192  # of a sentence from which SentencePiece learns
_MOST_PIECE_BYTES = 100
_UNUSED_TYPE = 5  # of a piece, in SentencePiece's model


class Tokenizer:
    """What every tokenizer does."""

    kind: str
    space = " "  # the token that is only a space

    def split(self, sentence: str) -> list[str]:
        """Cut `sentence` into tokens."""
        raise NotImplementedError

    def texts(self, tokens: Sequence[str]) -> list[str]:
        """Return what each of `tokens` adds to the sentence, with any space before it."""
        raise NotImplementedError

    def join(self, tokens: Sequence[str]) -> str:
        """Return the sentence that `tokens` spell."""
        return "".join(self.texts(tokens)).removeprefix(" ")

    def surface(self, token: str) -> str:
        """Return the text of one `token`."""
        return self.texts([token])[0]

    def inventory(self) -> list[str]:
        """Return the tokens that a vocabulary needs even if its corpus lacks them."""
        return []

    def works_word_by_word(self) -> bool:
        """Return whether a sentence's tokens are those of its words, each cut by itself."""
        return True


class CharTokenizer(Tokenizer):
    """One token for each character."""

    kind = "char"

    def split(self, sentence: str) -> list[str]:
        """Return the characters of `sentence`."""
        return list(sentence)

    def texts(self, tokens: Sequence[str]) -> list[str]:
        """Return `tokens` as they are."""
        return list(tokens)

    def join(self, tokens: Sequence[str]) -> str:
        """Concatenate `tokens`."""
        return "".join(tokens)

    def works_word_by_word(self) -> bool:
        """Return False, since spaces are tokens too."""
        return False


class SpaceTokenizer(Tokenizer):
    """Splits at spaces, and nowhere else."""

    kind = "space"

    def split(self, sentence: str) -> list[str]:
        """Return what stands between the spaces of `sentence`."""
        return sentence.split()

    def texts(self, tokens: Sequence[str]) -> list[str]:
        """Put a space before each of `tokens`."""
        return [f" {token}" for token in tokens]


class WordTokenizer(Tokenizer):
    """Splits at spaces, and splits off punctuation, marking the side where it was attached."""

    kind = "word"
    _GLUE = "\u2060"  # the word joiner, which normalised text never holds
    _OPENING = '("«“¿¡'
    _CLOSING = '.,;:!?…)"»”'

    def split(self, sentence: str) -> list[str]:
        """Cut `sentence` into words and punctuation marks."""
        return [token for word in sentence.split() for token in self._split_off_marks(word)]

    def _split_off_marks(self, word: str) -> list[str]:
        opened = word.lstrip(self._OPENING)
        core = opened.rstrip(self._CLOSING)
        if not core or core == word:
            return [word]
        before = [mark + self._GLUE for mark in word[: len(word) - len(opened)]]
        return [*before, core, *(self._GLUE + mark for mark in opened[len(core) :])]

    def texts(self, tokens: Sequence[str]) -> list[str]:
        """Put a space before each of `tokens` that was not attached to the one before."""
        glue = self._GLUE
        return [
            ("" if before.endswith(glue) or token.startswith(glue) else " ") + token.strip(glue)
            for before, token in pairwise(["", *tokens])
        ]


class SubwordTokenizer(Tokenizer):
    """Byte-pair encoding by SentencePiece. Characters that it never saw are spelt as bytes."""

    kind = "subword"
    space = "▁"
    # SentencePiece writes a space as ▁, so a real ▁ goes through it as a noncharacter.
    _ESCAPE = "\ufdd0"
    _BYTES = {f"<0x{byte:02X}>": byte for byte in range(256)}  # noqa: RUF012

    def __init__(self, model: bytes) -> None:
        self.model = model
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)

    @classmethod
    def learn(
        cls, sentences: list[str], size: int, reserved: Sequence[str] = ()
    ) -> "SubwordTokenizer":
        """Learn up to `size` pieces from `sentences`. A small corpus yields fewer.

        If there is room, each of `reserved` becomes a piece that is never merged with another.
        """
        sentences = [part for sentence in sentences for part in _parts(cls._escape(sentence))]
        least = cls.least_size(sentences)
        if size < least:
            raise ConfigError(
                f"tokenizer.vocab_size={size} cannot hold this corpus's characters and the 256 "
                f"bytes. Use {least} or more, or leave it unset."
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
            user_defined_symbols=list(reserved) if size >= least + len(reserved) else [],
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            bos_id=-1,
            eos_id=-1,
            minloglevel=2,
        )
        return cls(model.getvalue())

    def with_pieces(self, pieces: list[str], unused: Container[str] = ()) -> "SubwordTokenizer":
        """Return a tokenizer that has the new `pieces` too, and merges them last, in that order.

        Those that are `unused` are only steps towards others: a text is never cut into them.
        """
        # The model is a protocol buffer, to whose list of pieces (field 1) one can simply append.
        # A piece has its text in field 1, its score in 2 and its type in 3. It is under 128 bytes.
        parts = [self.model]
        for rank, piece in enumerate(pieces, self._processor.get_piece_size()):
            text = piece.encode()
            entry = bytes([0x0A, len(text), *text, 0x15]) + struct.pack("<f", -rank)
            entry += bytes([0x18, _UNUSED_TYPE]) if piece in unused else b""
            parts.append(bytes([0x0A, len(entry), *entry]))
        return SubwordTokenizer(b"".join(parts))

    def with_words(self, words: Iterable[Sequence[str]]) -> "SubwordTokenizer":
        """Return a tokenizer in which each of `words`, given as its present pieces, is one."""
        words = [word for word in words if len("".join(word).encode()) <= _MOST_PIECE_BYTES]
        # Merges join two pieces at a time, so each start of a word must be a piece too.
        starts = dict.fromkeys(start for word in words for start in accumulate(word))
        new = [
            own for own in starts if self._processor.is_unknown(self._processor.piece_to_id(own))
        ]
        return self.with_pieces(new, unused=set(new).difference(map("".join, words)))

    def without_normalizer(self) -> "SubwordTokenizer":
        """Return a tokenizer with the same pieces that leaves the characters of a text alone."""
        # A later field of a protocol buffer overrides an earlier one. This empties the table of
        # replacements (field 2) in the normaliser (field 3).
        return SubwordTokenizer(self.model + bytes([0x1A, 2, 0x12, 0]))

    @classmethod
    def least_size(cls, sentences: list[str]) -> int:
        """Return the smallest vocabulary that holds the bytes and the characters of `sentences`."""
        return len(set().union(*sentences)) + len(cls._BYTES) + 2  # 2: the space and <unk>

    @classmethod
    def _escape(cls, sentence: str) -> str:
        return sentence.replace(cls.space, cls._ESCAPE)

    def split(self, sentence: str) -> list[str]:
        """Cut `sentence` into pieces."""
        pieces: list[str] = self._processor.encode(self._escape(sentence), out_type=str)
        return pieces

    def texts(self, tokens: Sequence[str]) -> list[str]:
        """Return the text of each of `tokens`. A character's last byte carries the character."""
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
        """Return True for pieces learnt here. Someone else's may span spaces, or start no word."""
        marks_first_word = self.split("a")[0].startswith(self.space)
        return marks_first_word and not any(self.space in piece[1:] for piece in self.inventory())


def _parts(sentence: str) -> list[str]:
    """Cut a sentence that SentencePiece's trainer would skip for its length."""
    if len(sentence.encode()) <= _MOST_BYTES:
        return [sentence]
    return textwrap.wrap(sentence, _MOST_BYTES // 4, break_on_hyphens=False)


PLAIN_TOKENIZERS: dict[str, type[Tokenizer]] = {
    "word": WordTokenizer,
    "space": SpaceTokenizer,
    "char": CharTokenizer,
}
