"""Hydra composes the configs, and the result becomes typed settings, once."""

import difflib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.singleton import Singleton
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from seq2seq.errors import ConfigError
from seq2seq.settings.checking import flatten, unknown_key, updated
from seq2seq.settings.overrides import GROUPS, key_of, literal
from seq2seq.settings.schema import PATH_KEYS, Config, Request
from seq2seq.storage import expanded, shipped

CONFIGS = shipped("configs")
_DEFAULTS = flatten(Config())


def compose_request(overrides: list[str], config_dir: str | None = None) -> Request:
    """Compose the shipped configs with `overrides`, looking for groups in `config_dir` too."""
    check_keys(overrides, config_dir)
    with _isolated_hydra(), as_config_errors():
        return to_request(compose("config", [*search_path(config_dir), *overrides]), overrides)


def to_request(composed: DictConfig, overrides: list[str]) -> Request:
    """Turn Hydra's `composed` config into typed settings. `overrides` tell which were given."""
    with as_config_errors():
        raw: Any = OmegaConf.to_container(composed, resolve=True)
    values = flatten(raw)
    for key in values.keys() & PATH_KEYS:
        values[key] = _full_path(key, values[key])
    config = updated(Config(), values)
    typed = set(map(key_of, overrides))
    given = {
        key
        for key, value in flatten(config).items()
        if value != _DEFAULTS[key] or key in typed or _set_by_group(key, typed)
    }
    return Request(config, frozenset(given))


def _set_by_group(key: str, typed: set[str]) -> bool:
    """`tokenizer=subword` is a choice, although it changes no default."""
    return key in ("data.name", "tokenizer.kind", "normalize.form") and key.split(".")[0] in typed


def _full_path(key: str, value: Any) -> Any:
    """Data paths are stored in full, so that a run resumes from any folder."""
    if isinstance(value, list):
        return [_full_path(key, item) for item in value]
    if value is None:
        return None
    path = expanded(str(value))
    return str(path.absolute() if key.startswith(("data.", "tokenizer.", "train.")) else path)


def search_path(config_dir: str | None) -> list[str]:
    """Return the overrides that make Hydra look in `config_dir` too."""
    return [f"hydra.searchpath=[{literal(f'file://{config_dir}')}]"] if config_dir else []


def check_keys(overrides: list[str], config_dir: str | None) -> None:
    """Refuse `overrides` that name an unknown key, or a group's unknown choice."""
    for text in overrides:
        key = key_of(text)
        if key in GROUPS:
            for choice in text.partition("=")[2].split(","):
                _check_choice(key, choice, config_dir)
        elif key not in _DEFAULTS and not key.startswith(("hydra.", "hydra/")):
            raise unknown_key(key, [*_DEFAULTS, *GROUPS])


def _check_choice(group: str, choice: str, config_dir: str | None) -> None:
    folders = [CONFIGS, *([Path(config_dir)] if config_dir else [])]
    known = sorted({file.stem for folder in folders for file in (folder / group).glob("*.yaml")})
    is_sweep = "(" in choice or ")" in choice  # choice(a,b) or glob(*)
    if choice not in known and not is_sweep and (group, choice) != ("experiment", "null"):
        message = f"There is no {group}={choice}."
        if nearest := difflib.get_close_matches(choice, known, 1):
            message += f" Did you mean {nearest[0]}?"
        message += f" The choices are {', '.join(known)}."
        if group == "data":
            message += " For your own files, use data.train=."
        raise ConfigError(message)


@contextmanager
def as_config_errors() -> Iterator[None]:
    """Report the errors of Hydra and OmegaConf in one line, as our own."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        subject = f" in {error.override!r}" if hasattr(error, "override") else ""
        reason = " ".join(str(error).strip().split("\n")[:2]).partition("See https")[0].strip()
        hint = " To sweep over several values, add -m." if "Ambiguous value" in reason else ""
        raise ConfigError(f"Cannot read the settings{subject}: {reason}{hint}") from error


@contextmanager
def _isolated_hydra() -> Iterator[None]:
    """Use a new Hydra instance, and then restore the caller's, if there is one."""
    before = dict(Singleton._instances)
    Singleton._instances.pop(GlobalHydra, None)
    try:
        with initialize_config_dir(str(CONFIGS), version_base="1.3"):
            yield
    finally:
        Singleton._instances.pop(GlobalHydra, None)
        Singleton._instances.update(before)
