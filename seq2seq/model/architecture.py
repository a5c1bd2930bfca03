"""The sizes and options that define a network. This file imports no torch."""

from dataclasses import asdict, dataclass

from seq2seq.settings.schema import ModelConfig
from seq2seq.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class Architecture:
    """The `model` settings with every value chosen, and the size of the vocabulary."""

    n_words: int
    n_outputs: int  # V: the output layer covers only the first ids, those of the target side
    embedding_size: int
    hidden_size: int
    encoder_size: int
    encoder_layers: int
    decoder_layers: int
    attention: str
    heads: int
    input_feeding: bool
    tie: str
    dropout: float
    cell: str

    @classmethod
    def of(cls, settings: ModelConfig, vocabulary: Vocabulary) -> "Architecture":
        """Return the architecture that `settings` describe, for `vocabulary`."""
        return cls(vocabulary.lang.n_words, vocabulary.n_outputs, **asdict(settings))
