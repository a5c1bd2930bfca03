"""Nominal training speeds, from which the settings of a run with a time budget are fitted.

They are not measured during the run, so a command always makes the same choices on one machine.
A speed is in weights times tokens per second.
"""

import torch

from seq2seq.cores import thread_count
from seq2seq.model.architecture import Architecture
from seq2seq.model.network import network_class
from seq2seq.settings.schema import Config
from seq2seq.training.runtime.precision import uses_bf16_products

CPU_CORE_SPEED = 5.5e9
BF16_SPEED_UP = 1.5
SAMPLED_OUTPUTS = 3000  # a CPU samples the softmax, which then costs no more than so many outputs
H100_SPEED = 4e12
H100_TERAFLOPS = 989
# The peak half-precision teraflops of one multiprocessor, by compute capability. They are those of
# the P100, V100, T4, A100, RTX 3090, RTX 4090, H100 and RTX 5090.
TERAFLOPS_PER_MULTIPROCESSOR = {
    (6, 0): 0.33,
    (7, 0): 1.56,
    (7, 5): 1.62,
    (8, 0): 2.89,
    (8, 6): 0.87,
    (8, 9): 1.29,
    (9, 0): 7.49,
    (12, 0): 1.23,
}
# An LSTM's small kernels use little of a large card's peak, so speed grows only with this power of
# it. Neither this nor the speed of MPS has been measured.
PEAK_EXPONENT = 0.6
MPS_SPEED = 1e11
MAX_TOKENS_PER_SECOND = 8e5  # the rate at which one Python process can supply batches


def tokens_per_second(
    config: Config, shape: Architecture, device: torch.device, processes: int
) -> float:
    """Estimate how many target tokens a second `processes` train a network of that `shape` on."""
    outputs = shape.n_outputs
    if device.type == "cuda":
        speed = processes * _card_speed(device)
    elif device.type == "mps":
        speed = MPS_SPEED
    else:
        cores = processes * thread_count(config.threads, processes)
        speed = 2 * CPU_CORE_SPEED * (cores / 2) ** 0.7
        if uses_bf16_products(config, device):
            speed *= BF16_SPEED_UP
        outputs = min(outputs, SAMPLED_OUTPUTS)
    weights = network_class(config.model).weights_per_token(shape)
    weights += shape.embedding_size * outputs / 2
    return min(speed / weights, MAX_TOKENS_PER_SECOND * processes)


def _card_speed(device: torch.device) -> float:
    capability = torch.cuda.get_device_capability(device)
    known = TERAFLOPS_PER_MULTIPROCESSOR
    nearest = max((level for level in known if level <= capability), default=min(known))
    teraflops = known[nearest] * torch.cuda.get_device_properties(device).multi_processor_count
    return H100_SPEED * (teraflops / H100_TERAFLOPS) ** PEAK_EXPONENT
