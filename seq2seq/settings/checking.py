"""Changing typed settings by dotted key. OmegaConf checks the types, and the schema the ranges."""

import difflib
import os
import re
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import fields, is_dataclass, make_dataclass
from functools import cache, reduce
from typing import Any, NamedTuple, TypeVar

from seq2seq.errors import ConfigError

Settings = TypeVar("Settings")

_NEAR = 0.75  # how alike two names must be for one to be offered in place of the other


class Rule(NamedTuple):
    """The values that a setting may take."""

    description: str  # completes "it must be ..."
    accepts: Callable[[Any], bool]


def flatten(settings: Any, prefix: str = "") -> dict[str, Any]:
    """Return nested dataclasses or mappings as one mapping with dotted keys."""
    flat = {}
    items = vars(settings) if is_dataclass(settings) else settings
    for key, value in items.items():
        is_section = is_dataclass(value) and not isinstance(value, os.PathLike)
        if is_section or isinstance(value, Mapping):
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def updated(settings: Settings, changes: Mapping[str, Any], prefix: str = "") -> Settings:
    """Return a copy of `settings` with new values, each checked for its type and range.

    Args:
        settings: A `Config`, or one of its sections.
        changes: The new values, by dotted key.
        prefix: What stands before the keys in an error message, such as `search.`.
    """
    current = flatten(settings)
    result = deepcopy(settings)
    for key, value in changes.items():
        if key not in current:
            raise unknown_key(prefix + key, [prefix + name for name in current])
        if type(value) is type(current[key]) and value == current[key]:
            continue
        *path, name = key.split(".")
        section = reduce(getattr, path, result)
        setattr(section, name, _checked_value(type(section), name, value, prefix + key))
    return result


def _checked_value(section: Any, name: str, value: Any, key: str) -> Any:
    """Convert `value` to the type of the field `name` in `section`, and check its range."""
    # Imported here so that `--help` starts quickly.
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    (field,) = (field for field in fields(section) if field.name == name)
    kind: Any = field.type
    try:
        typed = OmegaConf.structured(_holder(kind))
        typed.value = literal(value)
        converted = typed.value
        if OmegaConf.is_config(converted):
            converted = OmegaConf.to_object(converted)
    except OmegaConfBaseException as error:
        type_name = getattr(kind, "__name__", str(kind).removesuffix(" | None"))
        raise ConfigError(f"{key}={value!r} is not of type {type_name}.") from error
    rule = field.metadata.get("rule")
    if rule and converted is not None and not rule.accepts(converted):
        raise ConfigError(f"{key}={value} is not valid: it must be {rule.description}.")
    return converted


@cache
def _holder(kind: Any) -> Any:
    """A dataclass with one field of that type. OmegaConf builds it far faster than a section."""
    return make_dataclass("Holder", [("value", kind)])


def literal(value: Any) -> Any:
    """Put `value` in a form that OmegaConf accepts, and in which it interpolates nothing."""
    if isinstance(value, list | tuple):
        return [literal(item) for item in value]
    if value is None or type(value) in (bool, int, float):
        return value
    # NumPy's numbers become text too, which OmegaConf converts to the setting's type.
    text = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def unknown_key(key: str, known: list[str]) -> ConfigError:
    """Return the error for a `key` that does not exist, with any of `known` that is near it."""
    if inside := next((name for name in known if name.startswith(f"{key}.")), None):
        return ConfigError(f"{key} is a section. Give settings in it, such as {inside}, or none.")
    if key.startswith("experiment."):
        return ConfigError(
            f"There is no setting {key}. An experiment file must start with the line "
            "`# @package _global_`, and be saved as UTF-8 without a byte-order mark."
        )
    if nearest := nearest_key(key, known):
        return ConfigError(f"There is no setting {key}. Did you mean {nearest}?")
    return ConfigError(f"There is no setting {key}. `seq2seq COMMAND --help` lists the settings.")


def nearest_key(key: str, known: Iterable[str]) -> str | None:
    """Return the one of `known` that `key` is a misspelling of, or has in the wrong section."""
    name = key.rpartition(".")[2]

    def likeness(candidate: str) -> tuple[float, float]:
        own_name = candidate.rpartition(".")[2]
        of_names = difflib.SequenceMatcher(None, name, own_name).ratio()
        if name in own_name.split("_") or key.replace(".", "_") == candidate.replace(".", "_"):
            of_names = max(of_names, _NEAR)  # `epochs` for max_epochs, `train_lr` for train.lr
        return of_names, difflib.SequenceMatcher(None, key, candidate).ratio()

    def is_near(candidate: str) -> bool:
        """A name that is only similar counts within a section that is similar too."""
        of_names, of_keys = likeness(candidate)
        return of_names == 1 or (of_names >= _NEAR and ("." not in key or of_keys >= _NEAR))

    near = filter(is_near, known)
    return max(near, key=lambda candidate: sum(likeness(candidate)), default=None)
