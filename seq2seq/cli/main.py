"""The `seq2seq` command: choose the command, show help, and turn errors into exit codes."""

import io
import logging
import os
import sys
from importlib import import_module

from seq2seq import __version__
from seq2seq.cli import usage
from seq2seq.errors import ConfigError, Seq2SeqError


def main(words: list[str] | None = None) -> None:
    _set_up_streams()
    try:
        _dispatch(sys.argv[1:] if words is None else words)
        sys.stdout.flush()
    except Seq2SeqError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt as interruption:
        print(str(interruption) or "Interrupted.", file=sys.stderr)
        sys.exit(getattr(interruption, "exit_code", 130))
    except BrokenPipeError:  # as in `seq2seq translate | head`; Python would flush again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _dispatch(words: list[str]) -> None:
    command, *rest = words or ["--help"]
    if command in ("-h", "--help", "help", "--version"):
        print(__version__ if command == "--version" else usage.overview())
    elif command not in usage.COMMANDS:
        raise ConfigError(
            f"There is no command {command!r}. There are: {', '.join(usage.COMMANDS)}."
        )
    elif {"-h", "--help"} & set(rest):
        print(usage.of(command))
    else:
        _run(command, rest)


def _run(command: str, words: list[str]) -> None:
    # Imported here, and each command apart, so that --help and `prepare` never load torch.
    from seq2seq.settings import composition, overrides

    parsed = overrides.parse(words, takes_paths=command in ("compare", "report"))
    if parsed.multirun:
        if command != "train":
            raise ConfigError("Only `train` can sweep. Leave out -m.")
        import_module("seq2seq.cli.sweep").run(parsed)
        return
    request = composition.compose_request(parsed.overrides, parsed.config_dir)
    if parsed.paths:
        request.config.run = list(map(str, parsed.paths))
    if request.config.format not in (formats := usage.COMMANDS[command].formats):
        raise ConfigError(
            f"`{command}` has no format={request.config.format}. Use {' or '.join(formats)}."
        )
    if parsed.show_config:
        print(usage.as_yaml(request.config))
    else:
        import_module(f"seq2seq.cli.{command}").run(request)


def _set_up_streams() -> None:
    """Results go to standard output in UTF-8, whatever the locale; logs to standard error."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    log = logging.getLogger("seq2seq")
    log.setLevel(logging.INFO)
    if not any(isinstance(handler, _Console) for handler in log.handlers):
        log.addHandler(_Console())


class _Console(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + self.format(record), file=sys.stderr)  # above any progress bar
