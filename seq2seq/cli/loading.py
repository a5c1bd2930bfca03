"""What the commands that use a model share: finding it, and its settings."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seq2seq import runs
from seq2seq.runs import Run
from seq2seq.settings.schema import Config, Request

if TYPE_CHECKING:
    from seq2seq.translation.translator import Translator

log = logging.getLogger(__name__)


def chosen_paths(config: Config) -> list[Path]:
    """What `run=` names, or else the newest run, which then stands in `config`."""
    if not config.run:
        config.run = str(runs.newest().path)
        log.info(f"Using the newest run, {config.run}")
    return [Path(path) for path in ([config.run] if isinstance(config.run, str) else config.run)]


def run_at(path: Path) -> Run | None:
    """The run that `path` is, or whose model it is."""
    run = Run(path.parent if path.name == "model" and not Run(path).exists else path)
    return run if run.exists else None


def load_translator(config: Config) -> "Translator":
    paths = chosen_paths(config)
    from seq2seq.hardware import set_threads
    from seq2seq.translation.translator import Translator

    set_threads(config.threads)
    return Translator.load(paths, config.device, glossary=config.glossary)


def search_settings(request: Request) -> dict[str, Any]:
    """Only what the user gave: the model's own defaults decide the rest."""
    return {**request.given_in("search"), "seed": request.config.seed}
