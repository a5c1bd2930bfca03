"""The `seq2seq` command: choose the command, show help, and turn errors into exit codes."""

import io
import os
import sys
from contextlib import suppress
from importlib import import_module

from seq2seq import __version__
from seq2seq.console import log_to_console
from seq2seq.cores import spinning_briefly
from seq2seq.errors import NEEDS_TRAINING_PACKAGES, TRAINING_PACKAGES, ConfigError, Seq2SeqError


def main(words: list[str] | None = None) -> None:
    """Run the command in `words`, which are by default those of the command line."""
    _set_up_streams()
    try:
        with spinning_briefly():
            _dispatch(sys.argv[1:] if words is None else words)
        sys.stdout.flush()
    except Seq2SeqError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except ModuleNotFoundError as error:
        if str(error.name).partition(".")[0] not in TRAINING_PACKAGES:
            raise
        print(f"Error: {NEEDS_TRAINING_PACKAGES}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt as interruption:
        with suppress(OSError):  # after SIGHUP there may be no terminal
            print(str(interruption) or "Interrupted.", file=sys.stderr)
        sys.exit(getattr(interruption, "exit_code", 130))
    except BrokenPipeError:  # as in `seq2seq translate | head`
        # Python flushes standard output at exit, which would raise the same error again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _dispatch(words: list[str]) -> None:
    # These read the default config, and `main` must be able to report an error in it.
    from seq2seq.cli import help
    from seq2seq.cli.commands import COMMANDS

    command, *rest = words or ["--help"]
    if command == "--version":
        print(__version__)
    elif {"-sc", "--shell-completion"} & set(words):
        print(help.completion(words[-1]))
    elif command in ("-h", "--help", "help"):
        print(help.overview())
    elif command not in COMMANDS:
        raise ConfigError(f"There is no command {command!r}. There are: {', '.join(COMMANDS)}.")
    elif {"-h", "--help"} & set(rest):
        print(help.command_help(command))
    else:
        _run(command, rest)


def _run(command: str, words: list[str]) -> None:
    # Modules are imported only when needed, so that --help and `prepare` never load torch.
    from seq2seq.cli import configuring
    from seq2seq.cli.arguments import parse

    arguments = parse(words, takes_paths=command in ("compare", "report"))
    if command == "train":
        arguments = configuring.with_configured_sweep(arguments, words)
    elif arguments.multirun:
        raise ConfigError("Only `train` can sweep. Leave out -m.")
    if arguments.multirun:
        import_module("seq2seq.cli.sweep").run(arguments)
    elif arguments.cfg or arguments.info:
        configuring.show(arguments)
    else:
        request = configuring.request_for(command, arguments)
        import_module(f"seq2seq.cli.{command}").run(request)


def _set_up_streams() -> None:
    """Results go to standard output in UTF-8, whatever the locale; logs to standard error."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    log_to_console()
