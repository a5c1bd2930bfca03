"""`Translator`: the only way from text to text. Commands, validation and the server all use it."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from copy import copy
from dataclasses import replace
from typing import Any, TypeVar

from seq2seq.errors import ConfigError, DataError
from seq2seq.settings.checking import updated
from seq2seq.settings.schema import SearchConfig
from seq2seq.text import languages
from seq2seq.text.languages import UNNAMED
from seq2seq.text.words import words
from seq2seq.translation.backend import Backend
from seq2seq.translation.ensemble import Ids
from seq2seq.translation.loading import load_backend
from seq2seq.translation.model_folder import ModelDescription, opened_model
from seq2seq.translation.pipeline import Pipeline
from seq2seq.translation.results import Translation
from seq2seq.typed_text.glossary import Glossary, GlossarySource
from seq2seq.typed_text.reader import Reader

PathLike = str | os.PathLike[str]
Item = TypeVar("Item")

CHUNK = 1024  # texts taken at a time; the more, the better they batch by length
_CHUNK_CHARACTERS = 500_000  # of those texts together, times the translations wanted of each
_BEAM_SETTINGS = {"beam_size", "length_penalty", "prune"}

# Limits. docs/translating.md lists them.
MAX_CHARACTERS = 10_000_000  # of a text, times the translations wanted of it
MAX_ALIGNED_WORDS = 3000  # of a text; an alignment grows with their square
MAX_SCORED_TOKENS = 4096  # of either side of a pair; attention grows with their product


class Translator:
    """A trained model, ready to use. One may be shared by several threads.

    Where a method takes `**search`, these are the `search.*` settings, such as `beam_size=1` or
    `sample=True`, and `seed` for sampling. Their defaults are those the model was trained with.
    """

    def __init__(
        self, backend: Backend, model: ModelDescription, glossary: GlossarySource | None = None
    ) -> None:
        """Not public: use `load`. `backend` runs the network that `model` describes."""
        self._backend = backend
        self._vocabulary = model.vocabulary
        self._search = model.search
        self._max_scored_tokens = max(MAX_SCORED_TOKENS, model.max_length)
        conventions = model.vocabulary.conventions
        terms = Glossary(glossary, self.source, self.target, conventions) if glossary else None
        self._reader = Reader(model.vocabulary, model.max_length, terms)

    @classmethod
    def load(
        cls,
        path: PathLike | Sequence[PathLike],
        device: str = "auto",
        *,
        glossary: GlossarySource | None = None,
        threads: int | None = None,
    ) -> "Translator":
        """Load a trained model.

        Args:
            path: A run, a model folder or an exported model; or a list of them for an ensemble.
            device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
            glossary: Source terms and how they must be translated: a mapping, or a file of pairs.
            threads: CPU threads to translate with.
        """
        paths = [path] if isinstance(path, str | os.PathLike) else list(path)
        if not paths:
            raise ConfigError("There is no model to load. Name a run folder or a model folder.")
        if threads is not None and not (isinstance(threads, int) and threads > 0):
            raise ConfigError(f"threads={threads!r} is not valid: it must be 1 or more.")
        with ExitStack() as stack:
            folders = [stack.enter_context(opened_model(path)) for path in paths]
            members = [(folder, ModelDescription.read(folder)) for folder in folders]
            model = _ensemble_description(paths, [member for _, member in members])
            backend = load_backend(members, model, str(device), threads)
        return cls(backend, model, glossary)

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

    @property
    def network(self) -> Any:
        """The `nn.Module` that it translates with. For an ensemble, an `nn.ModuleList` of them."""
        if (module := self._backend.module) is None:
            raise ConfigError("An exported model has no nn.Module. Load the run that it came from.")
        return module

    def translate(self, texts: Iterable[str], **search: Any) -> list[str]:
        """Return one translation for each of `texts`, in order, under the `search` settings."""
        return list(self.stream(texts, **search))

    def stream(self, texts: Iterable[str], **search: Any) -> Iterator[str]:
        """Do what `translate(texts, **search)` does, lazily, reading at most 1,024 texts ahead."""
        pipeline = self._pipeline({**search, "n_best": 1})
        return (translations[0].text for translations in _run(pipeline, texts))

    def n_best(
        self, texts: Iterable[str], n: int | None = None, *, alignments: bool = False, **search: Any
    ) -> list[list[Translation]]:
        """Return several translations of each text, with their scores and doubts.

        The first of each is what `translate` gives.

        Args:
            texts: What to translate.
            n: The most translations of each; by default `search.n_best`.
            alignments: Whether to add the attention between source and target words.
            **search: Settings for this call.
        """
        if alignments and not self.has_attention:
            raise ConfigError("This model has no attention (model.attention=none) to align by.")
        pipeline = self._pipeline(search if n is None else {**search, "n_best": n})
        return list(_run(replace(pipeline, alignments=alignments, doubts=True), texts))

    def score(self, pairs: Iterable[tuple[str, str]]) -> list[float]:
        """Return, for each of `pairs`, the natural log of the target's probability, with EOS."""
        scores: list[float] = []
        encoded = (self._encode_pair(pair, number) for number, pair in enumerate(pairs, 1))
        for chunk in _chunks(encoded, lambda pair: len(pair[0]) + len(pair[1])):
            forced = self._backend.force(chunk, attention=False)
            scores += [float(result.log_probs.sum()) for result in forced]
        return scores

    def _encode_pair(self, pair: Any, number: int) -> tuple[Ids, Ids]:
        sides = [] if isinstance(pair, str | dict) or not isinstance(pair, Iterable) else list(pair)
        if len(sides) != 2:
            raise DataError(
                f"Pair {number} is {repr(pair)[:80]}, and not a source and a target. "
                "Give a list of pairs, even of one: score([(source, target)])."
            )
        source, target = (self._vocabulary.encode(_checked_text(side)) for side in sides)
        if (length := max(len(source), len(target))) > self._max_scored_tokens:
            raise DataError(
                f"The pair that starts {sides[0][:40]!r} has a side of {length:,} tokens, and the "
                f"most that can be scored is {self._max_scored_tokens:,}. Split it into sentences."
            )
        return source, target

    def _settings(self, search: dict[str, Any]) -> SearchConfig:
        """The model's search settings, as changed by `search`."""
        changes = {key: value for key, value in search.items() if key != "seed"}
        if changes.keys() & _BEAM_SETTINGS:  # they ask for beam search, even if MBR is the default
            changes.setdefault("mbr", None)
        return updated(self._search, changes, prefix="search.")

    def _pipeline(self, search: dict[str, Any]) -> Pipeline:
        seed = search.get("seed", 1)
        if not isinstance(seed, int) or seed < 0:
            raise ConfigError(f"seed={seed!r} is not valid: it must be a whole number, 0 or more.")
        return Pipeline(self._backend, self._reader, self._settings(search), seed)


def search_width(translator: Translator, search: dict[str, Any]) -> int:
    """Return how many hypotheses `translator` follows for each sentence under `search`."""
    settings = translator._settings(search)
    return settings.mbr or settings.beam_size


def interruptible(translator: Translator, before_step: Callable[[], None]) -> Translator:
    """Return a copy of `translator` that calls `before_step` before each step of its decoder.

    That function may block, to let other work go first, or raise, to abandon the translation.
    """
    own = copy(translator)
    own._backend = copy(translator._backend)
    own._backend.before_step = before_step
    return own


def _run(pipeline: Pipeline, texts: Iterable[str]) -> Iterator[list[Translation]]:
    if isinstance(texts, str):
        raise DataError("Give a list of texts, not one string: translate([text]).")
    count = pipeline.settings.n_best
    checked = (_within_limits(_checked_text(text), count, pipeline.alignments) for text in texts)
    chunks = _chunks(checked, lambda text: len(text) * count)
    return (translations for chunk in chunks for translations in pipeline.run(chunk))


def _chunks(items: Iterable[Item], size_of: Callable[[Item], int]) -> Iterator[list[Item]]:
    chunk = []
    size = 0
    for item in items:
        chunk.append(item)
        size += size_of(item)
        if len(chunk) == CHUNK or size >= _CHUNK_CHARACTERS:
            yield chunk
            chunk = []
            size = 0
    if chunk:
        yield chunk


def _checked_text(text: object) -> str:
    if not isinstance(text, str):
        raise DataError(f"{text!r} is not a string. Give texts as strings.")
    return text


def _within_limits(text: str, n_best: int, alignments: bool) -> str:
    if len(text) * n_best > MAX_CHARACTERS:
        raise DataError(
            f"The text that starts {text[:40]!r} has {len(text):,} characters, and with "
            f"n_best={n_best} the limit is {MAX_CHARACTERS // n_best:,}. Give it in parts."
        )
    if alignments and (count := len(words(text))) ** 2 * n_best > MAX_ALIGNED_WORDS**2:
        raise DataError(
            f"The text that starts {text[:40]!r} has {count:,} words. With n_best={n_best}, "
            f"alignments are for up to {int(MAX_ALIGNED_WORDS / n_best**0.5):,}. Give it in parts."
        )
    return text


def _ensemble_description(
    paths: list[PathLike], members: list[ModelDescription]
) -> ModelDescription:
    """Check that the members can work together, and describe them as one model."""
    first = members[0].vocabulary
    # Fine-tuning may have added tokens to one of them.
    largest = max((member.vocabulary for member in members), key=lambda own: own.lang.n_words)
    for path, member in zip(paths[1:], members[1:], strict=True):
        other = member.vocabulary
        sides = ((other.source, first.source), (other.target, first.target))
        is_comparable = (other.source in UNNAMED) == (first.source in UNNAMED)
        if is_comparable and any(
            languages.canonical(own) != languages.canonical(wanted) for own, wanted in sides
        ):
            raise ConfigError(
                f"{path} translates {other.source} to {other.target}, and {paths[0]} "
                f"{first.source} to {first.target}. An ensemble's members need the same languages."
            )
        if not (largest.includes(other) and largest.includes(first)):
            raise ConfigError(
                f"{path} and {paths[0]} have different vocabularies, so they cannot be an "
                "ensemble. Give the others the first one's, with tokenizer.model=."
            )
    max_length = min(member.max_length for member in members)
    return replace(members[0], vocabulary=replace(first, lang=largest.lang), max_length=max_length)
