"""What translations are scored against, and which test set the settings ask for."""

import hashlib
import json
import logging
from dataclasses import dataclass, replace
from typing import Any

from seq2seq import storage
from seq2seq.corpus import store
from seq2seq.corpus.cleaning import Pair
from seq2seq.corpus.report import DataReport
from seq2seq.corpus.sources import ModelInUse, Sources
from seq2seq.errors import ConfigError, DataError
from seq2seq.readers.decoding import Decoder
from seq2seq.readers.files import files_at
from seq2seq.readers.formats.aligned import holds_pairs
from seq2seq.readers.reading import read_side
from seq2seq.runs import Run
from seq2seq.settings.checking import updated
from seq2seq.settings.schema import Config
from seq2seq.text import languages
from seq2seq.text.identification import Text

log = logging.getLogger(__name__)


@dataclass
class TestSet:
    """Source sentences, if they are known, and one or more reference translations of them."""

    name: str
    sources: list[str] | None
    references: list[list[str]]  # one list of sentences for each reference; a blank is none
    target: str | None = None  # the language
    synthetic: bool = False

    def __post_init__(self) -> None:
        if self.sources is not None:  # where there is nothing to translate, nothing is scored
            self.references = [
                [text if source else "" for source, text in zip(self.sources, own, strict=True)]
                for own in self.references
            ]

    @classmethod
    def of_run(cls, run: Run, split: str = "test") -> "TestSet":
        """Return the `split` that is stored in `run`: "test" or "dev"."""
        report = DataReport.load(run.data)
        test = cls.of_pairs(str(run.data / split), store.read_split(run.data, split))
        further = store.read_references(run.data) if split == "test" else []
        references = [*test.references, *further]
        return cls(test.name, test.sources, references, report.target, report.synthetic)

    @classmethod
    def of_pairs(cls, name: str, pairs: list[Pair]) -> "TestSet":
        """Return the `pairs` as a test set called `name`."""
        return cls(name, [source for source, _ in pairs], [[target for _, target in pairs]])

    @classmethod
    def of_settings(
        cls, config: Config, model: ModelInUse | None, split: str = "test"
    ) -> "TestSet":
        """Return `data.test` or `data.dev` of `config`, or else that `split` of its corpus."""
        sources = Sources(config, model)
        sources.add_corpus([split])
        if split not in sources.held_out:
            raise ConfigError("That data set has no test set of its own. Name one with data.test.")
        if model:
            check_direction(sources, model)
        test = cls.of_pairs(str(sources.held_out[split][0].table.files[0]), sources.whole(split))
        for warning in sources.inventory.warnings():
            log.warning(warning)
        return replace(test, target=sources.languages[1])

    @classmethod
    def of_references(cls, config: Config) -> "TestSet":
        """Return a test set without sources, from the files in `evaluate.references`."""
        target = config.data.source if config.data.reverse else config.data.target
        return cls(config.evaluate.references[0], None, [], target).with_references(config)

    def with_references(self, config: Config) -> "TestSet":
        """Return a copy that has the files in `evaluate.references` of `config` too."""
        data = replace(config.data, source=None, target=self.target, reverse=False)
        sources = Sources(replace(config, data=data))
        if self.sources:
            sources.inventory.wanted.learn([Text(self.sources), Text(self.references[0])])
        references = list(self.references)
        for path in config.evaluate.references:
            count = len(references[0]) if references else None
            lines = sources.read_reference(path, self.name, count)
            if self.sources is None or lines not in references[1:]:  # a run may have it already
                references.append(lines)
        for warning in sources.inventory.warnings():
            log.warning(warning)
        return replace(self, references=references)

    def read_hypotheses(self, path: str, encoding: str | None) -> list[str]:
        """Read the translations of this set from the file at `path`, in that `encoding`."""
        hypotheses = list(read_side(path, Decoder(encoding, log.warning)))
        if len(hypotheses) != len(self.references[0]):
            raise DataError(
                f"{path} has {len(hypotheses)} lines and {self.name} has "
                f"{len(self.references[0])}. Give one translation for each sentence, blank if "
                "need be."
            )
        return hypotheses

    @property
    def fingerprint(self) -> str:
        """A hash of the text. Two scores are comparable only if their fingerprints are equal."""
        return hashlib.sha256(json.dumps([self.sources, self.references]).encode()).hexdigest()[:16]


def check_direction(sources: Sources, model: ModelInUse) -> None:
    """Refuse `sources` that would give the `model` its own target language to translate."""
    source, target = sources.languages
    own = model.vocabulary
    is_straight = languages.matches(source, own.source) and languages.matches(target, own.target)
    is_crossed = languages.matches(source, own.target) or languages.matches(target, own.source)
    if is_crossed and not is_straight and not languages.matches(own.source, own.target):
        raise ConfigError(
            f"The settings ask for {source} to {target}, and the model translates {own.source} to "
            f"{own.target}. Leave out data.source and data.target, or change data.reverse."
        )


def each_test_set(config: Config) -> list[Config]:
    """Return a copy of `config` for each test set in its `data.test`. Two sides are one set."""
    location = config.data.test

    def is_one_side(path: Any) -> bool:
        files = files_at(storage.expanded(path)) if isinstance(path, str) else []
        is_file = len(files) == 1 and not storage.expanded(path).is_dir()
        return is_file and not holds_pairs(files[0], Decoder(config.data.encoding, log.debug))

    if not isinstance(location, list) or (len(location) == 2 and any(map(is_one_side, location))):
        return [updated(config, {"data.test": location})]
    return [updated(config, {"data.test": own}) for own in location or [None]]
