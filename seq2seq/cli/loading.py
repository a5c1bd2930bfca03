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

Languages = tuple[str | None, str | None]  # a source and a target; None stands for any


def chosen_paths(config: Config) -> list[Path]:
    """Return the paths in `config.run`. If there are none, set it to the newest run first."""
    if not config.run:
        config.run = str(runs.newest().path)
        log.info(f"Using the newest run, {config.run}")
    names = [config.run] if isinstance(config.run, str) else config.run
    return [Path(name) for name in names]


def load_translator(config: Config, languages: Languages | None = None) -> "Translator":
    """Load the model or ensemble that `config` names, on its device and with its glossary.

    It has the directions with these `languages`, which by default are those of the settings.
    """
    paths = chosen_paths(config)
    from seq2seq.extras.typed_text.translator import Translator

    source, target = languages or config.data.languages
    return Translator.load(
        paths,
        config.device,
        source=source,
        target=target,
        glossary=config.glossary,
        threads=thread_count(config.threads),
    )


def models_in_use(request: Request, reads_files: bool) -> list["ModelInUse"]:
    """Describe to the readers each direction of the model that the languages of `request` allow.

    For a model of one direction, and a command that `reads_files` of pairs, the languages only
    describe those files. A test set may well be in a related language.
    """
    from seq2seq.jobs import preparing
    from seq2seq.text.directions import select_directions
    from seq2seq.translation.model_folder import ModelDescription

    path = chosen_paths(request.config)[0]
    description = ModelDescription.of(path)
    directions = description.directions
    if len(directions) > 1 or not reads_files:
        directions = select_directions(directions, *request.config.data.languages)
    vocabularies = [description.vocabulary(*direction) for direction in directions]
    return [preparing.model_in_use(part, runs.run_at(path), request) for part in vocabularies]


def model_in_use(request: Request, reads_files: bool = True) -> "ModelInUse":
    """Do what `models_in_use` does, for a command that needs a single direction."""
    from seq2seq.text.directions import choose_direction

    models = models_in_use(request, reads_files)
    choose_direction([model.vocabulary.direction for model in models])
    return models[0]


def search_settings(request: Request) -> dict[str, Any]:
    """Return the search settings that `request` gives. The others keep the model's defaults."""
    return {**request.given_in("search"), "seed": request.config.seed}
