"""`Translator`: the only way from text to text. Commands, validation and the server all use it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

from seq2seq.errors import ConfigError, DataError
from seq2seq.hardware import choose_device
from seq2seq.settings.checking import updated
from seq2seq.translation.engine import Engine
from seq2seq.translation.model_folder import Model
from seq2seq.translation.pipeline import Pipeline
from seq2seq.translation.protection import Glossary, Terms
from seq2seq.translation.rendering import Translation
from seq2seq.translation.segments import Segmenter

PathLike = str | os.PathLike[str]
Item = TypeVar("Item")

CHUNK = 1024  # lines taken at a time; the more, the better they batch by length


class Translator:
    """A trained model, ready to use. One may be shared by several threads.

    Where a method takes `**search`, these are the `search.*` settings, such as `beam_size=1` or
    `sample=True`, and `seed` for sampling. Their defaults are those the model was trained with.
    """

    def __init__(self, models: list[Model], glossary: Glossary | None = None) -> None:
        """Not public: use `load`."""
        first = models[0]
        self._vocabulary, self._search = first.vocabulary, first.search
        max_length = min(model.max_length for model in models)
        self._engine = Engine(
            [model.network for model in models], first.vocabulary.lang, max_length
        )
        self._segmenter = Segmenter(first.vocabulary, max_length)
        self._terms = Terms(glossary, first.vocabulary) if glossary else None
        self._attends = any(model.network.decoder.attention for model in models)

    @classmethod
    def load(
        cls,
        path: PathLike | Sequence[PathLike],
        device: str = "auto",
        *,
        glossary: Glossary | None = None,
    ) -> "Translator":
        """Load a run or model folder, or a list of them as an ensemble.

        `glossary`, a mapping or a file of pairs, gives source terms and how they must come out.
        """
        paths = [path] if isinstance(path, str | os.PathLike) else list(path)
        if not paths:
            raise ConfigError("There is no model to load. Name a run folder or a model folder.")
        where = choose_device(str(device))
        models = [Model.load(path) for path in paths]
        for other, model in zip(paths, models, strict=True):
            if not model.vocabulary.same_ids(models[0].vocabulary):
                raise ConfigError(
                    f"{other} and {paths[0]} have different vocabularies, so they cannot be an "
                    "ensemble. Train its members on the same data with the same tokenizer."
                )
            model.network.to(where)
        return cls(models, glossary)

    @property
    def source(self) -> str:
        """The code of the language that it translates from."""
        return self._vocabulary.source

    @property
    def target(self) -> str:
        """The code of the language that it translates into."""
        return self._vocabulary.target

    @property
    def normal_form(self) -> str:
        """What the model's text is normalised to: `unicode` or `ascii`."""
        return self._vocabulary.form

    @property
    def has_attention(self) -> bool:
        """Whether it can give alignments."""
        return self._attends

    def translate(self, texts: Iterable[str], **search: Any) -> list[str]:
        """One translation for each text, in order."""
        return list(self.stream(texts, **search))

    def stream(self, texts: Iterable[str], **search: Any) -> Iterator[str]:
        """Like `translate`, but lazy: it reads at most 1,024 texts ahead, so any number will do."""
        found = self._run(texts, False, {**search, "n_best": 1})
        return (translations[0].text for translations in found)

    def n_best(
        self, texts: Iterable[str], n: int | None = None, *, alignments: bool = False, **search: Any
    ) -> list[list[Translation]]:
        """Up to `n` translations of each text, with scores. The first is what `translate` gives."""
        return list(self._run(texts, alignments, search if n is None else {**search, "n_best": n}))

    def score(self, pairs: Iterable[tuple[str, str]]) -> list[float]:
        """The natural log of the probability of each target, EOS included, given its source."""
        scores = []
        for chunk in _chunks(pairs):
            encoded = [tuple(map(self._vocabulary.encode, _texts(pair))) for pair in chunk]
            forced = self._engine.force([(source, target) for source, target in encoded])
            scores += [float(result.log_probs.sum()) for result in forced]
        return scores

    def _run(
        self, texts: Iterable[str], alignments: bool, search: dict[str, Any]
    ) -> Iterator[list[Translation]]:
        if isinstance(texts, str):
            raise DataError("Give a list of texts, not one string: translate([text]).")
        if alignments and not self._attends:
            raise ConfigError("This model has no attention (model.attention=none) to align by.")
        seed = search.get("seed", 1)
        if not isinstance(seed, int) or seed < 0:
            raise ConfigError(f"seed={seed!r} is not valid: it must be a whole number, 0 or more.")
        settings = updated(
            self._search, {k: v for k, v in search.items() if k != "seed"}, "search."
        )
        pipeline = Pipeline(
            self._engine, self._segmenter, self._vocabulary, settings, self._terms, seed, alignments
        )
        return (found for chunk in _chunks(texts) for found in pipeline.run(_texts(chunk)))


def _chunks(items: Iterable[Item]) -> Iterator[list[Item]]:
    items = iter(items)
    while chunk := list(islice(items, CHUNK)):
        yield chunk


def _texts(items: Iterable[str]) -> list[str]:
    texts = list(items)
    for text in texts:
        if not isinstance(text, str):
            raise DataError(f"{text!r} is not a string. Give texts as strings.")
    return texts
