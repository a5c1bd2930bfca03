"""Cutting a sentence into tokens, and joining tokens into a sentence."""

import codecs
import io
from collections.abc import Sequence
from itertools import pairwise

import sentencepiece

from seq2seq.errors import ConfigError


class Tokenizer:
    kind: str

    def split(self, sentence: str) -> list[str]:
        raise NotImplementedError

    def texts(self, tokens: Sequence[str]) -> list[str]:
        """What each token adds to the sentence, with any space before it."""
        raise NotImplementedError

    def join(self, tokens: Sequence[str]) -> str:
        return "".join(self.texts(tokens)).removeprefix(" ")

    def surface(self, token: str) -> str:
        return self.texts([token])[0]

    def inventory(self) -> list[str]:
        """Tokens that a vocabulary needs even where its corpus lacks them."""
        return []


class CharTokenizer(Tokenizer):
    kind = "char"

    def split(self, sentence: str) -> list[str]:
        return list(sentence)

    def texts(self, tokens: Sequence[str]) -> list[str]:
        return list(tokens)

    def join(self, tokens: Sequence[str]) -> str:
        return "".join(tokens)


class WordTokenizer(Tokenizer):
    """Splits at spaces, and peels punctuation off words, marking the side where it was attached."""

    kind = "word"
    _GLUE = "\u2060"  # the word joiner, which normalised text never holds
    _OPENING = '("«“¿¡'
    _CLOSING = '.,;:!?…)"»”'

    def split(self, sentence: str) -> list[str]:
        return [token for word in sentence.split() for token in self._peel(word)]

    def _peel(self, word: str) -> list[str]:
        opened = word.lstrip(self._OPENING)
        core = opened.rstrip(self._CLOSING)
        if not core or core == word:
            return [word]
        before = [mark + self._GLUE for mark in word[: len(word) - len(opened)]]
        return [*before, core, *(self._GLUE + mark for mark in opened[len(core) :])]

    def texts(self, tokens: Sequence[str]) -> list[str]:
        glue = self._GLUE
        return [
            ("" if before.endswith(glue) or token.startswith(glue) else " ") + token.strip(glue)
            for before, token in pairwise(["", *tokens])
        ]


class SubwordTokenizer(Tokenizer):
    """Byte-pair encoding by SentencePiece. Characters that it never saw are spelt as bytes."""

    kind = "subword"
    _SPACE = "▁"
    # SentencePiece writes a space as ▁, so a real ▁ goes through it as a noncharacter.
    _ESCAPE = "\ufdd0"
    _BYTES = {f"<0x{byte:02X}>": byte for byte in range(256)}  # noqa: RUF012

    def __init__(self, model: bytes) -> None:
        self.model = model
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)

    @classmethod
    def learn(cls, sentences: list[str], size: int) -> "SubwordTokenizer":
        """Learn up to `size` pieces; a small corpus yields fewer."""
        sentences = [cls._escape(sentence) for sentence in sentences]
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
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            bos_id=-1,
            eos_id=-1,
            minloglevel=2,
        )
        return cls(model.getvalue())

    @classmethod
    def least_size(cls, sentences: list[str]) -> int:
        return len(set().union(*sentences)) + len(cls._BYTES) + 2  # 2: the space and <unk>

    @classmethod
    def _escape(cls, sentence: str) -> str:
        return sentence.replace(cls._SPACE, cls._ESCAPE)

    def split(self, sentence: str) -> list[str]:
        pieces: list[str] = self._processor.encode(self._escape(sentence), out_type=str)
        return pieces

    def texts(self, tokens: Sequence[str]) -> list[str]:
        texts = tokens
        if not self._BYTES.keys().isdisjoint(tokens):
            utf8 = codecs.getincrementaldecoder("utf-8")("replace")
            parts = [bytes([self._BYTES[t]]) if t in self._BYTES else t.encode() for t in tokens]
            texts = [utf8.decode(part) for part in parts]
        return [text.replace(self._SPACE, " ").replace(self._ESCAPE, self._SPACE) for text in texts]

    def inventory(self) -> list[str]:
        pieces = range(self._processor.get_piece_size())
        return [self._processor.id_to_piece(i) for i in pieces if not self._processor.is_unknown(i)]


PLAIN_TOKENIZERS: dict[str, type[Tokenizer]] = {"word": WordTokenizer, "char": CharTokenizer}
