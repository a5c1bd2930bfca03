"""From what the user typed to Hydra overrides. Paths are quoted, so they work as typed."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from seq2seq.config import PATH_KEYS, flatten
from seq2seq.errors import ConfigError
from seq2seq.runs import read_yaml
from seq2seq.storage import expanded

GROUPS = ("data", "tokenizer", "normalize", "model", "experiment")
_LISTS = ("data.extra", "evaluate.references")
_OPTIONS = {"--config": "config", "--config-dir": "config_dir", "-cd": "config_dir", "--cfg": "cfg"}
_ITEM = re.compile(
    r"""\s*("[^"]*"(?=\s*(?:,|$))|'[^']*'(?=\s*(?:,|$))|\[[^\]]*\](?=\s*(?:,|$))|[^,]+)"""
)


@dataclass
class Arguments:
    overrides: list[str] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)  # words that are not key=value
    multirun: bool = False
    config_dir: str | None = None
    show_config: bool = False


def parse(words: list[str], takes_paths: bool = False) -> Arguments:
    arguments, options, rest = Arguments(), {}, iter(words)
    arguments.multirun = bool({"-m", "--multirun"} & set(words))
    for word in rest:
        key, equals, value = word.partition("=")
        if key in _OPTIONS:
            options[_OPTIONS[key]] = value if equals else next(rest, "")
        elif word in ("-m", "--multirun"):
            continue
        elif takes_paths and (not equals or _exists(word)) and not word.startswith("-"):
            arguments.paths.append(expanded(word))
        elif not equals or word.startswith("-"):
            raise ConfigError(f"{word!r} is not a setting. Write key=value, or see --help.")
        else:
            arguments.overrides.append(override(key, value, arguments.multirun))
    if "config" in options:
        stored = _from_file(expanded(options["config"]), set(map(key_of, arguments.overrides)))
        arguments.overrides[:0] = stored
    if "config_dir" in options:
        arguments.config_dir = str(expanded(options["config_dir"]).absolute())
    arguments.show_config = "cfg" in options
    return arguments


def key_of(text: str) -> str:
    return text.partition("=")[0].lstrip("+~")


def override(key: str, typed: str, sweep: bool = False) -> str:
    if key.lstrip("+") in GROUPS:  # `+experiment=x` is a habit from other Hydra projects
        key = key.lstrip("+")
    if key.lstrip("+") == "data.columns":
        return f"{key}={literal(_columns(typed))}"
    if key.lstrip("+") not in PATH_KEYS:
        return f"{key}={typed}"
    choices = _items(typed) if sweep and not _exists(typed) else [typed]
    return f"{key}={','.join(literal(_listed(key, _path(choice))) for choice in choices)}"


def from_values(settings: Mapping[str, Any]) -> list[str]:
    """Overrides for Python values, nested or with dotted keys."""
    return [
        f"{key}={value if key in GROUPS else literal(_listed(key, value))}"
        for key, value in flatten(settings).items()
    ]


def _from_file(path: Path, typed: set[str]) -> list[str]:
    """A YAML file's settings, less those that the command line sets, singly or by group."""
    stored = flatten(read_yaml(path))
    return from_values({k: v for k, v in stored.items() if not {k, k.split(".")[0]} & typed})


def _listed(key: str, value: Any) -> Any:
    return [value] if key in _LISTS and isinstance(value, str | os.PathLike) else value


def _path(typed: str) -> Any:
    """A path, None, or a list of paths."""
    if typed in ("null", ""):
        return None
    if _exists(typed):
        return typed
    if len(typed) > 1 and typed[0] == typed[-1] and typed[0] in "'\"":
        return typed[1:-1]
    return list(map(_path, _items(typed[1:-1]))) if typed[0] + typed[-1] == "[]" else typed


def _columns(typed: str) -> list[str] | None:
    return None if typed == "null" else [item.strip("'\"") for item in _items(typed.strip("[]"))]


def _items(text: str) -> list[str]:
    return [item.strip() for item in _ITEM.findall(text)]


def _exists(typed: str) -> bool:
    return os.path.exists(expanded(typed))  # noqa: PTH110 - pathlib's may raise


def literal(value: Any) -> str:
    """`value` in Hydra's grammar, such that it comes out unchanged."""
    from hydra.core.override_parser.types import Quote, QuotedString

    if isinstance(value, list | tuple):
        return f"[{','.join(map(literal, value))}]"
    if isinstance(value, str | os.PathLike):
        plain = re.sub(r"(\\*)\$\{", r"\1\1\\${", os.fspath(value))  # `${` is no interpolation
        return QuotedString(plain, Quote.double).with_quotes()
    return "null" if value is None else str(value)
