"""What a new run inherits from `train.init_from` or `tokenizer.model`.

`seq2seq prepare` uses this module too, so it must not import torch.
"""

from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seq2seq.corpus import store
from seq2seq.corpus.inheritance import Inherited
from seq2seq.errors import ConfigError, DataError
from seq2seq.extras.typed_text.placeholders import PLACEHOLDERS, placeholders_of
from seq2seq.jobs.preparing import model_in_use
from seq2seq.readers.sources import ModelInUse, with_languages_of
from seq2seq.runs import Run, run_at
from seq2seq.settings.checking import flatten, updated
from seq2seq.settings.schema import Config, DataConfig, Request
from seq2seq.text.directions import matching_directions
from seq2seq.text.tokenizers import SubwordTokenizer
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.translation.model_folder import ModelDescription

MAX_SENTENCEPIECE_BYTES = 2**26  # a model of 250,000 pieces takes only 5 MB
# A user who sets one of these has probably not meant to train on the built-in sample.
_KEYS_THAT_NEED_TRAINING_DATA = (
    *("data.dev", "data.test", "data.extra", "data.monolingual", "data.columns", "data.encoding"),
    *("data.dictionary", "train.init_from", "tokenizer.model", "evaluate.references"),
)


def inherit(request: Request) -> tuple[Config, Inherited, list[ModelInUse]]:
    """Return the settings of a new run, and what its corpus inherits.

    The third item describes each direction of any model to fine-tune, for the readers.
    """
    _check_sample_is_meant(request)
    if request.config.train.init_from:
        return _for_fine_tuning(request, request.config.train.init_from)
    if request.config.tokenizer.model:
        return *_for_given_tokenizer(request, Path(request.config.tokenizer.model)), []
    return request.config, Inherited(), []


def _check_sample_is_meant(request: Request) -> None:
    if request.config.data.train is not None or "data.name" in request.given:
        return
    values = flatten(request.config)
    if key := next((key for key in _KEYS_THAT_NEED_TRAINING_DATA if values[key]), None):
        raise ConfigError(
            f"{key} is set, but there is nothing to train on. Name the training pairs with "
            "data.train=, or ask for the built-in sample with data=sample."
        )


def _for_fine_tuning(request: Request, path: str) -> tuple[Config, Inherited, list[ModelInUse]]:
    start = ModelDescription.of(path)
    vocabulary = start.vocabularies[0]
    fixed = {
        f"model.{key}": getattr(start.architecture, key)
        for key in asdict(request.config.model)
        if key != "dropout"
    }
    fixed |= _settings_of(vocabulary) | {"tokenizer.model": None}
    origin = "the model in train.init_from, which keeps its architecture, vocabulary and normaliser"
    config = _with_fixed(request, fixed, origin, bool(placeholders_of(vocabulary)))
    if config.data.train is not None:
        config.data = _with_directions_of(start, config.data, request)
    run = run_at(Path(path))
    inherited = Inherited(
        parents=start.vocabularies,
        min_max_length=start.max_length,
        seen=_seen_keys(run) if run and run.data.is_dir() else None,
    )
    return config, inherited, [model_in_use(part, run, request) for part in start.vocabularies]


def _seen_keys(run: Run) -> NDArray[np.uint64]:
    keys = [store.seen_keys(view.data) for view in store.directions_of(run).values()]
    return np.unique(np.concatenate(keys))


def _with_directions_of(start: ModelDescription, data: DataConfig, request: Request) -> DataConfig:
    """Return `data` with the languages that it leaves unset taken from the model `start`."""
    given = data.languages
    if len(start.directions) == 1 and not any(isinstance(side, list) for side in given):
        return with_languages_of(start.vocabularies[0], data)
    if all(given):
        return data
    # A side that is left unset gets the languages that go with those of the other side.
    asked = product(*(side if isinstance(side, list) else [side] for side in given))
    directions = [d for codes in asked for d in matching_directions(start.directions, *codes)]
    directions = directions or start.directions
    has_reverses = all(direction.reversed() in directions for direction in directions)
    if has_reverses and "data.two_way" not in request.given:
        data = replace(data, two_way=True)
        directions = [d for n, d in enumerate(directions) if d.reversed() not in directions[:n]]
    known = (list(dict.fromkeys(codes)) for codes in zip(*directions, strict=True))
    sides = [
        side or (codes if codes[1:] else codes[0]) for side, codes in zip(given, known, strict=True)
    ]
    source, target = sides[::-1] if data.reverse else sides
    return replace(data, source=source, target=target)


def _for_given_tokenizer(request: Request, path: Path) -> tuple[Config, Inherited]:
    origin = "the vocabulary in tokenizer.model, which is used as it is"
    if not path.is_file() or path.suffix.lower() == ".zip":
        vocabulary = ModelDescription.of(path).vocabularies[0]
        config = _with_fixed(
            request, _settings_of(vocabulary), origin, bool(placeholders_of(vocabulary))
        )
        return config, Inherited(vocabulary)
    try:
        with path.open("rb") as file:
            tokenizer = SubwordTokenizer(file.read(MAX_SENTENCEPIECE_BYTES)).without_normalizer()
        pieces = tokenizer.inventory()
        if not pieces:
            raise ValueError("it has no pieces")
    except (OSError, RuntimeError, ValueError) as error:
        raise DataError(
            f"tokenizer.model={path} cannot be read as a SentencePiece model. Name the .model "
            "file that SentencePiece wrote (not the .vocab file), or a run or model folder."
        ) from error
    fixed = {"tokenizer.kind": "subword", "tokenizer.vocab_size": None, "tokenizer.min_count": None}
    config = _with_fixed(request, fixed, origin, set(PLACEHOLDERS) <= set(pieces))
    return config, Inherited(tokenizer=tokenizer)


def _settings_of(vocabulary: Vocabulary) -> dict[str, Any]:
    return {
        "normalize.form": vocabulary.form,
        "tokenizer.kind": vocabulary.lang.tokenizer.kind,
        "tokenizer.vocab_size": None,
        "tokenizer.min_count": None,
    }


def _with_fixed(
    request: Request, fixed: dict[str, Any], origin: str, has_placeholders: bool
) -> Config:
    """Apply the `fixed` settings. If the user gave another value for one, refuse it.

    `origin` names what fixes them, for the message. Augmentation is turned off unless the inherited
    vocabulary `has_placeholders`.
    """
    requested = flatten(request.config)
    for key in sorted(request.given & fixed.keys()):
        if requested[key] not in (None, fixed[key]):
            raise ConfigError(f"{key}={requested[key]} cannot apply to {origin}. Leave it out.")
    config = updated(request.config, fixed)
    if not has_placeholders:
        config.data.augment = False
    return config
