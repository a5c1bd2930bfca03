"""Reserved tokens, which a model learns to carry from the source into the translation."""

from seq2seq.text.vocabulary import Vocabulary

# They are Unicode noncharacters, which real text does not hold.
PLACEHOLDERS = ["\ufdd1", "\ufdd2", "\ufdd3", "\ufdd4"]


def placeholders_of(vocabulary: Vocabulary) -> list[str]:
    """Return the placeholders that a model with `vocabulary` can write. There may be none."""
    ids = vocabulary.lang.word2int
    return [token for token in PLACEHOLDERS if token in ids and ids[token] < vocabulary.n_outputs]
