"""`Translator`: the only way from text to text. Commands, validation and the server all use it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

from seq2seq.errors import ConfigError, DataError
from seq2seq.settings.checking import updated
from seq2seq.text import languages
from seq2seq.translation.backend import Backend
from seq2seq.translation.model_folder import ModelDescription, find_model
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

    def __init__(
        self, backend: Backend, model: ModelDescription, glossary: Glossary | None = None
    ) -> None:
        """Not public: use `load`. `backend` runs the network that `model` describes."""
        self._backend = backend
        self._vocabulary = model.vocabulary
        self._search = model.search
        self._segmenter = Segmenter(model.vocabulary, model.max_length)
        self._terms = Terms(glossary, model.vocabulary) if glossary else None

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
        folders = [find_model(path) for path in paths]
        members = [ModelDescription.read(folder) for folder in folders]
        model = _ensemble_description(paths, members)
        # Imported here so that everything else between text and ids works without torch.
        from seq2seq.translation.pytorch.loading import load_backend

        return cls(load_backend(folders, members, str(device)), model, glossary)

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
        return self._backend.has_attention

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
            forced = self._backend.force(
                [(source, target) for source, target in encoded], attention=False
            )
            scores += [float(result.log_probs.sum()) for result in forced]
        return scores

    def _run(
        self, texts: Iterable[str], alignments: bool, search: dict[str, Any]
    ) -> Iterator[list[Translation]]:
        if isinstance(texts, str):
            raise DataError("Give a list of texts, not one string: translate([text]).")
        if alignments and not self._backend.has_attention:
            raise ConfigError("This model has no attention (model.attention=none) to align by.")
        seed = search.get("seed", 1)
        if not isinstance(seed, int) or seed < 0:
            raise ConfigError(f"seed={seed!r} is not valid: it must be a whole number, 0 or more.")
        settings = updated(
            self._search, {k: v for k, v in search.items() if k != "seed"}, "search."
        )
        pipeline = Pipeline(
            self._backend,
            self._segmenter,
            self._vocabulary,
            settings,
            self._terms,
            seed,
            alignments,
        )
        return (found for chunk in _chunks(texts) for found in pipeline.run(_texts(chunk)))


def _ensemble_description(
    paths: list[PathLike], members: list[ModelDescription]
) -> ModelDescription:
    """Check that the members can work together, and describe them as one model."""
    first = members[0].vocabulary
    for path, member in zip(paths, members, strict=True):
        other = member.vocabulary
        if not (
            _same_language(other.source, first.source)
            and _same_language(other.target, first.target)
        ):
            raise ConfigError(
                f"{path} translates {other.source} to {other.target}, and {paths[0]} "
                f"{first.source} to {first.target}. An ensemble's members need the same languages."
            )
        if not other.same_ids(first):
            raise ConfigError(
                f"{path} and {paths[0]} have different vocabularies, so they cannot be an "
                "ensemble. Train its members on the same data with the same tokenizer."
            )
    return replace(members[0], max_length=min(member.max_length for member in members))


def _same_language(first: str, second: str) -> bool:
    return languages.canonical(first) == languages.canonical(second)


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
