"""Reading and writing settings as YAML."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from seq2seq.errors import ConfigError


class _Loader(yaml.SafeLoader):
    """A YAML loader that reads `3e-3` as a number and rejects a repeated key, as Hydra does."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in keys[:index]:
                problem = f"found duplicate key {key.value}"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[\d.]+[eE][-+]?\d+$"), None)


def read_yaml(path: Path) -> dict[str, Any]:
    """Read the nested settings in the file at `path`, without checking them."""
    try:
        with path.open("rb") as file:
            settings = yaml.load(file, _Loader)
        json.dumps(settings, default=str)  # fails if an alias stands inside its own anchor
    except yaml.YAMLError as error:
        raise ConfigError(explain(error)) from error
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise ConfigError(f"Cannot read the settings in {path}: {error}.") from error
    if not isinstance(settings, dict):
        raise ConfigError(f"{path} holds no settings. Write them as `key: value` lines.")
    return settings


def explain(error: yaml.YAMLError) -> str:
    """Say in one line what is wrong with a YAML file, and where."""
    if isinstance(error, yaml.MarkedYAMLError) and (mark := error.problem_mark):
        start = error.context_mark
        within = f", {error.context} from line {start.line + 1}" if start else ""
        return (
            f"{mark.name}, line {mark.line + 1} is not valid YAML: {error.problem}{within}. "
            "Correct it there."
        )
    return f"Cannot read the settings: {' '.join(str(error).split())}. Save the file as UTF-8 text."


def as_yaml(settings: dict[str, Any]) -> str:
    """Return nested `settings` as YAML, with the keys in their given order."""
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
