"""Training on the two halves of a batch in parallel, with one Python thread for each.

torch's intra-op threads split every operation and synchronise after it, hundreds of times a step.
When another program takes one of their cores, they are slower than a single thread. The two threads
here synchronise only once a step.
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

MIN_BATCH_TOKENS = 400  # with smaller batches, most of a step is spent in Python


def can_halve_batches(config: Config, device: torch.device, threads: int) -> bool:
    """Return whether `TwoThreads` suits a run with this `config`, `device` and thread count."""
    train = config.train
    # Decoding step by step is bound by Python, which runs one thread at a time.
    is_stepwise = config.model.input_feeding or train.teacher_forcing < 1
    return (
        device.type == "cpu"
        and threads >= 2
        and (train.batch_tokens or 0) >= MIN_BATCH_TOKENS
        and not is_stepwise
        # A user's attention may draw from torch's global generator, so its results would depend
        # on the order in which the threads run.
        and is_built_in(config.model.attention)
    )


class TwoThreads:
    """Splits a batch between the calling thread and a helper. The result is deterministic."""

    def __init__(self, network: nn.Module) -> None:
        # The intra-op threads of each half. The caller must apply this number to its thread.
        self.torch_threads = torch.get_num_threads() // 2
        self._parameters = list(network.parameters())
        self._helper = ThreadPoolExecutor(
            1, initializer=partial(_set_up_helper, self.torch_threads)
        )

    def run(self, forward_backward: ForwardBackward, batch: Batch, token_weight: float) -> Tensor:
        """Run `forward_backward` on each half of `batch`, and return the sum of the losses."""
        if len(batch.source) == 1:
            return forward_backward(batch, token_weight)
        first, second = split_batch(batch, 2)
        seed = int(torch.randint(2**62, ()))

        def run_second() -> Tensor:
            with thread_generator(seed):
                return forward_backward(second, token_weight)

        # A floating-point sum of two gradients is the same in either order, but a sum of three is
        # not. So gradients from earlier micro-batches are set aside, and added at the end.
        earlier = [(p, p.grad) for p in self._parameters if p.grad is not None]
        for parameter, _ in earlier:
            parameter.grad = None
        future = self._helper.submit(run_second)
        try:
            loss = forward_backward(first, token_weight)
        finally:
            second_loss = future.result()
        for parameter, gradient in earlier:
            parameter.grad = gradient if parameter.grad is None else gradient.add_(parameter.grad)
        return loss + second_loss


def _set_up_helper(threads: int) -> None:
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
