"""What every architecture shares: the embeddings, the output layer, and how a network is called.

To add an architecture, put a file in this folder with a named subclass of `Network`, as `lstm.py`
has. `model.kind=NAME` then trains, translates with and exports it.
"""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from seq2seq.corpus.collate import Batch
from seq2seq.corpus.token_lexicon import token_translations
from seq2seq.errors import ConfigError
from seq2seq.model.architecture import Architecture, SizePreset
from seq2seq.model.grid import Grid
from seq2seq.model.kernels import Kernels
from seq2seq.model.lexicon import Shortlist, TokenLexicon
from seq2seq.settings.schema import ModelConfig
from seq2seq.text.lang import PAD, SOS
from seq2seq.text.vocabulary import Vocabulary

# For each choice of `model.tie`, the number of embedding matrices. The source uses the first, the
# target the second if there is one, and the output layer the last.
EMBEDDING_COUNTS = {"all": 1, "output": 2, "none": 3}
EMBEDDING_INIT_STD = 0.05
MAX_LAYERS = 100

# The choices of `model.kind`. Each subclass of `Network` that has a name adds itself.
NETWORKS: dict[str, type["Network"]] = {}


class State(NamedTuple):
    """What one decoding step hands to the next.

    Only the network knows what `memory` and `decoder` hold. Each is a tensor, None, or a tuple of
    such values.
    """

    source: Tensor  # [B, S], the ids
    memory: Any  # the encoded source; each tensor is [B, ...]
    decoder: Any  # the state of each sequence that is being written; each tensor is [N, ...]
    shortlist: Shortlist | None = None  # in a search that has one
    common: tuple[Tensor, Tensor] | None = None  # then, the common tokens' output weight and bias

    def select_hypotheses(self, rows: Tensor) -> "State":
        """Keep, repeat or reorder the sequences being decoded, by their indices `rows`."""
        return self._replace(decoder=map_tensors(lambda x: x.index_select(0, rows), self.decoder))

    def select_sentences(self, rows: Tensor) -> "State":
        """Keep only the source sentences with the indices `rows`."""
        of_sentences = self._replace(decoder=None, common=None)
        kept = map_tensors(lambda x: x.index_select(0, rows), of_sentences)
        return kept._replace(decoder=self.decoder, common=self.common)


def map_tensors(function: Callable[[Tensor], Any], value: Any) -> Any:
    """Return `value`, a part of a `State`, with `function` applied to each of its tensors."""
    if isinstance(value, tuple):
        items = [map_tensors(function, item) for item in value]
        return value._make(items) if hasattr(value, "_make") else tuple(items)
    return None if value is None else function(value)


class Decoded(NamedTuple):
    """A decoder's result for R target positions."""

    outputs: Tensor  # [R, E]
    attention: Tensor | None  # [R, S], averaged over heads

    @classmethod
    def stack(cls, steps: list["Decoded"], grid: Grid) -> "Decoded":
        """Join `steps`, each for one position of all sentences, and keep the rows of `grid`."""
        outputs = torch.stack([step.outputs for step in steps], dim=1)
        weights = [step.attention for step in steps if step.attention is not None]
        attention = grid.sequences_to_rows(torch.stack(weights, dim=1)) if weights else None
        return cls(grid.sequences_to_rows(outputs), attention)


@dataclass
class OutputLayer:
    """A linear layer and the lexical bias, for the rows of one batch.

    `logits` defines it, for training too. To give it a parameter, add that to `Network`, and pass
    it in `Network.output_layer`.
    """

    embeddings: Tensor  # its first V rows are the weight
    bias: Tensor  # [V]
    kernels: Kernels
    source: Tensor  # [B, S], the ids
    grid: Grid
    lexicon: TokenLexicon | None = None
    shortlist: Shortlist | None = None  # in search; its columns come after the first V

    def logits(self, decoded: Decoded) -> Tensor:
        """Return the logit of every token at each position that was `decoded`: [R, V]."""
        weight = self.embeddings[: len(self.bias)]
        logits = nn.functional.linear(decoded.outputs, weight, self.bias).float()
        if self.shortlist:
            listed = self.grid.rows_to_grid(decoded.outputs) @ self.shortlist.weight.mT
            shortlist_logits = self.grid.grid_to_rows(listed + self.shortlist.bias[:, None])
            logits = torch.cat([logits, shortlist_logits], dim=1)
        if lexical_bias := self.lexical_bias(decoded):
            logits.scatter_add_(1, *lexical_bias)
        return logits

    def lexical_bias(self, decoded: Decoded) -> tuple[Tensor, Tensor] | None:
        """Return the columns of the source's translations, and what to add to their logits."""
        if not self.lexicon or decoded.attention is None:
            return None
        if self.shortlist:
            links = self.shortlist.columns, self.shortlist.strengths
        else:
            links = self.lexicon.links(self.source)
        sentences = self.grid.row_sentences
        columns, strengths = (part.index_select(0, sentences) for part in links)
        bias = self.lexicon.lexical_bias(strengths, decoded.attention, decoded.outputs)
        return columns.flatten(1), bias.float()


class Network(nn.Module):
    """An encoder-decoder. A subclass writes `start` and `decode`, and says which sizes suit it.

    Training and search both go through those two methods and the output layer, so a change to any
    of them takes effect in both.
    """

    sizes: ClassVar[Sequence[SizePreset]]  # the smallest first
    lr_scale: ClassVar[float] = 1.0  # multiplies the fitted learning rate
    warmup_share: ClassVar[float] = 0.01  # of the steps

    def __init_subclass__(cls, name: str | None = None) -> None:
        """Make the subclass a choice of `model.kind`, if it is given a `name`."""
        super().__init_subclass__()
        if name:
            NETWORKS[name] = cls

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.shape = shape
        self.embeddings = nn.ParameterList(
            EMBEDDING_INIT_STD * torch.randn(shape.n_words, shape.embedding_size)
            for _ in range(EMBEDDING_COUNTS[shape.tie])
        )
        self.output_bias = nn.Parameter(torch.zeros(shape.n_words))
        self.source_norm = nn.LayerNorm(shape.embedding_size)
        self.target_norm = nn.LayerNorm(shape.embedding_size)
        self.lexicon = TokenLexicon(shape) if shape.lexicon else None
        self.dropout = nn.Dropout(shape.dropout)
        self.kernels = Kernels()

    def start(self, packed_source: PackedSequence, source: Tensor) -> State:
        """Encode the `source` ids [B, S], also given as `packed_source`, into the first state."""
        raise NotImplementedError

    def decode(self, tokens: Tensor, state: State, grid: Grid) -> tuple[Decoded, State]:
        """Read the next target `tokens` [N, T] from `state`, and return the state after them too.

        `grid` says which positions are real, and which source sentence each belongs to.
        """
        raise NotImplementedError

    def forward(self, batch: Batch) -> Tensor:
        """Return the logits [B, T, V] of each token of `batch.target`, given those before it.

        They are zero at padded positions.
        """
        grid = Grid.of_targets(batch)
        logits = self.output_layer(batch.source, grid).logits(self.teacher_force(batch))
        return grid.rows_to_grid(logits)

    def teacher_force(self, batch: Batch) -> Decoded:
        """Decode each real target position of `batch`, given the true tokens before it."""
        state = self.start(batch.packed_source, batch.source)
        previous_tokens = nn.functional.pad(batch.target[:, :-1], (1, 0), value=SOS)
        decoded, _ = self.decode(previous_tokens, state, Grid.of_targets(batch))
        return decoded

    def step(self, tokens: Tensor, state: State, grid: Grid) -> tuple[Tensor, Tensor | None, State]:
        """Add one of `tokens` [N] to each hypothesis in `state`, whose sentences `grid` tells.

        Returns:
            The log-probabilities of the next token, [N, V] or a shortlist's columns; the attention
            [N, S], if there is any; and the new state.
        """
        decoded, state = self.decode(tokens[:, None], state, grid)
        logits = self.search_output_layer(state, grid).logits(decoded)
        return self.kernels.log_softmax(logits), decoded.attention, state

    def embed_source(self, source: Tensor, packed: PackedSequence | None = None) -> Tensor:
        """Look up the `source` ids [B, S], add their translations, and normalise the result.

        That is [B, S, E]. If the source is also given `packed`, it has a row for each packed token.
        """
        ids = source if packed is None else packed.data
        embedded = self.kernels.lookup(ids, self.source_embeddings)
        if self.lexicon:
            rows = ids if self.shape.n_directions == 1 else self.lexicon.rows(source)
            if packed is not None and rows is not ids:
                rows = self.kernels.pack(rows, packed, source == PAD)
            translations = self.kernels.lookup(self.lexicon.targets[rows], self.target_embeddings)
            embedded = embedded + self.lexicon.mix(rows, translations)
        return self.dropout(self.source_norm(embedded))

    def embed_target(self, ids: Tensor) -> Tensor:
        """Look up the target tokens `ids`, and normalise their embeddings."""
        return self.dropout(self.target_norm(self.kernels.lookup(ids, self.target_embeddings)))

    def output_layer(self, source: Tensor, grid: Grid, all_tokens: bool = False) -> OutputLayer:
        """Return the output layer for the rows of `grid`, which translate the `source` ids [B, S].

        It covers the tokens of the target side, and with `all_tokens` those of the source side too.
        """
        size = self.shape.n_words if all_tokens else self.shape.n_outputs
        weight, bias = self.output_embeddings, self.output_bias[:size]
        return OutputLayer(weight, bias, self.kernels, source, grid, self.lexicon)

    def search_output_layer(self, state: State, grid: Grid) -> OutputLayer:
        """Return the output layer for the rows of `grid`, cut down to any shortlist in `state`."""
        layer = self.output_layer(state.source, grid)
        if state.common:
            layer.embeddings, layer.bias = state.common
            layer.shortlist = state.shortlist
        return layer

    def with_shortlist(self, state: State) -> State:
        """Limit a search from `state` to the common tokens and each sentence's shortlist."""
        assert self.lexicon
        weight, bias = self.output_embeddings, self.output_bias[: self.shape.n_outputs]
        shortlist = self.lexicon.shortlist(state.source, weight, bias)
        return state._replace(shortlist=shortlist, common=self.common_outputs(state.source))

    def common_outputs(self, source: Tensor) -> tuple[Tensor, Tensor]:
        """Return the output layer's weight and bias for the common tokens of `source` [B, S]."""
        assert self.lexicon
        ids = self.lexicon.common_tokens(source)
        return self.output_embeddings.index_select(0, ids), self.output_bias.index_select(0, ids)

    @property
    def source_embeddings(self) -> Tensor:
        """The embeddings of source tokens."""
        return self.embeddings[0]

    @property
    def target_embeddings(self) -> Tensor:
        """The embeddings of target tokens."""
        return self.embeddings[0 if self.shape.tie == "all" else 1]

    @property
    def output_embeddings(self) -> Tensor:
        """The matrix whose first rows are the output layer's weight."""
        return self.embeddings[-1]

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

    def fill_lexicon(self, vocabularies: Sequence[Vocabulary], counts: Tensor | None) -> None:
        """Give the network the lexicon in each of its directions' `vocabularies`.

        `counts` [directions, tokens] has the tokens of each direction's targets, from which the
        shortlists are chosen. With None, they keep their common tokens.
        """
        if not self.lexicon:
            return
        n_outputs = self.shape.n_outputs
        if self.shape.has_shortlist and counts is not None:
            self.lexicon.choose_common(counts[:, :n_outputs])
        for direction, vocabulary in enumerate(vocabularies):
            translations = token_translations(vocabulary.lexicon, vocabulary.lang, n_outputs)
            self.lexicon.fill(translations, direction, vocabulary.tags)

    @classmethod
    def supports_coverage(cls, settings: ModelConfig) -> bool:
        """Return whether such a network with these `settings` can have `model.coverage`."""
        return False

    @classmethod
    def check(cls, settings: ModelConfig) -> None:
        """Refuse `settings` that no such network can have. Their sizes may still be None."""
        for key in ("encoder_layers", "decoder_layers"):
            if (layers := getattr(settings, key) or 0) > MAX_LAYERS:
                raise ConfigError(f"model.{key}={layers} is over the limit of {MAX_LAYERS}.")
        if settings.coverage and not cls.supports_coverage(settings):
            raise ConfigError("model.coverage=true needs an LSTM with attention. Leave it out.")

    @classmethod
    def weights_per_token(cls, shape: Architecture) -> float:
        """Return roughly how many weights a target token passes before the output layer."""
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
    embeddings = EMBEDDING_COUNTS[shape.tie] * shape.n_words * shape.embedding_size
    return embeddings + network_class(shape.settings).weights_per_token(shape)
