"""The text of `--help`, and Hydra's shell completion."""

import os
import re

from seq2seq.cli.commands import COMMANDS, Command
from seq2seq.errors import ConfigError
from seq2seq.settings.checking import flatten
from seq2seq.settings.schema import GROUPS, Config
from seq2seq.storage import shipped

_BASH = """\
_seq2seq_complete() {
    local line=${COMP_LINE:0:$COMP_POINT}
    COMPREPLY=($(COMP_LINE=$line seq2seq -sc query=bash))
    if [[ -n $BASH_VERSION && ${line##* } == *=* ]]; then  # bash starts a new word after =
        COMPREPLY=("${COMPREPLY[@]#*=}")
    fi
}
complete -o nospace -o default -F _seq2seq_complete seq2seq"""
_SCRIPTS = {
    "install=bash": _BASH,
    "install=zsh": f"autoload -Uz compinit bashcompinit && compinit && bashcompinit\n{_BASH}",
    "install=fish": "complete -c seq2seq -a '(COMP_LINE=(commandline -cp) seq2seq -sc query=fish)'",
    "uninstall=bash": "complete -r seq2seq",
    "uninstall=zsh": "compdef -d seq2seq",
    "uninstall=fish": "complete -e -c seq2seq",
}


def overview() -> str:
    """Return the text of `seq2seq --help`."""
    lines = [f"  {name:<10} {command.summary}" for name, command in COMMANDS.items()]
    return "\n".join(
        ["usage: seq2seq COMMAND key=value ...", "", *lines, "", "More: seq2seq COMMAND --help"]
    )


def command_help(name: str) -> str:
    """Return the text of `--help` for the command `name`."""
    command = COMMANDS[name]
    lines = [f"seq2seq {name}: {command.summary}", ""]
    lines += [f"  seq2seq {name} {example}" for example in command.examples]
    if groups := [group for group in GROUPS if command.uses(group)]:
        lines += ["", "Groups (add your own with --config-dir DIR):"]
        lines += [f"  {group}={'|'.join(_choices(group))}" for group in groups]
    lines += ["", "Settings and their defaults, set as in search.beam_size=1 or device=cpu:"]
    return "\n".join(lines + _settings_of(command))


def _settings_of(command: Command) -> list[str]:
    """Copy from `configs/config.yaml` the lines of the settings that `command` uses."""
    text = (shipped("configs") / "config.yaml").read_text(encoding="utf-8")
    lines = []
    for first, section, rest in re.findall(r"^((\w+):.*)((?:\n .*)*)", text, re.MULTILINE):
        keys = re.findall(r"^(  (\w+):.*)", rest, re.MULTILINE)
        used = [line for line, key in keys if command.uses(f"{section}.{key}")]
        if used or command.uses(section):
            lines += [first, *used]
    return lines


def completion(request: str) -> str:
    """Answer Hydra's `-sc install=SHELL`, `uninstall=SHELL`, or `query=SHELL` about $COMP_LINE."""
    if request.startswith("query="):
        return "\n".join(_completions(os.environ.get("COMP_LINE", "")))
    if request not in _SCRIPTS:
        raise ConfigError('Name your shell (bash, zsh or fish): eval "$(seq2seq -sc install=bash)"')
    return _SCRIPTS[request]


def _completions(line: str) -> list[str]:
    """Return the completions of the last word of `line`. With none, the shell offers file names."""
    before, _, word = line.rpartition(" ")
    command = next((name for name in before.split()[1:] if name in COMMANDS), None)
    key, equals, _ = word.partition("=")
    if command is None:
        options = list(COMMANDS)
    elif equals:
        options = [f"{key}={value}" for value in _values(key, command)]
    elif command in ("compare", "report") and not word:
        options = []
    else:
        names = filter(COMMANDS[command].uses, [*GROUPS, *flatten(Config())])
        options = [f"{name}=" for name in names]
        # As in Hydra, a section is completed first, and then its keys.
        options = [item if "." in word else "".join(item.partition(".")[:2]) for item in options]
    return sorted({option for option in options if option.startswith(word)})


def _values(key: str, command: str) -> list[str]:
    if key in GROUPS:
        return _choices(key)
    if key == "format":
        return list(COMMANDS[command].formats)
    return ["true", "false"] if isinstance(flatten(Config()).get(key), bool) else []


def _choices(group: str) -> list[str]:
    return sorted(file.stem for file in (shipped("configs") / group).glob("*.yaml"))
