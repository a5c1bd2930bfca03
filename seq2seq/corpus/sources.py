"""From the `data` settings to the files of each split, read in the direction of training."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from seq2seq.corpus import downloads
from seq2seq.corpus.cleaning import Pair
from seq2seq.corpus.slippage import watched
from seq2seq.errors import ConfigError
from seq2seq.readers.files import digest
from seq2seq.readers.locating import Bitext, locate, locate_splits
from seq2seq.readers.reading import read_rows
from seq2seq.readers.rows import UNNAMED, Reading, Row
from seq2seq.settings.schema import Config, DataConfig
from seq2seq.text import languages


@dataclass
class Sources:
    corpora: list[list[Bitext]]  # data.train, then each of data.extra
    held_out: dict[str, list[Bitext]]  # dev and test, where they are given
    reading: Reading
    reverse: bool
    named: Sequence[list[Bitext]] = ()  # those of a named data set, which have their own layout

    @classmethod
    def find(cls, config: Config) -> "Sources":
        data, named = config.data, []
        reading = Reading(
            data.source, data.target, data.columns, data.encoding, config.clean.skip_malformed
        )
        if data.train is None:
            reading.source, reading.target = _order_asked(data)
            files = downloads.fetch(data.name)
            splits = {
                split: locate(paths if len(paths) == 2 else paths[0], Reading(*downloads.LANGUAGES))
                for split, paths in files.items()
            }
            named = list(splits.values())
        elif isinstance(data.train, str):
            splits = locate_splits(data.train, reading)
        else:
            splits = {"train": locate(data.train, reading)}
        train = splits.pop("train" if "train" in splits else next(iter(splits)))
        for split, location in (("dev", data.dev), ("test", data.test)):
            if location is not None:
                splits[split] = locate(location, reading, split)
        corpora = [train, *(locate(path, reading) for path in data.extra)]
        return cls(corpora, splits, reading, data.reverse, named)

    @property
    def languages(self) -> tuple[str, str]:
        """What the model translates from and to. A header may tell only once it has been read."""
        source, target = self.reading.source or UNNAMED[0], self.reading.target or UNNAMED[1]
        return (target, source) if self.reverse else (source, target)

    def rows(self, bitexts: list[Bitext]) -> Iterator[tuple[Bitext, Row]]:
        reading, swap = self.reading, self.reverse
        if bitexts in self.named:
            reading, swap = Reading(*downloads.LANGUAGES), self.languages != downloads.LANGUAGES
        for bitext, row in watched(read_rows(bitexts, reading), self.reading.note):
            yield (
                bitext,
                Row(row.line, row.target, row.source) if swap and not row.malformed else row,
            )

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


def _order_asked(data: DataConfig) -> tuple[str, str]:
    """A named data set's two languages, in the order of `data.source` and `data.target`."""
    asked, (first, second) = (data.source, data.target), downloads.LANGUAGES
    for offered in ((first, second), (second, first)):
        if all(not a or languages.canonical(a) == b for a, b in zip(asked, offered, strict=True)):
            return offered
    raise ConfigError(
        f"data={data.name} is English and French, not data.source={data.source} and "
        f"data.target={data.target}. Name your own corpus with data.train."
    )
