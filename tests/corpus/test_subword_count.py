"""The number of subwords that a corpus gets."""

import random

from seq2seq.corpus.inheritance import Inherited
from seq2seq.corpus.tokenizer_learning import Sample, learn_tokenizer
from seq2seq.settings.schema import Config


def test_a_language_with_many_word_forms_gets_more_pieces():
    dice = random.Random(0)
    sizes = []
    for forms in (4000, 24000):
        words = ["".join(dice.choices("aeikmnpstu", k=9)) for _ in range(forms)]
        lines = [" ".join(dice.choices(words, k=30)) for _ in range(1200)]
        pairs = list(zip(lines[::2], lines[1::2], strict=True))
        samples = {("en", "fr"): Sample(pairs, len(pairs))}
        sizes.append(len(learn_tokenizer(samples, Config(), [], Inherited()).inventory()))
    assert sizes[1] > sizes[0] + 1000
