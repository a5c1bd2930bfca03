"""Typed settings. `configs/config.yaml` explains each key; None means "chosen for you"."""

import difflib
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, TypeVar

from seq2seq.errors import ConfigError

Section = TypeVar("Section")


def _checked(default: Any, wanted: str, holds: Callable[[Any], bool]) -> Any:
    return field(default=default, metadata={"wanted": wanted, "holds": holds})


def _at_least(least: float, default: Any = None) -> Any:
    return _checked(default, f"{least} or more", lambda value: least <= value < math.inf)


def _between(least: int, most: int, default: Any) -> Any:
    return _checked(default, f"from {least} to {most}", lambda value: least <= value <= most)


def _positive(default: Any = None) -> Any:
    return _checked(default, "above 0", lambda value: 0 < value < math.inf)


def _fraction(default: Any = None) -> Any:
    return _checked(default, "at least 0 and below 1", lambda value: 0 <= value < 1)


def _one_of(default: Any, *others: str) -> Any:
    choices = [choice for choice in (default, *others) if choice is not None]
    return _checked(default, f"one of {', '.join(choices)}", choices.__contains__)


def _language() -> Any:
    # YAML reads a bare `no`, which is Norwegian, as False.
    wanted = "a language code such as en or pt-BR (in a YAML file, write 'no' in quotes)"
    return _checked(None, wanted, lambda v: v != "False" and bool(re.fullmatch(r"[\w-]+", v)))


@dataclass
class DataConfig:
    name: str = _one_of("sample", "tatoeba", "multi30k", "multi30k_tok")
    train: Any = None  # a path, or the paths of two aligned files
    dev: Any = None
    test: Any = None
    extra: list[Any] = field(default_factory=list)
    weights: list[float] | None = _checked(
        None,
        "numbers above 0, up to 1000",
        lambda weights: all(isinstance(w, int | float) and 0 < w <= 1000 for w in weights),
    )
    source: str | None = _language()
    target: str | None = _language()
    reverse: bool = False
    columns: list[str] | None = _checked(
        None, "two different names or numbers, as in [2,4]", lambda c: len(c) == len(set(c)) == 2
    )
    encoding: str | None = None
    dev_size: int | None = _at_least(1)
    test_size: int | None = _at_least(1)

    def default_to(self, source: str, target: str) -> None:
        """Unless languages are set, take those of a model that translates `source` to `target`."""
        if not (self.source or self.target):
            self.source, self.target = (target, source) if self.reverse else (source, target)


@dataclass
class CleanConfig:
    empty: bool = True
    max_ratio: float | None = _at_least(1, 4.0)
    duplicates: bool = True
    copies: bool = True
    overlap: bool = True
    skip_malformed: bool = False


@dataclass
class NormalizeConfig:
    form: str = _one_of("unicode", "ascii")


@dataclass
class TokenizerConfig:
    kind: str = _one_of("subword", "word", "char")
    vocab_size: int | None = _at_least(5)
    min_count: int | None = _at_least(1)


@dataclass
class ModelConfig:
    embedding_size: int | None = _at_least(2)
    hidden_size: int | None = _at_least(2)
    encoder_size: int | None = _at_least(2)
    encoder_layers: int | None = _at_least(1)
    decoder_layers: int | None = _at_least(1)
    attention: str = _one_of("dot", "additive", "none")
    heads: int = _at_least(1, 1)
    input_feeding: bool = False
    tie: str = _one_of("all", "output", "none")
    dropout: float | None = _checked(None, "from 0 to 0.9", lambda value: 0 <= value <= 0.9)


@dataclass
class TrainConfig:
    max_minutes: float | None = _positive()
    max_epochs: float | None = _positive()
    max_steps: int | None = _at_least(1)
    init_from: str | None = None
    batch_tokens: int | None = _at_least(1)
    accumulate: int = _at_least(1, 1)
    bucket: bool = True
    cuda_graphs: bool = True
    lr: float | None = _positive()
    warmup_steps: int | None = _at_least(0)
    hold: float | None = _fraction()
    weight_decay: float | None = _at_least(0)
    label_smoothing: float = _fraction(0.1)
    clip: float = _positive(1.0)
    sampled_softmax: float | None = _checked(None, "above 0, up to 1", lambda v: 0 < v <= 1)
    validate_every: int | None = _at_least(1)
    patience: int | None = _at_least(1, 10)
    log_every: int = _at_least(1, 50)
    checkpoint_seconds: float | None = _at_least(0)
    keep_checkpoints: int = _at_least(2, 2)
    processes: int = _at_least(1, 1)
    tensorboard: bool = False


@dataclass
class SearchConfig:
    beam_size: int = _between(1, 1000, 5)
    n_best: int = _between(1, 1000, 1)
    length_penalty: float = _between(0, 5, 1.0)
    prune: float | None = _positive(2.0)
    max_repeats: int | None = _between(1, 20, 3)
    protect: bool = True
    sample: bool = False
    temperature: float = _checked(1.0, "from 0.01 to 100", lambda value: 0.01 <= value <= 100)
    top_k: int | None = _at_least(1)
    top_p: float = _checked(1.0, "above 0, up to 1", lambda value: 0 < value <= 1)


@dataclass
class EvaluateConfig:
    hypotheses: str | None = None
    references: list[str] = field(default_factory=list)
    tokenize: str | None = _one_of(
        None, "13a", "intl", "none", "char", "zh", "ja-mecab", "ko-mecab"
    )
    lowercase: bool = False
    ter: bool = False


@dataclass
class ServeConfig:
    host: str = "127.0.0.1"
    port: int = _between(0, 65535, 8000)
    max_texts: int = _at_least(1, 64)
    max_characters: int = _at_least(1, 10000)
    max_queue: int = _at_least(1, 64)


@dataclass
class Config:
    run: Any = None  # a folder, or several for an ensemble
    max_length: int = _at_least(2, 50)
    device: str = _checked(
        "auto",
        "auto, cpu, cuda, cuda:N or mps",
        lambda name: bool(re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name)),
    )
    precision: str = _one_of("auto", "fp32", "bf16", "fp16")
    threads: int | None = _at_least(1)
    seed: int = _between(0, 2**32 - 1, 1)
    input: Any = None
    output: str | None = None
    format: str = _one_of("text", "json", "jsonl", "csv")
    glossary: str | None = None
    alignments: bool = False
    data: DataConfig = field(default_factory=DataConfig)
    clean: CleanConfig = field(default_factory=CleanConfig)
    normalize: NormalizeConfig = field(default_factory=NormalizeConfig)
    tokenizer: TokenizerConfig = field(default_factory=TokenizerConfig)
    model: ModelConfig = field(default_factory=ModelConfig)
    train: TrainConfig = field(default_factory=TrainConfig)
    search: SearchConfig = field(default_factory=SearchConfig)
    evaluate: EvaluateConfig = field(default_factory=EvaluateConfig)
    serve: ServeConfig = field(default_factory=ServeConfig)


@dataclass
class Request:
    """A command's settings, and which of them the user gave rather than left at the default."""

    config: Config
    given: frozenset[str]

    def given_in(self, section: str) -> dict[str, Any]:
        values = flatten(getattr(self.config, section))
        return {key: value for key, value in values.items() if f"{section}.{key}" in self.given}


# Keys whose values are paths: taken as typed, and stored in full.
PATH_KEYS = (
    "run",
    "input",
    "output",
    "glossary",
    "data.train",
    "data.dev",
    "data.test",
    "data.extra",
    "train.init_from",
    "evaluate.hypotheses",
    "evaluate.references",
)
BUDGET_KEYS = ("train.max_minutes", "train.max_epochs", "train.max_steps")


def flatten(settings: Any, prefix: str = "") -> dict[str, Any]:
    """Nested settings or mappings as one mapping with dotted keys."""
    flat = {}
    for key, value in (vars(settings) if is_dataclass(settings) else settings).items():
        if is_dataclass(value) or isinstance(value, Mapping):
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def updated(settings: Section, changes: Mapping[str, Any], prefix: str = "") -> Section:
    """A checked copy of `settings`, with new values for some dotted keys."""
    known = flatten(settings)
    for key in changes.keys() - known.keys():
        raise unknown_key(prefix + key, [prefix + name for name in known])
    return _build(settings, known | dict(changes), "", prefix)


def _build(template: Any, values: dict[str, Any], path: str, prefix: str) -> Any:
    built = {}
    for spec in fields(template):
        key = path + spec.name
        if is_dataclass(section := getattr(template, spec.name)):
            built[spec.name] = _build(section, values, f"{key}.", prefix)
        else:
            _check(prefix + key, values[key], spec.type, spec.metadata)
            built[spec.name] = values[key]
    return type(template)(**built)


def _check(key: str, value: Any, kind: Any, rule: Mapping[str, Any]) -> None:
    if kind is not Any:
        options = [getattr(k, "__origin__", k) for k in _alternatives(kind)]
        if not isinstance(value, (*options, int) if float in options else tuple(options)):
            raise ConfigError(f"{key}={value!r} is not of type {options[0].__name__}.")
    if rule and value is not None and not rule["holds"](value):
        raise ConfigError(f"{key}={value} is not valid: it must be {rule['wanted']}.")


def _alternatives(kind: Any) -> tuple[Any, ...]:
    return kind.__args__ if type(None) in getattr(kind, "__args__", ()) else (kind,)


def unknown_key(key: str, known: Iterable[str]) -> ConfigError:
    def likeness(candidate: str) -> float:
        whole = difflib.SequenceMatcher(None, key, candidate).ratio()
        last = difflib.SequenceMatcher(None, key.split(".")[-1], candidate.split(".")[-1]).ratio()
        return whole + last

    return ConfigError(f"There is no setting {key}. Did you mean {max(known, key=likeness)}?")
