"""Training on the two halves of a batch side by side, each in a thread of its own.

torch's own threads share out every operation and wait for each other after it, hundreds of times a
step. When another program takes one of their cores, they are slower than a single thread. These two
wait for each other once a step.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import torch
from torch import Tensor, nn

from seq2seq.corpus.collate import Batch, split_batch
from seq2seq.model.attention import is_built_in
from seq2seq.model.fast.dropout import thread_generator
from seq2seq.settings.schema import Config
from seq2seq.training.runtime.cuda_graphs import ForwardBackward

_FEWEST_TOKENS = 400  # in a batch. Below that, most of a step is spent in Python.


def can_halve_batches(config: Config, device: torch.device, threads: int) -> bool:
    """Return whether so many `threads` should train `config` on `device` through `TwoThreads`."""
    train = config.train
    # Decoding step by step is bound by Python, which runs one thread at a time.
    is_stepwise = config.model.input_feeding or train.teacher_forcing < 1
    return (
        device.type == "cpu"
        and threads >= 2
        and (train.batch_tokens or 0) >= _FEWEST_TOKENS
        and not is_stepwise
        # Other code draws from torch's one generator, in whichever order the threads come.
        and is_built_in(config.model.attention)
    )


class TwoThreads:
    """The calling thread and a helper. The result does not depend on which of them is quicker."""

    def __init__(self, network: nn.Module) -> None:
        self.torch_threads = torch.get_num_threads() // 2  # for each; the caller sets its own
        self._parameters = list(network.parameters())
        self._helper = ThreadPoolExecutor(1, initializer=partial(_set_up, self.torch_threads))

    def run(self, forward_backward: ForwardBackward, batch: Batch, token_weight: float) -> Tensor:
        """Do what `forward_backward(batch, token_weight)` does."""
        if len(batch.source) == 1:
            return forward_backward(batch, token_weight)
        first, second = split_batch(batch, 2)
        seed = int(torch.randint(2**62, ()))

        def run_second() -> Tensor:
            with thread_generator(seed):
                return forward_backward(second, token_weight)

        # A sum of two is the same in either order, but a sum of three is not.
        earlier = [(p, p.grad) for p in self._parameters if p.grad is not None]
        for parameter, _ in earlier:
            parameter.grad = None
        helped = self._helper.submit(run_second)
        try:
            loss = forward_backward(first, token_weight)
        finally:
            second_loss = helped.result()
        for parameter, gradient in earlier:
            parameter.grad = gradient if parameter.grad is None else gradient.add_(parameter.grad)
        return loss + second_loss


def _set_up(threads: int) -> None:
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
