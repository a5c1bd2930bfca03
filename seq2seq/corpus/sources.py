"""From the `data` settings to the files of each split, read in the direction of training."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from seq2seq.corpus import downloads
from seq2seq.corpus.cleaning import Pair
from seq2seq.corpus.slippage import watched
from seq2seq.errors import ConfigError, DataError
from seq2seq.readers.files import File, digest
from seq2seq.readers.locating import Bitext, locate, locate_splits, single_file
from seq2seq.readers.reading import read_rows
from seq2seq.readers.rows import UNNAMED, Reading, Row
from seq2seq.settings.schema import Config, DataConfig
from seq2seq.text import languages


@dataclass
class Sources:
    """The files of a corpus, and how to read them."""

    corpora: list[list[Bitext]]  # data.train, then each of data.extra
    held_out: dict[str, list[Bitext]]  # dev and test, where they are given
    reading: Reading
    reverse: bool
    named: Sequence[list[Bitext]] = ()  # those of a named data set, which have their own layout
    verified: dict[Path, str] = field(default_factory=dict)  # checksums that are known already
    named_languages: tuple[str, str] = UNNAMED  # in the order of that layout
    monolingual: File | None = None

    @classmethod
    def find(cls, config: Config) -> "Sources":
        """Locate the files that the `data` settings of `config` name."""
        data = config.data
        named = []
        verified = {}
        offered = downloads.languages_of(data.name)
        reading = Reading(
            data.source, data.target, data.columns, data.encoding, config.clean.skip_malformed
        )
        if data.train is None:
            reading.source, reading.target = _order_asked(data, offered)
            files = downloads.fetch(data.name)
            splits = {
                split: locate(paths if len(paths) == 2 else paths[0], Reading(*offered))
                for split, paths in files.items()
            }
            named = list(splits.values())
            verified = downloads.checksums(data.name, files)
        elif isinstance(data.train, str):
            splits = locate_splits(data.train, reading)
        else:
            splits = {"train": locate(data.train, reading)}
        train = splits.pop("train" if "train" in splits else next(iter(splits)))
        for split, location in (("dev", data.dev), ("test", data.test)):
            if location is not None:
                splits[split] = locate(location, reading, split)
        corpora = [train, *(locate(path, reading) for path in data.extra)]
        monolingual = single_file(data.monolingual) if data.monolingual else None
        if monolingual and monolingual.is_pipe:
            raise DataError(f"{monolingual} is a pipe, which cannot be read twice. Name a file.")
        return cls(corpora, splits, reading, data.reverse, named, verified, offered, monolingual)

    @property
    def languages(self) -> tuple[str, str]:
        """What the model translates from and to. A header may tell only once it has been read."""
        source = self.reading.source or UNNAMED[0]
        target = self.reading.target or UNNAMED[1]
        return (target, source) if self.reverse else (source, target)

    def rows(self, bitexts: list[Bitext]) -> Iterator[tuple[Bitext, Row]]:
        """Yield the rows of `bitexts`, with the side to translate from first."""
        reading = self.reading
        swap = self.reverse
        if bitexts in self.named:
            reading = Reading(*self.named_languages)
            swap = self.languages != self.named_languages
        for bitext, row in watched(read_rows(bitexts, reading), self.reading.note):
            if swap and not row.malformed:
                row = Row(row.line, row.target, row.source)
            yield bitext, row

    def whole(self, split: str) -> list[Pair]:
        """Return every pair of the given dev or test `split`, uncleaned."""
        strict = replace(self, reading=replace(self.reading, skip_malformed=False))
        return [(row.source, row.target) for _, row in strict.rows(self.held_out[split])]

    @cached_property
    def files(self) -> list[dict[str, str]]:
        """Each file's role, name and checksum: enough to tell whether the data has changed."""
        roles = {f"corpus {n}": corpus for n, corpus in enumerate(self.corpora, 1)} | self.held_out
        found = [(role, file) for role, group in roles.items() for pair in group for file in pair]
        if self.monolingual:
            found.append(("monolingual", self.monolingual))
        paths = {file.path for _, file in found}
        digests = {path: self.verified.get(path) or digest(path) for path in paths}
        return [
            {"role": role, "file": str(f), "member": f.member or "", "sha256": digests[f.path]}
            for role, f in found
        ]


def _order_asked(data: DataConfig, own: tuple[str, str]) -> tuple[str, str]:
    """A named data set's two languages, in the order of `data.source` and `data.target`."""
    asked = (data.source, data.target)
    for offered in (own, own[::-1]):
        if all(not a or languages.canonical(a) == b for a, b in zip(asked, offered, strict=True)):
            return offered
    raise ConfigError(
        f"data={data.name} is {own[0]} and {own[1]}, not data.source={data.source} and "
        f"data.target={data.target}. Name your own corpus with data.train."
    )
