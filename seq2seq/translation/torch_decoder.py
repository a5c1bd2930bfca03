"""A PyTorch model behind the search's `start` and `step`, on any device."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import ModuleType
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from seq2seq.corpus.collate import collate_fn
from seq2seq.devices import is_out_of_memory, using_threads
from seq2seq.errors import ConfigError
from seq2seq.model.consistency import check_causal, check_stepwise_decoding
from seq2seq.model.grid import Grid
from seq2seq.model.network import Network, State
from seq2seq.search.next_tokens import Ints, NextTokens, column_tokens
from seq2seq.search.steps import Ids, Item, Layout, Result, StepDecoder, map_in_threads
from seq2seq.text.lang import EOS

GPU_SEARCH_BATCH_TOKENS = 512_000
GPU_SCORING_BATCH_TOKENS = 128_000


class TorchDecoder(StepDecoder):
    """What all decoders in PyTorch share: their device, threads and memory."""

    def __init__(self, module: nn.Module, threads: int | None = None) -> None:
        self.module = module
        self._threads = threads

    @property
    def device(self) -> torch.device:
        """Where the module's weights are."""
        return next(self.module.parameters()).device

    def map_batches(
        self, run: Callable[[list[Item]], list[Result]], batches: list[list[Item]], parallel: bool
    ) -> list[list[Result]]:
        """A batch that does not fit in memory is halved."""
        total = self._threads or torch.get_num_threads()
        threads = max(1, min(total, len(batches))) if parallel and self.device.type == "cpu" else 1
        with using_threads(total // threads), _in_eval_mode(self.module):
            initializer = partial(torch.set_num_threads, total // threads)
            return map_in_threads(partial(self._run_in_parts, run), batches, threads, initializer)

    @torch.inference_mode()
    def _run_in_parts(
        self, run: Callable[[list[Item]], list[Result]], batch: list[Item]
    ) -> list[Result]:
        try:
            return run(batch)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            if len(batch) == 1:
                raise ConfigError(
                    f"{self.device} has too little free memory. Free some, or use another device."
                ) from error
        half = len(batch) // 2
        return self._run_in_parts(run, batch[:half]) + self._run_in_parts(run, batch[half:])


class SearchState(NamedTuple):
    """What one step of a `NetworkDecoder` hands to the next."""

    network: State
    held: Ints  # the sentences whose encoded source it still holds
    column_tokens: Ints | None  # with a shortlist


class NetworkDecoder(TorchDecoder):
    """Runs a `Network`, which carries its state from one step to the next."""

    module: Network

    def __init__(self, network: Network, threads: int | None = None) -> None:
        super().__init__(network, threads)
        self.n_outputs = network.shape.n_outputs
        self.has_attention = network.has_attention
        # A GPU computes the whole output layer at once, and a shortlist is not known to help it.
        self.has_shortlist = network.shape.has_shortlist and network.device.type == "cpu"
        if network.device.type == "cuda":
            self.search_batch_tokens = GPU_SEARCH_BATCH_TOKENS
            self.scoring_batch_tokens = GPU_SCORING_BATCH_TOKENS

    def start(self, sources: list[Ids], shortlist: bool = False) -> SearchState:
        network = self.module
        batch = collate_fn([(source, [EOS]) for source in sources]).to(network.device)
        state = network.start(batch.packed_source, batch.source)
        if not torch.equal(batch.restore, torch.arange(len(sources), device="cpu")):
            restore = batch.restore.to(network.device)
            state = state.select_sentences(restore).select_hypotheses(restore)
        tokens = None
        if shortlist and network.lexicon:
            state = network.with_shortlist(state)
            assert state.shortlist
            common = network.lexicon.common_tokens(state.source)
            tokens = column_tokens(common.numpy(), state.shortlist.tokens.numpy())
        return SearchState(state, np.arange(len(sources)), tokens)

    def step(
        self, state: SearchState, parents: Ints, tokens: Ints, sentences: Ints
    ) -> tuple[NextTokens, SearchState]:
        device = self.module.device
        layout = Layout.of(sentences, state.held)
        before = state.network
        if layout.kept is not None:
            before = before.select_sentences(torch.from_numpy(layout.kept).to(device))
        indices = torch.from_numpy(np.stack([parents, tokens, layout.slots]))
        rows, last_tokens, slots = indices.to(device)
        is_full = len(tokens) == len(layout.held) * layout.width
        grid = Grid(slots, len(layout.held), layout.width, is_full=is_full)
        log_probs, weights, after = self.module.step(
            last_tokens, before.select_hypotheses(rows), grid
        )
        next_tokens = _next_tokens(log_probs, weights, state.column_tokens, sentences)
        return next_tokens, SearchState(after, layout.held, state.column_tokens)


class PrefixDecoder(TorchDecoder):
    """Runs any module that gives logits [B, T, V] for a `Batch`, by teacher forcing.

    It keeps no state but the tokens so far, so each step computes the whole prefix again.
    """

    has_attention = False
    search_batch_tokens = 2000

    def __init__(self, module: nn.Module, n_outputs: int) -> None:
        super().__init__(module)
        self.n_outputs = n_outputs

    def start(self, sources: list[Ids], shortlist: bool = False) -> tuple[list[Ids], Ints]:
        return sources, np.zeros((len(sources), 0), np.int64)

    def step(
        self, state: tuple[list[Ids], Ints], parents: Ints, tokens: Ints, sentences: Ints
    ) -> tuple[NextTokens, tuple[list[Ids], Ints]]:
        sources, written = state
        written = np.concatenate([written[parents], tokens[:, None]], axis=1)
        # A target lacks the first token, SOS. Its last position is the one to predict.
        pairs = zip(sentences.tolist(), written.tolist(), strict=True)
        batch = collate_fn([(sources[sentence], [*ids[1:], EOS]) for sentence, ids in pairs])
        logits = self.module(batch.to(self.device))
        log_probs = logits[batch.restore, -1].float().log_softmax(dim=1)
        return _next_tokens(log_probs, None), (sources, written)


def decoder_for(model: nn.Module, n_words: int) -> TorchDecoder:
    """Return the decoder of a `model` that was built in Python, for a vocabulary of `n_words`."""
    if not isinstance(model, nn.Module) or next(model.parameters(), None) is None:
        raise ConfigError(f"The model is a {type(model).__name__}. Give an nn.Module with weights.")
    if not isinstance(model, Network):
        with _in_eval_mode(model):
            check_causal(model, n_words)
        return PrefixDecoder(model, n_words)
    if model.shape.n_words != n_words:
        raise ConfigError(
            f"The model has {model.shape.n_words:,} tokens, and the Lang {n_words:,}. Give the "
            "Lang that it was built with, and add no words to that afterwards."
        )
    with _in_eval_mode(model):
        check_stepwise_decoding(model)
    return NetworkDecoder(model)


@contextmanager
def _in_eval_mode(module: nn.Module) -> Iterator[None]:
    """A program may translate between the steps of its own training loop."""
    in_training = [part for part in module.modules() if part.training]
    for part in in_training:
        part.training = False
    try:
        yield
    finally:
        for part in in_training:
            part.training = True


def _next_tokens(log_probs: Tensor, attention: Tensor | None, *shortlist: Any) -> NextTokens:
    if log_probs.device.type != "cpu":
        return NextTokensOnDevice(log_probs, attention)
    # On a CPU, NumPy picks the best tokens faster than torch does.
    return NextTokens(
        log_probs.numpy(), None if attention is None else attention.numpy(), *shortlist
    )


class NextTokensOnDevice(NextTokens):
    """Log-probabilities that are a tensor on a GPU. Tokens are chosen there."""

    library: ClassVar[ModuleType] = torch

    @staticmethod
    def to_numpy(values: Tensor) -> NDArray[Any]:
        return values.cpu().numpy()

    def _from_numpy(self, values: NDArray[np.float64]) -> Tensor:
        return torch.from_numpy(values.astype(np.float32)).to(self.log_probs.device)

    def _top(self, count: int) -> tuple[Tensor, Tensor]:
        return self.log_probs.topk(count, sorted=False)

    def _sorted(self, count: int) -> tuple[Tensor, Tensor]:
        return self.log_probs.topk(count)
