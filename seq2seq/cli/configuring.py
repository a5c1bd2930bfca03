"""Composing and checking a command's settings, and showing them for `--cfg` and `--info`."""

from dataclasses import asdict, replace
from typing import Any

from omegaconf import DictConfig, OmegaConf

from seq2seq import runs, storage
from seq2seq.cli.arguments import SWEEPER_PARAMS, Arguments, parse
from seq2seq.cli.commands import COMMANDS
from seq2seq.errors import ConfigError
from seq2seq.settings import composition
from seq2seq.settings.checking import flatten, literal
from seq2seq.settings.schema import GROUPS, Overrides, Request, key_of
from seq2seq.settings.yaml_files import as_yaml


def request_for(command: str, arguments: Arguments) -> Request:
    """Return the settings that `arguments` give to `command`."""
    arguments = with_config_file_applied(command, arguments)
    with composition.composing(arguments.overrides) as composed:
        request = composition.to_request(composed, arguments.overrides)
        check(command, arguments, composed, request)
    return request


def with_configured_sweep(arguments: Arguments, words: list[str]) -> Arguments:
    """Return the `arguments` of `train`, extended by any sweep that its config files define.

    `words` is the command line that they were parsed from. `hydra.mode: MULTIRUN` is equivalent to
    `-m`. The sweeper's `params` are turned into command-line words, so that they get the same
    checks. A key that the user typed is not swept.
    """
    is_multirun, params = composition.configured_sweep(arguments.overrides)
    if not (is_multirun or arguments.multirun):
        return arguments
    swept = [word for word in params if key_of(word) not in arguments.typed]
    sweep = parse(["-m", *swept, *words])
    if params:  # Clear them, or the sweeper would add them a second time.
        sweep.overrides.words.append(f"{SWEEPER_PARAMS}=null")
    return sweep


def with_config_file_applied(command: str, arguments: Arguments) -> Arguments:
    """Return `arguments`, adjusted for the location of their `--config` file.

    For a command that uses a model, a run's `config.yaml` selects that run. Otherwise, data files
    that are missing from their recorded paths are looked for near the config file.
    """
    overrides = arguments.overrides
    path = overrides.config_file
    if path is None:
        return arguments
    from seq2seq.jobs import repeating  # Imported here because it loads the readers.

    typed = {key: value for key, value in overrides.values.items() if key in arguments.typed}
    run = runs.Run(path.parent)
    if path.name == "config.yaml" and run.exists and not COMMANDS[command].uses("clean"):
        named = typed.setdefault("run", literal(run.path))
        if isinstance(named, str) and storage.expanded(named).resolve() == run.path.resolve():
            return replace(arguments, overrides=replace(overrides, values=typed))
    # A path on the command line is taken as it is, and is not checked.
    stored = {key: value for key, value in overrides.values.items() if key not in arguments.typed}
    found, checksums = repeating.locate_files(path, stored)
    values = overrides.values | found
    return replace(arguments, overrides=replace(overrides, values=values, checksums=checksums))


def check(command: str, arguments: Arguments, composed: DictConfig, request: Request) -> None:
    """Refuse a setting that `command` would ignore. Call it within `composing`."""
    config = request.config
    formats = COMMANDS[command].formats
    if config.format not in formats:
        raise ConfigError(f"`{command}` has no format={config.format}. Use {' or '.join(formats)}.")
    for key in arguments.typed:
        if not composition.is_interpolated(key, composed):
            _check_used(command, key, request)
    for key, codes in (("data.source", config.data.source), ("data.target", config.data.target)):
        if isinstance(codes, list) and not COMMANDS[command].uses("data.two_way"):
            raise ConfigError(
                f"A list in {key} is for training. `{command}` takes one language, as in "
                f"{key}={codes[0]}."
            )
    if COMMANDS[command].uses("data.train") and not config.data.train:
        _check_missing_corpus(command, arguments.overrides, composed, request)


def _check_used(name: str, key: str, request: Request) -> None:
    """Refuse the setting or group `key` of `request` if the command `name` would ignore it."""
    value = flatten(request.config).get(key)
    if value is None and key not in GROUPS:
        return  # A null has no effect. A key that is not a setting belongs to Hydra, or is a label.
    if key in ("experiment", "threads", "format") or (key, value) == ("device", "cpu"):
        return
    needs_model = key.split(".")[0] in ("search", "glossary", "output")
    if name == "evaluate" and request.config.evaluate.hypotheses and needs_model:
        raise ConfigError(f"{key} needs a model. Leave it out, or evaluate.hypotheses.")
    # `prepare` accepts the settings of `train`, so that it can preview a training command. It
    # refuses `run` without data, because it would then silently read the built-in sample.
    is_preview = name == "prepare" and (key != "run" or request.given & {"data.train", "data.name"})
    if COMMANDS[name].uses(key) or (is_preview and COMMANDS["train"].uses(key)):
        return
    if suggestion := COMMANDS[name].suggestions.get(key):
        advice = f"Did you mean {suggestion}?"
    else:
        users = [other for other, command in COMMANDS.items() if command.uses(key)]
        advice = f"Leave it out: it is for `{'`, `'.join(users)}`."
    raise ConfigError(f"`{name}` would ignore {key}. {advice}")


def _check_missing_corpus(
    command: str, overrides: Overrides, composed: DictConfig, request: Request
) -> None:
    """Refuse a blank `data.train`, which would otherwise select the built-in sample.

    `train: null` is accepted beside the name of a data set, as in a run's config.yaml.
    """
    data = request.config.data
    written = {*overrides.given, *composition.keys_in_user_files(composed, overrides)}
    is_named = data.name != "sample" or "data.name" in written or "data=sample" in overrides.words
    if data.train is not None or ("data.train" in written and not is_named):
        raise ConfigError(
            "data.train is blank. Give it the path of your corpus, or choose a named data set, "
            "such as data=sample."
        )
    # `input` was probably meant as `data.train`, so refuse it even if it comes from a config file.
    if not is_named and command != "evaluate":
        _check_used(command, "input", request)


def show(arguments: Arguments) -> None:
    """Print the settings that `arguments` give, or how Hydra composes them."""
    overrides = arguments.overrides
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
    print(as_yaml(shown).removesuffix("...\n").rstrip())
