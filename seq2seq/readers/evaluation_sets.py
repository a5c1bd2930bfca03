"""Reading the test sets, references and translations that the settings name."""

import logging
from dataclasses import replace
from typing import Any

from seq2seq import storage
from seq2seq.errors import ConfigError, DataError
from seq2seq.evaluation.testset import TestSet
from seq2seq.readers.decoding import Decoder
from seq2seq.readers.files import files_at
from seq2seq.readers.formats.aligned import holds_pairs
from seq2seq.readers.identification import Text
from seq2seq.readers.reading import read_side
from seq2seq.readers.sources import ModelInUse, Sources
from seq2seq.settings.checking import updated
from seq2seq.settings.schema import Config
from seq2seq.text import languages

log = logging.getLogger(__name__)


def read_test_set(config: Config, model: ModelInUse | None, split: str = "test") -> TestSet:
    """Read the test or dev set (`split`) that `config` names, or else the one in its corpus."""
    sources = Sources(config, model)
    sources.add_corpus([split])
    if split not in sources.held_out:
        raise ConfigError("That data set has no test set of its own. Name one with data.test.")
    if model:
        check_direction(sources, model)
    corpus = sources.corpus()
    pairs = corpus.read_held_out(split, config.data.check_alignment)
    test = TestSet.of_pairs(corpus.held_out[split][0].path, pairs)
    for warning in corpus.warnings():
        log.warning(warning)
    return replace(test, target=sources.languages[1])


def read_references(config: Config) -> TestSet:
    """Return a test set without sources, from the files in `evaluate.references`."""
    _, target = config.data.languages
    return with_references(TestSet(config.evaluate.references[0], None, [], target), config)


def with_references(test: TestSet, config: Config) -> TestSet:
    """Return a copy of `test` with the files in `evaluate.references` as further references."""
    data = replace(config.data, source=None, target=test.target, reverse=False)
    sources = Sources(replace(config, data=data))
    if test.sources:
        sources.inventory.wanted.learn([Text(test.sources), Text(test.references[0])])
    references = list(test.references)
    for path in config.evaluate.references:
        count = len(references[0]) if references else None
        lines = sources.read_reference(path, test.name, count)
        # A run's stored test set may already include this reference.
        if test.sources is None or lines not in references[1:]:
            references.append(lines)
    for warning in sources.inventory.warnings():
        log.warning(warning)
    return replace(test, references=references)


def read_hypotheses(test: TestSet, path: str, encoding: str | None) -> list[str]:
    """Read the translations of `test` from the file at `path`, in that `encoding`."""
    hypotheses = list(read_side(path, Decoder(encoding, log.warning)))
    if len(hypotheses) != len(test.references[0]):
        raise DataError(
            f"{path} has {len(hypotheses)} lines and {test.name} has "
            f"{len(test.references[0])}. Give one translation for each sentence, blank if "
            "need be."
        )
    return hypotheses


def check_direction(sources: Sources, model: ModelInUse) -> None:
    """Raise an error if `sources` would give the `model` its target language to translate."""
    source, target = sources.languages
    vocabulary = model.vocabulary
    matches = languages.matches
    is_same_direction = matches(source, vocabulary.source) and matches(target, vocabulary.target)
    is_reversed = matches(source, vocabulary.target) or matches(target, vocabulary.source)
    if is_reversed and not is_same_direction and not matches(vocabulary.source, vocabulary.target):
        raise ConfigError(
            f"The settings ask for {source} to {target}, and the model translates "
            f"{vocabulary.source} to {vocabulary.target}. Leave out data.source and data.target, "
            "or change data.reverse."
        )


def each_test_set(config: Config) -> list[Config]:
    """Return a copy of `config` for each test set that its `data.test` names.

    A list of two files is one test set if they are its source and target sides.
    """
    location = config.data.test

    def is_one_side(path: Any) -> bool:
        files = files_at(storage.expanded(path)) if isinstance(path, str) else []
        is_file = len(files) == 1 and not storage.expanded(path).is_dir()
        return is_file and not holds_pairs(files[0], Decoder(config.data.encoding, log.debug))

    if not isinstance(location, list) or (len(location) == 2 and any(map(is_one_side, location))):
        return [updated(config, {"data.test": location})]
    return [updated(config, {"data.test": test_set}) for test_set in location or [None]]
