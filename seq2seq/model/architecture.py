"""The sizes and options that define a network. This file imports no torch."""

from dataclasses import asdict, dataclass, fields
from typing import NamedTuple

from seq2seq.settings.schema import ModelConfig
from seq2seq.text.vocabulary import Vocabulary

COMMON_TOKENS = 1500  # that are on every shortlist


@dataclass(frozen=True)
class Architecture:
    """The `model` settings with every value chosen, and the size of the vocabulary."""

    n_words: int
    n_outputs: int  # V: the output layer covers only the first ids, those of the target side
    kind: str
    embedding_size: int
    hidden_size: int
    encoder_size: int
    encoder_layers: int
    decoder_layers: int
    cell: str
    attention: str
    heads: int
    input_feeding: bool
    tie: str
    lexicon: int
    coverage: bool
    dropout: float

    @classmethod
    def of(cls, settings: ModelConfig, vocabulary: Vocabulary) -> "Architecture":
        """Return the architecture that `settings` describe, for `vocabulary`."""
        return cls(vocabulary.lang.n_words, vocabulary.n_outputs, **asdict(settings))

    @property
    def has_shortlist(self) -> bool:
        """Whether a search can use a shortlist. With few tokens, that would save too little."""
        return self.lexicon > 0 and self.n_outputs > 2 * COMMON_TOKENS

    @property
    def settings(self) -> ModelConfig:
        """The `model` settings that give this architecture."""
        return ModelConfig(**{key.name: getattr(self, key.name) for key in fields(ModelConfig)})


class Size(NamedTuple):
    """A size of network, and the least that a job must offer for it to be the best."""

    training_tokens: float
    corpus_tokens: float
    settings: ModelConfig  # only those of its values that have no default count
