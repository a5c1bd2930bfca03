"""How a corpus is written. A model stores this, to bring typed text into the form that it knows."""

import json
import math
from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from seq2seq import storage
from seq2seq.corpus.cleaning import letters
from seq2seq.extras.typed_text.conventions.copying import Copying
from seq2seq.extras.typed_text.conventions.final_marks import FinalMarks
from seq2seq.extras.typed_text.conventions.known_words import KnownWords
from seq2seq.extras.typed_text.conventions.typography import Typography
from seq2seq.text.vocabulary import Vocabulary

FILE_NAME = "conventions.json"
# A mark is common if this share of the lines have it.
_COMMON_MARK_SHARE = 0.01


@dataclass
class Conventions:
    """The statistics of how a corpus is written, which `learning/conventions.py` measures."""

    source_words: KnownWords = field(default_factory=KnownWords)
    target_words: KnownWords = field(default_factory=KnownWords)
    names: dict[str, str] = field(default_factory=dict)  # source names, and what they become
    # Numbers and names that translations take over unchanged, the most reliable first.
    copied: list[str] = field(default_factory=list)
    copying: Copying = field(default_factory=Copying)
    final_marks: FinalMarks = field(default_factory=FinalMarks)
    common_marks: str = ""  # the punctuation and symbols that the model has seen enough of
    has_entities: bool = False  # whether the source has escapes such as &apos; as ordinary text
    capitalised_share: float = 0.0  # the share of source lines that do not start in lower case
    target_has_capitals: bool = False  # whether nearly all target lines start with a capital
    doubled_words: list[str] = field(default_factory=list)  # target words that repeat: "nous nous"
    sentences_per_line: int = 1  # the 75th percentile over the source lines
    source_typography: Typography = field(default_factory=Typography)
    target_typography: Typography = field(default_factory=Typography)
    # The mean and standard deviation of `log_length_ratio` over the pairs.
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


def log_length_ratio(source: str, target: str) -> float:
    """Return the log of the length of `target` over that of `source`, smoothed for short texts."""
    return math.log((letters(target) + 5) / (letters(source) + 5))


def common_marks(lines: list[str]) -> str:
    """Return the punctuation and symbols that enough of `lines` have for a model to learn them."""
    counts = Counter(character for line in lines for character in set(line))
    min_count = _COMMON_MARK_SHARE * len(lines)
    return "".join(
        sorted(mark for mark, n in counts.items() if not mark.isalnum() and n >= min_count)
    )
