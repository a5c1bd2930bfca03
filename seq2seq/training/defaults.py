"""Settings fitted to the job: the corpus, the budget and the device. What the user set stands.

The rules use nominal speeds and not measured ones, so the same command makes the same choices.
"""

import logging
import math
from dataclasses import asdict
from typing import Any

import torch

from seq2seq.batching.sampler import EpochPlanner
from seq2seq.corpus.store import Prepared
from seq2seq.errors import ConfigError
from seq2seq.hardware import usable_cores
from seq2seq.settings.checking import flatten, updated
from seq2seq.settings.schema import Config, ModelConfig

log = logging.getLogger(__name__)

_SHAPE_KEYS = ("embedding_size", "hidden_size", "encoder_size", "encoder_layers", "decoder_layers")
# Each shape, after the tokens of training and the tokens of corpus that it takes to pay off.
_SHAPES = [
    (0, 0, (128, 128, 128, 1, 1)),
    (1e6, 1e5, (128, 128, 192, 1, 1)),
    (2.5e6, 2.5e5, (128, 192, 256, 1, 1)),
    (8e6, 4e5, (192, 256, 320, 2, 1)),
    (6e7, 1.5e6, (256, 512, 512, 2, 1)),
    (6e8, 2e7, (512, 1024, 1024, 2, 2)),
]
_CORE_RATE, _GPU_RATE = 5.5e9, 4e12  # weights times tokens, trained in a second
_FEWEST_STEPS = 1500  # a short run gains more from steps than from their size
_MOST_EPOCHS = 150  # past this, more time is better not spent
# Tokens of training for each token of dev text validated. A GPU does not speed validation up much.
_CPU_VALIDATION, _GPU_VALIDATION = 80, 2000


def fit(config: Config, data: Prepared, device: torch.device, processes: int) -> Config:
    """`config` with every open choice made, and logged."""
    fitted = budgeted = _fill(config, _budget(config, data))
    corpus = int(data.train.lengths[:, 1].sum())
    for needs_training, needs_corpus, sizes in _SHAPES:
        shaped = _fill(budgeted, {f"model.{k}": v for k, v in zip(_SHAPE_KEYS, sizes, strict=True)})
        if (
            corpus >= needs_corpus
            and planned_tokens(shaped, data, device, processes) >= needs_training
        ):
            fitted = shaped
    tokens = planned_tokens(fitted, data, device, processes)
    fitted = _fill(fitted, {"train.batch_tokens": _batch_tokens(tokens, device, processes)})
    fitted = _fill(fitted, _optimisation(fitted, tokens, tokens / corpus))
    # Sampling the softmax would make a GPU wait to learn which columns it needs.
    sampled = device.type == "cpu" and data.vocabulary.n_outputs > 1500
    fitted = _fill(fitted, {"train.sampled_softmax": 0.15 if sampled else 1.0})
    check_shape(fitted.model)
    before = flatten(config)
    choices = [f"{key}={value}" for key, value in flatten(fitted).items() if value != before[key]]
    log.info(f"Fitted to the corpus, budget and device: {' '.join(choices) or 'nothing'}")
    return fitted


def _fill(config: Config, choices: dict[str, Any]) -> Config:
    current = flatten(config)
    return updated(config, {key: value for key, value in choices.items() if current[key] is None})


def _budget(config: Config, data: Prepared) -> dict[str, Any]:
    train = config.train
    if train.max_steps or train.max_epochs:
        return {}
    if train.max_minutes:
        return {"train.max_epochs": _MOST_EPOCHS}
    if data.report["synthetic"]:
        return {"train.max_epochs": 12}
    epochs = _within(3, 12 * (500_000 / planner(config, data).tokens_per_epoch()) ** 0.4, 60)
    return {"train.max_epochs": round(epochs / (2 if train.init_from else 1))}


def planned_tokens(
    config: Config, data: Prepared, device: torch.device, processes: int = 1
) -> float:
    """About how many target tokens the budget will buy."""
    train, epoch = config.train, planner(config, data).tokens_per_epoch()
    step = min(
        epoch, (train.batch_tokens or _batch_tokens(0, device, processes)) * train.accumulate
    )
    cores = config.threads * processes if config.threads else min(usable_cores(), 8 * processes)
    rate = _GPU_RATE * processes if device.type == "cuda" else 2 * _CORE_RATE * (cores / 2) ** 0.7
    speed = min(rate / _weights(config.model, data), 8e5 * processes)  # Python sets a ceiling too
    limits = [(train.max_minutes, 60 * speed), (train.max_epochs, epoch), (train.max_steps, step)]
    return min(limit * tokens for limit, tokens in limits if limit)


def _weights(model: ModelConfig, data: Prepared) -> float:
    """Roughly how many weights each target token passes through."""
    embedding, hidden, encoder, encoder_layers, decoder_layers = (
        asdict(model)[k] for k in _SHAPE_KEYS
    )
    reading = 4 * encoder * (embedding + encoder * (1.5 * encoder_layers - 1))
    writing = 4 * hidden * (embedding + hidden * (2 * decoder_layers - 1))
    joining = encoder * hidden + 2 * embedding * (encoder + hidden + 2 * embedding)
    return float(reading + writing + joining + embedding * data.vocabulary.n_outputs / 2)


def _batch_tokens(tokens: float, device: torch.device, processes: int) -> int:
    """Longer runs take larger batches. A GPU needs large ones to be busy, if it has the memory."""
    size = min(1000 * (tokens / 1e6) ** 0.25, tokens / _FEWEST_STEPS)
    size = _within(400, size, 4000 * processes)
    if device.type == "cuda":
        gigabytes = torch.cuda.get_device_properties(device).total_memory / 2**30
        size = _within(2000, 3 * size, processes * _within(2000, 1000 * gigabytes, 16000))
    return int(round(size, -2))


def _optimisation(config: Config, tokens: float, epochs: float) -> dict[str, Any]:
    train = config.train
    batch = (train.batch_tokens or 1) * train.accumulate
    steps, width = tokens / batch, max(config.model.hidden_size or 0, 128)
    lr = 0.0046 * (128 / width) ** 0.5 * _within(0.8, (batch / 1000) ** 0.25, 1.5)
    # Decay is set so that the weights forget about as much in a short run as in a long one.
    decay = 0.1 if train.init_from else _within(0.1, 2.5 / (lr * steps), 0.35)
    return {
        "model.dropout": round(_within(0, 0.085 * math.log2(epochs / 6), 0.35), 2),
        "train.lr": float(f"{lr / (2 if train.init_from else 1):.2g}"),
        "train.hold": 0.4,
        "train.weight_decay": round(decay, 2),
        "train.warmup_steps": round(_within(min(40, steps / 10), steps / 100, 1000)),
    }


def _within(least: float, value: float, most: float) -> float:
    return min(most, max(least, value))


def check_shape(model: ModelConfig) -> None:
    if (model.encoder_size or 0) % 2:
        raise ConfigError(
            f"model.encoder_size={model.encoder_size} must be even: it has two directions."
        )
    for key in ("hidden_size", "embedding_size"):
        if (size := getattr(model, key) or 0) % model.heads:
            raise ConfigError(
                f"model.heads={model.heads} must divide model.{key}={size}. Change one."
            )


def validations(config: Config, data: Prepared, device: torch.device) -> int:
    """As many as cost about 3% of the run."""
    dev_tokens = len(data.dev) * float(data.train.lengths[:, 1].mean())
    cost = _GPU_VALIDATION if device.type == "cuda" else _CPU_VALIDATION
    return max(1, min(40, round(planned_tokens(config, data, device) / dev_tokens / cost)))


def planner(config: Config, data: Prepared) -> EpochPlanner:
    sizes = [corpus["kept"] for corpus in data.report["corpora"]]
    corpora = list(zip(sizes, config.data.weights or [1.0] * len(sizes), strict=True))
    tokens = (config.train.batch_tokens or 1) * config.train.accumulate
    return EpochPlanner(data.train.lengths, corpora, tokens, config.seed, config.train.bucket)
