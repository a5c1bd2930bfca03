"""Typed settings, with the values that each may take.

The default and the meaning of each setting are in `configs/config.yaml`, from which the defaults
are read when this module is imported. A new setting needs a field here and a line there.
"""

import math
import re
from collections.abc import Callable
from dataclasses import MISSING, Field, dataclass, field
from pathlib import Path
from typing import Any

from seq2seq.errors import ConfigError
from seq2seq.settings.checking import Rule, flatten
from seq2seq.settings.yaml_files import read_yaml
from seq2seq.storage import shipped

_CONFIG_FILE = shipped("configs") / "config.yaml"
_DEFAULTS = flatten(read_yaml(_CONFIG_FILE))
# The file with the address and checksums of each data set that can be downloaded, by its name.
DOWNLOAD_CONFIGS = {
    path.stem: path for path in sorted(shipped("configs").glob("data/downloads/*.yaml"))
}


def _with_defaults(prefix: str) -> Callable[[Any], Any]:
    """Return a class decorator that gives each field the default of `prefix` + its name."""

    def decorate(section: Any) -> Any:
        for name, setting in vars(section).items():
            if not isinstance(setting, Field) or setting.default_factory is not MISSING:
                continue
            if prefix + name not in _DEFAULTS:
                raise ConfigError(f"{_CONFIG_FILE} has no default for {prefix}{name}. Add one.")
            default = _DEFAULTS[prefix + name]
            if isinstance(default, list):
                setting.default_factory = default.copy
            else:
                setting.default = default
        return section

    return decorate


def _any() -> Any:
    """Return a field that accepts any value of its type."""
    return field()


def _checked(description: str, accepts: Callable[[Any], bool]) -> Any:
    return field(metadata={"rule": Rule(description, accepts)})


def _at_least(minimum: float) -> Any:
    return _checked(f"{minimum} or more", lambda value: minimum <= value < math.inf)


def _between(minimum: float, maximum: float) -> Any:
    return _checked(f"from {minimum} to {maximum}", lambda value: minimum <= value <= maximum)


def _positive() -> Any:
    return _checked("above 0", lambda value: 0 < value < math.inf)


def _fraction() -> Any:
    return _checked("at least 0 and below 1", lambda value: 0 <= value < 1)


def _one_of(*choices: str) -> Any:
    return _checked(f"one of {', '.join(choices)}", lambda value: value in choices)


def _languages() -> Any:
    def is_code(code: Any) -> bool:  # YAML reads a bare `no`, which is Norwegian, as False
        return isinstance(code, str) and bool(re.fullmatch(r"[\w-]+", code))

    return _checked(
        "a language code such as en or pt-BR, or a list of them (in a YAML file, write 'no' in "
        "quotes)",
        lambda value: all(map(is_code, value or [""])) if type(value) is list else is_code(value),
    )


@dataclass
@_with_defaults("data.")
class DataConfig:
    """Where the corpus is, and how to read it."""

    name: str = _one_of("sample", *DOWNLOAD_CONFIGS)
    train: Any = _any()  # a path, or the paths of two aligned files
    dev: Any = _any()
    test: Any = _any()
    extra: list[Any] = _any()
    monolingual: str | None = _any()
    dictionary: Any = _any()
    weights: list[float] | None = _checked(
        "numbers above 0, up to 1000",
        lambda weights: all(0 < weight <= 1000 for weight in weights),
    )
    source: Any = _languages()  # a code, or in training a list of them
    target: Any = _languages()
    two_way: bool = _any()
    reverse: bool = _any()
    columns: list[str] | None = _checked(
        "two different names or numbers, as in [2,4]", lambda c: len(c) == len(set(c)) == 2
    )
    encoding: str | None = _any()
    check_languages: bool = _any()
    check_alignment: bool = _any()
    train_size: int | float | None = _checked(
        "a share above 0 and up to 1, or a whole number of pairs",
        lambda size: 0 < size <= 1 or (size > 1 and float(size).is_integer()),
    )
    dev_size: int | None = _at_least(1)
    test_size: int | None = _at_least(1)
    augment: bool = _any()

    @property
    def languages(self) -> tuple[Any, Any]:
        """What the model is to translate from and into: `source` and `target`, after `reverse`."""
        return (self.target, self.source) if self.reverse else (self.source, self.target)


@dataclass
@_with_defaults("clean.")
class CleanConfig:
    """Which training pairs to drop."""

    empty: bool = _any()
    max_ratio: float | None = _at_least(1)
    duplicates: bool = _any()
    copies: bool = _any()
    overlap: bool = _any()
    skip_malformed: bool = _any()


@dataclass
@_with_defaults("normalize.")
class NormalizeConfig:
    """How text is normalised."""

    form: str = _one_of("unicode", "ascii")


@dataclass
@_with_defaults("tokenizer.")
class TokenizerConfig:
    """How text is split into tokens."""

    kind: str = _one_of("subword", "word", "space", "char")
    model: str | None = _any()
    vocab_size: int | None = _at_least(5)
    min_count: int | None = _at_least(1)


@dataclass
@_with_defaults("model.")
class ModelConfig:
    """The network's architecture."""

    kind: str = _any()  # the choices are in model/network.py
    embedding_size: int | None = _at_least(2)
    hidden_size: int | None = _at_least(2)
    encoder_size: int | None = _at_least(2)
    encoder_layers: int | None = _at_least(1)
    decoder_layers: int | None = _at_least(1)
    cell: str = _any()  # the choices are in model/lstm.py
    attention: str = _any()  # the choices are in model/attention.py
    heads: int = _at_least(1)
    input_feeding: bool = _any()
    tie: str = _one_of("all", "output", "none")
    lexicon: int | None = _between(0, 16)
    coverage: bool | None = _any()
    dropout: float | None = _between(0, 0.9)


@dataclass
@_with_defaults("train.")
class TrainConfig:
    """The budget, the optimiser, and how often to validate and save."""

    max_minutes: float | None = _positive()
    max_epochs: float | None = _positive()
    max_steps: int | None = _at_least(1)
    init_from: str | None = _any()
    replay: float | None = _between(0, 100)
    both_directions: float | None = _between(0, 0.7)
    sampling_temperature: float | None = _between(1, 100)
    synthetic_ratio: float | None = _positive()
    metric: str = _any()  # the choices are in evaluation/scoring.py
    tune_search: bool | None = _any()
    batch_tokens: int | None = _at_least(1)
    batch_sentences: int | None = _at_least(1)
    accumulate: int = _at_least(1)
    bucket: bool = _any()
    fast_paths: bool = _any()
    cuda_graphs: bool = _any()
    optimizer: str = _one_of("adamw", "adam", "sgd")
    sparse_embeddings: bool | None = _any()
    freeze: list[str] = _any()
    schedule: str = _one_of("linear", "inverse_sqrt", "cosine", "plateau")
    lr: float | None = _positive()
    warmup_steps: int | None = _at_least(0)
    hold: float | None = _fraction()
    weight_decay: float | None = _at_least(0)
    embedding_decay: float | None = _at_least(0)
    affix_lr_scale: float = _at_least(0)
    label_smoothing: float = _fraction()
    teacher_forcing: float = _between(0, 1)
    clip: float = _positive()
    sampled_softmax: float | None = _checked("above 0, up to 1", lambda v: 0 < v <= 1)
    sample_source: bool = _any()
    validate_every: int | None = _at_least(1)
    patience: int | None = _at_least(1)
    log_every: int = _at_least(1)
    checkpoint_seconds: float | None = _at_least(0)
    keep_checkpoints: int = _at_least(2)
    processes: int = _at_least(1)
    tensorboard: bool = _any()


@dataclass
@_with_defaults("search.")
class SearchConfig:
    """How to translate."""

    beam_size: int = _between(1, 1000)
    n_best: int = _between(1, 1000)
    length_penalty: float = _between(0, 5)
    prune: float | None = _positive()
    shortlist: bool = _any()
    mbr: int | None = _between(3, 1000)
    max_repeats: int | None = _between(1, 20)
    protect: bool = _any()
    patterns: list[str] = _any()
    verbatim: bool = _any()
    unsure: float = _between(-100, 0)
    sample: bool = _any()
    temperature: float = _between(0.01, 100)
    top_k: int | None = _at_least(1)
    top_p: float = _checked("above 0, up to 1", lambda value: 0 < value <= 1)


@dataclass
@_with_defaults("evaluate.")
class EvaluateConfig:
    """How to score translations."""

    hypotheses: str | None = _any()
    references: list[str] = _any()
    tokenize: str | None = _one_of("13a", "intl", "none", "char", "zh", "ja-mecab", "ko-mecab")
    lowercase: bool = _any()
    metrics: list[str] = _any()
    robustness: bool = _any()


@dataclass
@_with_defaults("serve.")
class ServeConfig:
    """The server's address and limits."""

    host: str = _any()
    port: int = _between(0, 65535)
    key: str | None = _any()
    max_texts: int = _at_least(1)
    max_characters: int = _at_least(1)
    max_queue: int = _at_least(1)


@dataclass
@_with_defaults("")
class Config:
    """Every setting."""

    run: Any = _any()  # a folder, or several for an ensemble
    max_length: int | None = _at_least(2)
    device: str = _checked(
        "auto, cpu, cuda, cuda:N or mps",
        lambda name: bool(re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name)),
    )
    precision: str = _one_of("auto", "fp32", "bf16", "fp16", "int8")
    threads: int | None = _at_least(1)
    seed: int = _between(0, 2**32 - 1)
    input: Any = _any()
    output: str | None = _any()
    format: str = _one_of("text", "json", "jsonl", "csv", "markdown", "latex")
    glossary: str | None = _any()
    alignments: bool = _any()
    x_axis: str | None = _one_of("step", "epoch", "time", "pairs")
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
class Overrides:
    """The user's changes to the shipped configs. `words` take precedence over `values`."""

    words: list[str] = field(default_factory=list)  # in Hydra's grammar, such as `model=small`
    values: dict[str, Any] = field(default_factory=dict)  # by dotted key, as OmegaConf reads them
    config_dir: Path | None = None  # a folder with the user's config groups
    config_file: Path | None = None  # the file that some of the values came from
    command: str = ""  # the words after the command's name, quoted for a shell
    # For each path in `config_file`, the checksums of the files that the original run read there.
    checksums: dict[str, list[str]] = field(default_factory=dict)

    @property
    def given(self) -> list[str]:
        """The keys of the settings and groups that the user gave."""
        return [*map(key_of, self.words), *self.values]


def key_of(word: str) -> str:
    """Return the key of a `key=value` word, without Hydra's `+` or `~`."""
    return word.partition("=")[0].lstrip("+~")


@dataclass
class Request:
    """A command's settings, and which of them the user gave rather than left at the default."""

    config: Config
    given: frozenset[str]
    config_file: Path | None = None  # the value of --config
    command: str = ""  # the words after the command's name, quoted for a shell
    # For each path in `config_file`, the checksums of the files that the original run read there.
    checksums: dict[str, list[str]] = field(default_factory=dict)

    def given_in(self, section: str) -> dict[str, Any]:
        """Return the values that the user gave in `section`, by their keys within it."""
        values = flatten(getattr(self.config, section))
        return {key: value for key, value in values.items() if f"{section}.{key}" in self.given}


GROUPS = ("data", "tokenizer", "normalize", "model", "experiment")
# Keys whose values are paths. They are taken as typed, and not parsed by Hydra.
PATH_KEYS = (
    "run",
    "input",
    "output",
    "glossary",
    "data.train",
    "data.dev",
    "data.test",
    "data.extra",
    "data.monolingual",
    "data.dictionary",
    "tokenizer.model",
    "train.init_from",
    "evaluate.hypotheses",
    "evaluate.references",
)
BUDGET_KEYS = ("train.max_minutes", "train.max_epochs", "train.max_steps")
