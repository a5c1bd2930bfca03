"""Learning a `Vocabulary` from the training text: its tokens and its lexicon."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seq2seq.corpus import tokenizer_learning
from seq2seq.corpus.cleaned_pairs import CleanedPairs
from seq2seq.corpus.cleaning import Pair
from seq2seq.corpus.tokenizer_learning import Inherited
from seq2seq.corpus.whole_words import with_whole_words
from seq2seq.corpus.word_alignment import learn_lexicon
from seq2seq.settings.schema import Config
from seq2seq.text.lang import Lang
from seq2seq.text.languages import canonical
from seq2seq.text.lexicon import Lexicon, lexicon_words
from seq2seq.text.tokenizers import SubwordTokenizer, Tokenizer
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.text.words import words

_SAMPLE_SIZE = 50_000  # pairs from which the subwords are learnt
# Word counts and word alignment use a random subset of a corpus that exceeds either of these.
_MAX_ALIGNED_PAIRS = 400_000
_MAX_ALIGNMENT_CELLS = 80_000_000  # source words times target words, summed over the pairs
_RECURRENCE_SAMPLE_SIZE = 20_000  # pairs
_MIN_RECURRING_FRACTION = 0.3  # of the source words; a corpus with fewer is a word list


class TrainingText:
    """The normalised training pairs, and random samples of them to learn from.

    Attributes:
        cleaned: The store that holds the text.
        rows: The rows of `cleaned` that are sentence pairs to train on.
        dictionary_rows: The rows of `cleaned` that are dictionary entries.
        size: The number of `rows`.
        dev: The dev pairs. They show the desired style of translation, and must not be trained on.
        sample: A random sample of the sentence pairs.
        entries: The same sample, with the original text and the origin of each pair.
    """

    def __init__(
        self,
        cleaned: CleanedPairs,
        rows: NDArray[np.intp],
        dictionary_rows: NDArray[np.intp],
        dev: Sequence[Pair],
    ) -> None:
        self.cleaned = cleaned
        self.rows = rows
        self.dictionary_rows = dictionary_rows
        self.size = len(rows)
        self.dictionary = list(cleaned.pairs_at(dictionary_rows))
        self.dev = dev

        shuffled = np.random.default_rng(0).permutation(rows)
        self.entries = list(cleaned.at(shuffled[:_SAMPLE_SIZE]))
        random.Random(0).shuffle(self.entries)
        self.sample = [entry.pair for entry in self.entries]

        cells_per_pair = fmean(len(words(s)) * len(words(t)) for s, t in self.sample[:1000])
        count = min(_MAX_ALIGNED_PAIRS, int(_MAX_ALIGNMENT_CELLS / max(cells_per_pair, 1)) + 1)
        self._aligned_rows = shuffled[:count].copy()

    def pairs(self) -> Iterator[Pair]:
        """Yield the pairs for word counts and alignment: all of them, unless there are too many."""
        return self.cleaned.pairs_at(self._aligned_rows)

    def main_pairs(self) -> Iterator[Pair]:
        """Yield those of `pairs` that come from `data.train`, and not from `data.extra`."""
        return self.cleaned.pairs_at(self._aligned_rows[self._aligned_rows < self.cleaned.ends[0]])

    def pairs_and_entries(self) -> Iterator[Pair]:
        """Yield `pairs`, and then each dictionary entry as one more pair."""
        return chain(self.pairs(), self.dictionary)

    def sample_each_corpus(self, size: int) -> Iterator[list[Pair]]:
        """Yield up to `size` random sentence pairs from each training corpus that has any."""
        if len(self.cleaned.ends) == 1:
            yield self.sample[:size]
            return
        for start, end in pairwise([0, *self.cleaned.ends]):
            rows = self.rows[(start <= self.rows) & (self.rows < end)]
            if len(rows):
                yield list(self.cleaned.pairs_at(np.random.default_rng(0).permutation(rows)[:size]))


class Additions(NamedTuple):
    """What an `Extension` adds to a corpus."""

    pairs: list[Pair]  # augmented pairs to train on
    attachments: dict[str, bytes]  # files to keep beside the model, by name


class Extension:
    """A hook through which code outside the core learns from a corpus while it is prepared."""

    def reserved_tokens(self, text: TrainingText) -> list[str]:
        """Return any special tokens that this extension's augmented pairs will need."""
        return []

    def learn(
        self,
        text: TrainingText,
        lexicon: Lexicon,
        vocabulary: Vocabulary,
        parent: Vocabulary | None,
    ) -> Additions:
        """Learn from `text`, and return the pairs and files to add.

        Args:
            lexicon: The lexicon of `text` alone.
            vocabulary: The new model's vocabulary. In fine-tuning it extends that of `parent`.
            parent: The vocabulary of the model that is being fine-tuned, if there is one.
        """
        raise NotImplementedError


def learn_vocabulary(
    text: TrainingText,
    languages: tuple[str, str],
    config: Config,
    inherited: Inherited,
    extensions: Sequence[Extension],
) -> tuple[Vocabulary, list[Pair]]:
    """Return the vocabulary for `text`, and the augmented pairs that the `extensions` add.

    A new vocabulary has no token counts yet. `encoding.encode` fills them in.
    """
    reserved = [token for extension in extensions for token in extension.reserved_tokens(text)]
    tokenizer = tokenizer_learning.learn_tokenizer(
        text.sample, text.size, config, reserved, inherited
    )
    lexicon = learn_lexicon(text.pairs_and_entries(), tokenizer)
    # `data.train` is also tested alone, so that a long word list in `data.extra` cannot make a
    # corpus of sentences count as a word list.
    lexicon.is_of_word_list = not (
        _words_recur(text.main_pairs(), tokenizer) or _words_recur(text.sample, tokenizer)
    )

    lang = _build_lang(text, "-".join(languages), tokenizer, lexicon, config, inherited)
    vocabulary = Vocabulary(*languages, config.normalize.form, lang, n_outputs=0, lexicon=lexicon)
    if inherited.vocabulary:
        _inherit(vocabulary, inherited.vocabulary, inherited.fine_tunes)

    parent = inherited.vocabulary if inherited.fine_tunes else None
    augmented = []
    for extension in extensions:
        additions = extension.learn(text, lexicon, vocabulary, parent)
        augmented += additions.pairs
        vocabulary.attachments |= additions.attachments
    return vocabulary, augmented


def _words_recur(pairs: Iterable[Pair], tokenizer: Tokenizer) -> bool:
    """Return whether enough of the source text is words that occur in three or more `pairs`."""
    sources = (source for source, _ in islice(pairs, _RECURRENCE_SAMPLE_SIZE))
    counts = Counter(word for source in sources for word in set(lexicon_words(source, tokenizer)))
    recurring = sum(count for count in counts.values() if count >= 3)
    return recurring > _MIN_RECURRING_FRACTION * counts.total()


def _build_lang(
    text: TrainingText,
    name: str,
    tokenizer: Tokenizer,
    lexicon: Lexicon,
    config: Config,
    inherited: Inherited,
) -> Lang:
    """Return the inherited `Lang`, extended if it is fine-tuned, or a new one for `tokenizer`."""
    if old := inherited.vocabulary:
        if not inherited.fine_tunes:
            return old.lang
        return tokenizer_learning.extend_lang(
            old.lang, text.sample, text.dictionary, config.tokenizer
        )
    has_automatic_size = inherited.tokenizer is None and config.tokenizer.vocab_size is None
    if isinstance(tokenizer, SubwordTokenizer) and has_automatic_size and lexicon.is_of_sentences:
        tokenizer = with_whole_words(tokenizer, text.pairs(), text.dictionary)
    return tokenizer_learning.new_lang(name, tokenizer)


def _inherit(vocabulary: Vocabulary, old: Vocabulary, fine_tunes: bool) -> None:
    """Copy the output size of `old` into `vocabulary`. In fine-tuning, merge the lexicons too."""
    vocabulary.n_outputs = old.n_outputs
    vocabulary.is_sorted = old.is_sorted
    if fine_tunes and canonical(old.source) == canonical(vocabulary.source):
        # A model that had no lexicon gets none, since a lexicon of the new text alone would lack
        # most of the words that the model knows.
        if not old.lexicon.counts:
            vocabulary.lexicon = Lexicon()
        elif canonical(old.target) == canonical(vocabulary.target):
            vocabulary.lexicon = old.lexicon.updated_by(vocabulary.lexicon)
