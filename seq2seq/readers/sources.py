"""Finding the files of each split from the `data` settings, in the direction of training."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from seq2seq import storage
from seq2seq.corpus.cleaning import Row
from seq2seq.corpus.inputs import Corpus, PairFile
from seq2seq.errors import ConfigError, DataError
from seq2seq.readers.files import File, digest, single_file
from seq2seq.readers.identification import CommonWords, Text
from seq2seq.readers.inventory import Inventory, Location
from seq2seq.readers.reading import read_side
from seq2seq.readers.rows import RANGE, Bitext
from seq2seq.readers.sides import POSITION
from seq2seq.readers.tables import SAMPLE_ROWS
from seq2seq.readers.wanted import Wanted
from seq2seq.readers.word_lists import dictionary_rows
from seq2seq.settings.schema import Config, DataConfig
from seq2seq.text import languages
from seq2seq.text.directions import Direction
from seq2seq.text.languages import UNNAMED
from seq2seq.text.vocabulary import Vocabulary


class ModelInUse(NamedTuple):
    """The model that the data is for. Its vocabulary shows which side is its source."""

    vocabulary: Vocabulary
    word_counts: Mapping[str, int]  # counts of its source language's case-folded words, if known
    # True if the model's run read its files from right to left, and data.reverse is not given now.
    may_be_reversed: bool = False


class Sources:
    """The files that a command's settings name, each with its role, languages and columns.

    The columns of every bitext here are in the direction of the model, after `data.reverse`.
    """

    def __init__(
        self, config: Config, model: ModelInUse | None = None, all_codes: Sequence[str] = ()
    ) -> None:
        """Start with no files. `config` says how to read them, for the `model` if there is one.

        If the files are for one of several directions, `all_codes` has the languages of them all.
        """
        data = with_languages_of(model.vocabulary, config.data) if model else config.data
        wanted = Wanted([data.source, data.target], data.columns, data.check_languages)
        wanted.all_codes = all_codes
        self.inventory = Inventory(wanted, data.encoding)
        # The bitexts of data.train, of each corpus in data.extra, and of any dictionary.
        self.corpora: list[list[Bitext]] = []
        self.dictionary: list[Bitext] = []
        self.held_out: dict[str, list[Bitext]] = {}  # dev and test, where they are given
        self.texts: list[tuple[str, File]] = []  # the role and file of each text in one language
        self.passed_over: Counter[str] = Counter()  # what is not a pair, by kind
        self.config = config
        self.model = model
        self._verified: dict[Path, str] = {}  # checksums that are known already
        self._source_side, self._target_side = (1, 0) if data.reverse else (0, 1)
        if model:
            self._learn_from(model)

    @classmethod
    def find(
        cls, config: Config, model: ModelInUse | None = None, all_codes: Sequence[str] = ()
    ) -> "Sources":
        """Return all the files that `config` trains and tests on, in its one direction.

        An entry of `data.extra` is None if that corpus is only for other directions.
        """
        data = config.data
        sources = cls(config, model, all_codes)
        sources.add_corpus(["train", "dev", "test"])
        sources.corpora += [
            sources.bitexts_at(path, "train") if path else [] for path in data.extra
        ]
        if data.dictionary is not None:
            sources.inventory.wanted.is_term_list = True
            sources.dictionary = sources.bitexts_at(data.dictionary, "train")
            sources.corpora.append(sources.dictionary)
        if data.monolingual:
            sources.add_text("monolingual", data.monolingual)
        if config.evaluate.references and "test" not in sources.held_out:
            raise ConfigError(
                "evaluate.references are further references for a test set, and this one is to be "
                "held out of the training pairs. Name theirs with data.test."
            )
        for path in config.evaluate.references:
            sources.add_text("reference", path)
        return sources

    def add_corpus(self, splits: list[str]) -> None:
        """Add the `splits` of the corpus. `data.dev` and `data.test` replace its dev and test."""
        data = self.config.data
        given = {"dev": data.dev, "test": data.test}
        from_corpus = [split for split in splits if given.get(split) is None]
        found: dict[str, list[Bitext]] = {}
        if from_corpus:
            found = (
                self._named_data_set(from_corpus)
                if data.train is None
                else self._user_corpus(from_corpus)
            )
        if "train" in found:
            self.corpora.append(found.pop("train"))
        for split in splits:
            if given.get(split) is not None:
                self.held_out[split] = self.bitexts_at(given[split], split)
            elif found.get(split):
                self.held_out[split] = found[split]

    def bitexts_at(self, location: Location, split: str | None) -> list[Bitext]:
        """Return the bitexts at `location`. If it has named splits, only `split` is read."""
        return self._directed(self.inventory.find(location, split))

    def add_text(self, role: str, path: str) -> None:
        """Add the file at `path` in that `role`. It must hold only text in the target language."""
        file = single_file(path)
        if file.is_pipe:
            raise DataError(f"{file} is a pipe, which cannot be read twice. Name a file.")
        lines = islice(read_side(path, self.inventory.decoder), SAMPLE_ROWS)
        self.inventory.check_side(file, list(lines), self._target_side)
        self.texts.append((role, file))

    def read_reference(self, path: str, test_name: str, count: int | None) -> list[str]:
        """Read the reference at `path` for the test set `test_name`, of `count` sentences."""
        lines = list(read_side(path, self.inventory.decoder))
        if not any(lines):
            raise DataError(f"{path} is empty. Give a reference for each sentence, one on a line.")
        if RANGE in lines:
            raise DataError(
                f"{path}, line {lines.index(RANGE) + 1} is {RANGE}, so the line before it holds "
                "two verses. Join them in the translations and in every reference."
            )
        if count not in (None, len(lines)):
            raise DataError(
                f"{path} has {len(lines)} lines and {test_name} has {count}. "
                "A reference needs one line for each sentence."
            )
        self.inventory.check_side(File(Path(path)), lines[:SAMPLE_ROWS], self._target_side)
        return lines

    @property
    def languages(self) -> Direction:
        """The source and target languages of the model."""
        codes = self.inventory.wanted.codes
        source, target = (
            codes[side] or UNNAMED[side] for side in (self._source_side, self._target_side)
        )
        return Direction(source, target)

    def corpus(self) -> Corpus:
        """Return these files as a `Corpus`, which is the input of the core."""
        data = self.config.data
        return Corpus(
            languages=self.languages,
            train=[[self._pair_file(bitext, True) for bitext in corpus] for corpus in self.corpora],
            has_dictionary=bool(self.dictionary),
            held_out={
                split: [self._pair_file(bitext, False) for bitext in bitexts]
                for split, bitexts in self.held_out.items()
            },
            read_references=self.further_references,
            read_monolingual=partial(read_side, data.monolingual, self.inventory.decoder)
            if data.monolingual
            else None,
            files=self.files,
            inventory=self.listing(),
            is_private=any(storage.is_private(Path(file["file"])) for file in self.files),
            is_sample=data.train is None and data.name == "sample",
            passed_over=self.passed_over,
            reading_warnings=self.inventory.warnings,
        )

    def _pair_file(self, bitext: Bitext, is_training: bool) -> PairFile:
        def read() -> Iterator[Row]:
            rows = bitext.rows(self.passed_over, self.config.clean.skip_malformed and is_training)
            is_dictionary = any(bitext is entry for entry in self.dictionary)
            return dictionary_rows(rows) if is_dictionary else rows

        return PairFile(str(bitext), str(bitext.table.files[0]), read)

    def further_references(self, count: int) -> list[list[str]]:
        """Read the further references of the test set, which has `count` pairs."""
        files = [file for role, file in self.texts if role == "reference"]
        return [
            self.read_reference(str(file), str(self.held_out["test"][0]), count) for file in files
        ]

    @cached_property
    def files(self) -> list[dict[str, str]]:
        """Each file's role, name and checksum: enough to tell whether the data has changed."""
        found = [(role, file) for role, bitext in self.by_role() for file in bitext.table.files]
        found += self.texts
        paths = {file.path for _, file in found}
        digests = {path: self._verified.get(path) or digest(path) for path in paths}
        return [
            {"role": role, "file": str(f), "member": f.member or "", "sha256": digests[f.path]}
            for role, f in found
        ]

    def listing(self) -> list[dict[str, Any]]:
        """Return what was decided about each file, and why, as plain data."""
        read: list[dict[str, Any]] = [
            {
                "role": "train" if role.startswith("corpus") else role,
                "name": str(bitext),
                "languages": list(self.languages),
                "columns": [index + 1 for index in bitext.columns],
                "evidence": bitext.evidence,
            }
            for role, bitext in self.by_role()
        ]
        target = [self.languages[1]]
        read += [
            {"role": role, "name": str(file), "languages": target} for role, file in self.texts
        ]
        unread = self.inventory.unread_files().items()
        return read + [{"role": "not read", "name": name, "reason": why} for name, why in unread]

    def by_role(self) -> Iterator[tuple[str, Bitext]]:
        """Yield each bitext with its role."""
        roles = {
            "dictionary" if corpus is self.dictionary else f"corpus {number}": corpus
            for number, corpus in enumerate(self.corpora, 1)
        }
        roles |= self.held_out
        return ((role, bitext) for role, bitexts in roles.items() for bitext in bitexts)

    def _user_corpus(self, wanted: list[str]) -> dict[str, list[Bitext]]:
        """Find the `wanted` splits in `data.train`, without the files that other settings name."""
        data = self.config.data
        others = [data.dev, data.test, data.monolingual, data.dictionary, *data.extra]
        splits = self.inventory.splits(data.train, [*others, *self.config.evaluate.references])
        found = {
            split: self._directed(self.inventory.take(data.train, splits, split, split == "train"))
            for split in wanted
        }
        self.inventory.mark_unread(splits)
        return found

    def _named_data_set(self, wanted: list[str]) -> dict[str, list[Bitext]]:
        """Fetch the data set `data.name`, and return its `wanted` splits in the right direction."""
        data = self.config.data
        if data.name == "sample":
            offered = ["en", "fr"]
            asked = _order_asked(data, offered)
            files = {"train": [storage.shipped("data") / "sample.tsv"]}
        else:
            # Imported here so that commands which download nothing start quickly.
            from seq2seq.readers import downloads

            offered = downloads.DATA_SETS[data.name].languages
            asked = _order_asked(data, offered)
            files = downloads.fetch(data.name)
            self._verified = downloads.checksums(data.name, files)
        # The content of these files is known, so their languages need no check.
        inventory = Inventory(Wanted(list(offered), checks_languages=False))
        found = {
            split: inventory.find(paths if len(paths) == 2 else paths[0])
            for split, paths in files.items()
            if split in wanted
        }
        self.inventory.wanted.codes = list(asked)
        step = 1 if asked == offered else -1
        self.inventory.wanted.common_words = inventory.wanted.common_words[::step]
        self.inventory.wanted.word_counts = inventory.wanted.word_counts[::step]
        if list(self.languages) == offered:
            return found
        return {split: [bitext.reversed() for bitext in group] for split, group in found.items()}

    def _directed(self, bitexts: list[Bitext]) -> list[Bitext]:
        """Apply `data.reverse` to the `bitexts`, or ask for it if their direction is unknown."""
        for bitext in bitexts:
            is_undecided = bitext.evidence == POSITION and len(bitext.table.files) == 1
            if is_undecided and self.model and self.model.may_be_reversed:
                raise DataError(
                    f"Nothing in {bitext} shows its direction, and this model's own data was read "
                    f"from right to left. Set data.reverse=true if its {self.languages[0]} text "
                    "is on the right, and data.reverse=false if it is on the left."
                )
        return [bitext.reversed() for bitext in bitexts] if self.config.data.reverse else bitexts

    def _learn_from(self, model: ModelInUse) -> None:
        """Take the common words of the source language from the `model`."""
        vocabulary = model.vocabulary
        wanted = self.inventory.wanted
        sides = [s for s in (0, 1) if languages.matches(wanted.codes[s] or "", vocabulary.source)]
        counts = model.word_counts or _source_only_words(vocabulary)
        if len(sides) == 1:
            wanted.common_words[sides[0]] = CommonWords.of(counts, of_model=True)
        elif vocabulary.source in UNNAMED:
            wanted.common_words[self._source_side] = CommonWords.of(counts)


def with_languages_of(vocabulary: Vocabulary, data: DataConfig) -> DataConfig:
    """Return `data` with its unset languages taken from a model's `vocabulary`.

    It is returned unchanged if a language that it does set is not one of the model's.
    """
    forward = (vocabulary.source, vocabulary.target)
    for source, target in (forward[::-1], forward) if data.reverse else (forward, forward[::-1]):
        sides = ((data.source, source), (data.target, target))
        if all(not given or languages.matches(given, code) for given, code in sides):
            return replace(data, source=data.source or source, target=data.target or target)
    return data


def _source_only_words(vocabulary: Vocabulary) -> Counter[str]:
    """Count the words in the tokens that occur only on the source side.

    This stands in for the word counts of a language without spaces, for which a model has none.
    """
    lang = vocabulary.lang
    counts: Counter[str] = Counter()
    for token, index in lang.word2int.items():
        if index >= vocabulary.n_outputs and lang.word2count[token]:
            counts.update(dict.fromkeys(Text([token]).counts, lang.word2count[token]))
    return counts


def _order_asked(data: DataConfig, offered: list[str]) -> list[str]:
    """Return the `offered` languages of a data set, in the order that `data` asks for."""
    asked = (data.source, data.target)
    for order in (offered, offered[::-1]):
        if all(not a or languages.canonical(a) == b for a, b in zip(asked, order, strict=True)):
            return order
    raise ConfigError(
        f"data={data.name} is {offered[0]} and {offered[1]}, not data.source={data.source} and "
        f"data.target={data.target}. Name your own corpus with data.train."
    )
