"""Removing from a model whatever would reveal rare training text, or the paths of its owner."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import torch
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from seq2seq.extras.exporting.shareable import Shareable
from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.conventions.known_words import KnownWords
from seq2seq.text.lang import SPECIALS, UNK, Lang
from seq2seq.text.lexicon import Lexicon, lexicon_words
from seq2seq.text.tokenizers import SubwordTokenizer
from seq2seq.text.vocabulary import Vocabulary, removed_token
from seq2seq.text.words import fold
from seq2seq.translation.trained_model import Model

# The fields of a SentencePiece model that name or quote its training files.
_TRAINING_DETAILS = (
    "input",
    "model_prefix",
    "seed_sentencepieces_file",
    "normalization_rule_tsv",
    "self_test_data",
)
_REMOVED_BIAS = -100.0  # This output bias keeps a removed token from ever being generated.


def make_shareable(model: Model, shareable: list[Shareable]) -> None:
    """Remove from `model` any path, the order of its corpus, and all that is not `shareable`.

    `shareable` has an item for each of its directions.
    """
    _sort_tokens(model)
    _remove_tokens(model, {token for part in shareable for token in part.tokens})
    description = model.description
    description.vocabularies = list(
        map(_without_private_words, description.vocabularies, shareable)
    )
    model.network.fill_lexicon(description.vocabularies, counts=None)


def _change_vocabularies(model: Model, **changes: Any) -> None:
    description = model.description
    description.vocabularies = [replace(part, **changes) for part in description.vocabularies]


def _sort_tokens(model: Model) -> None:
    """Sort tokens with equal counts, since their order could spell out training sentences.

    Subword pieces need no sorting, because they are in the order of their merges.
    """
    vocabulary = model.description.vocabularies[0]
    lang = vocabulary.lang
    if vocabulary.is_sorted or isinstance(lang.tokenizer, SubwordTokenizer):
        return
    ordered = lang.with_ties_sorted(boundary=vocabulary.n_outputs)
    old_ids = [*SPECIALS, *lang.ids(ordered.word2int)]
    with torch.no_grad():
        for parameter in (*model.network.embeddings, model.network.output_bias):
            parameter.copy_(parameter[old_ids])
    _change_vocabularies(model, lang=ordered, is_sorted=True)


def _remove_tokens(model: Model, shareable: Collection[str]) -> None:
    """Erase the text and the weights of all but the `shareable` tokens. No token's id changes."""
    old = model.description.lang
    tokenizer = old.tokenizer
    kept = {token for token in old.word2int if len(tokenizer.surface(token).strip()) <= 1}
    kept.update(shareable)
    if isinstance(tokenizer, SubwordTokenizer):
        # BPE builds a piece by merging its substrings, so those must stay. They reveal nothing
        # more, since they occur wherever the piece does.
        kept |= {t[i:j] for t in kept for j in range(len(t) + 1) for i in range(j)}
        tokenizer = _pruned_tokenizer(kept, tokenizer)
    kept.update(direction.tag for direction in model.description.directions)
    lang = Lang(old.name, tokenizer)
    removed = []
    for token, index in old.word2int.items():
        if token in kept:
            lang.add_word(token, old.word2count[token])
        else:
            removed.append(lang.add_word(removed_token(index), 0))
    with torch.no_grad():
        for embeddings in model.network.embeddings:
            embeddings[removed] = embeddings[UNK].clone()
        model.network.output_bias[removed] = _REMOVED_BIAS
    _change_vocabularies(model, lang=lang)


def _pruned_tokenizer(pieces: Collection[str], tokenizer: SubwordTokenizer) -> SubwordTokenizer:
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
    # A SentencePiece model that the user supplied names its training files, and may quote them.
    for part in (proto, proto.trainer_spec, proto.normalizer_spec, proto.denormalizer_spec):
        for field, _ in part.ListFields():
            if field.name in _TRAINING_DETAILS:
                part.ClearField(field.name)
    # Another version of SentencePiece may have stored such details in fields that are unknown here.
    proto.DiscardUnknownFields()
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
    conventions: Conventions,
    is_shareable: Callable[[str], bool],
    is_shareable_link: Callable[[str, str], bool],
) -> Conventions:
    def pruned(known: KnownWords) -> KnownWords:
        return replace(
            known,
            counts={word: count for word, count in known.counts.items() if is_shareable(word)},
            starters=list(filter(is_shareable, known.starters)),
            abbreviations=list(filter(is_shareable, known.abbreviations)),
        )

    cues = {cue: mark for cue, mark in conventions.final_marks.cues.items() if is_shareable(cue)}
    # `copying` needs no pruning, since each of its features comes from several pairs.
    return replace(
        conventions,
        copied=list(filter(is_shareable, conventions.copied)),
        source_words=pruned(conventions.source_words),
        target_words=pruned(conventions.target_words),
        names={
            name: translation
            for name, translation in conventions.names.items()
            if is_shareable(name) and (name == translation or is_shareable_link(name, translation))
        },
        final_marks=replace(conventions.final_marks, cues=cues),
        doubled_words=list(filter(is_shareable, conventions.doubled_words)),
    )
