"""Finding the files of each direction that the settings ask for.

Each direction is read as a run of that direction alone would read it. This module decides which
directions there are, and which of the named files apply to each.
"""

import logging
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any

from seq2seq import storage
from seq2seq.errors import ConfigError, DataError, NotParallelError
from seq2seq.readers import names
from seq2seq.readers.files import files_at
from seq2seq.readers.sides import STATED
from seq2seq.readers.sources import ModelInUse, Sources
from seq2seq.settings.schema import Config, DataConfig
from seq2seq.text import languages
from seq2seq.text.directions import Direction

log = logging.getLogger(__name__)

MAX_DIRECTIONS = 200
# Returns what is known of the model that is fine-tuned, for the settings of one direction.
ModelLookup = Callable[[DataConfig], ModelInUse | None]


def find_sources(config: Config, model_for: ModelLookup = lambda data: None) -> list[Sources]:
    """Return the files that `config` trains and tests on, for each of its directions."""
    data = config.data
    sides = [_codes(data.source), _codes(data.target)]
    if sides[0][1:] or sides[1][1:]:
        found = _find_listed(config, sides, model_for)
    else:
        data = replace(data, source=sides[0][0], target=sides[1][0])
        config = replace(config, data=data)
        if data.two_way:
            config = _with_own_monolingual_text(config, list(filter(None, sides[0] + sides[1])))
        found = [Sources.find(config, model_for(data))]
    if data.two_way:
        found += _reverses(found, data)
    if len(found) > 1:
        _check_together(found, data)
    return found


def _codes(setting: Any) -> list[Any]:
    """Return the codes in `data.source` or `data.target`. An unset one gives `[None]`."""
    codes = setting if isinstance(setting, list) else [setting]
    for number, code in enumerate(codes):
        if any(languages.same(code, earlier) for earlier in codes[:number]):
            raise ConfigError(f"[{','.join(codes)}] has {code} twice. List each language once.")
    return codes


def _find_listed(config: Config, sides: list[list[Any]], model_for: ModelLookup) -> list[Sources]:
    """Return the files for each pair of a listed source and target language that has any."""
    if [None] in sides:
        raise ConfigError(
            "With a list of languages, give both sides, as in data.source=es data.target=[hch,nah]."
        )
    if len(sides[0]) * len(sides[1]) > MAX_DIRECTIONS:
        raise ConfigError(
            f"The lists of languages make over {MAX_DIRECTIONS} directions. Cut them."
        )
    all_codes = list(dict.fromkeys(sides[0] + sides[1]))
    all_codes += _unlisted_codes(config.data.train, all_codes)
    found: dict[Direction, Sources] = {}
    missing: dict[Direction, NotParallelError] = {}
    for source, target in product(*sides):
        if languages.same(source, target):
            continue
        of_pair = replace(config, data=replace(config.data, source=source, target=target))
        model = model_for(of_pair.data)
        of_pair = _with_own_monolingual_text(_with_own_files(of_pair, model, all_codes), all_codes)
        try:
            found[Direction(source, target)] = Sources.find(of_pair, model, all_codes)
        except NotParallelError as error:
            missing[Direction(source, target)] = error
    for direction, reason in missing.items():
        if not all(any(other[side] == direction[side] for other in found) for side in (0, 1)):
            raise DataError(f"There are no pairs for {direction}. {reason}") from reason
        log.warning(f"{direction} is not trained, since it has no pairs. {reason}")
    return list(found.values())


def _unlisted_codes(location: Any, codes: list[str]) -> list[str]:
    """Return the other languages that the folder at `location` pairs with one of `codes`.

    For example, `train.bzd` beside `train.es` is the other side of a pair that is not trained.
    """
    files = files_at(storage.expanded(location)) if isinstance(location, str) else []
    parts = [names.stem(str(file)).rpartition(".") for file in files]
    listed = {code.lower() for code in codes}
    stems = {stem for stem, _, suffix in parts if suffix in listed}
    suffixes = {suffix for stem, _, suffix in parts if stem in stems and languages.is_tag(suffix)}
    return sorted(suffixes - listed)


def _with_own_files(config: Config, model: ModelInUse | None, all_codes: list[str]) -> Config:
    """Return `config` without the dev set, test set and further corpora of other directions."""

    def own(location: Any, split: str) -> Any:
        if location is None:
            return None
        try:
            Sources(config, model, all_codes).bitexts_at(location, split)
        except NotParallelError:  # `_check_together` reports a file that is of no direction
            return None
        return location

    data = config.data
    data = replace(
        data,
        dev=own(data.dev, "dev"),
        test=own(data.test, "test"),
        dictionary=own(data.dictionary, "train"),
        extra=[own(location, "train") for location in data.extra],
    )
    return replace(config, data=data)


def _with_own_monolingual_text(config: Config, all_codes: list[str]) -> Config:
    """Keep the file of `data.monolingual` that is named for the language that `config` writes."""
    data = config.data
    if data.monolingual is None:
        return config
    target = data.languages[1] or ""
    files = [
        str(file)
        for file in files_at(storage.expanded(data.monolingual))
        if languages.matches(names.last_language(file.name, all_codes) or "?", target)
    ]
    if len(files) > 1:
        raise DataError(f"{' and '.join(files)} are all monolingual {target} text. Join them.")
    return replace(config, data=replace(data, monolingual=next(iter(files), None)))


def _reverses(found: list[Sources], data: DataConfig) -> list[Sources]:
    """Return the same files as are `found` for each direction, read the other way round."""
    directions = [sources.languages for sources in found]
    all_codes = [code for direction in directions for code in direction]
    reverses = []
    for sources, direction in zip(found, directions, strict=True):
        if languages.same(*direction):
            raise ConfigError(
                f"data.two_way needs two languages, and both sides are {direction.source}. Give "
                "each side a name, as in data.source=plain data.target=formal."
            )
        if direction.reversed() in directions:
            continue
        config = sources.config
        backwards = replace(config.data, reverse=not data.reverse, monolingual=data.monolingual)
        config = _with_own_monolingual_text(replace(config, data=backwards), all_codes)
        # The same model is used to tell the sides apart, so that they are the same two sides.
        reverses.append(Sources.find(config, sources.model, sources.inventory.wanted.all_codes))
    return reverses


def _check_together(found: list[Sources], data: DataConfig) -> None:
    """Check that each named file is read for some direction, and in only one way."""
    if found[0].config.evaluate.references:
        raise ConfigError(
            "evaluate.references are for one direction. Train without them, and then give them to "
            "`seq2seq evaluate` with data.source and data.target."
        )
    used = [sources.config.data for sources in found]
    for key in ("dev", "test", "dictionary"):
        if getattr(data, key) and not any(getattr(part, key) for part in used):
            raise _unused_error(f"data.{key}", getattr(data, key))
    for number, location in enumerate(data.extra):
        if not any(part.extra[number] for part in used):
            raise _unused_error("data.extra", location)
    if data.monolingual and not any(part.monolingual for part in used):
        raise DataError(
            f"With several directions, the name of data.monolingual={data.monolingual} must end in "
            f"the code of a target language, as in news.{found[0].languages.target}. For several "
            "languages, name a folder of such files. Give data.source and data.target too."
        )
    _check_languages_are_shown(found)
    # A file that one direction reads is no cause for a warning in another.
    read = {str(file) for s in found for _, bitext in s.by_role() for file in bitext.table.files}
    for sources in found:
        unread = sources.inventory.unread
        for name in [name for name in unread if read.issuperset(name.split(" and "))]:
            del unread[name]


def _unused_error(key: str, location: Any) -> DataError:
    return DataError(
        f"{key}={location} has no pairs in any of the directions to train. Check the path, and "
        "that the languages are in the files' names or in a header."
    )


def _check_languages_are_shown(found: list[Sources]) -> None:
    """Refuse a table whose columns were taken for different languages in different directions."""
    language_of: dict[tuple[str, int], str] = {}
    for sources in found:
        for _, bitext in sources.by_role():
            if bitext.evidence == STATED:
                continue
            for column, code in zip(bitext.columns, sources.languages, strict=True):
                other = language_of.setdefault((str(bitext.table), column), code)
                if other != code:
                    raise DataError(
                        f"Nothing in {bitext.table} shows whether its side {column + 1} is {other} "
                        f"or {code}. Put the languages in its name, as in "
                        f"{sources.languages.name}.tsv, or in a header, and leave out data.columns."
                    )
