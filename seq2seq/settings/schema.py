"""Typed settings, with the values that each may take.

`configs/config.yaml` explains each key. None means that the value is chosen for the user.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from seq2seq.settings.checking import Rule, flatten


def _checked(default: Any, description: str, accepts: Callable[[Any], bool]) -> Any:
    return field(default=default, metadata={"rule": Rule(description, accepts)})


def _at_least(least: float, default: Any = None) -> Any:
    return _checked(default, f"{least} or more", lambda value: least <= value < math.inf)


def _between(least: float, most: float, default: Any = None) -> Any:
    return _checked(default, f"from {least} to {most}", lambda value: least <= value <= most)


def _positive(default: Any = None) -> Any:
    return _checked(default, "above 0", lambda value: 0 < value < math.inf)


def _fraction(default: Any = None) -> Any:
    return _checked(default, "at least 0 and below 1", lambda value: 0 <= value < 1)


def _one_of(default: Any, *others: str) -> Any:
    choices = [choice for choice in (default, *others) if choice is not None]
    return _checked(default, f"one of {', '.join(choices)}", lambda value: value in choices)


def _language() -> Any:
    # YAML reads a bare `no`, which is Norwegian, as False.
    return _checked(
        None,
        "a language code such as en or pt-BR (in a YAML file, write 'no' in quotes)",
        lambda code: code != "False" and bool(re.fullmatch(r"[\w-]+", code)),
    )


@dataclass
class DataConfig:
    """Where the corpus is, and how to read it."""

    name: str = _one_of("sample", "tatoeba", "multi30k", "multi30k_tok", "chren")
    train: Any = None  # a path, or the paths of two aligned files
    dev: Any = None
    test: Any = None
    extra: list[Any] = field(default_factory=list)
    monolingual: str | None = None
    dictionary: Any = None
    weights: list[float] | None = _checked(
        None,
        "numbers above 0, up to 1000",
        lambda weights: all(0 < weight <= 1000 for weight in weights),
    )
    source: str | None = _language()
    target: str | None = _language()
    reverse: bool = False
    columns: list[str] | None = _checked(
        None, "two different names or numbers, as in [2,4]", lambda c: len(c) == len(set(c)) == 2
    )
    encoding: str | None = None
    check_languages: bool = True
    check_alignment: bool = True
    train_size: int | float | None = _checked(
        None,
        "a share above 0 and up to 1, or a whole number of pairs",
        lambda size: 0 < size <= 1 or (size > 1 and float(size).is_integer()),
    )
    dev_size: int | None = _at_least(1)
    test_size: int | None = _at_least(1)
    augment: bool = True


@dataclass
class CleanConfig:
    """Which training pairs to drop."""

    empty: bool = True
    max_ratio: float | None = _at_least(1, 4.0)
    duplicates: bool = True
    copies: bool = True
    overlap: bool = True
    skip_malformed: bool = False


@dataclass
class NormalizeConfig:
    """How text is normalised."""

    form: str = _one_of("unicode", "ascii")


@dataclass
class TokenizerConfig:
    """How text is cut into tokens."""

    kind: str = _one_of("subword", "word", "space", "char")
    model: str | None = None
    vocab_size: int | None = _at_least(5)
    min_count: int | None = _at_least(1)


@dataclass
class ModelConfig:
    """The network's architecture."""

    kind: str = "lstm"  # model/network.py has the choices
    embedding_size: int | None = _at_least(2)
    hidden_size: int | None = _at_least(2)
    encoder_size: int | None = _at_least(2)
    encoder_layers: int | None = _at_least(1)
    decoder_layers: int | None = _at_least(1)
    cell: str = "lstm"  # model/cells.py has the choices
    attention: str = "dot"  # model/attention.py has the choices
    heads: int = _at_least(1, 1)
    input_feeding: bool = False
    tie: str = _one_of("all", "output", "none")
    lexicon: int | None = _between(0, 16)
    coverage: bool | None = None
    dropout: float | None = _between(0, 0.9)


@dataclass
class TrainConfig:
    """The budget, the optimiser, and how often to validate and save."""

    max_minutes: float | None = _positive()
    max_epochs: float | None = _positive()
    max_steps: int | None = _at_least(1)
    init_from: str | None = None
    replay: float | None = _between(0, 100)
    both_directions: float | None = _between(0, 0.7)
    synthetic_ratio: float | None = _positive()
    metric: str = "auto"  # evaluation/scoring.py has the choices
    tune_search: bool | None = None
    batch_tokens: int | None = _at_least(1)
    batch_sentences: int | None = _at_least(1)
    accumulate: int = _at_least(1, 1)
    bucket: bool = True
    fast_paths: bool = True
    cuda_graphs: bool = True
    optimizer: str = _one_of("adamw", "adam", "sgd")
    sparse_embeddings: bool | None = None
    freeze: list[str] = field(default_factory=list)
    schedule: str = _one_of("linear", "inverse_sqrt", "cosine", "plateau")
    lr: float | None = _positive()
    warmup_steps: int | None = _at_least(0)
    hold: float | None = _fraction()
    weight_decay: float | None = _at_least(0)
    embedding_decay: float | None = _at_least(0)
    affix_lr_scale: float = _at_least(0, 0.7)
    label_smoothing: float = _fraction(0.1)
    teacher_forcing: float = _between(0, 1, 1.0)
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
    """How to translate."""

    beam_size: int = _between(1, 1000, 5)
    n_best: int = _between(1, 1000, 1)
    length_penalty: float = _between(0, 5, 1.0)
    prune: float | None = _positive(2.0)
    shortlist: bool = True
    mbr: int | None = _between(3, 1000)
    max_repeats: int | None = _between(1, 20, 3)
    protect: bool = True
    patterns: list[str] = field(default_factory=list)
    verbatim: bool = False
    unsure: float = _between(-100, 0, -0.4)
    sample: bool = False
    temperature: float = _between(0.01, 100, 1.0)
    top_k: int | None = _at_least(1)
    top_p: float = _checked(1.0, "above 0, up to 1", lambda value: 0 < value <= 1)


@dataclass
class EvaluateConfig:
    """How to score translations."""

    hypotheses: str | None = None
    references: list[str] = field(default_factory=list)
    tokenize: str | None = _one_of(
        None, "13a", "intl", "none", "char", "zh", "ja-mecab", "ko-mecab"
    )
    lowercase: bool = False
    metrics: list[str] = field(default_factory=list)
    robustness: bool = False


@dataclass
class ServeConfig:
    """The server's address and limits."""

    host: str = "127.0.0.1"
    port: int = _between(0, 65535, 8000)
    key: str | None = None
    max_texts: int = _at_least(1, 64)
    max_characters: int = _at_least(1, 10000)
    max_queue: int = _at_least(1, 64)


@dataclass
class Config:
    """Every setting."""

    run: Any = None  # a folder, or several for an ensemble
    max_length: int | None = _at_least(2)
    device: str = _checked(
        "auto",
        "auto, cpu, cuda, cuda:N or mps",
        lambda name: bool(re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name)),
    )
    precision: str = _one_of("auto", "fp32", "bf16", "fp16", "int8")
    threads: int | None = _at_least(1)
    seed: int = _between(0, 2**32 - 1, 1)
    input: Any = None
    output: str | None = None
    format: str = _one_of("text", "json", "jsonl", "csv", "markdown", "latex")
    glossary: str | None = None
    alignments: bool = False
    x_axis: str | None = _one_of(None, "step", "epoch", "time", "pairs")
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
    """What the user lays over the shipped configs. `words` win over `values`."""

    words: list[str] = field(default_factory=list)  # in Hydra's grammar, such as `model=small`
    values: dict[str, Any] = field(default_factory=dict)  # by dotted key, as OmegaConf reads them
    config_dir: Path | None = None  # a folder of the user's own groups
    config_file: Path | None = None  # the file that some of the values came from
    command: str = ""  # the words after the command's name, quoted for a shell
    # For paths in that file, the checksums of the files that its run read there.
    checksums: dict[str, list[str]] = field(default_factory=dict)

    @property
    def given(self) -> list[str]:
        """The settings and groups that are given."""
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
    command: str = ""  # this and the next are as in `Overrides`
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
