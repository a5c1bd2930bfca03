"""From what the user typed to Hydra overrides. Paths are quoted, so that they work as typed."""

import glob
import os
import re
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from seq2seq.errors import ConfigError
from seq2seq.settings.checking import escape_interpolations, flatten
from seq2seq.settings.schema import PATH_KEYS, Config
from seq2seq.settings.yaml_files import read_yaml
from seq2seq.storage import expanded

GROUPS = ("data", "tokenizer", "normalize", "model", "experiment")
_LIST_KEYS = ("data.extra", "evaluate.references")
_OPTIONS = {
    "--config": "config",
    "--config-dir": "config_dir",
    "-cd": "config_dir",
    "--cfg": "cfg",
    "-c": "cfg",
    "--package": "package",
    "-p": "package",
}
_INFO_TOPICS = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")
# Hydra's own names for `run`, and for the folder of each run of a sweep.
_HYDRA_PATH_KEYS = ("hydra.run.dir", "hydra.sweep.dir", "hydra.sweep.subdir")
# An item of a comma-separated list: quoted, in brackets, or bare.
_ITEM = re.compile(
    r"""\s*("[^"]*"(?=\s*(?:,|$))|'[^']*'(?=\s*(?:,|$))|\[[^\]]*\](?=\s*(?:,|$))|"""
    r"""(?:\$\{[^}]*\}|[^,])+)"""
)


@dataclass
class Arguments:
    """A parsed command line."""

    overrides: list[str] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)  # words that are not key=value
    multirun: bool = False
    config_file: Path | None = None
    config_dir: str | None = None
    show_config: str | None = None  # the value of --cfg
    package: str | None = None  # the part of it to show
    info: str | None = None  # the topic of --info


def parse(words: list[str], takes_paths: bool = False) -> Arguments:
    """Parse a command line.

    Args:
        words: The words after the command's name.
        takes_paths: Whether the command takes bare paths, as `compare runs/a runs/b` does.
    """
    arguments = Arguments(multirun="-m" in words or "--multirun" in words)
    options = {}
    remaining = deque(words)
    while remaining:
        word = remaining.popleft()
        key, equals, value = word.partition("=")
        if key in _OPTIONS:
            options[_OPTIONS[key]] = remaining.popleft() if remaining and not equals else value
        elif key in ("--info", "-i"):
            has_topic = not equals and remaining and remaining[0] in _INFO_TOPICS
            arguments.info = remaining.popleft() if has_topic else value or "all"
            if arguments.info not in _INFO_TOPICS:
                raise ConfigError(f"{word} is not valid: use one of {', '.join(_INFO_TOPICS)}.")
        elif word in ("-m", "--multirun", "--resolve"):  # what is shown is always resolved
            continue
        elif takes_paths and (not equals or _exists(word)) and not word.startswith("-"):
            arguments.paths.append(expanded(word))
        elif not equals or word.startswith("-"):
            raise ConfigError(f"{word!r} is not a setting. Write key=value, or see --help.")
        else:
            arguments.overrides.append(_override(key, value, arguments.multirun))
    if "config" in options:
        typed_keys = set(map(key_of, arguments.overrides))
        arguments.config_file = expanded(options["config"])
        from_file = _from_file(arguments.config_file, typed_keys)
        arguments.overrides = from_file + arguments.overrides
    if "config_dir" in options:
        arguments.config_dir = str(expanded(options["config_dir"]).absolute())
    if "cfg" in options:
        arguments.show_config = options["cfg"] or "job"
    arguments.package = options.get("package")
    return arguments


def key_of(override: str) -> str:
    """Return the key of a `key=value` override, without Hydra's `+` or `~`."""
    return override.partition("=")[0].lstrip("+~")


def is_interpolated(key: str, settings: Any) -> bool:
    """Return whether `${key}` stands anywhere in `settings`."""
    return bool(re.search(rf"\$\{{\s*\.*{re.escape(key)}\s*\}}", str(settings)))


def from_values(settings: Mapping[str, Any]) -> list[str]:
    """Return the overrides for `settings`: Python values, nested or with dotted keys."""
    return [
        f"{key}={value if key in GROUPS else _quoted(key, _as_list_if_needed(key, value))}"
        for key, value in flatten(settings).items()
    ]


def literal(value: Any) -> str:
    """Write `value` in Hydra's override grammar, so that Hydra reads it back unchanged."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(literal, value))}]"
    if isinstance(value, str | os.PathLike):
        return _in_quotes(escape_interpolations(os.fspath(value)))
    return "null" if value is None else str(value)


def _quoted(key: str, value: Any) -> str:
    """As `literal`, but `${...}` in a string is interpolated, unless a file is really named so."""
    if isinstance(value, list | tuple):
        return f"[{','.join(_quoted(key, item) for item in value)}]"
    if (
        isinstance(value, str)
        and "${" in value
        and key != "data.columns"
        and not _is_on_disk(value)
    ):
        return _in_quotes(re.sub(r"(\\+)(?=\$\{)", r"\1\1", value))  # as in runs\${seed} on Windows
    return literal(value)


def _is_on_disk(typed: str) -> bool:
    """Whether a name starts as `typed` does, up to the end of its last interpolation."""
    start = typed[: typed.rfind("}") + 1] or typed
    return bool(glob.glob(glob.escape(str(expanded(start))) + "*"))  # noqa: PTH207


def _in_quotes(text: str) -> str:
    from hydra.core.override_parser.types import Quote, QuotedString

    return QuotedString(text, Quote.double).with_quotes()


def _override(key: str, typed: str, is_sweep: bool) -> str:
    bare_key = key.lstrip("+")
    if bare_key in GROUPS:  # `+experiment=x` is a habit from other Hydra projects
        return f"{bare_key}={typed}"
    if bare_key == "data.columns":
        return f"{key}={literal(_parse_columns(typed))}"
    if bare_key not in (*PATH_KEYS, *_HYDRA_PATH_KEYS):
        return f"{key}={typed}"
    choices = _split_items(typed) if is_sweep and not _exists(typed) else [typed]
    values = [_as_list_if_needed(key, _parse_path(choice)) for choice in choices]
    return f"{key}={','.join(_quoted(key, value) for value in values)}"


def _from_file(path: Path, typed_keys: set[str]) -> list[str]:
    """A YAML file's settings, except those that the command line sets, singly or by group."""
    settings = flatten(read_yaml(path))
    variables = {
        key for key in settings.keys() - flatten(Config()) if is_interpolated(key, settings)
    }
    kept = {
        f"+{key}" if key in variables else key: value
        for key, value in settings.items()
        if key not in typed_keys and key.split(".")[0] not in typed_keys
    }
    return from_values(kept)


def _as_list_if_needed(key: str, value: Any) -> Any:
    return [value] if key in _LIST_KEYS and isinstance(value, str | os.PathLike) else value


def _parse_path(typed: str) -> Any:
    """A path, None, or a list of paths."""
    if typed in ("null", ""):
        return None
    if _exists(typed):
        return typed
    if len(typed) > 1 and typed[0] == typed[-1] and typed[0] in "'\"":
        return typed[1:-1]
    if typed.startswith("[") and typed.endswith("]"):
        return [_parse_path(item) for item in _split_items(typed[1:-1])]
    return typed


def _parse_columns(typed: str) -> list[str] | None:
    if typed == "null":
        return None
    return [item.strip("'\"") for item in _split_items(typed.strip("[]"))]


def _split_items(text: str) -> list[str]:
    return [item.strip() for item in _ITEM.findall(text)]


def _exists(typed: str) -> bool:
    return os.path.exists(expanded(typed))  # noqa: PTH110 - pathlib's raises on a very long name
