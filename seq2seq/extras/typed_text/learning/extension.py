"""The two things that typed text needs from training: conventions, and some further pairs."""

from dataclasses import replace

from seq2seq.corpus.vocabulary_learning import Additions, Extension, TrainingText
from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.learning import augmentation
from seq2seq.extras.typed_text.learning.conventions import learn_conventions
from seq2seq.extras.typed_text.placeholders import PLACEHOLDERS
from seq2seq.settings.schema import Config
from seq2seq.text.lexicon import Lexicon
from seq2seq.text.vocabulary import Vocabulary


class TypedTextExtension(Extension):
    """Learns how a corpus is written, and augments it if the settings allow."""

    def __init__(self, config: Config) -> None:
        self._may_augment = config.data.augment and config.normalize.form == "unicode"

    def reserved_tokens(self, text: TrainingText) -> list[str]:
        return PLACEHOLDERS if self._augments(text) else []

    def learn(
        self,
        text: TrainingText,
        lexicon: Lexicon,
        vocabulary: Vocabulary,
        parent: Vocabulary | None,
    ) -> Additions:
        conventions = learn_conventions(
            text.chunks_with_dictionary, text.entries, lexicon, text.dev
        )
        pairs = []
        if self._augments(text):
            of_this_text = replace(vocabulary, lexicon=lexicon)
            pairs = augmentation.augment(text.sample, of_this_text, conventions, text.size)
        if parent:
            inherited = Conventions.of(parent)
            conventions = inherited.updated_by(conventions)
            conventions.copied = inherited.copied
        return Additions(pairs, conventions.as_attachment())

    def _augments(self, text: TrainingText) -> bool:
        return self._may_augment and text.size >= augmentation.MIN_CORPUS
