"""What preparing a corpus reuses from an existing model, instead of learning it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seq2seq.corpus.cleaning import Pair
from seq2seq.text.directions import Direction
from seq2seq.text.lexicon import lexicon_words
from seq2seq.text.tokenizers import SubwordTokenizer
from seq2seq.text.vocabulary import Vocabulary, find_vocabulary


class Inherited(NamedTuple):
    """The parts of an existing model that apply to a new corpus.

    Attributes:
        vocabulary: A vocabulary whose tokens keep their ids. By default a new one is learnt.
        tokenizer: A tokenizer from a SentencePiece file, to use when there is no `vocabulary`.
        parents: The vocabulary of each direction of the model that is fine-tuned, if one is.
        min_max_length: The lower limit for a `max_length` that is chosen automatically.
        held_out: The "dev" and "test" pairs to use, instead of reading or choosing them.
        seen: The keys of the sources that the model was trained on.
    """

    vocabulary: Vocabulary | None = None
    tokenizer: SubwordTokenizer | None = None
    parents: Sequence[Vocabulary] = ()
    min_max_length: int = 50
    held_out: dict[str, list[Pair]] | None = None
    seen: NDArray[np.uint64] | None = None

    def for_directions(self, directions: Sequence[Direction]) -> "Inherited":
        """Return what a corpus of these `directions` inherits.

        A model that is fine-tuned in its own directions keeps its tokens. One that is transferred
        to a new direction gets tokens that suit the new text.
        """
        if self.parents and not is_transfer(self.parents, directions):
            return self._replace(vocabulary=self.parents[0])
        return self

    def words_to_keep(self, directions: Sequence[Direction], sides: Sequence[int]) -> list[str]:
        """Return the text of the parents' tokens that are words in any of these `directions`.

        A model that learns a further direction keeps them, even if the new text lacks them. The
        `sides` to take them from are 0 for the source and 1 for the target.
        """
        words: set[str] = set()
        for parent in filter(None, (find_vocabulary(self.parents, d) for d in directions)):
            lexicon = parent.lexicon
            by_side = (lexicon.counts, set().union(*lexicon.translations.values()))
            words.update(*(by_side[side] for side in sides))
        if not words:
            return []
        lang = self.parents[0].lang
        texts = (lang.tokenizer.surface(token) for token, n in lang.word2count.items() if n)
        return [
            text.strip()
            for text in texts
            if text.startswith(" ") and " ".join(lexicon_words(text)) in words
        ]


def is_transfer(parents: Sequence[Vocabulary], directions: Sequence[Direction]) -> bool:
    """Return whether any of `directions` is new to the model whose vocabularies are `parents`.

    Nothing shows that languages are new if only the model or only the corpus names them.
    """
    if (
        len(parents) == len(directions) == 1
        and parents[0].direction.is_named != directions[0].is_named
    ):
        return False
    return not all(find_vocabulary(parents, direction) for direction in directions)
