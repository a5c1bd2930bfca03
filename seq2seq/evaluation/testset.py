"""What translations are scored against."""

import hashlib
import json
import logging
from dataclasses import dataclass, replace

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
    name: str
    sources: list[str] | None
    references: list[list[str]]  # one list of sentences for each reference
    target: str | None = None  # the language
    synthetic: bool = False

    @classmethod
    def of_pairs(cls, name: str, pairs: list[Pair], target: str, synthetic: bool) -> "TestSet":
        sources, references = map(list, zip(*pairs, strict=True))
        return cls(name, sources, [references], target, synthetic)

    @classmethod
    def of_run(cls, run: Run, split: str = "test") -> "TestSet":
        report, pairs = (
            storage.read_json(run.data / store.REPORT),
            store.read_split(run.data, split),
        )
        return cls.of_pairs(str(run.data / split), pairs, report["target"], report["synthetic"])

    @classmethod
    def of_settings(cls, config: Config) -> "TestSet":
        """`data.test`, or the test set of a named data set."""
        data = config.data
        if data.test is None:
            sources = Sources.find(config)
            if "test" not in sources.held_out:
                raise ConfigError(
                    "That data set has no test set of its own. Name one with data.test."
                )
        else:
            reading = Reading(data.source, data.target, data.columns, data.encoding)
            sources = Sources(
                [], {"test": locate(data.test, reading, "test")}, reading, data.reverse
            )
        pairs = sources.whole("test")
        for note in sources.reading.notes:
            log.warning(note)
        return cls.of_pairs(str(sources.held_out["test"][0][0]), pairs, sources.languages[1], False)

    def with_references(self, paths: list[str], encoding: str | None) -> "TestSet":
        references = list(self.references)
        for path in paths:
            references.append(list(read_lines(path, encoding)))
            if len(references[-1]) != len(references[0]):
                raise DataError(
                    f"{path} has {len(references[-1])} lines and {self.name} has "
                    f"{len(references[0])}. A reference needs one line for each sentence."
                )
        return replace(self, references=references)

    @property
    def fingerprint(self) -> str:
        """Equal for equal text: only then do two scores compare."""
        return hashlib.sha256(json.dumps([self.sources, self.references]).encode()).hexdigest()[:16]
