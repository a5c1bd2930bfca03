"""What a run takes over from the model in `train.init_from`. This file imports no torch."""

from dataclasses import asdict

from seq2seq.errors import ConfigError
from seq2seq.settings.checking import flatten, updated
from seq2seq.settings.schema import Config, Request
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.translation.model_folder import ModelDescription, find_model


def inherit(request: Request) -> tuple[Config, Vocabulary | None]:
    """Return the settings of a new run for `request`, and the vocabulary that it must use, if any.

    A fine-tuning run keeps the architecture, tokenizer and normaliser of the model it starts from.
    """
    if not request.config.train.init_from:
        return request.config, None
    start = ModelDescription.read(find_model(request.config.train.init_from))
    vocabulary = start.vocabulary
    inherited = {
        f"model.{key}": getattr(start.architecture, key)
        for key in asdict(request.config.model)
        if key != "dropout"
    }
    inherited |= {
        "normalize.form": vocabulary.form,
        "tokenizer.kind": vocabulary.lang.tokenizer.kind,
        "tokenizer.vocab_size": None,
        "tokenizer.min_count": None,
    }
    asked = flatten(request.config)
    for key in request.given & inherited.keys():
        if asked[key] not in (None, inherited[key]):
            raise ConfigError(
                f"{key}={asked[key]} cannot apply to the model in train.init_from, which keeps its "
                "own shape, vocabulary and normaliser. Leave it out."
            )
    if "max_length" not in request.given:
        inherited["max_length"] = start.max_length
    if not vocabulary.placeholders:
        inherited["data.augment"] = False
    config = updated(request.config, inherited)
    if config.data.train is not None:
        config.data.default_to(vocabulary.source, vocabulary.target)
    return config, vocabulary
