"""What every architecture shares: embeddings, the output layer, and how it is called.

To add an architecture, put a file in this folder with a named subclass of `Network`, as `lstm.py`
has. `model.kind=NAME` then trains, translates and exports it.
"""

import pkgutil
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from seq2seq.batching.collate import Batch
from seq2seq.errors import ConfigError
from seq2seq.model.architecture import Architecture, Size
from seq2seq.model.fast import kernels
from seq2seq.model.fast.grid import Grid
from seq2seq.model.lexicon import Shortlist, TokenLexicon
from seq2seq.model.output import Decoded, OutputLayer
from seq2seq.settings.schema import ModelConfig
from seq2seq.text.lang import SOS

# For each choice of `model.tie`, the number of embedding tables. The source uses the first, the
# target the second if there is one, and the output layer the last.
_TABLE_COUNTS = {"all": 1, "output": 2, "none": 3}
_MOST_LAYERS = 100
_EMBEDDING_SCALE = 0.05  # standard deviation at the start

# The choices of `model.kind`. Each subclass of `Network` that has a name adds itself.
NETWORKS: dict[str, type["Network"]] = {}


class State(NamedTuple):
    """What one step hands to the next. Only the network knows what `decoder` and `memory` hold.

    Each is a tensor, None, or a tuple of such values.
    """

    source: Tensor  # [B, S], the ids
    memory: Any  # what was made of the source; each tensor is [B, ...]
    decoder: Any  # what has been written so far; each tensor is [N, ...]
    shortlist: Shortlist | None = None  # in a search that has one

    def of_hypotheses(self, rows: Tensor) -> "State":
        """Keep, repeat or reorder the sequences being decoded, by their indices `rows`."""
        return self._replace(decoder=map_tensors(lambda x: x.index_select(0, rows), self.decoder))

    def of_sentences(self, rows: Tensor) -> "State":
        """Keep only the source sentences with the indices `rows`."""
        kept = map_tensors(lambda x: x.index_select(0, rows), self._replace(decoder=None))
        return kept._replace(decoder=self.decoder)


def map_tensors(function: Callable[[Tensor], Any], value: Any) -> Any:
    """Return `value`, a part of a `State`, with `function` applied to each of its tensors."""
    if isinstance(value, tuple):
        items = [map_tensors(function, item) for item in value]
        return value._make(items) if hasattr(value, "_make") else tuple(items)
    return None if value is None else function(value)


class Network(nn.Module):
    """An encoder-decoder. A subclass writes `start` and `decode`, and says what sizes suit it."""

    sizes: ClassVar[Sequence[Size]]  # to choose from where the user does not, the smallest first
    lr_scale: ClassVar[float] = 1.0  # of the fitted learning rate
    warmup_share: ClassVar[float] = 0.01  # of the steps

    def __init_subclass__(cls, name: str | None = None) -> None:
        """Make the subclass a choice of `model.kind`, if it is given a `name`."""
        super().__init_subclass__()
        if name:
            NETWORKS[name] = cls

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.shape = shape
        self.tables = nn.ParameterList(
            _EMBEDDING_SCALE * torch.randn(shape.n_words, shape.embedding_size)
            for _ in range(_TABLE_COUNTS[shape.tie])
        )
        self.output_bias = nn.Parameter(torch.zeros(shape.n_words))
        self.source_norm = nn.LayerNorm(shape.embedding_size)
        self.target_norm = nn.LayerNorm(shape.embedding_size)
        self.lexicon = TokenLexicon(shape) if shape.lexicon else None
        self.dropout = nn.Dropout(shape.dropout)
        self.kernels = kernels.PLAIN

    def start(self, packed_source: PackedSequence, source: Tensor) -> State:
        """Read the `source` ids [B, S], also given as `packed_source`. Returns the first state."""
        raise NotImplementedError

    def decode(self, tokens: Tensor, state: State, grid: Grid) -> tuple[Decoded, State]:
        """Read the next target `tokens` [N, T] from `state`, and return the state after them too.

        `grid` says which positions are real, and which source sentence each belongs to.
        """
        raise NotImplementedError

    def forward(self, batch: Batch) -> Decoded:
        """Decode each real target token of `batch`, given the true tokens before it.

        Only training calls this, and only search calls `step`. Change the model in `start`,
        `decode` or the output layer, which both of them call.
        """
        state = self.start(batch.packed_source, batch.source)
        previous_tokens = nn.functional.pad(batch.target[:, :-1], (1, 0), value=SOS)
        decoded, _ = self.decode(previous_tokens, state, Grid.of_targets(batch))
        return decoded

    def step(self, tokens: Tensor, state: State, grid: Grid) -> tuple[Tensor, Tensor | None, State]:
        """Add one of `tokens` [N] to each hypothesis in `state`, whose sentences `grid` tells.

        Returns:
            The log-probabilities of the next token [N, V], or with a shortlist of its columns;
            any attention [N, S]; and the state.
        """
        decoded, state = self.decode(tokens[:, None], state, grid)
        log_probs = self.output_layer(state.source, grid, shortlist=state.shortlist).log_probs(
            decoded
        )
        return log_probs, decoded.attention, state

    def embed_source(self, ids: Tensor) -> Tensor:
        """Look up the source tokens `ids`, add their translations, and normalise the result."""
        embedded = self.kernels.lookup(ids, self.source_table)
        if self.lexicon:
            translations = self.kernels.lookup(self.lexicon.targets[ids], self.target_table)
            embedded = embedded + self.lexicon.mixed(ids, translations)
        return self.dropout(self.source_norm(embedded))

    def embed_target(self, ids: Tensor) -> Tensor:
        """Look up the target tokens `ids`, and normalise their embeddings."""
        return self.dropout(self.target_norm(self.kernels.lookup(ids, self.target_table)))

    def output_layer(
        self,
        source: Tensor,
        grid: Grid,
        all_tokens: bool = False,
        shortlist: Shortlist | None = None,
    ) -> OutputLayer:
        """Return the output layer for the rows of `grid`, which translate the `source` ids [B, S].

        It covers the tokens of the target side; with `all_tokens` those of the source side too; or
        the common tokens and a `shortlist`.
        """
        size = self.shape.n_words if all_tokens else self.shape.n_outputs
        table, bias = self.output_table, self.output_bias[:size]
        if shortlist and self.lexicon:
            table, bias = (x.index_select(0, self.lexicon.common) for x in (table, bias))
        return OutputLayer(table, bias, self.kernels, source, grid, self.lexicon, shortlist)

    def shortlist(self, source: Tensor) -> Shortlist:
        """Return the shortlist of each sentence of `source` [B, S], in a network that has them."""
        assert self.lexicon
        bias = self.output_bias[: self.shape.n_outputs]
        return self.lexicon.shortlist(source, self.output_table, bias)

    @property
    def source_table(self) -> Tensor:
        """The embeddings of source tokens."""
        return self.tables[0]

    @property
    def target_table(self) -> Tensor:
        """The embeddings of target tokens."""
        return self.tables[0 if self.shape.tie == "all" else 1]

    @property
    def output_table(self) -> Tensor:
        """The table whose first rows are the output layer's weight."""
        return self.tables[-1]

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return self.output_bias.device

    @property
    def has_attention(self) -> bool:
        """Whether `decode` gives attention weights."""
        return True

    @torch.no_grad()
    def initialize(self, counts: Tensor) -> None:
        """Give a new network its first weights, from the `counts` of each token in the targets."""
        self.output_bias.copy_(((counts + 0.5) / counts.sum()).log())

    @classmethod
    def supports_coverage(cls, settings: ModelConfig) -> bool:
        """Return whether such a network with these `settings` can have `model.coverage`."""
        return False

    @classmethod
    def check(cls, settings: ModelConfig) -> None:
        """Refuse `settings` that no such network can have. Sizes may not be chosen yet."""
        for key in ("encoder_layers", "decoder_layers"):
            if (layers := getattr(settings, key) or 0) > _MOST_LAYERS:
                raise ConfigError(f"model.{key}={layers} is over the limit of {_MOST_LAYERS}.")
        if settings.coverage and not cls.supports_coverage(settings):
            raise ConfigError("model.coverage=true needs an LSTM with attention. Leave it out.")

    @classmethod
    def weights_per_token(cls, shape: Architecture) -> float:
        """Return roughly how many weights a target token meets before the output layer."""
        raise NotImplementedError


def network_class(settings: ModelConfig) -> type[Network]:
    """Return the kind of network that `settings` describe, after checking them."""
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        import_module(f"{__package__}.{module.name}")
    if settings.kind not in NETWORKS:
        listing = ", ".join(sorted(NETWORKS))
        raise ConfigError(f"model.kind={settings.kind} is not valid: it must be one of {listing}.")
    NETWORKS[settings.kind].check(settings)
    return NETWORKS[settings.kind]


def build_network(shape: Architecture) -> Network:
    """Return a network of that `shape`, with random weights."""
    return network_class(shape.settings)(shape)


def rough_parameter_count(shape: Architecture) -> float:
    """Return about how many parameters a network of that `shape` has, without building it."""
    embeddings = _TABLE_COUNTS[shape.tie] * shape.n_words * shape.embedding_size
    return embeddings + network_class(shape.settings).weights_per_token(shape)
