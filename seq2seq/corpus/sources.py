"""From the `data` settings to the files of each split, read in the direction of training."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from seq2seq.config import Config, DataConfig
from seq2seq.corpus import downloads
from seq2seq.corpus.cleaning import Pair
from seq2seq.corpus.files import File, digest
from seq2seq.corpus.locating import Bitext, locate, locate_splits
from seq2seq.corpus.reading import read_rows
from seq2seq.corpus.rows import Reading, Row
from seq2seq.errors import ConfigError
from seq2seq.text import languages

UNNAMED = ("src", "tgt")


@dataclass
class Sources:
    corpora: list[list[Bitext]]  # data.train, then each of data.extra
    held_out: dict[str, list[Bitext]]  # dev and test, where they are given
    reading: Reading
    reverse: bool

    @classmethod
    def find(cls, config: Config) -> "Sources":
        data = config.data
        reading = Reading(
            data.source, data.target, data.columns, data.encoding, config.clean.skip_malformed
        )
        reverse = data.reverse
        if data.train is None:
            reverse ^= _is_backwards(data)
            reading.source, reading.target = downloads.LANGUAGES
            named = downloads.fetch(data.name)
            splits = {split: [tuple(map(File, paths))] for split, paths in named.items()}
        elif isinstance(data.train, str):
            splits = locate_splits(data.train, reading)
        else:
            splits = {"train": locate(data.train, reading)}
        train = splits.pop("train" if "train" in splits else next(iter(splits)))
        for split, location in (("dev", data.dev), ("test", data.test)):
            if location is not None:
                splits[split] = locate(location, reading, split)
        return cls(
            [train, *(locate(path, reading) for path in data.extra)], splits, reading, reverse
        )

    @property
    def languages(self) -> tuple[str, str]:
        """What the model translates from and to. A header may tell only once it has been read."""
        source, target = self.reading.source or UNNAMED[0], self.reading.target or UNNAMED[1]
        return (target, source) if self.reverse else (source, target)

    def rows(self, bitexts: list[Bitext]) -> Iterator[tuple[Bitext, Row]]:
        for bitext, row in read_rows(bitexts, self.reading):
            swap = self.reverse and not row.malformed
            yield bitext, Row(row.line, row.target, row.source) if swap else row

    def whole(self, split: str) -> list[Pair]:
        """A given dev or test set: every row, untouched."""
        strict = replace(self, reading=replace(self.reading, skip_malformed=False))
        return [(row.source, row.target) for _, row in strict.rows(self.held_out[split])]

    def files(self) -> list[dict[str, str]]:
        """Each file's role, name and checksum: enough to tell whether the data has changed."""
        roles = {f"corpus {n}": corpus for n, corpus in enumerate(self.corpora, 1)} | self.held_out
        found = [(role, file) for role, group in roles.items() for pair in group for file in pair]
        digests = {path: digest(path) for path in {file.path for _, file in found}}
        return [
            {"role": role, "file": str(f), "member": f.member or "", "sha256": digests[f.path]}
            for role, f in found
        ]


def _is_backwards(data: DataConfig) -> bool:
    """Whether the languages asked of a named data set are its own two, the other way round."""
    asked = (data.source, data.target)
    for backwards, offered in ((False, downloads.LANGUAGES), (True, downloads.LANGUAGES[::-1])):
        if all(not a or languages.canonical(a) == b for a, b in zip(asked, offered, strict=True)):
            return backwards
    raise ConfigError(
        f"data={data.name} is English and French, not data.source={data.source} and "
        f"data.target={data.target}. Name your own corpus with data.train."
    )
