"""The sizes and options that define a network. This file does not import torch."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import NamedTuple

from seq2seq.settings.schema import ModelConfig
from seq2seq.text.vocabulary import Vocabulary

COMMON_TOKENS = 1500  # so many of the commonest target tokens are on every shortlist


@dataclass(frozen=True)
class Architecture:
    """The size of the vocabulary, and the `model` settings with every value chosen.

    `seq2seq train` fits the sizes to the corpus. The defaults here are for a model that is built
    in Python, and suit some tens of thousands of pairs.
    """

    n_words: int = 0
    n_outputs: int = 0  # V: the output layer covers only the first ids, those of the target side
    kind: str = ModelConfig.kind
    embedding_size: int = 128
    hidden_size: int = 192
    encoder_size: int = 256
    encoder_layers: int = 1
    decoder_layers: int = 1
    cell: str = ModelConfig.cell
    attention: str = ModelConfig.attention
    heads: int = ModelConfig.heads
    input_feeding: bool = ModelConfig.input_feeding
    tie: str = ModelConfig.tie
    lexicon: int = 4
    coverage: bool = True
    dropout: float = 0.1
    n_directions: int = 1  # each has a lexicon and a shortlist of its own

    @classmethod
    def of(cls, settings: ModelConfig, vocabularies: Sequence[Vocabulary]) -> "Architecture":
        """Return the architecture that `settings` describe, for the directions' `vocabularies`."""
        sizes = (vocabularies[0].lang.n_words, vocabularies[0].n_outputs)
        return cls(*sizes, **asdict(settings), n_directions=len(vocabularies))

    @property
    def has_shortlist(self) -> bool:
        """Whether a search can use a shortlist. With few tokens, one would save too little."""
        return self.lexicon > 0 and self.n_outputs > 2 * COMMON_TOKENS

    @property
    def settings(self) -> ModelConfig:
        """The `model` settings that give this architecture."""
        return ModelConfig(**{key.name: getattr(self, key.name) for key in fields(ModelConfig)})


class SizePreset(NamedTuple):
    """A size of network, with the minimum numbers of target tokens at which it is chosen."""

    min_training_tokens: float  # that the budget allows
    min_corpus_tokens: float
    settings: ModelConfig  # only the sizes are read
