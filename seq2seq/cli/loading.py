"""Finding and loading the model for the commands that use one."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seq2seq import runs
from seq2seq.cores import thread_count
from seq2seq.settings.schema import Config, Request

if TYPE_CHECKING:
    from seq2seq.extras.typed_text.translator import Translator
    from seq2seq.readers.sources import ModelInUse

log = logging.getLogger(__name__)


def chosen_paths(config: Config) -> list[Path]:
    """Return the paths in `config.run`. If there are none, set it to the newest run first."""
    if not config.run:
        config.run = str(runs.newest().path)
        log.info(f"Using the newest run, {config.run}")
    names = [config.run] if isinstance(config.run, str) else config.run
    return [Path(name) for name in names]


def load_translator(config: Config) -> "Translator":
    """Load the model or ensemble that `config` names, on its device and with its glossary."""
    paths = chosen_paths(config)
    from seq2seq.extras.typed_text.translator import Translator

    threads = thread_count(config.threads)
    return Translator.load(paths, config.device, glossary=config.glossary, threads=threads)


def model_in_use(request: Request) -> "ModelInUse":
    """Return what the readers need to know about the model that `request` names."""
    from seq2seq.jobs import preparing
    from seq2seq.translation.model_folder import ModelDescription

    path = chosen_paths(request.config)[0]
    return preparing.model_in_use(ModelDescription.of(path).vocabulary, runs.run_at(path), request)


def search_settings(request: Request) -> dict[str, Any]:
    """Return the search settings that `request` gives. The others keep the model's defaults."""
    return {**request.given_in("search"), "seed": request.config.seed}
