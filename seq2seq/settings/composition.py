"""Composing the configs with Hydra, and converting the result to typed settings."""

import difflib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.singleton import Singleton
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from seq2seq.errors import ConfigError
from seq2seq.settings.checking import flatten, literal, nearest_key, unknown_key, updated
from seq2seq.settings.schema import GROUPS, PATH_KEYS, Config, Overrides, Request
from seq2seq.settings.yaml_files import explain
from seq2seq.storage import expanded, shipped

# The name of the config that applies the user's values on top of `configs/config.yaml`.
PRIMARY = "seq2seq_values"
_DEFAULTS = flatten(Config())
# The setting that each of these groups chooses. Naming a group counts as giving that setting, even
# if the choice is the default, as in `tokenizer=subword`.
_CHOSEN_BY = {"data": "data.name", "tokenizer": "tokenizer.kind", "normalize": "normalize.form"}


def compose_request(overrides: Overrides) -> Request:
    """Compose the shipped configs with the user's `overrides`."""
    with composing(overrides) as composed:
        return to_request(composed, overrides)


@contextmanager
def composing(overrides: Overrides) -> Iterator[DictConfig]:
    """Set Hydra up for `overrides`, and yield the config with its `hydra` section."""
    with new_hydra(overrides):
        with _reading_files(overrides):
            composed = compose(PRIMARY, overrides.words, return_hydra_config=True)
        composed.hydra.job.num = composed.hydra.job.id = 0
        HydraConfig.instance().set_config(composed)  # for ${hydra:...}
        yield composed


def configured_sweep(overrides: Overrides) -> tuple[bool, list[str]]:
    """Return whether `hydra.mode` asks for a sweep, and `hydra.sweeper.params` as overrides."""
    with new_hydra(overrides) as hydra, _reading_files(overrides):
        composed = hydra.compose_config(
            PRIMARY, overrides.words, RunMode.MULTIRUN, validate_sweep_overrides=False
        )
        sweeper: Any = OmegaConf.to_container(composed.hydra.sweeper)
        words = [f"{key}={values}" for key, values in (sweeper.get("params") or {}).items()]
        return composed.hydra.mode == RunMode.MULTIRUN, words


@contextmanager
def _reading_files(overrides: Overrides) -> Iterator[None]:
    try:
        with as_config_errors():
            yield
    # For some faults in a file, Hydra and OmegaConf raise Python's own errors.
    except (OSError, ValueError, TypeError, AssertionError, RecursionError) as error:
        raise ConfigError(
            f"Cannot read the settings chosen from {overrides.config_dir or 'the configs'}: "
            f"{_first_lines(error)}. A config file holds `key: value` lines, in UTF-8."
        ) from error


@contextmanager
def new_hydra(overrides: Overrides) -> Iterator[Any]:
    """Yield a fresh Hydra whose config `PRIMARY` has the values of `overrides`.

    Any Hydra that the calling program had set up is restored afterwards.
    """
    before = dict(Singleton._instances)
    for kind in (GlobalHydra, HydraConfig):
        Singleton._instances.pop(kind, None)
    try:
        with as_config_errors(), initialize_config_dir(str(shipped("configs")), version_base="1.3"):
            primary = OmegaConf.create({"defaults": ["config", "_self_"]})
            if overrides.config_dir:
                primary.hydra = {"searchpath": [literal(f"file://{overrides.config_dir}")]}
            for key, value in overrides.values.items():
                OmegaConf.update(primary, key, value)
            ConfigStore.instance().store(PRIMARY, primary)
            yield GlobalHydra.instance().hydra
    finally:
        ConfigStore.instance().repo.pop(f"{PRIMARY}.yaml", None)
        for kind in (GlobalHydra, HydraConfig):
            Singleton._instances.pop(kind, None)
        Singleton._instances.update(before)


def to_request(
    composed: DictConfig, overrides: Overrides, folder_key: str | None = "hydra.run.dir"
) -> Request:
    """Turn the `composed` config into typed settings.

    Args:
        overrides: The overrides that it was composed with, which show what the user gave.
        folder_key: The key of Hydra's output folder, which is another way to set `run`.
    """
    with as_config_errors():
        values = flatten({key: _resolved(composed[key]) for key in composed if key != "hydra"})
        folder = OmegaConf.select(composed, folder_key) if folder_key else None
    for key in values.keys() - _DEFAULTS.keys():
        if is_interpolated(key, composed) or _is_label(key, overrides):
            del values[key]
    for key in values.keys() & PATH_KEYS:
        values[key] = _full_path(key, values[key])
    config = updated(Config(), values)
    if folder:
        if config.run not in (None, _full_path("run", folder)):
            raise ConfigError(
                f"run={config.run} and {folder_key}={folder} name different folders. Give one."
            )
        config.run = _full_path("run", folder)
    given = {_CHOSEN_BY.get(key, key) for key in overrides.given}
    given |= {key for key, value in flatten(config).items() if value != _DEFAULTS[key]}
    # A path is the user's choice even if it was written into `configs/config.yaml` as a default.
    given |= {key for key in PATH_KEYS if values.get(key)}
    known = frozenset(given & _DEFAULTS.keys())
    return Request(config, known, overrides.config_file, overrides.command, overrides.checksums)


def is_interpolated(key: str, composed: DictConfig) -> bool:
    """Return whether `${key}`, or a key within it, stands anywhere in the `composed` config."""
    pattern = rf"\$\{{\s*(\.*|hydra:runtime\.choices\.){re.escape(key)}\s*[.}}]"
    return bool(re.search(pattern, f"{composed} {HydraConfig.get()}"))


def keys_in_user_files(composed: DictConfig, overrides: Overrides) -> set[str]:
    """Return the keys that the user's experiment and group files set. Call it in `composing`."""
    sources = composed.hydra.runtime.config_sources
    folders = [s.path for s in sources if s.schema == "file" and s.provider != "main"]
    if not folders:
        return set()
    loader = GlobalHydra.instance().config_loader()
    keys: set[str] = set()
    for used in loader.compute_defaults_list(PRIMARY, overrides.words, RunMode.RUN).defaults:
        for file in (Path(folder, f"{used.config_path}.yaml") for folder in folders):
            if file.is_file():
                written = OmegaConf.to_container(OmegaConf.load(file))
                keys |= flatten(written, f"{used.package}." if used.package else "").keys()
    return keys


def _resolved(value: Any) -> Any:
    return OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value


def _is_label(key: str, overrides: Overrides) -> bool:
    """Return whether `key` was added with `+`, and is not a misspelling of one of our settings."""
    is_added = any(re.match(rf"\++{re.escape(key)}=", word) for word in overrides.words)
    is_in_section = any(known.startswith(key.split(".")[0] + ".") for known in _DEFAULTS)
    return is_added and not is_in_section and not nearest_key(key, _DEFAULTS)


def _full_path(key: str, value: Any) -> Any:
    """Expand the paths in `value`. Data paths become absolute, so that a run resumes anywhere."""
    if isinstance(value, list):
        return [_full_path(key, item) for item in value]
    if value is None:
        return None
    if not str(value).strip():  # for example, from a shell variable that is not set
        raise ConfigError(f"{key} is blank. Give it a path, or leave it out.")
    path = expanded(str(value))
    return str(path.absolute() if key.startswith(("data.", "tokenizer.", "train.")) else path)


@contextmanager
def as_config_errors() -> Iterator[None]:
    """Turn the errors of Hydra, OmegaConf and YAML into a `ConfigError` of one line."""
    try:
        yield
    except YAMLError as error:
        raise ConfigError(explain(error)) from error
    except (HydraException, OmegaConfBaseException) as error:
        if isinstance(error, MissingConfigException) and error.options:
            raise _unknown_choice(str(error.missing_cfg_file), list(error.options)) from error
        if unknown := re.match(r"Could not override '([^']+)'", str(error)):
            raise unknown_key(unknown[1], [*_DEFAULTS, *GROUPS]) from error
        subject = f" in {error.override!r}" if hasattr(error, "override") else ""
        reason = _first_lines(error).replace(f"'{PRIMARY}'", "the values given")
        hint = " To sweep over several values, add -m." if "Ambiguous value" in reason else ""
        raise ConfigError(f"Cannot read the settings{subject}: {reason}{hint}") from error


def _first_lines(error: Exception) -> str:
    lines = (str(error) or str(error.__cause__)).strip().split("\n")
    return " ".join(map(str.strip, lines[:2])).partition("See https")[0].strip()


def _unknown_choice(path: str, choices: list[str]) -> ConfigError:
    group, _, choice = path.rpartition("/") if path.startswith("hydra/") else path.partition("/")
    message = f"There is no {group}={choice}."
    if nearest := difflib.get_close_matches(choice, choices, 1):
        message += f" Did you mean {nearest[0]}?"
    message += f" The choices are {', '.join(choices)}."
    if group == "data":
        message += " For your own files, use data.train=."
    if group == "model":
        message += " For a trained model, use run=."
    return ConfigError(message)
