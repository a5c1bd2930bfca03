"""Fitting the settings that the user left unset to the corpus, the budget and the device."""

import logging
import math
from statistics import fmean
from typing import Any

import torch

from seq2seq.corpus.mixture import Mixture, sampling_weights
from seq2seq.corpus.store import Prepared
from seq2seq.devices import choose_device
from seq2seq.model.architecture import Architecture
from seq2seq.model.network import network_class
from seq2seq.settings.checking import flatten, updated
from seq2seq.settings.schema import Config
from seq2seq.training.speeds import tokens_per_second

log = logging.getLogger(__name__)

SOFTMAX_SAMPLES = 450  # tokens that a sampled softmax draws, in addition to those of the batch
MIN_OUTPUTS_TO_SAMPLE = 1500  # an output layer of up to this size gets an exact softmax
SGD_LR_SCALE = 250
TOTAL_DECAY = 2.5  # the weight decay times the peak learning rate and the number of steps
MAX_WEIGHT_DECAY = 0.35
LEXICON_TRANSLATIONS = 4  # per source token
MIN_STEPS = 1500  # a short run gains more from many steps than from large batches
MAX_EPOCHS = 150  # for a run whose only budget is time
MAX_REPLAY_EPOCHS = 8
TRANSFER_OVERFITTING = 4  # how many times sooner a transferred model overfits than a new one
BACK_TRANSLATION_FIRST_STAGE = 0.4  # as a fraction of the budget
MAX_SYNTHETIC_FRACTION = 0.75  # of the tokens in an epoch
BOTH_DIRECTIONS = 0.5  # the largest fraction of the budget in which the reverse is trained too
PASSES_FOR_BOTH_DIRECTIONS = (10, 14)  # over the corpus; between them, that fraction rises from 0
TOKENS_WITHOUT_BOTH_DIRECTIONS = (2.5e6, 1e7)  # in the corpus; between them, it falls back to 0
MIN_PAIRS_FOR_BOTH_DIRECTIONS = 1000
TEMPERATURES = (1.5, 2.0, 3.0, 5.0)  # for sampling directions; 5 is usual for very unequal ones
MAX_REPEATS = 30  # of the pairs of a small direction; beyond that, the model only memorises them
# The number of training tokens that justify validating one dev token. It is higher on a GPU, which
# speeds up training far more than it speeds up search.
CPU_VALIDATION_COST = 80
GPU_VALIDATION_COST = 2000


def choose(
    config: Config,
    data: Prepared,
    processes: int = 1,
    decided: dict[str, Any] | None = None,
    is_transfer: bool = False,
) -> Config:
    """Return `config` with a value for every setting that is None, and log the choices.

    Args:
        config: What the user asked for. Values that are set stay as they are.
        processes: The number of processes that train together.
        decided: Values that the caller has chosen, for settings that the user left unset.
        is_transfer: Whether the model in `train.init_from` is to learn a new direction. It then
            needs a new model's learning rate, but learns and overfits sooner than one.
    """
    fine_tunes = bool(config.train.init_from) and not is_transfer
    device = choose_device(config.device)
    config = _fill(config, decided or {})
    config = _with_batch_in_tokens(config, data)

    # Each choice may depend on those before it.
    chosen = _fill(config, {"max_length": data.report.max_length, **_budget(config, data)})
    chosen = _fill(chosen, _back_translation_settings(data))
    chosen = _fill(chosen, _model_features(config, data))
    both_directions = 0.0 if fine_tunes else _both_directions(chosen, data, device, processes)
    chosen, _ = _candidates(chosen, data, device, processes)[0]
    chosen = _fill(chosen, {"train.both_directions": both_directions})
    tokens = planned_tokens(chosen, data, device, processes)
    epochs = tokens / _corpus_tokens(data) / _epoch_scale(chosen)
    chosen = _fill(chosen, _sampling_settings(chosen, data, epochs))
    batch_tokens = _batch_tokens(tokens, device, processes, chosen.train.both_directions or 0)
    chosen = _fill(chosen, {"train.batch_tokens": batch_tokens})
    chosen = _fill(chosen, _optimizer_settings(chosen, data, tokens, fine_tunes))
    dropout = _dropout(epochs * (TRANSFER_OVERFITTING if is_transfer else 1), _corpus_tokens(data))
    chosen = _fill(chosen, {"model.dropout": dropout})
    chosen = _fill(chosen, {"train.sampled_softmax": sample_rate(chosen, data, device)})

    before = flatten(config)
    choices = [f"{key}={value}" for key, value in flatten(chosen).items() if value != before[key]]
    log.info(f"Fitted to the corpus, budget and device: {' '.join(choices) or 'nothing'}")
    return chosen


def validation_count(config: Config, data: Prepared, device: torch.device) -> int:
    """Return how many validations on `data` cost about 3% of a run of `config` on `device`."""
    dev_tokens = sum(len(part.dev) for part in data.directions) * _mean_target_length(data)
    cost = GPU_VALIDATION_COST if device.type == "cuda" else CPU_VALIDATION_COST
    return max(1, min(40, round(planned_tokens(config, data, device, 1) / dev_tokens / cost)))


def _fill(config: Config, choices: dict[str, Any]) -> Config:
    """Apply those of `choices` whose settings are still None."""
    current = flatten(config)
    return updated(config, {key: value for key, value in choices.items() if current[key] is None})


def _with_batch_in_tokens(config: Config, data: Prepared) -> Config:
    """With `batch_sentences`, the other choices follow from the tokens of an average batch."""
    if not (sentences := config.train.batch_sentences):
        return config
    return _fill(config, {"train.batch_tokens": round(sentences * _mean_target_length(data))})


def _model_features(config: Config, data: Prepared) -> dict[str, Any]:
    """Turn on the lexicon, coverage and sparse embeddings wherever they can be used."""
    has_sentences = any(vocabulary.lexicon.is_of_sentences for vocabulary in data.vocabularies)
    has_words = config.tokenizer.kind != "char" and has_sentences
    return {
        "model.lexicon": LEXICON_TRANSLATIONS if has_words else 0,
        "model.coverage": network_class(config.model).supports_coverage(config.model),
        "train.sparse_embeddings": config.train.optimizer == "adamw",
    }


def _back_translation_settings(data: Prepared) -> dict[str, Any]:
    """Return the settings that suit any monolingual text in `data`."""
    texts = [part.report.monolingual for part in data.directions if part.report.monolingual]
    if not texts:
        return {}
    # Out-of-domain text does harm, so we use less of it the less it resembles the dev set.
    weight = min(fmean(text.interpolation_weight for text in texts), MAX_SYNTHETIC_FRACTION)
    ratio = round(max(0.1, weight / (1 - weight)), 2)
    return {"train.both_directions": BACK_TRANSLATION_FIRST_STAGE, "train.synthetic_ratio": ratio}


def _budget(config: Config, data: Prepared) -> dict[str, Any]:
    """Choose the number of epochs, unless the user has limited the steps or the epochs."""
    train = config.train
    if train.max_steps or train.max_epochs:
        return {}
    if train.max_minutes:
        return {"train.max_epochs": MAX_EPOCHS}
    if data.report.synthetic:
        return {"train.max_epochs": 12}
    # Several directions get as many tokens together as they would in separate runs.
    sizes = _epoch_tokens(config, data)
    epochs = fmean([_clamp(12 * (500_000 / size) ** 0.4, 3, 60) for size in sizes], sizes)
    if train.init_from:
        epochs /= 2
    if train.replay:
        epochs = min(epochs, MAX_REPLAY_EPOCHS)
    return {"train.max_epochs": round(epochs)}


def _candidates(
    config: Config, data: Prepared, device: torch.device, processes: int
) -> list[tuple[Config, float]]:
    """Return `config` with each size of model that this budget, or a larger one, would choose.

    The first is the largest for which both the budget and the corpus have enough tokens. Each comes
    with the number of training tokens at which it is chosen.
    """
    found: list[tuple[Config, float]] = []
    for size in network_class(config.model).sizes:
        if _corpus_tokens(data) >= size.min_corpus_tokens:
            candidate = _fill(config, flatten(size.settings, "model."))
            if planned_tokens(candidate, data, device, processes) >= size.min_training_tokens:
                found.clear()
            found.append((candidate, size.min_training_tokens))
    return found


def _corpus_tokens(data: Prepared) -> int:
    return sum(int(part.train.lengths[:, 1].sum()) for part in data.directions)


def _mean_target_length(data: Prepared) -> float:
    return _corpus_tokens(data) / sum(len(part.train) for part in data.directions)


def _epoch_tokens(config: Config, data: Prepared) -> list[float]:
    """Return the target tokens of each direction's corpora, as weighted by `data.weights`."""
    return [Mixture.of(part, config.data.weights).tokens_per_epoch() for part in data.directions]


def _sampling_settings(config: Config, data: Prepared, epochs: float) -> dict[str, Any]:
    """Choose the highest temperature at which the smallest direction is not repeated too often."""
    sizes = _epoch_tokens(config, data)
    if len(sizes) == 1:
        return {}
    allowed = (t for t in TEMPERATURES if epochs * max(sampling_weights(sizes, t)) <= MAX_REPEATS)
    return {"train.sampling_temperature": max(allowed, default=TEMPERATURES[0])}


def _both_directions(config: Config, data: Prepared, device: torch.device, processes: int) -> float:
    """Return the fraction of the budget in which the model learns both directions.

    After many passes over a small corpus, the reverse direction teaches more than further ones do.
    `config` has no model sizes except those that the user gave.
    """
    directions = {vocabulary.direction for vocabulary in data.vocabularies}
    if len(directions) > 1 and all(direction.reversed() in directions for direction in directions):
        return 0.0
    if data.report.kept < MIN_PAIRS_FOR_BOTH_DIRECTIONS or data.report.synthetic:
        return 0.0
    # A larger budget may bring a slower model, and so fewer passes. Counting those of each larger
    # model too, as they will be when it is chosen, keeps this fraction from ever falling.
    tokens = min(
        max(planned_tokens(candidate, data, device, processes), min_tokens)
        for candidate, min_tokens in _candidates(config, data, device, processes)
    )
    by_passes = _ramp(tokens / _corpus_tokens(data), *PASSES_FOR_BOTH_DIRECTIONS)
    by_size = 1 - _ramp(_corpus_tokens(data), *TOKENS_WITHOUT_BOTH_DIRECTIONS)
    return round(BOTH_DIRECTIONS * by_passes * by_size, 2)


def _epoch_scale(config: Config) -> float:
    """Return the factor by which replay, reversed pairs and synthetic pairs lengthen an epoch."""
    reversed_pairs = config.train.both_directions or 0
    synthetic = (1 - reversed_pairs) * (config.train.synthetic_ratio or 0)
    return (1 + (config.train.replay or 0)) * (1 + reversed_pairs + synthetic)


def planned_tokens(config: Config, data: Prepared, device: torch.device, processes: int) -> float:
    """Estimate how many target tokens a run will train on before its budget is spent."""
    train = config.train
    epoch_tokens = sum(_epoch_tokens(config, data)) * _epoch_scale(config)
    limits = []
    if train.max_minutes:
        shape = Architecture.of(config.model, data.vocabularies)
        limits.append(train.max_minutes * 60 * tokens_per_second(config, shape, device, processes))
    if train.max_epochs:
        limits.append(train.max_epochs * epoch_tokens)
    if train.max_steps:
        batch_tokens = train.batch_tokens or _batch_tokens(0, device, processes)
        limits.append(train.max_steps * min(epoch_tokens, batch_tokens * train.accumulate))
    return min(limits)


def _batch_tokens(
    tokens: float, device: torch.device, processes: int, both_directions: float = 0.0
) -> int:
    """Longer runs take larger batches, unless data is scarce. A GPU needs large ones to be busy."""
    scarcity = min(both_directions / BACK_TRANSLATION_FIRST_STAGE, 1)
    size = min((1000 - 400 * scarcity) * (tokens / 1e6) ** 0.25, tokens / MIN_STEPS)
    size = _clamp(size, 400, 4000 * processes)
    if device.type == "cuda":
        gigabytes = torch.cuda.get_device_properties(device).total_memory / 2**30
        size = _clamp(3 * size, 2000, processes * _clamp(1000 * gigabytes, 2000, 16000))
    return int(round(size, -2))


def _optimizer_settings(
    config: Config, data: Prepared, tokens: float, fine_tunes: bool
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
    # This shrinks the weights by about the same total factor in a short run as in a long one.
    weight_decay = min(TOTAL_DECAY / (lr * steps), MAX_WEIGHT_DECAY)
    if fine_tunes:
        # With replay the model should keep what it knows, so a smaller corpus gets a lower rate.
        lr *= _clamp((_corpus_tokens(data) / 1e6) ** 0.5, 0.1, 0.5) if train.replay else 0.5
        weight_decay = 0.1
    weight_decay = float(f"{weight_decay:.2g}")
    # Adam and SGD add the decay to the gradient (an L2 penalty), where it is far stronger.
    if train.optimizer != "adamw":
        weight_decay = 0.0
    # This schedule falls from the end of the warm-up, so it needs a long one.
    warmup_share = 0.1 if train.schedule == "inverse_sqrt" else network.warmup_share
    if train.optimizer == "sgd":
        lr *= SGD_LR_SCALE
    return {
        "train.lr": float(f"{lr:.2g}"),
        "train.hold": 0.4,
        "train.weight_decay": weight_decay,
        # In fine-tuning, decay would erase the words that the new pairs do not have.
        "train.embedding_decay": 0.0 if fine_tunes else weight_decay,
        "train.warmup_steps": round(_clamp(steps * warmup_share, min(40, steps / 10), 1000)),
    }


def _dropout(epochs: float, corpus_tokens: int) -> float:
    """More `epochs` need more dropout, and a small corpus begins to be overfitted sooner."""
    overfitted_after = _clamp(6 * (corpus_tokens / 3e6) ** 0.4, 3, 6)  # epochs
    return round(_clamp(0.06 * math.log2(epochs / overfitted_after), 0, 0.35), 2)


def sample_rate(config: Config, data: Prepared, device: torch.device) -> float:
    """Return the fraction of the output layer that the softmax samples. 1 is the exact softmax."""
    vocabulary = data.vocabularies[0]
    outputs = vocabulary.lang.n_words if config.train.both_directions else vocabulary.n_outputs
    # On a GPU, the host would have to wait for the device to learn which columns a batch needs.
    if device.type != "cpu" or outputs <= MIN_OUTPUTS_TO_SAMPLE or not config.train.fast_paths:
        return 1.0
    return float(f"{SOFTMAX_SAMPLES / outputs:.2g}")


def _ramp(value: float, start: float, end: float) -> float:
    """Return 0 for a `value` up to `start`, 1 from `end` on, and a straight line between them."""
    return _clamp((value - start) / (end - start), 0, 1)


def _clamp(value: float, minimum: float, maximum: float) -> float:
    return min(maximum, max(minimum, value))
