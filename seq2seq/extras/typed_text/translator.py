"""`seq2seq.Translator`: the core translator, wrapped so that it copes with text as people type it.

The commands and the server translate through it too.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from seq2seq.cores import thread_count
from seq2seq.errors import ConfigError, DataError
from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.glossary import Glossary, GlossarySource
from seq2seq.extras.typed_text.pipeline import Pipeline
from seq2seq.extras.typed_text.reader import Reader
from seq2seq.extras.typed_text.results import Translation
from seq2seq.search.steps import Ids, StepDecoder
from seq2seq.settings.checking import updated
from seq2seq.settings.schema import SearchConfig
from seq2seq.text.directions import Direction, choose_direction, listing, select_directions
from seq2seq.text.lang import Lang
from seq2seq.text.languages import UNNAMED
from seq2seq.text.vocabulary import Vocabulary
from seq2seq.text.words import words
from seq2seq.translation.loading import PathLike, load_torch_decoder, load_translators
from seq2seq.translation.model_folder import ModelDescription
from seq2seq.translation.translator import MAX_SCORED_TOKENS, PlainTranslator

Item = TypeVar("Item")

# Texts are translated in chunks of this many. A larger chunk can be batched better by length.
CHUNK = 1024
# A chunk also ends when its characters, multiplied by `n_best`, reach this number.
_MAX_CHUNK_CHARACTERS = 500_000
_BEAM_SETTINGS = {"beam_size", "length_penalty", "prune"}

# These limits are listed in docs/translating.md. The first applies to the length of a text
# multiplied by `n_best`.
MAX_CHARACTERS = 10_000_000
# The size of an alignment grows with the square of the number of words in the text.
MAX_ALIGNED_WORDS = 3000


@dataclass
class _OneDirection:
    """What translates in one direction. Its reader is built when it is first needed."""

    plain: PlainTranslator
    search: SearchConfig  # the model's defaults
    glossary: GlossarySource | None = None

    @cached_property
    def reader(self) -> Reader:
        vocabulary = self.plain.vocabulary
        conventions = Conventions.of(vocabulary)
        terms = (
            Glossary(self.glossary, *vocabulary.direction, conventions) if self.glossary else None
        )
        return Reader(vocabulary, conventions, self.plain.max_length, terms)

    def settings(self, search: dict[str, Any]) -> SearchConfig:
        """Return the model's search settings, as changed by `search`."""
        changes = {key: value for key, value in search.items() if key != "seed"}
        # Giving a setting of beam search selects beam search, even if MBR is the default.
        if changes.keys() & _BEAM_SETTINGS:
            changes.setdefault("mbr", None)
        return updated(self.search, changes, prefix="search.")


class Translator:
    """A trained model, ready to use. One may be shared by several threads.

    Where a method takes `**search`, these are the `search.*` settings, such as `beam_size=1` or
    `sample=True`, and `seed` for sampling. Their defaults are those the model was trained with.

    With a model of several directions, `source` and `target` choose one by its languages. Either
    is enough if only one direction has that language.
    """

    def __init__(
        self,
        plain: Sequence[PlainTranslator],
        search: Sequence[SearchConfig],
        glossary: GlossarySource | None = None,
    ) -> None:
        """Use `load` or `from_model` instead. Each direction has a `plain` and its defaults."""
        self._directions = {
            part.vocabulary.direction: _OneDirection(part, defaults, glossary)
            for part, defaults in zip(plain, search, strict=True)
        }
        self._decoder = plain[0].decoder
        self._normal_form = plain[0].vocabulary.form
        self._before_step: Callable[[], None] | None = None
        if glossary and len(plain) > 1:
            raise ConfigError(
                f"A glossary is for one direction, and the model has {listing(self.directions)}. "
                "Choose one with data.source and data.target (in Python, source and target)."
            )
        if len(plain) == 1:  # a faulty glossary or damaged conventions are then reported at once
            _ = self._choose().reader

    @classmethod
    def load(
        cls,
        path: PathLike | Sequence[PathLike],
        device: str = "auto",
        *,
        source: str | None = None,
        target: str | None = None,
        glossary: GlossarySource | None = None,
        threads: int | None = None,
    ) -> "Translator":
        """Load a trained model.

        Args:
            path: A run, a model folder or an exported model; or a list of them for an ensemble.
            device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
            source: Keep only the directions from this language.
            target: Keep only the directions into this language.
            glossary: Source terms and how they must be translated: a mapping, or a file of pairs.
            threads: CPU threads to translate with.
        """
        paths = [path] if isinstance(path, str | os.PathLike) else list(path)
        translators, description = load_translators(paths, str(device), threads, _load_decoder)
        kept = select_directions(description.directions, source, target)
        plain = [part for part in translators if part.vocabulary.direction in kept]
        return cls(plain, list(map(description.search_for, kept)), glossary)

    @classmethod
    def from_model(cls, model: Any, lang: Lang, *, max_length: int = 100) -> "Translator":
        """Translate with a model that is in memory, on the device where it is.

        It is given each text as it stands. It always translates in eval mode.

        Args:
            model: A `Seq2Seq`; or any `nn.Module` for which `model(batch)` gives logits [B, T, V].
            lang: The vocabulary of both sides.
            max_length: A text with more tokens is translated in parts.
        """
        from seq2seq.translation.torch_decoder import decoder_for

        if not isinstance(lang, Lang):
            raise ConfigError("Translator.from_model takes the model first, and then its Lang.")
        vocabulary = Vocabulary(*UNNAMED, "unicode", lang, n_outputs=lang.n_words)
        plain = PlainTranslator(decoder_for(model, lang.n_words), vocabulary, max_length)
        return cls([plain], [SearchConfig(verbatim=True, protect=False)])

    @property
    def directions(self) -> list[Direction]:
        """The (source, target) language codes of each direction that it translates in."""
        return list(self._directions)

    def direction(self, source: str | None = None, target: str | None = None) -> "Translator":
        """Return a translator for only the direction with these languages. It shares the model."""
        direction = choose_direction(self.directions, source, target)
        chosen = copy(self)
        chosen._directions = {direction: self._directions[direction]}
        return chosen

    @property
    def source(self) -> str:
        """The code of the language that it translates from, if there is only one."""
        return self._only_language(0)

    @property
    def target(self) -> str:
        """The code of the language that it translates into, if there is only one."""
        return self._only_language(1)

    def _only_language(self, side: int) -> str:
        code, *others = {direction[side] for direction in self.directions}
        return choose_direction(self.directions)[side] if others else code

    @property
    def normal_form(self) -> str:
        """What the model's text is normalised to: `unicode` or `ascii`."""
        return self._normal_form

    @property
    def has_attention(self) -> bool:
        """Whether it can give alignments."""
        return self._decoder.has_attention

    @property
    def network(self) -> Any:
        """The `nn.Module` that it translates with. For an ensemble, an `nn.ModuleList` of them."""
        if (module := self._decoder.module) is None:
            raise ConfigError("An exported model has no nn.Module. Load the run that it came from.")
        from torch import nn

        return nn.ModuleList(module) if isinstance(module, list) else module

    def translate(
        self,
        texts: Iterable[str],
        *,
        source: str | None = None,
        target: str | None = None,
        **search: Any,
    ) -> list[str]:
        """Return one translation for each of `texts`, in order, under the `search` settings."""
        return list(self.stream(texts, source=source, target=target, **search))

    def stream(
        self,
        texts: Iterable[str],
        *,
        source: str | None = None,
        target: str | None = None,
        **search: Any,
    ) -> Iterator[str]:
        """Do what `translate(texts, **search)` does, lazily, reading at most 1,024 texts ahead."""
        pipeline = self._pipeline(source, target, {**search, "n_best": 1})
        return (translations[0].text for translations in _run(pipeline, texts))

    def n_best(
        self,
        texts: Iterable[str],
        n: int | None = None,
        *,
        source: str | None = None,
        target: str | None = None,
        alignments: bool = False,
        **search: Any,
    ) -> list[list[Translation]]:
        """Return several translations of each text, with their scores and doubts.

        The first translation of each text is the one that `translate` gives.

        Args:
            texts: What to translate.
            n: The maximum number of translations of each text. The default is `search.n_best`.
            alignments: Whether to add the attention between source and target words.
            **search: Settings for this call.
        """
        if alignments and not self.has_attention:
            raise ConfigError("This model has no attention (model.attention=none) to align by.")
        pipeline = self._pipeline(source, target, search if n is None else {**search, "n_best": n})
        return list(_run(replace(pipeline, alignments=alignments, doubts=True), texts))

    def score(
        self,
        pairs: Iterable[tuple[str, str]],
        *,
        source: str | None = None,
        target: str | None = None,
    ) -> list[float]:
        """Return, for each of `pairs`, the natural log of the target's probability, with EOS."""
        scores: list[float] = []
        plain = self._choose(source, target).plain
        encoded = (_encode_pair(pair, number, plain) for number, pair in enumerate(pairs, 1))
        for chunk in _chunks(encoded, lambda pair: len(pair[0]) + len(pair[1])):
            scores += [float(log_probs.sum()) for log_probs in plain.score(chunk)]
        return scores

    def _choose(self, source: str | None = None, target: str | None = None) -> _OneDirection:
        return self._directions[choose_direction(self.directions, source, target)]

    def _pipeline(self, source: str | None, target: str | None, search: dict[str, Any]) -> Pipeline:
        chosen = self._choose(source, target)
        seed = search.get("seed", 1)
        if not isinstance(seed, int) or seed < 0:
            raise ConfigError(f"seed={seed!r} is not valid: it must be a whole number, 0 or more.")
        plain = chosen.plain
        if self._before_step:
            plain = replace(plain, before_step=self._before_step)
        return Pipeline(plain, chosen.reader, chosen.settings(search), seed)


def _encode_pair(pair: Any, number: int, plain: PlainTranslator) -> tuple[Ids, Ids]:
    sides = [] if isinstance(pair, str | dict) or not isinstance(pair, Iterable) else list(pair)
    if len(sides) != 2:
        raise DataError(
            f"Pair {number} is {repr(pair)[:80]}, and not a source and a target. "
            "Give a list of pairs, even of one: score([(source, target)])."
        )
    source, target = (plain.vocabulary.encode(_checked_text(side)) for side in sides)
    limit = max(MAX_SCORED_TOKENS, plain.max_length)
    if (length := max(len(source), len(target))) > limit:
        raise DataError(
            f"The pair that starts {sides[0][:40]!r} has a side of {length:,} tokens, and the "
            f"maximum for scoring is {limit:,}. Split it into sentences."
        )
    return source, target


def search_width(translator: Translator, search: dict[str, Any]) -> int:
    """Return how many hypotheses a `translator` of one direction follows under `search`."""
    settings = translator._choose().settings(search)
    return settings.mbr or settings.beam_size


def alternatives(
    translator: Translator, texts: list[str], search: dict[str, Any]
) -> list[list[str]]:
    """Return only the text of what `n_best` gives, which saves the time of finding its doubts."""
    found = _run(translator._pipeline(None, None, search), texts)
    return [[translation.text for translation in translations] for translations in found]


def interruptible(translator: Translator, before_step: Callable[[], None]) -> Translator:
    """Return a copy of `translator` that calls `before_step` before each step of its decoder.

    That function may block, to let other work go first, or raise, to abandon the translation.
    """
    copied = copy(translator)
    copied._before_step = before_step
    return copied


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
        if len(chunk) == CHUNK or size >= _MAX_CHUNK_CHARACTERS:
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


def _load_decoder(
    folder: Path, description: ModelDescription, n_words: int, device: str, threads: int | None
) -> StepDecoder:
    """Load a model with PyTorch, or an exported one with ONNX Runtime."""
    if not description.exported:
        return load_torch_decoder(folder, description, n_words, device, threads)
    if device not in ("auto", "cpu"):
        raise ConfigError(f"An exported model runs on the CPU. Leave out device={device}.")
    if not find_spec("onnxruntime"):
        raise ConfigError("An exported model needs ONNX Runtime: pip install onnxruntime")
    from seq2seq.extras.exporting.runtime import OnnxDecoder

    return OnnxDecoder(folder, description.architecture, thread_count(threads))
