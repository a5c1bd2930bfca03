"""Measuring how often a corpus's targets copy the numbers, codes, symbols and names of a source."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

from seq2seq.corpus.cleaning import Pair
from seq2seq.extras.typed_text.conventions import copying
from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.conventions.copying import (
    SYMBOL,
    Copying,
    Example,
    digit_runs,
    has_number,
    name_features,
)
from seq2seq.extras.typed_text.spans import Kind, copy_candidates, find_spans
from seq2seq.settings.schema import SearchConfig
from seq2seq.text.words import LETTERS, fold, script_of

# Words this rare show how the corpus would treat the words that it lacks.
MAX_RARE_COUNT = 2
# A control tag must occur in this share of the pairs.
MIN_TAG_SHARE = 0.005
# A corpus adds numbers if this share of the targets that copy their numbers also have others.
MIN_ADDED_NUMBER_SHARE = 0.05


def learn_copying(pairs: list[Pair], conventions: Conventions) -> Copying:
    """Learn which spans `pairs` copy. `conventions` has all else that was learnt from them."""
    pairs = list(dict.fromkeys(pairs))
    examples = (_examples(source, target, conventions) for source, target in pairs)
    return replace(
        Copying.learn(examples),
        adds_numbers=_adds_numbers(pairs),
        control_tags=_control_tags(pairs),
    )


def _examples(source: str, target: str, conventions: Conventions) -> list[Example]:
    """Return one example for each distinct span of `source`."""
    by_text = {
        example.text: example
        for find in (_spans, _symbols, _names)
        for example in find(source, target, conventions)
    }
    return list(by_text.values())


def _spans(source: str, target: str, conventions: Conventions) -> Iterator[Example]:
    for span in find_spans(source, (0, len(source)), conventions, SearchConfig()):
        for candidate, features in copy_candidates(span, source):
            text = source[candidate.start : candidate.end]
            is_copied = has_number(target, text) if span.kind is Kind.NUMBER else text in target
            if span.kind is Kind.NUMBER and not copying.DIGITS.search(target):
                features = copying.features_when_spelt_out(features)
            yield Example(text, features, is_copied)


def _symbols(source: str, target: str, _conventions: Conventions) -> Iterator[Example]:
    return (Example(symbol, [symbol], symbol in target) for symbol in SYMBOL.findall(source))


def _names(source: str, target: str, conventions: Conventions) -> Iterator[Example]:
    """Yield the words of `source` that would be taken for names if the corpus lacked them.

    If both languages have the same script, only rare words are used. Frequent ones, such as Monday
    and Spain, say little about how an unknown name is translated.
    """
    known = conventions.source_words
    for position, word in enumerate(LETTERS.findall(source)):
        if word in known.ordinary and script_of(word[0]) == known.script:
            continue
        script = script_of(word[0])
        is_name = position > 0 and word != word.lower() and len(word) > 1
        if script == conventions.target_words.script:
            is_name &= known.count(word) <= MAX_RARE_COUNT
            is_name = is_name and (known.capitals_mark_names or not known.resembles_known(word))
        if is_name or script != known.script:
            yield Example(word, name_features(word), fold(word) in fold(target))


def _control_tags(pairs: list[Pair]) -> list[str]:
    """Return the frequent source tags that have no counterpart in their targets.

    A tag that is translated, such as "(Applause)", is not a control tag.
    """
    has_counterpart = defaultdict(list)
    for source, target in pairs:
        for tag in set(copying.TAG_LIKE.findall(source)):
            has_counterpart[tag].append(tag[0] in unicodedata.normalize("NFKC", target))
    min_count = max(copying.MIN_EXAMPLES, MIN_TAG_SHARE * len(pairs))
    return sorted(
        tag
        for tag, found in has_counterpart.items()
        if len(found) >= min_count and fmean(found) < copying.MIN_COPIED_SHARE
    )


def _adds_numbers(pairs: list[Pair]) -> bool:
    """Whether targets that copy all their source's numbers often have further ones."""
    with_numbers = (pair for pair in pairs if copying.DIGITS.search(pair[0]))
    runs = ((digit_runs(source), digit_runs(target)) for source, target in with_numbers)
    added = [len(target) > len(source) for source, target in runs if set(source) <= set(target)]
    return len(added) >= copying.MIN_EXAMPLES and fmean(added) >= MIN_ADDED_NUMBER_SHARE
