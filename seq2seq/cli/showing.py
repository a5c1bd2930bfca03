"""Hydra's ways to look at the settings without running anything: `--cfg` and `--info`."""

from dataclasses import asdict
from typing import Any

from hydra.core.global_hydra import GlobalHydra
from omegaconf import OmegaConf

from seq2seq.errors import ConfigError
from seq2seq.settings import composition
from seq2seq.settings.overrides import Arguments
from seq2seq.settings.sweeps import first_job
from seq2seq.settings.yaml_files import as_yaml


def print_config(arguments: Arguments) -> None:
    """Print the settings that `arguments` compose. Of a sweep, print those of its first run."""
    if arguments.show_config not in ("job", "hydra", "all"):
        raise ConfigError(f"--cfg {arguments.show_config} is not valid: use job, hydra or all.")
    overrides = _one_job(arguments)
    shown: Any = {}
    if arguments.show_config != "job":
        with composition.composing(overrides, arguments.config_dir) as composed:
            shown["hydra"] = OmegaConf.to_container(composed.hydra)
    if arguments.show_config != "hydra":
        shown |= asdict(composition.compose_request(overrides, arguments.config_dir).config)
    for name in arguments.package.split(".") if arguments.package else []:
        if not (isinstance(shown, dict) and name in shown):
            raise ConfigError(f"--package {arguments.package} is not a part of the settings.")
        shown = shown[name]
    for swept, first in zip(arguments.overrides, overrides, strict=True):
        if swept != first:
            print(f"# The first run of the sweep {swept}")
    print(as_yaml(shown).removesuffix("...\n").rstrip())


def print_info(arguments: Arguments) -> None:
    """Have Hydra say how it composes `arguments`."""
    overrides = _one_job(arguments)
    with composition.composing(overrides, arguments.config_dir):
        hydra = GlobalHydra.instance().hydra
        assert hydra is not None and arguments.info is not None
        everything = [*composition.search_path(arguments.config_dir), *overrides]
        hydra.show_info(arguments.info, "config", everything)


def _one_job(arguments: Arguments) -> list[str]:
    return first_job(arguments.overrides) if arguments.multirun else arguments.overrides
