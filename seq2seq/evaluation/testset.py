"""What translations are scored against."""

import hashlib
import json
import logging
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from seq2seq import storage
from seq2seq.corpus import store
from seq2seq.corpus.cleaning import Pair
from seq2seq.corpus.sources import Sources
from seq2seq.errors import ConfigError, DataError
from seq2seq.readers.locating import locate
from seq2seq.readers.reading import read_lines
from seq2seq.readers.rows import Reading
from seq2seq.runs import Run
from seq2seq.settings.schema import Config

log = logging.getLogger(__name__)


@dataclass
class TestSet:
    """Source sentences, if they are known, and one or more reference translations of them."""

    name: str
    sources: list[str] | None
    references: list[list[str]]  # one list of sentences for each reference
    target: str | None = None  # the language
    synthetic: bool = False
    files: tuple[Path, ...] = ()  # those of the corpus that it was taken from

    @classmethod
    def of_run(cls, run: Run, split: str = "test") -> "TestSet":
        """Return the `split` that is stored in `run`: "test" or "dev"."""
        report = storage.read_json(run.data / store.REPORT)
        sources, references = _sides(store.read_split(run.data, split))
        name = str(run.data / split)
        return cls(name, sources, [references], report["target"], report["synthetic"])

    @classmethod
    def of_pairs(cls, name: str, pairs: list[Pair]) -> "TestSet":
        """Return the `pairs` as a test set called `name`."""
        sources, references = _sides(pairs)
        return cls(name, sources, [references])

    @classmethod
    def of_settings(cls, config: Config) -> "TestSet":
        """Return `data.test` of `config`, or else the test set of its corpus."""
        data = config.data
        if data.test is None:
            corpus = Sources.find(config)
            if "test" not in corpus.held_out:
                raise ConfigError(
                    "That data set has no test set of its own. Name one with data.test."
                )
        else:
            reading = Reading(data.source, data.target, data.columns, data.encoding)
            corpus = Sources(
                [], {"test": locate(data.test, reading, "test")}, reading, data.reverse
            )
        sources, references = _sides(corpus.whole("test"))
        for note in corpus.reading.notes:
            log.warning(note)
        _, target = corpus.languages
        bitexts = chain(*corpus.corpora, *corpus.held_out.values())
        files = tuple(file.path for bitext in bitexts for file in bitext)
        return cls(str(corpus.held_out["test"][0][0]), sources, [references], target, files=files)

    @classmethod
    def of_references(cls, paths: list[str], encoding: str | None) -> "TestSet":
        """Return a test set without sources, from the files at `paths` in that `encoding`."""
        first, *others = paths
        references = list(read_lines(first, encoding, side="reference"))
        if not references:
            raise DataError(f"{first} is empty. Give a reference for each sentence, one on a line.")
        return cls(first, None, [references]).with_references(others, encoding)

    def with_references(self, paths: list[str], encoding: str | None) -> "TestSet":
        """Return a copy with further references, from the files at `paths` in that `encoding`."""
        references = list(self.references)
        for path in paths:
            lines = list(read_lines(path, encoding, side="reference"))
            if len(lines) != len(references[0]):
                raise DataError(
                    f"{path} has {len(lines)} lines and {self.name} has {len(references[0])}. "
                    "A reference needs one line for each sentence."
                )
            references.append(lines)
        return replace(self, references=references)

    @property
    def fingerprint(self) -> str:
        """A hash of the text. Two scores are comparable only if their fingerprints are equal."""
        return hashlib.sha256(json.dumps([self.sources, self.references]).encode()).hexdigest()[:16]


def _sides(pairs: list[Pair]) -> tuple[list[str], list[str]]:
    return [source for source, _ in pairs], [target for _, target in pairs]
