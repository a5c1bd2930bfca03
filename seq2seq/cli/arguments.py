"""Converting a command line, or Python arguments, into the overrides that Hydra composes.

Most words are passed to Hydra as they were typed. Paths, the settings in `--config` and Python
values bypass Hydra's grammar, so that none of their characters has to be quoted.
"""

import argparse
import glob
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from seq2seq import migrations
from seq2seq.errors import ConfigError
from seq2seq.settings.checking import flatten, literal
from seq2seq.settings.schema import GROUPS, PATH_KEYS, Overrides, key_of
from seq2seq.settings.yaml_files import read_yaml
from seq2seq.storage import expanded

SWEEPER_PARAMS = "hydra.sweeper.params"
# The values of these keys are taken literally, and not parsed by Hydra.
_LITERAL_KEYS = (
    *PATH_KEYS,
    "data.columns",
    "hydra.run.dir",
    "hydra.sweep.dir",
    "hydra.sweep.subdir",
)
_LIST_KEYS = ("data.extra", "evaluate.references")
_INFO_TOPICS = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")
# An item of a comma-separated list: quoted, in brackets, or bare.
_ITEM = re.compile(
    r"""\s*("[^"]*"(?=\s*(?:,|$))|'[^']*'(?=\s*(?:,|$))|\[[^\]]*\](?=\s*(?:,|$))|"""
    r"""(?:\$\{[^}]*\}|[^,])+)"""
)


@dataclass
class Arguments:
    """A parsed command line."""

    overrides: Overrides
    typed: list[str]  # the keys that were given directly, and not in a file
    multirun: bool
    cfg: str | None  # which config to show
    package: str | None  # the part of it to show
    info: str | None  # the topic of Hydra's --info


class _Parser(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__(add_help=False, allow_abbrev=False)
        self.add_argument("words", nargs="*")
        self.add_argument("--config", type=expanded)
        self.add_argument("--config-dir", "-cd", type=expanded)
        self.add_argument("--multirun", "-m", action="store_true")
        self.add_argument("--cfg", "-c", nargs="?", const="job", choices=("job", "hydra", "all"))
        # Accepted and ignored, since the config that is shown is always resolved.
        self.add_argument("--resolve", action="store_true")
        self.add_argument("--package", "-p")
        self.add_argument("--info", "-i", nargs="?", const="all", choices=_INFO_TOPICS)

    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"In the command line, {message}. Write key=value, or see --help.")


def parse(
    words: Sequence[str], values: Mapping[str, Any] | None = None, takes_paths: bool = False
) -> Arguments:
    """Parse a command line.

    Args:
        words: The words after the command's name.
        values: Settings from Python, by dotted key. They win over `words`.
        takes_paths: Whether bare paths stand for `run`, as in `compare runs/a runs/b`.
    """
    options = _Parser().parse_intermixed_args(words)
    if options.config_dir and not os.path.isdir(options.config_dir):
        raise ConfigError(f"--config-dir {options.config_dir} is not a folder. Check the path.")
    as_words = [f"{key}={_as_word(value)}" for key, value in (values or {}).items()]
    overrides = Overrides(config_file=options.config, command=shlex.join([*words, *as_words]))
    overrides.config_dir = options.config_dir and options.config_dir.absolute()
    paths = []
    for word in options.words:
        if takes_paths and ("=" not in word or _exists(word)):
            paths.append(Path(word))
        else:
            _add_word(overrides, word, options.multirun)
    if paths:
        _add_value(overrides, "run", paths)
    for key, value in (values or {}).items():
        overrides.words = [word for word in overrides.words if key_of(word) != key]
        _add_value(overrides, key, value)
    typed = overrides.given
    if options.config:
        # The command line wins, and a group that it chooses replaces the file's section.
        added = [key_of(word) for word in overrides.words if word.startswith("+")]
        replaced = {*overrides.values, *added, *(key for key in typed if key in GROUPS)}
        for key, value in _read_config_file(options.config).items():
            if replaced.isdisjoint({key, key.split(".")[0]}):
                _add_value(overrides, key, value)
    return Arguments(overrides, typed, options.multirun, options.cfg, options.package, options.info)


def _as_word(value: Any) -> str:
    """Write a value from Python as it would be typed."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_as_word, value))}]"
    return "null" if value is None else str(literal(value))


def _read_config_file(path: Path) -> dict[str, Any]:
    """Return the settings of `--config` by dotted key. It may be the config.yaml of any run."""
    return migrations.config_file(flatten(read_yaml(path)))


def _add_word(overrides: Overrides, word: str, is_sweep: bool) -> None:
    name, equals, text = word.partition("=")
    key = name.lstrip("+")
    if not (key and equals):
        raise ConfigError(f"{word!r} is not a setting. Write key=value, or see --help.")
    if key in GROUPS:  # `+experiment=x` is a habit from other Hydra projects
        overrides.words.append(f"{key}={text}")
    elif key not in _LITERAL_KEYS:
        overrides.words.append(word)
    elif key == "data.columns":
        names = [literal(item.strip("'\"")) for item in _items(text.strip("[]"))]
        overrides.values[key] = None if text == "null" else names
    elif is_sweep and not _exists(text) and len(_items(text)) > 1:
        choices = [_for_omegaconf(key, _path(item)) for item in _items(text)]
        overrides.words.append(f"{key}={','.join(map(_quoted, choices))}")
    else:
        _add_value(overrides, key, _path(text))


def _add_value(overrides: Overrides, key: str, value: Any) -> None:
    if key.startswith(f"{SWEEPER_PARAMS}."):  # The remainder is one key, although it has dots.
        params = overrides.values.setdefault(SWEEPER_PARAMS, {})
        params[key.removeprefix(f"{SWEEPER_PARAMS}.")] = value
    elif key == "experiment" or ((key in GROUPS or "/" in key) and value is not None):
        overrides.words.insert(0, f"{key}={'null' if value is None else value}")
    else:
        overrides.values[key.lstrip("+")] = _for_omegaconf(key, value)


def _for_omegaconf(key: str, value: Any) -> Any:
    """Convert `value` for OmegaConf. `${...}` is interpolated, unless a file has that very name."""
    if key in _LIST_KEYS and isinstance(value, str | os.PathLike):
        value = [value]
    if isinstance(value, list | tuple):
        return [_for_omegaconf("", item) for item in value]
    if isinstance(value, str) and "${" in value and not _is_on_disk(value):
        return re.sub(r"(\\+)(?=\$\{)", r"\1\1", value)  # as in runs\${seed} on Windows
    return literal(value)


def _quoted(value: Any) -> str:
    """Quote a path or a list in Hydra's grammar, which is the only form that sweepers accept."""
    from hydra.core.override_parser.types import Quote, QuotedString

    if isinstance(value, list):
        return f"[{','.join(map(_quoted, value))}]"
    return "null" if value is None else QuotedString(value, Quote.double).with_quotes()


def _path(text: str) -> Any:
    """Read a path, `null`, or a list of paths."""
    if text == "null":
        return None
    if text and _exists(text):
        return text
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1]
    if text.startswith("[") and text.endswith("]"):
        return [_path(item) for item in _items(text[1:-1])]
    return text


def _items(text: str) -> list[str]:
    return [item.strip() for item in _ITEM.findall(text)]


def _exists(text: str) -> bool:
    return os.path.exists(expanded(text))


def _is_on_disk(text: str) -> bool:
    """Return whether an existing path starts with `text`, up to the end of its last `${...}`."""
    start = text[: text.rfind("}") + 1] or text
    return bool(glob.glob(glob.escape(str(expanded(start))) + "*"))
