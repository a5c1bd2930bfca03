"""Learning a `Vocabulary` from the training text: its tokens and its lexicon."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seq2seq.corpus import vocabularies
from seq2seq.corpus.cleaned_pairs import CleanedPairs
from seq2seq.corpus.cleaning import Pair
from seq2seq.corpus.vocabularies import Inherited
from seq2seq.corpus.whole_words import with_whole_words
from seq2seq.corpus.word_alignment import learn_lexicon
from seq2seq.settings.schema import Config
from seq2seq.text.lang import Lang
from seq2seq.text.languages import canonical
from seq2seq.text.lexicon import Lexicon, lexicon_words
from seq2seq.text.tokenizers import SubwordTokenizer, Tokenizer
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.text.words import words

_SAMPLE = 50_000  # pairs from which subwords and the habits of the text are learnt
# Words are counted and aligned in a random part of a larger corpus.
_MOST_PAIRS = 400_000
_MOST_CELLS = 80_000_000  # source words times target words, summed over the pairs
_RECURRENCE_SAMPLE = 20_000  # pairs


class TrainingText:
    """The `rows` of `cleaned` that are trained on, and the entries of any `dictionary`."""

    def __init__(
        self,
        cleaned: CleanedPairs,
        rows: NDArray[np.intp],
        dictionary: list[Pair],
        dev: Sequence[Pair],
    ) -> None:
        self.size = len(rows)
        self.dictionary = dictionary
        self.dev = dev  # it shows how translations are wanted, and must not be learnt
        shuffled = np.random.default_rng(0).permutation(rows)
        self.entries = list(cleaned.at(shuffled[:_SAMPLE]))
        random.Random(0).shuffle(self.entries)
        self.sample = [entry.pair for entry in self.entries]
        cells = fmean(len(words(s)) * len(words(t)) for s, t in self.sample[:1000])
        self._counted = shuffled[: min(_MOST_PAIRS, int(_MOST_CELLS / max(cells, 1)) + 1)].copy()
        self._cleaned = cleaned

    def pairs(self) -> Iterator[Pair]:
        """Yield the pairs whose words are counted."""
        return self._cleaned.pairs_at(self._counted)

    def main_pairs(self) -> Iterator[Pair]:
        """Yield those of `pairs` that are from `data.train`."""
        return self._cleaned.pairs_at(self._counted[self._counted < self._cleaned.ends[0]])

    def pairs_and_entries(self) -> Iterator[Pair]:
        """Yield `pairs`, and then the dictionary, of which each entry is one more example."""
        return chain(self.pairs(), self.dictionary)


class Additions(NamedTuple):
    """What an `Extension` adds to a corpus."""

    pairs: list[Pair]  # to train on
    attachments: dict[str, bytes]  # files to keep beside the model, by name


class Extension:
    """Work that a part outside the core does while a corpus is prepared."""

    def reserved_tokens(self, text: TrainingText) -> list[str]:
        """Return the tokens that its pairs for `text` will need."""
        return []

    def learn(
        self,
        text: TrainingText,
        lexicon: Lexicon,
        vocabulary: Vocabulary,
        parent: Vocabulary | None,
    ) -> Additions:
        """Learn from `text`, whose own `lexicon` is given.

        `vocabulary` is the model's. In fine-tuning, it has taken over from that of the `parent`.
        """
        raise NotImplementedError


def learn_vocabulary(
    text: TrainingText,
    languages: tuple[str, str],
    config: Config,
    inherited: Inherited,
    extensions: Sequence[Extension],
) -> tuple[Vocabulary, list[Pair]]:
    """Return the vocabulary of `text`, with no counts if it is new, and any further pairs.

    Args:
        text: What is trained on.
        languages: Its source and target.
        config: The settings.
        inherited: What is taken over from an existing model.
        extensions: What else is to be learnt from the text.
    """
    reserved = [token for extension in extensions for token in extension.reserved_tokens(text)]
    tokenizer = vocabularies.learn_tokenizer(text.sample, text.size, config, reserved, inherited)
    lexicon = learn_lexicon(text.pairs_and_entries(), tokenizer)
    # Neither a dictionary nor a word list in data.extra makes a word list of a corpus of sentences.
    lexicon.is_of_word_list = not (
        _words_recur(text.main_pairs(), tokenizer) or _words_recur(text.sample, tokenizer)
    )
    lang = _lang(text, "-".join(languages), tokenizer, lexicon, config, inherited)
    vocabulary = Vocabulary(*languages, config.normalize.form, lang, n_outputs=0, lexicon=lexicon)
    if inherited.vocabulary:
        _take_over(vocabulary, inherited.vocabulary, inherited.fine_tunes)
    parent = inherited.vocabulary if inherited.fine_tunes else None
    extra_pairs = []
    for extension in extensions:
        additions = extension.learn(text, lexicon, vocabulary, parent)
        extra_pairs += additions.pairs
        vocabulary.attachments |= additions.attachments
    return vocabulary, extra_pairs


def _words_recur(pairs: Iterable[Pair], tokenizer: Tokenizer) -> bool:
    """Whether much of the source text is words that are in three or more of the `pairs`."""
    sources = (source for source, _ in islice(pairs, _RECURRENCE_SAMPLE))
    counts = Counter(word for source in sources for word in set(lexicon_words(source, tokenizer)))
    return sum(count for count in counts.values() if count > 2) > 0.3 * counts.total()


def _lang(
    text: TrainingText,
    name: str,
    tokenizer: Tokenizer,
    lexicon: Lexicon,
    config: Config,
    inherited: Inherited,
) -> Lang:
    if given := inherited.vocabulary:
        if not inherited.fine_tunes:
            return given.lang
        return vocabularies.grown_lang(given.lang, text.sample, text.dictionary, config.tokenizer)
    is_fitted = inherited.tokenizer is None and config.tokenizer.vocab_size is None
    if isinstance(tokenizer, SubwordTokenizer) and is_fitted and lexicon.is_of_sentences:
        tokenizer = with_whole_words(tokenizer, text.pairs(), text.dictionary)
    return vocabularies.lang_of(name, tokenizer)


def _take_over(vocabulary: Vocabulary, given: Vocabulary, fine_tunes: bool) -> None:
    """Keep in `vocabulary` what a model with the `given` one must not lose."""
    vocabulary.n_outputs = given.n_outputs
    vocabulary.is_sorted = given.is_sorted
    if fine_tunes and canonical(given.source) == canonical(vocabulary.source):
        # A model without a lexicon knows many words that one of the new text alone would lack.
        if not given.lexicon.counts:
            vocabulary.lexicon = Lexicon()
        elif canonical(given.target) == canonical(vocabulary.target):
            vocabulary.lexicon = given.lexicon.updated_by(vocabulary.lexicon)
