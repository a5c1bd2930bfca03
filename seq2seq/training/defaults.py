"""Choosing the settings that the user left open, from the corpus, the budget and the device.

The rules use nominal speeds and not measured ones, so a command always makes the same choices on
one machine.
"""

import logging
import math
from typing import Any

import torch

from seq2seq.cores import thread_count
from seq2seq.corpus.mixture import Mixture
from seq2seq.corpus.store import Prepared
from seq2seq.devices import choose_device
from seq2seq.model.architecture import Architecture
from seq2seq.model.network import network_class
from seq2seq.settings.checking import flatten, updated
from seq2seq.settings.schema import Config
from seq2seq.training.runtime.precision import uses_bf16_products

log = logging.getLogger(__name__)

# Nominal speeds: weights times tokens, trained in a second.
_CORE_RATE = 5.5e9
_BF16_GAIN = 1.5
_GPU_RATE = 4e12
_PYTHON_TOKENS_PER_SECOND = 8e5  # the most that one process can feed
_SAMPLED_TOKENS = 450  # in a sampled softmax, besides those that a batch brings
_SGD_SCALE = 250  # of the learning rate
_TRANSLATIONS = 4  # of each token
_FEWEST_STEPS = 1500  # a short run gains more from many steps than from large ones
_MOST_EPOCHS = 150  # under a time budget alone
_MOST_REPLAY_EPOCHS = 8
_BACK_TRANSLATION_FIRST_STAGE = 0.4  # of the budget
_MAX_SYNTHETIC_SHARE = 0.75  # of the tokens in an epoch
_FEWEST_PASSES_TO_REVERSE = 13
_FEWEST_PAIRS_TO_REVERSE = 1000
# Tokens of training for each token of dev text validated. A GPU speeds up training far more.
_CPU_VALIDATION_COST = 80
_GPU_VALIDATION_COST = 2000


def choose(
    config: Config, data: Prepared, processes: int = 1, decided: dict[str, Any] | None = None
) -> Config:
    """Return `config` with every open setting chosen, and log the choices.

    Args:
        config: What the user asked for. Values that are set stay as they are.
        data: The prepared corpus.
        processes: How many train together.
        decided: Values for open settings that the caller has chosen.
    """
    device = choose_device(config.device)
    config = _fill(config, decided or {})
    config = _with_batch_in_tokens(config, data)
    chosen = _fill(config, {"max_length": data.report.max_length, **_budget(config, data)})
    chosen = _fill(chosen, _back_translation_settings(data))
    chosen = _fill(chosen, _about_words(config, data))
    sized = _with_model_sizes(chosen, data, device, processes)
    passes = planned_tokens(sized, data, device, processes) / _corpus_tokens(data)
    chosen = _fill(sized, {"train.both_directions": _both_directions(config, data, passes)})
    tokens = planned_tokens(chosen, data, device, processes)
    epochs = tokens / _corpus_tokens(data) / _mixed_in(chosen)
    batch_tokens = _batch_tokens(tokens, device, processes, bool(chosen.train.both_directions))
    chosen = _fill(chosen, {"train.batch_tokens": batch_tokens})
    chosen = _fill(chosen, _optimizer_settings(chosen, data, tokens, epochs))
    # Sampling the softmax would make a GPU wait to learn which columns it needs.
    vocabulary = data.vocabulary
    outputs = vocabulary.lang.n_words if chosen.train.both_directions else vocabulary.n_outputs
    worth_sampling = device.type == "cpu" and outputs > 1500
    share = (
        float(f"{_SAMPLED_TOKENS / outputs:.2g}")
        if worth_sampling and config.train.fast_paths
        else 1.0
    )
    chosen = _fill(chosen, {"train.sampled_softmax": share})

    before = flatten(config)
    choices = [f"{key}={value}" for key, value in flatten(chosen).items() if value != before[key]]
    log.info(f"Fitted to the corpus, budget and device: {' '.join(choices) or 'nothing'}")
    return chosen


def validation_count(config: Config, data: Prepared, device: torch.device) -> int:
    """Return how many validations on `data` cost about 3% of a run of `config` on `device`."""
    dev_tokens = len(data.dev) * float(data.train.lengths[:, 1].mean())
    cost = _GPU_VALIDATION_COST if device.type == "cuda" else _CPU_VALIDATION_COST
    return max(1, min(40, round(planned_tokens(config, data, device, 1) / dev_tokens / cost)))


def _fill(config: Config, choices: dict[str, Any]) -> Config:
    """Apply those of `choices` whose settings are still open."""
    current = flatten(config)
    return updated(config, {key: value for key, value in choices.items() if current[key] is None})


def _with_batch_in_tokens(config: Config, data: Prepared) -> Config:
    """With `batch_sentences`, the other choices follow from the tokens of an average batch."""
    if not (sentences := config.train.batch_sentences):
        return config
    return _fill(config, {"train.batch_tokens": round(sentences * data.train.lengths[:, 1].mean())})


def _about_words(config: Config, data: Prepared) -> dict[str, Any]:
    has_words = config.tokenizer.kind != "char" and data.vocabulary.lexicon.is_of_sentences
    return {
        "model.lexicon": _TRANSLATIONS if has_words else 0,
        "model.coverage": network_class(config.model).supports_coverage(config.model),
        "train.sparse_embeddings": config.train.optimizer == "adamw",
    }


def _back_translation_settings(data: Prepared) -> dict[str, Any]:
    """Return the settings that suit any monolingual text in `data`."""
    if data.report.monolingual is None:
        return {}
    # Text that is unlike the dev set does harm, so the less it is like it, the less is used.
    weight = min(data.report.monolingual.interpolation_weight, _MAX_SYNTHETIC_SHARE)
    ratio = round(max(0.1, weight / (1 - weight)), 2)
    return {"train.both_directions": _BACK_TRANSLATION_FIRST_STAGE, "train.synthetic_ratio": ratio}


def _budget(config: Config, data: Prepared) -> dict[str, Any]:
    train = config.train
    if train.max_steps or train.max_epochs:
        return {}
    if train.max_minutes:
        return {"train.max_epochs": _MOST_EPOCHS}
    if data.report.synthetic:
        return {"train.max_epochs": 12}
    epoch_tokens = Mixture.of(data, config.data.weights).tokens_per_epoch()
    epochs = _clamp(12 * (500_000 / epoch_tokens) ** 0.4, 3, 60)
    if train.init_from:
        epochs /= 2
    if train.replay:
        epochs = min(epochs, _MOST_REPLAY_EPOCHS)
    return {"train.max_epochs": round(epochs)}


def _with_model_sizes(
    config: Config, data: Prepared, device: torch.device, processes: int
) -> Config:
    """Fill in the largest model for which both the budget and the corpus have enough tokens."""
    largest = config
    for size in network_class(config.model).sizes:
        candidate = _fill(config, flatten(size.settings, "model."))
        tokens = planned_tokens(candidate, data, device, processes)
        if tokens >= size.min_training_tokens and _corpus_tokens(data) >= size.min_corpus_tokens:
            largest = candidate
    return largest


def _corpus_tokens(data: Prepared) -> int:
    return int(data.train.lengths[:, 1].sum())


def _both_directions(config: Config, data: Prepared, passes: float) -> float:
    """In a run of many `passes`, the reverse direction teaches more than further ones do."""
    is_text = data.report.kept >= _FEWEST_PAIRS_TO_REVERSE and not data.report.synthetic
    is_worthwhile = is_text and passes >= _FEWEST_PASSES_TO_REVERSE and not config.train.init_from
    return 0.5 if is_worthwhile else 0.0


def _mixed_in(config: Config) -> float:
    """How much longer replay, the reverse direction and back-translation make an epoch."""
    doubled = config.train.both_directions or 0
    synthetic = (1 - doubled) * (config.train.synthetic_ratio or 0)
    return (1 + (config.train.replay or 0)) * (1 + doubled + synthetic)


def planned_tokens(config: Config, data: Prepared, device: torch.device, processes: int) -> float:
    """Return about how many target tokens of `data` a run will train on. See `choose`."""
    train = config.train
    epoch_tokens = Mixture.of(data, config.data.weights).tokens_per_epoch() * _mixed_in(config)
    limits = []
    if train.max_minutes:
        limits.append(
            train.max_minutes * (60 * _tokens_per_second(config, data, device, processes))
        )
    if train.max_epochs:
        limits.append(train.max_epochs * epoch_tokens)
    if train.max_steps:
        batch_tokens = train.batch_tokens or _batch_tokens(0, device, processes)
        limits.append(train.max_steps * min(epoch_tokens, batch_tokens * train.accumulate))
    return min(limits)


def _tokens_per_second(
    config: Config, data: Prepared, device: torch.device, processes: int
) -> float:
    if device.type == "cuda":
        rate = _GPU_RATE * processes
    else:
        cores = processes * thread_count(config.threads, processes)
        rate = 2 * _CORE_RATE * (cores / 2) ** 0.7
        if uses_bf16_products(config, device):
            rate *= _BF16_GAIN
    shape = Architecture.of(config.model, data.vocabulary)
    outputs = shape.n_outputs if device.type == "cuda" else min(shape.n_outputs, 3000)  # if sampled
    weights = (
        network_class(config.model).weights_per_token(shape) + shape.embedding_size * outputs / 2
    )
    return min(rate / weights, _PYTHON_TOKENS_PER_SECOND * processes)


def _batch_tokens(
    tokens: float, device: torch.device, processes: int, is_scarce: bool = False
) -> int:
    """Longer runs take larger batches, unless data is scarce. A GPU needs large ones to be busy."""
    size = min((600 if is_scarce else 1000) * (tokens / 1e6) ** 0.25, tokens / _FEWEST_STEPS)
    size = _clamp(size, 400, 4000 * processes)
    if device.type == "cuda":
        gigabytes = torch.cuda.get_device_properties(device).total_memory / 2**30
        size = _clamp(3 * size, 2000, processes * _clamp(1000 * gigabytes, 2000, 16000))
    return int(round(size, -2))


def _optimizer_settings(
    config: Config, data: Prepared, tokens: float, epochs: float
) -> dict[str, Any]:
    train = config.train
    batch_tokens = (train.batch_tokens or 1) * train.accumulate
    steps = tokens / batch_tokens
    width = max(config.model.hidden_size or 0, 128)
    network = network_class(config.model)
    lr = (
        0.0046
        * network.lr_scale
        * (128 / width) ** 0.5
        * _clamp((batch_tokens / 1000) ** 0.25, 0.8, 1.5)
        * _clamp((1000 / steps) ** 0.3, 0.6, 1)  # a longer run gains from smaller updates
    )
    # With this decay, the weights forget about as much in a short run as in a long one.
    weight_decay = _clamp(2.5 / (lr * steps), 0.1, 0.35)
    if train.init_from:
        # Where the model is to keep what it knows, a smaller corpus gets smaller steps.
        lr *= _clamp((_corpus_tokens(data) / 1e6) ** 0.5, 0.1, 0.5) if train.replay else 0.5
        weight_decay = 0.1
    if (
        train.optimizer != "adamw"
    ):  # the others add their decay to the gradient, where it is far stronger
        weight_decay = 0.0
    # This schedule falls from the end of the warm-up, so it needs a long one.
    warmup_share = 0.1 if train.schedule == "inverse_sqrt" else network.warmup_share
    if train.optimizer == "sgd":
        lr *= _SGD_SCALE
    return {
        "model.dropout": _dropout(epochs, _corpus_tokens(data)),
        "train.lr": float(f"{lr:.2g}"),
        "train.hold": 0.4,
        "train.weight_decay": round(weight_decay, 2),
        # In fine-tuning, decay would erase the words that the new pairs do not have.
        "train.embedding_decay": 0.0 if train.init_from else round(weight_decay, 2),
        "train.warmup_steps": round(_clamp(steps * warmup_share, min(40, steps / 10), 1000)),
    }


def _dropout(epochs: float, corpus_tokens: int) -> float:
    """More `epochs` need more dropout, and a small corpus begins to be overfitted sooner."""
    overfitted_after = _clamp(6 * (corpus_tokens / 3e6) ** 0.4, 3, 6)  # epochs
    return round(_clamp(0.06 * math.log2(epochs / overfitted_after), 0, 0.35), 2)


def _clamp(value: float, least: float, most: float) -> float:
    return min(most, max(least, value))
