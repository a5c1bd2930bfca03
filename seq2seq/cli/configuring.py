"""A command's settings: composed and checked for it, or only shown, as by `--cfg` and `--info`."""

from dataclasses import asdict, replace
from itertools import islice
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep
from omegaconf import DictConfig, OmegaConf

from seq2seq.cli.arguments import Arguments
from seq2seq.cli.commands import COMMANDS, check_used
from seq2seq.errors import ConfigError
from seq2seq.settings import composition
from seq2seq.settings.schema import Overrides, Request
from seq2seq.settings.yaml_files import as_yaml

_MOST_VALUES = 20  # of a swept key that are checked beforehand, since composing a config is slow


def request_for(command: str, arguments: Arguments) -> Request:
    """Return the settings that `arguments` give to `command`."""
    with composition.composing(arguments.overrides) as composed:
        request = composition.to_request(composed, arguments.overrides)
        check(command, arguments, composed, request)
    return request


def check(command: str, arguments: Arguments, composed: DictConfig, request: Request) -> None:
    """Refuse a setting that `command` would ignore. Call it within `composing`."""
    config = request.config
    formats = COMMANDS[command].formats
    if config.format not in formats:
        raise ConfigError(f"`{command}` has no format={config.format}. Use {' or '.join(formats)}.")
    for key in arguments.typed:
        if not composition.is_interpolated(key, composed):
            check_used(command, key, request)
    if COMMANDS[command].uses("data.train") and not config.data.train:
        _check_sample_is_meant(command, arguments.overrides, composed, request)


def _check_sample_is_meant(
    command: str, overrides: Overrides, composed: DictConfig, request: Request
) -> None:
    """A run's own config.yaml has `train: null`, but beside the name of its data set."""
    data = request.config.data
    written = {*overrides.given, *composition.keys_in_own_files(composed, overrides)}
    is_named = data.name != "sample" or "data.name" in written or "data=sample" in overrides.words
    if data.train is not None or ("data.train" in written and not is_named):
        raise ConfigError(
            "data.train is blank. Give it the path of your corpus, or choose a named data set, "
            "such as data=sample."
        )
    if not is_named and command != "evaluate":  # here `input` is a mistake, even in a file
        check_used(command, "input", request)


def variations(overrides: Overrides) -> list[Overrides]:
    """Return the first job of a sweep, and then that job with each other value of one key."""
    with composition.new_hydra(overrides) as hydra:
        parsed = OverridesParser.create(hydra.config_loader).parse_overrides(overrides.words)
        choices = [_choices(word, own) for word, own in zip(overrides.words, parsed, strict=True)]
    first = [own[0] for own in choices]
    others = [
        [*first[:n], other, *first[n + 1 :]] for n, own in enumerate(choices) for other in own[1:]
    ]
    return [replace(overrides, words=words) for words in [first, *others]]


def _choices(word: str, override: Any) -> list[str]:
    if not override.is_sweep_override():
        return [word]
    sweep: Any = override.value()
    if isinstance(sweep, IntervalSweep):
        assert sweep.start is not None and sweep.end is not None
        values = [type(sweep.start)((sweep.start + sweep.end) / 2)]  # int(interval(1, 8)) is whole
    else:
        values = list(islice(override.sweep_string_iterator(), _MOST_VALUES))
    if not values:
        raise ConfigError(f"{word} gives no values to sweep over.")
    return [f"{override.get_key_element()}={value}" for value in values]


def show(arguments: Arguments) -> None:
    """Print the settings, or how Hydra composes them. Of a sweep, show its first run."""
    overrides = variations(arguments.overrides)[0] if arguments.multirun else arguments.overrides
    with composition.composing(overrides) as composed:
        shown: Any = asdict(composition.to_request(composed, overrides).config)
        hydra_section = {"hydra": OmegaConf.to_container(composed.hydra)}
    if not arguments.cfg:
        with composition.new_hydra(overrides) as hydra:
            hydra.show_info(arguments.info, composition.PRIMARY, overrides.words)
        return
    shown = {"job": shown, "hydra": hydra_section, "all": hydra_section | shown}[arguments.cfg]
    for name in arguments.package.split(".") if arguments.package else []:
        if not (isinstance(shown, dict) and name in shown):
            raise ConfigError(f"--package {arguments.package} is not a part of the settings.")
        shown = shown[name]
    for word in arguments.overrides.words:
        if word not in overrides.words:
            print(f"# The first run of the sweep {word}")
    print(as_yaml(shown).removesuffix("...\n").rstrip())
