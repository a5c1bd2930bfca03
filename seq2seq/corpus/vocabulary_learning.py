"""Learning a `Vocabulary` from the training text: its tokens and its lexicon."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seq2seq.corpus.chunks import Chunk, StoredChunks, chunks_of
from seq2seq.corpus.cleaned_pairs import CleanedPairs
from seq2seq.corpus.cleaning import Pair
from seq2seq.corpus.inheritance import Inherited
from seq2seq.corpus.lexicon_learning import lexicon_of_chunks
from seq2seq.corpus.tokenizer_learning import Sample, extend_lang, learn_tokenizer, new_lang
from seq2seq.corpus.whole_words import with_whole_words
from seq2seq.settings.schema import Config
from seq2seq.text.directions import Direction
from seq2seq.text.lang import Lang
from seq2seq.text.lexicon import Lexicon, lexicon_words
from seq2seq.text.tokenizers import SubwordTokenizer, Tokenizer
from seq2seq.text.vocabulary import Vocabulary, find_vocabulary

_SAMPLE_SIZE = 50_000  # pairs from which the subwords are learnt
_RECURRENCE_SAMPLE_SIZE = 20_000  # pairs
_MIN_RECURRING_FRACTION = 0.3  # of the source words; a corpus with fewer is a word list


class TrainingText:
    """The normalised training pairs of one direction, and random samples of them to learn from.

    Attributes:
        direction: Their languages.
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
        direction: Direction,
        cleaned: CleanedPairs,
        rows: NDArray[np.intp],
        dictionary_rows: NDArray[np.intp],
        dev: Sequence[Pair],
    ) -> None:
        self.direction = direction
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

        self._chunks = StoredChunks(
            chunks_of(cleaned.pairs_at(rows)), cleaned.path.with_suffix(".chunks")
        )

    def chunks(self, by_words: bool = True) -> Iterator[Chunk]:
        """Yield all the sentence pairs, in order. Unless `by_words`, sentences are not split."""
        if by_words:
            return iter(self._chunks)
        return chunks_of(self.cleaned.pairs_at(self.rows), by_words=False)

    def chunks_with_dictionary(self) -> Iterator[Chunk]:
        """Yield `chunks`, and then each dictionary entry as one more pair."""
        return chain(self.chunks(), chunks_of(self.dictionary))

    def main_pairs(self) -> Iterator[Pair]:
        """Yield the sentence pairs that come from `data.train`, and not from `data.extra`."""
        return self.cleaned.pairs_at(self.rows[self.rows < self.cleaned.ends[0]])

    def delete(self) -> None:
        """Delete the scratch files. Only the samples and the dictionary remain."""
        self.cleaned.path.unlink()
        self._chunks.path.unlink()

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
            vocabulary: The new model's vocabulary for the direction of `text`.
            parent: That of the model that is being fine-tuned, if it has this direction.
        """
        raise NotImplementedError


class Learnt(NamedTuple):
    """What has been learnt from the text of one direction."""

    text: TrainingText
    vocabulary: Vocabulary
    augmented: list[Pair]  # the pairs that the extensions add


def learn_vocabularies(
    texts: list[TrainingText], config: Config, inherited: Inherited, extensions: Sequence[Extension]
) -> list[Learnt]:
    """Learn the tokens that all `texts` share, and then what is particular to each direction.

    A new `Lang` has no token counts yet. `encoding.encode` fills them in.
    """
    reserved = [t for e in extensions for text in texts for t in e.reserved_tokens(text)]
    samples = {text.direction: Sample(text.sample, text.size) for text in texts}
    tokenizer = learn_tokenizer(samples, config, list(dict.fromkeys(reserved)), inherited)
    lexicons = [_learn_lexicon(text, tokenizer) for text in texts]
    has_sentences = any(lexicon.is_of_sentences for lexicon in lexicons)
    lang = _build_lang(texts, tokenizer, has_sentences, config, inherited)

    learnt = []
    for text, lexicon in zip(texts, lexicons, strict=True):
        vocabulary = Vocabulary(*text.direction, config.normalize.form, lang, 0, lexicon=lexicon)
        if old := inherited.vocabulary:
            vocabulary.n_outputs, vocabulary.is_sorted = old.n_outputs, old.is_sorted
        if parent := find_vocabulary(inherited.parents, text.direction):
            # A model that had no lexicon gets none, since a lexicon of the new text alone would
            # lack most of the words that the model knows.
            has_lexicon = bool(parent.lexicon.counts)
            vocabulary.lexicon = parent.lexicon.updated_by(lexicon) if has_lexicon else Lexicon()
        augmented = []
        for extension in extensions:
            additions = extension.learn(text, lexicon, vocabulary, parent)
            augmented += additions.pairs
            vocabulary.attachments |= additions.attachments
        learnt.append(Learnt(text, vocabulary, augmented))
    return learnt


def _learn_lexicon(text: TrainingText, tokenizer: Tokenizer) -> Lexicon:
    lexicon = lexicon_of_chunks(text.chunks_with_dictionary(), tokenizer, text.cleaned.path.parent)
    # `data.train` is also tested alone, so that a long word list in `data.extra` cannot make a
    # corpus of sentences count as a word list.
    lexicon.is_of_word_list = not (
        _words_recur(text.main_pairs(), tokenizer) or _words_recur(text.sample, tokenizer)
    )
    return lexicon


def _words_recur(pairs: Iterable[Pair], tokenizer: Tokenizer) -> bool:
    """Return whether enough of the source text is words that occur in three or more `pairs`."""
    sources = (source for source, _ in islice(pairs, _RECURRENCE_SAMPLE_SIZE))
    counts = Counter(word for source in sources for word in set(lexicon_words(source, tokenizer)))
    recurring = sum(count for count in counts.values() if count >= 3)
    return recurring > _MIN_RECURRING_FRACTION * counts.total()


def _build_lang(
    texts: list[TrainingText],
    tokenizer: Tokenizer,
    has_sentences: bool,
    config: Config,
    inherited: Inherited,
) -> Lang:
    """Return the inherited `Lang`, extended if it is fine-tuned, or a new one for `tokenizer`."""
    dictionary = [entry for text in texts for entry in text.dictionary]
    if old := inherited.vocabulary:
        if not inherited.parents:
            return old.lang
        sample = [pair for text in texts for pair in text.sample]
        return extend_lang(old.lang, sample, dictionary, config.tokenizer)
    languages = list(dict.fromkeys(code for text in texts for code in text.direction))
    has_automatic_size = inherited.tokenizer is None and config.tokenizer.vocab_size is None
    if isinstance(tokenizer, SubwordTokenizer) and has_automatic_size and has_sentences:
        known = inherited.words_to_keep([text.direction for text in texts], sides=[0, 1])
        listed = chain(*dictionary, known)
        tokenizer = with_whole_words(tokenizer, (text.chunks() for text in texts), listed)
    return new_lang("-".join(languages), tokenizer)
