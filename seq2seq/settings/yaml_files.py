"""Settings as YAML."""

import re
from pathlib import Path
from typing import Any

import yaml

from seq2seq.errors import ConfigError


class _Loader(yaml.SafeLoader):
    """Reads `3e-3` as a number, as Hydra does."""


_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[\d.]+[eE][-+]?\d+$"), None)


def read_yaml(path: Path) -> dict[str, Any]:
    """Read the nested settings in the file at `path`, without checking them."""
    try:
        settings = yaml.load(path.read_bytes(), _Loader)
    except (OSError, yaml.YAMLError) as error:
        raise ConfigError(f"Cannot read the settings in {path}: {error}") from error
    if not isinstance(settings, dict):
        raise ConfigError(f"{path} holds no settings. Write them as `key: value` lines.")
    return settings


def as_yaml(settings: dict[str, Any]) -> str:
    """Write nested `settings` as YAML, in their own order."""
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
