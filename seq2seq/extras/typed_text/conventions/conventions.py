"""How a corpus is written. A model stores this, to bring typed text into the form that it knows."""

import json
from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from seq2seq import storage
from seq2seq.extras.typed_text.conventions.copying import Copying
from seq2seq.extras.typed_text.conventions.final_marks import FinalMarks
from seq2seq.extras.typed_text.conventions.known_words import KnownWords
from seq2seq.extras.typed_text.conventions.typography import Typography
from seq2seq.text.vocabulary import Vocabulary

FILE_NAME = "conventions.json"
_COMMON_MARK_SHARE = 0.01  # of lines


@dataclass
class Conventions:
    """What `learning/conventions.py` found."""

    source_words: KnownWords = field(default_factory=KnownWords)
    target_words: KnownWords = field(default_factory=KnownWords)
    names: dict[str, str] = field(default_factory=dict)  # source names, and what they become
    # Numbers and names that translations take over unchanged, the most reliable first.
    copied: list[str] = field(default_factory=list)
    copying: Copying = field(default_factory=Copying)
    final_marks: FinalMarks = field(default_factory=FinalMarks)
    common_marks: str = ""  # the punctuation and symbols that the model has seen enough of
    has_entities: bool = False  # whether the source has escapes such as &apos; as ordinary text
    capitalised_share: float = 0.0  # of source lines, those that do not start with a small letter
    target_has_capitals: bool = False  # whether nearly all target lines start with one
    doubled_words: list[str] = field(default_factory=list)  # in the target, as in "nous nous"
    sentences_per_line: int = 1  # three lines in four have at most this many
    source_typography: Typography = field(default_factory=Typography)
    target_typography: Typography = field(default_factory=Typography)
    # The mean and standard deviation of the log of a target's length over its source's.
    length_ratio: list[float] = field(default_factory=lambda: [0.0, 0.3])

    def as_attachment(self) -> dict[str, bytes]:
        """Return these conventions as the file that a model keeps them in."""
        # Words in the order in which they were counted would spell out training sentences.
        return {FILE_NAME: json.dumps(asdict(self), ensure_ascii=False, sort_keys=True).encode()}

    @classmethod
    def of(cls, vocabulary: Vocabulary) -> "Conventions":
        """Return the conventions that are attached to `vocabulary`, or empty ones."""
        if FILE_NAME not in vocabulary.attachments:
            return cls()
        with storage.reading_stored(Path(FILE_NAME)):
            return cls._of_json(json.loads(vocabulary.attachments[FILE_NAME]))

    @classmethod
    def _of_json(cls, stored: dict[str, Any]) -> "Conventions":
        parts: dict[str, Any] = {
            "source_words": KnownWords(**stored["source_words"]),
            "target_words": KnownWords(**stored["target_words"]),
            "copying": Copying(**stored["copying"]),
            "final_marks": FinalMarks(**stored["final_marks"]),
            "source_typography": Typography(**stored["source_typography"]),
            "target_typography": Typography(**stored["target_typography"]),
        }
        return cls(**stored | parts)

    def updated_by(self, newer: "Conventions") -> "Conventions":
        """Return the conventions of a model that is fine-tuned on a corpus with `newer` ones.

        It knows the words of both corpora, and writes as the newer one does.
        """
        final_marks = replace(
            newer.final_marks, cues=self.final_marks.cues | newer.final_marks.cues
        )
        return replace(
            newer,
            source_words=self.source_words.joined(newer.source_words),
            target_words=self.target_words.joined(newer.target_words),
            names=self.names | newer.names,
            copying=self.copying.updated_by(newer.copying),
            final_marks=final_marks,
            common_marks="".join(sorted({*self.common_marks, *newer.common_marks})),
        )


def common_marks(lines: list[str]) -> str:
    """Return the punctuation and symbols that enough of `lines` have for a model to learn them."""
    counts = Counter(character for line in lines for character in set(line))
    least = _COMMON_MARK_SHARE * len(lines)
    return "".join(sorted(mark for mark, n in counts.items() if not mark.isalnum() and n >= least))
