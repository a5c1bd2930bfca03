"""Taking out of a model what a stranger could read the corpus, or its owner's name, from."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

import torch
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from seq2seq import migrations, storage
from seq2seq.corpus.cleaning import Pair
from seq2seq.corpus.store import Prepared
from seq2seq.corpus.token_lexicon import token_translations
from seq2seq.extras.exporting.shareable import FILE_NAME, Shareable, find_shareable, shareable_of
from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.conventions.known_words import KnownWords
from seq2seq.runs import Run
from seq2seq.text.lang import SPECIALS, UNK, Lang
from seq2seq.text.lexicon import Lexicon, lexicon_words
from seq2seq.text.tokenizers import SubwordTokenizer
from seq2seq.text.vocabulary import Vocabulary, removed_token
from seq2seq.text.words import fold
from seq2seq.translation.trained_model import Model

_TRAINING_DETAILS = (
    "input",
    "model_prefix",
    "seed_sentencepieces_file",
    "normalization_rule_tsv",
    "self_test_data",
)
_REMOVED_BIAS = -100.0  # so that a removed token is never written


def make_shareable(model: Model, run: Run | None = None) -> Shareable:
    """Take out of `model` the order of its corpus, any path, and what only one training pair has.

    Returns what was allowed to stay. The model's `run` helps if the model does not record that.
    """
    shareable = _shareable(model.description.vocabulary, run)
    _sort_tokens(model)
    _remove_tokens(model, shareable.tokens)
    vocabulary = _without_private_words(model.description.vocabulary, shareable)
    model.description.vocabulary = vocabulary
    if model.network.lexicon:
        model.network.lexicon.fill(
            token_translations(vocabulary.lexicon, vocabulary.lang, vocabulary.n_outputs)
        )
    return shareable


def _shareable(vocabulary: Vocabulary, run: Run | None) -> Shareable:
    """A model from before format 4 has no record, but its run may have the training pairs."""
    if FILE_NAME in vocabulary.attachments or run is None or migrations.lacks_token_ids(run.data):
        return shareable_of(vocabulary)
    storage.verify_checksums(run.data)
    data = Prepared.open(run.data)
    decode = data.vocabulary.lang.decode

    def pairs(start: int, end: int) -> Iterator[Pair]:
        return ((decode(s), decode(t)) for s, t in map(data.train.__getitem__, range(start, end)))

    end = data.report.kept  # the augmented pairs come after this, and are copies of others
    dictionary_start = end - data.report.corpora[-1].kept * data.report.has_dictionary
    dictionary = list(pairs(dictionary_start, end))
    found = find_shareable(pairs(0, dictionary_start), dictionary, vocabulary)
    return found.union(shareable_of(vocabulary)) if run.config().train.init_from else found


def _sort_tokens(model: Model) -> None:
    """Subword pieces are in the order of their merges, but words may be in that of the corpus."""
    vocabulary = model.description.vocabulary
    lang = vocabulary.lang
    if vocabulary.is_sorted or isinstance(lang.tokenizer, SubwordTokenizer):
        return
    ordered = lang.with_ties_sorted(boundary=vocabulary.n_outputs)
    old_ids = [*SPECIALS, *lang.ids(ordered.word2int)]
    with torch.no_grad():
        for parameter in (*model.network.embeddings, model.network.output_bias):
            parameter.copy_(parameter[old_ids])
    model.description.vocabulary = replace(vocabulary, lang=ordered, is_sorted=True)


def _remove_tokens(model: Model, shareable: Collection[str]) -> None:
    """Erase the text and the weights of all but the `shareable` tokens. No token's id changes."""
    old = model.description.vocabulary.lang
    tokenizer = old.tokenizer
    kept = {token for token in old.word2int if len(tokenizer.surface(token).strip()) <= 1}
    kept.update(shareable)
    if isinstance(tokenizer, SubwordTokenizer):
        # A piece is reached by merging its parts, which occur wherever it does.
        kept |= {t[i:j] for t in kept for j in range(len(t) + 1) for i in range(j)}
        tokenizer = _with_only(kept, tokenizer)
    lang = Lang(old.name, tokenizer)
    removed = []
    for token, index in old.word2int.items():
        if token in kept:
            lang.add_word(token, old.word2count[token])
        else:
            removed.append(lang.add_word(removed_token(index), 0))
    with torch.no_grad():
        for table in model.network.embeddings:
            table[removed] = table[UNK].clone()
        model.network.output_bias[removed] = _REMOVED_BIAS
    model.description.vocabulary = replace(model.description.vocabulary, lang=lang)


def _with_only(pieces: Collection[str], tokenizer: SubwordTokenizer) -> SubwordTokenizer:
    """Return `tokenizer` with only these `pieces`, and without details of how it was trained."""
    proto = ModelProto.FromString(tokenizer.model)
    kinds = ModelProto.SentencePiece
    kept = [
        piece
        for piece in proto.pieces
        if piece.piece in pieces or piece.type in (kinds.UNKNOWN, kinds.CONTROL, kinds.BYTE)
    ]
    proto.ClearField("pieces")
    proto.pieces.extend(kept)
    # A user's own SentencePiece model names the files that it learnt from, and may quote them.
    for part in (proto, proto.trainer_spec, proto.normalizer_spec, proto.denormalizer_spec):
        for field, _ in part.ListFields():
            if field.name in _TRAINING_DETAILS:
                part.ClearField(field.name)
    proto.DiscardUnknownFields()  # such as those of them that this SentencePiece no longer has
    return SubwordTokenizer(proto.SerializeToString())


def _without_private_words(vocabulary: Vocabulary, shareable: Shareable) -> Vocabulary:
    words, links = set(shareable.words), set(shareable.links)

    def has_shareable_words(text: str) -> bool:
        return fold(text) in words or all(
            len(word) == 1 or fold(word) in words for word in lexicon_words(text)
        )

    def is_shareable_link(word: str, translation: str) -> bool:
        return f"{word.lower()} {translation.lower()}" in links

    conventions = Conventions.of(vocabulary)
    conventions = _pruned_conventions(conventions, has_shareable_words, is_shareable_link)
    lexicon = _pruned_lexicon(vocabulary.lexicon, words, links)
    return replace(vocabulary, lexicon=lexicon, attachments=conventions.as_attachment())


def _pruned_lexicon(lexicon: Lexicon, words: Collection[str], links: Collection[str]) -> Lexicon:
    counts = {word: count for word, count in lexicon.counts.items() if fold(word) in words}
    translations = {
        word: {other: p for other, p in found.items() if f"{word} {other}" in links}
        for word, found in lexicon.translations.items()
    }
    return replace(
        lexicon,
        counts=counts,
        spellings=[
            {word: spelling for word, spelling in side.items() if fold(word) in words}
            for side in lexicon.spellings
        ],
        translations={word: found for word, found in translations.items() if found},
        mutual={
            word: other for word, other in lexicon.mutual.items() if other in translations[word]
        },
    )


def _pruned_conventions(
    conventions: Conventions, keeps: Callable[[str], bool], keeps_link: Callable[[str, str], bool]
) -> Conventions:
    def pruned(known: KnownWords) -> KnownWords:
        return replace(
            known,
            counts={word: count for word, count in known.counts.items() if keeps(word)},
            starters=list(filter(keeps, known.starters)),
            abbreviations=list(filter(keeps, known.abbreviations)),
        )

    cues = {cue: mark for cue, mark in conventions.final_marks.cues.items() if keeps(cue)}
    return replace(
        conventions,
        copied=list(filter(keeps, conventions.copied)),
        source_words=pruned(conventions.source_words),
        target_words=pruned(conventions.target_words),
        names={
            name: translation
            for name, translation in conventions.names.items()
            if keeps(name) and (name == translation or keeps_link(name, translation))
        },
        final_marks=replace(conventions.final_marks, cues=cues),
        doubled_words=list(filter(keeps, conventions.doubled_words)),
    )
