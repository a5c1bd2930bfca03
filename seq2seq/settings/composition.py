"""Hydra composes the configs, and the result becomes typed settings, once."""

import difflib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.singleton import Singleton
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from seq2seq.errors import ConfigError
from seq2seq.settings.checking import flatten, nearest_key, unknown_key, updated
from seq2seq.settings.overrides import GROUPS, is_interpolated, key_of, literal
from seq2seq.settings.schema import PATH_KEYS, Config, Request
from seq2seq.storage import expanded, shipped

CONFIGS = shipped("configs")
_DEFAULTS = flatten(Config())


def compose_request(overrides: list[str], config_dir: str | None = None) -> Request:
    """Compose the shipped configs with `overrides`, looking for groups in `config_dir` too."""
    with composing(overrides, config_dir) as composed:
        request = to_request(composed, overrides)
        request.config.run = run_folder(request.config.run, composed, "hydra.run.dir")
    return request


@contextmanager
def composing(overrides: list[str], config_dir: str | None) -> Iterator[DictConfig]:
    """Yield Hydra's config for `overrides` and `config_dir`, with its `hydra` section."""
    with _isolated_hydra(), as_config_errors():
        _check_keys(overrides, config_dir)
        composed = compose(
            "config", [*search_path(config_dir), *overrides], return_hydra_config=True
        )
        composed.hydra.job.num = composed.hydra.job.id = 0
        HydraConfig.instance().set_config(composed)  # for ${hydra:...}
        yield composed


def run_folder(run: Any, composed: DictConfig, key: str) -> Any:
    """Return `run`, or the folder that Hydra's own `key` names in the `composed` config."""
    folder = OmegaConf.select(composed, key)
    if not folder:
        return run
    if run and run != _full_path("run", folder):
        raise ConfigError(f"run={run} and {key}={folder} name different folders. Give one of them.")
    return _full_path("run", folder)


def to_request(composed: DictConfig, overrides: list[str]) -> Request:
    """Turn Hydra's `composed` config into typed settings. `overrides` tell which were given."""
    own = [key for key in composed if key != "hydra"]
    with as_config_errors():
        values = flatten({key: _resolved(composed[key]) for key in own})
    unresolved = OmegaConf.to_container(composed)
    for key in values.keys() - _DEFAULTS.keys():
        if is_interpolated(key, unresolved) or _is_own_label(key, overrides):
            del values[key]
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


def _resolved(value: Any) -> Any:
    return OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value


def _is_own_label(key: str, overrides: list[str]) -> bool:
    """Whether `key` was added with `+`, and is not an attempt at one of our settings."""
    is_added = any(text.startswith("+") and key_of(text) == key for text in overrides)
    is_in_section = any(known.startswith(key.split(".")[0] + ".") for known in _DEFAULTS)
    return is_added and not is_in_section and not nearest_key(key, _DEFAULTS)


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


def _check_keys(overrides: list[str], config_dir: str | None) -> None:
    """Refuse `overrides` that change an unknown key, or name a group's unknown choice."""
    groups = [text for text in overrides if key_of(text) in GROUPS]
    for text in groups:
        _check_choice(key_of(text), text.partition("=")[2], config_dir)
    added = {key_of(text) for text in overrides if text.startswith("+")}
    for key in map(key_of, overrides):
        if key in (*_DEFAULTS, *GROUPS, *added) or key.startswith(("hydra.", "hydra/")):
            continue
        # A user's own experiment may define it, for its interpolations.
        defined: Any = OmegaConf.to_container(
            compose("config", [*search_path(config_dir), *groups])
        )
        if key not in flatten(defined):
            raise unknown_key(key, [*_DEFAULTS, *GROUPS])


def _check_choice(group: str, choice: str, config_dir: str | None) -> None:
    folders = [CONFIGS, *([Path(config_dir)] if config_dir else [])]
    known = sorted({file.stem for folder in folders for file in (folder / group).glob("*.yaml")})
    is_sweep = any(mark in choice for mark in ",(")  # Hydra says that this needs -m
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
    for kind in (GlobalHydra, HydraConfig):
        Singleton._instances.pop(kind, None)
    try:
        with initialize_config_dir(str(CONFIGS), version_base="1.3"):
            yield
    finally:
        for kind in (GlobalHydra, HydraConfig):
            Singleton._instances.pop(kind, None)
        Singleton._instances.update(before)
