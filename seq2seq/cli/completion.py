"""Shell completion, with Hydra's flags: `-sc install=SHELL`, `uninstall=` and `query=`."""

import os

from seq2seq.cli import usage
from seq2seq.errors import ConfigError
from seq2seq.settings.checking import flatten
from seq2seq.settings.overrides import GROUPS
from seq2seq.settings.schema import Config

FLAGS = ("-sc", "--shell-completion")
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


def run(words: list[str]) -> None:
    """Print a shell's script, or the completions of $COMP_LINE, as the command line `words` ask."""
    request = words[-1]
    if request.startswith("query="):
        print("\n".join(_completions(os.environ.get("COMP_LINE", ""))))
    elif request in _SCRIPTS:
        print(_SCRIPTS[request])
    else:
        raise ConfigError('Name your shell (bash, zsh or fish): eval "$(seq2seq -sc install=bash)"')


def _completions(line: str) -> list[str]:
    """What the last word of `line` may become. Where there is nothing, the shell offers files."""
    before, _, word = line.rpartition(" ")
    command = next((name for name in before.split()[1:] if name in usage.COMMANDS), None)
    key, equals, _ = word.partition("=")
    if command is None:
        options = list(usage.COMMANDS)
    elif equals:
        options = [f"{key}={value}" for value in _values(key, command)]
    elif command in ("compare", "report") and not word:
        options = []
    else:
        options = [f"{name}=" for name in (*GROUPS, *flatten(Config()))]
        # As in Hydra, a section is completed first, and then its keys.
        options = [own if "." in word else "".join(own.partition(".")[:2]) for own in options]
    return sorted({option for option in options if option.startswith(word)})


def _values(key: str, command: str) -> list[str]:
    if key in GROUPS:
        return usage.choices(key)
    if key == "format":
        return list(usage.COMMANDS[command].formats)
    return ["true", "false"] if isinstance(flatten(Config()).get(key), bool) else []
