"""How much further text says about the dev set, beside what the corpus says."""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from seq2seq.text.lang import SOS, Lang

_ITERATIONS = 50


def interpolation_weight(
    text: Iterable[str], corpus: Iterable[str], dev: Iterable[str], lang: Lang
) -> float:
    """Return the weight of `text`, from 0 to 1, in the mixture with `corpus` that best fits `dev`.

    All three are lines in one language. Each is taken as counts of the bigrams of `lang`'s tokens,
    and the weight is found by expectation maximisation (Jelinek and Mercer, 1980).
    """
    of_text, of_corpus, of_dev = (_bigrams(lines, lang) for lines in (text, corpus, dev))
    known = [bigram for bigram in of_dev if bigram in of_text or bigram in of_corpus]
    weight = 0.5
    if not known:
        return weight
    by_text = np.array([of_text[bigram] for bigram in known]) / of_text.total()
    by_corpus = np.array([of_corpus[bigram] for bigram in known]) / of_corpus.total()
    counts = [of_dev[bigram] for bigram in known]
    for _ in range(_ITERATIONS):
        mixture = weight * by_text + (1 - weight) * by_corpus
        weight = float(np.average(weight * by_text / mixture, weights=counts))
    return weight


def _bigrams(lines: Iterable[str], lang: Lang) -> Counter[tuple[int, int]]:
    return Counter(bigram for line in lines for bigram in pairwise([SOS, *lang.encode(line)]))
