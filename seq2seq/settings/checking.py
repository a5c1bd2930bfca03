"""Changing typed settings by dotted key, with a check of each value's type and range."""

import difflib
import os
import re
from collections.abc import Callable, Iterable, Mapping
from copy import copy, deepcopy
from dataclasses import fields, is_dataclass, make_dataclass
from functools import cache, reduce
from types import UnionType
from typing import Any, NamedTuple, TypeVar, get_args, get_origin

from seq2seq.errors import ConfigError

Settings = TypeVar("Settings")

_MIN_SIMILARITY = 0.75  # for one name to be suggested in place of another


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
        prefix: The text to put before a key in an error message, such as `search.`.
    """
    current = flatten(settings)
    result = deepcopy(settings)
    for key, value in changes.items():
        if key not in current:
            raise unknown_key(prefix + key, [prefix + name for name in current])
        *path, name = key.split(".")
        section = reduce(getattr, path, result)
        setattr(section, name, _checked_value(type(section), name, value, prefix + key))
    return result


def _checked_value(section: Any, name: str, value: Any, key: str) -> Any:
    """Convert `value` to the type of the field `name` in `section`, and check its range."""
    (field,) = (field for field in fields(section) if field.name == name)
    converted = copy(value) if _has_type(value, field.type) else _convert(value, field.type, key)
    rule = field.metadata.get("rule")
    if rule and converted is not None and not rule.accepts(converted):
        raise ConfigError(f"{key}={value} is not valid: it must be {rule.description}.")
    return converted


def _has_type(value: Any, kind: Any) -> bool:
    """Return whether `value` plainly needs no conversion, which is true of nearly all settings."""
    if isinstance(value, list):
        return not value and get_origin(kind) is list
    types = get_args(kind) if isinstance(kind, UnionType) else (kind,)
    return type(value) in types or (kind is Any and value is None)


def _convert(value: Any, kind: Any, key: str) -> Any:
    """Convert `value` to the type `kind`, by OmegaConf's rules."""
    # Imported here so that `--help` starts quickly.
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    try:
        typed = OmegaConf.structured(_holder(kind))
        typed.value = literal(value)
        converted = typed.value
        if OmegaConf.is_config(converted):
            converted = OmegaConf.to_object(converted)
    except OmegaConfBaseException as error:
        is_union = isinstance(kind, UnionType)
        type_name = str(kind).removesuffix(" | None") if is_union else kind.__name__
        raise ConfigError(f"{key}={value!r} is not of type {type_name}.") from error
    return converted


@cache
def _holder(kind: Any) -> Any:
    """Return a dataclass with one field of type `kind`. It is quicker to check than a section."""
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
    """Return the error for a `key` that does not exist. It suggests any similar `known` key."""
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
    """Return the `known` key that `key` misspells or puts in the wrong section, or None."""
    name = key.rpartition(".")[2]

    def similarity(candidate: str) -> tuple[float, float]:
        candidate_name = candidate.rpartition(".")[2]
        name_score = difflib.SequenceMatcher(None, name, candidate_name).ratio()
        if name in candidate_name.split("_") or key.replace(".", "_") == candidate.replace(
            ".", "_"
        ):
            # This suggests max_epochs for `epochs`, and train.lr for `train_lr`.
            name_score = max(name_score, _MIN_SIMILARITY)
        return name_score, difflib.SequenceMatcher(None, key, candidate).ratio()

    def is_near(candidate: str) -> bool:
        """An equal name is always near. A similar name is near only in a similar section."""
        name_score, key_score = similarity(candidate)
        return name_score == 1 or (
            name_score >= _MIN_SIMILARITY and ("." not in key or key_score >= _MIN_SIMILARITY)
        )

    near = filter(is_near, known)
    return max(near, key=lambda candidate: sum(similarity(candidate)), default=None)
