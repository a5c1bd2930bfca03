"""The LSTM model: a bidirectional `Encoder`, a `Decoder` that attends to it, and `Seq2Seq`."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from seq2seq.corpus.lexicon_learning import learn_lexicon
from seq2seq.errors import ConfigError
from seq2seq.model.architecture import Architecture, SizePreset
from seq2seq.model.attention import ATTENTIONS, AttentionMemory
from seq2seq.model.coverage import Coverage, CoverageMemory
from seq2seq.model.grid import Grid
from seq2seq.model.kernels import CellState, Kernels
from seq2seq.model.lexicon import TokenLexicon
from seq2seq.model.network import Decoded, Network, State
from seq2seq.settings.checking import updated
from seq2seq.settings.schema import ModelConfig
from seq2seq.text.lang import PAD, UNK, Lang
from seq2seq.text.languages import UNNAMED
from seq2seq.text.vocabulary import Vocabulary

SOURCE_EMBEDDING_WEIGHT = 0.3  # of the attended source embeddings, in the decoder's output


class Cell(NamedTuple):
    """A kind of recurrent layer."""

    layer: type[nn.Module]  # built and called as nn.LSTM is
    state_tensors: int  # the hidden state, and any others


# The choices of `model.cell`.
CELLS = {
    "lstm": Cell(nn.LSTM, state_tensors=2),
    "gru": Cell(nn.GRU, state_tensors=1),  # Cho et al., 2014
}


class Encoded(NamedTuple):
    """A batch of source sentences, as the encoder has read them."""

    states: Tensor  # [B, S, M]
    summary: Tensor  # [B, M]: the last state of each direction
    embedded: Tensor  # [B, S, E]
    padding: Tensor  # [B, S]


class Encoder(nn.Module):
    """Bidirectional layers with LayerNorm, dropout and residual connections."""

    def __init__(self, shape: Architecture | None = None, **settings: Any) -> None:
        """Take the sizes from a model's `shape`, or from `settings` such as `encoder_size=256`."""
        super().__init__()
        shape = shape or architecture_of(settings)
        layer = CELLS[shape.cell].layer
        input_sizes = [shape.embedding_size] + [shape.encoder_size] * (shape.encoder_layers - 1)
        # Single layers are stacked because nn.LSTM's own dropout is not reproducible on cuDNN.
        self.lstms = nn.ModuleList(
            layer(input_size, shape.encoder_size // 2, batch_first=True, bidirectional=True)
            for input_size in input_sizes
        )
        self.norms = nn.ModuleList(nn.LayerNorm(shape.encoder_size) for _ in input_sizes)
        self.dropout = nn.Dropout(shape.dropout)
        self.kernels = Kernels()

    def forward(self, embedded: PackedSequence, padding: Tensor) -> Encoded:
        """Read the packed, `embedded` source, whose `padding` mask is [B, S]."""
        packed = embedded
        for depth, (lstm, norm) in enumerate(zip(self.lstms, self.norms, strict=True)):
            outputs = self.kernels.run_packed(lstm, packed, padding)  # lstm(packed)
            x = self.dropout(norm(outputs.data))
            packed = packed._replace(data=packed.data + x if depth > 0 else x)
        states = self.kernels.unpack(packed, padding)  # pad_packed_sequence(packed): [B, S, M]

        rows = torch.arange(states.size(0), device=states.device)
        last_positions = (~padding).sum(dim=1) - 1
        forwards, backwards = states.chunk(2, dim=2)
        summary = torch.cat([forwards[rows, last_positions], backwards[:, 0]], dim=1)
        return Encoded(states, summary, self.kernels.unpack(embedded, padding), padding)


class DecoderMemory(NamedTuple):
    """What the decoder reads of the source. It is computed once for each sentence."""

    attention: AttentionMemory | None
    coverage: CoverageMemory | None


class DecoderState(NamedTuple):
    """What the decoder carries from one position to the next."""

    layers: tuple[CellState, ...]
    last_output: Tensor | None  # [N, E], under input feeding
    coverage: Tensor | None  # [N, S]: how much of each source token has been translated
    attention: Tensor | None  # [N, ...], for a kind of attention that keeps state


class Decoder(nn.Module):
    """Recurrent layers, then attention, then a feed-forward layer that combines the two.

    Training gives it whole sentences, and search one token at a time.
    """

    def __init__(self, shape: Architecture | None = None, **settings: Any) -> None:
        """Take the sizes from a model's `shape`, or from `settings` such as `hidden_size=256`."""
        super().__init__()
        shape = shape or architecture_of(settings)
        cell = CELLS[shape.cell]
        self.input_feeding = shape.input_feeding
        attention_class = ATTENTIONS[shape.attention]
        attention = attention_class(shape) if attention_class else None

        first_size = 2 * shape.embedding_size if shape.input_feeding else shape.embedding_size
        input_sizes = [first_size] + [shape.hidden_size] * (shape.decoder_layers - 1)
        self.state_tensors = cell.state_tensors
        state_size = shape.decoder_layers * cell.state_tensors * shape.hidden_size
        self.bridge = nn.Linear(shape.encoder_size, state_size)
        self.lstms = nn.ModuleList(
            cell.layer(size, shape.hidden_size, batch_first=True) for size in input_sizes
        )
        self.norms = nn.ModuleList(nn.LayerNorm(shape.hidden_size) for _ in input_sizes)
        self.attention = attention
        self.up_proj = nn.Linear(shape.hidden_size, 2 * shape.embedding_size)
        self.down_proj = nn.Linear(2 * shape.embedding_size, shape.embedding_size)
        self.output_norm = nn.LayerNorm(shape.embedding_size)
        self.coverage = Coverage(shape) if shape.coverage else None
        self.dropout = nn.Dropout(shape.dropout)
        self.kernels = Kernels()

    def start(
        self, source: Tensor, encoded: Encoded, lexicon: TokenLexicon | None = None
    ) -> tuple[DecoderMemory, DecoderState]:
        """Prepare to translate the `source` ids [B, S], which the encoder has `encoded`."""
        states, summary, embedded, padding = encoded
        memory = DecoderMemory(
            self.attention.memory(states, embedded, padding) if self.attention else None,
            self.coverage.memory(source, states, padding, lexicon) if self.coverage else None,
        )
        parts = self.bridge(summary).chunk(len(self.lstms) * self.state_tensors, dim=1)
        layers = []
        for first in range(0, len(parts), self.state_tensors):
            hidden, *memory_cells = parts[first : first + self.state_tensors]
            layers.append((hidden.tanh(), *(cell.contiguous() for cell in memory_cells)))
        no_output = summary.new_zeros(summary.size(0), self.down_proj.out_features)
        attention_state = None
        if self.attention and memory.attention:
            attention_state = self.attention.initial_state(memory.attention.keys)
        return memory, DecoderState(
            layers=tuple(layers),
            last_output=no_output if self.input_feeding else None,
            coverage=summary.new_zeros(padding.shape) if self.coverage else None,
            attention=attention_state,
        )

    def forward(
        self,
        tokens: Tensor,
        embedded: Tensor,
        state: DecoderState,
        memory: DecoderMemory,
        grid: Grid,
    ) -> tuple[Decoded, DecoderState]:
        """Decode T positions, and return the state after them too.

        Args:
            tokens: The token before each position, [N, T]. With input feeding, T is 1.
            embedded: Their embeddings, [N, T, E].
            state: From `start`, or from the positions before.
            grid: Leaves out padding, and tells the sentence of each position that is left.
        """
        x = embedded
        alignment = None
        if self.coverage and memory.coverage:
            # The LSTM reads each token together with the source state that it translates.
            alignment = self.coverage.align(tokens, embedded, memory.coverage, grid)
            x = x + grid.grid_to_sequences(alignment @ memory.coverage.states)
        if state.last_output is not None:
            x = torch.cat([x, state.last_output[:, None]], dim=2)
        x, state = self._run_layers(x, state)

        hidden = self.up_proj(grid.sequences_to_rows(x))  # [R, 2E]
        if self.attention:
            attended, weights, state = self._attend(x, alignment, state, memory, grid)
            contexts, source_embeddings = attended.split(hidden.size(1), dim=1)
            # The attended embeddings also go straight to the output (Nguyen and Chiang, 2018).
            outputs = self._feed_forward(hidden + contexts)
            outputs = outputs + SOURCE_EMBEDDING_WEIGHT * source_embeddings
        else:
            outputs, weights = self._feed_forward(hidden), None
        outputs = self.output_norm(outputs)  # [R, E]
        if self.input_feeding:
            state = state._replace(last_output=outputs)
        return Decoded(outputs, weights), state

    def _run_layers(self, x: Tensor, state: DecoderState) -> tuple[Tensor, DecoderState]:
        """Run the recurrent layers over `x` [N, T, any]. Returns [N, T, H] and the new state."""
        layers = []
        for depth, (lstm, norm) in enumerate(zip(self.lstms, self.norms, strict=True)):
            outputs, after = self.kernels.run_from(lstm, x, state.layers[depth])  # lstm(x, state)
            layers.append(after)
            outputs = self.dropout(norm(outputs))
            x = x + outputs if depth > 0 else outputs
        return x, state._replace(layers=tuple(layers))

    def _attend(
        self,
        x: Tensor,
        alignment: Tensor | None,
        state: DecoderState,
        memory: DecoderMemory,
        grid: Grid,
    ) -> tuple[Tensor, Tensor, DecoderState]:
        """Attend from `x` [N, T, H]. Returns the contexts [R, 3E], weights [R, S] and new state."""
        assert self.attention
        queries = grid.sequences_to_grid(x)  # [B, width, H]
        bias = None
        if self.coverage:
            bias, coverage = self.coverage(
                queries, alignment, state.coverage, memory.coverage, grid
            )
            state = state._replace(coverage=coverage)
        contexts, weights, after = self.attention(
            queries, memory.attention, grid, bias, state.attention
        )
        return contexts, weights, state._replace(attention=after)

    def _feed_forward(self, hidden: Tensor) -> Tensor:
        return self.down_proj(self.dropout(nn.functional.gelu(hidden)))


def _sizes(embedding: int, hidden: int, encoder: int, layers: tuple[int, int]) -> ModelConfig:
    return ModelConfig(
        embedding_size=embedding,
        hidden_size=hidden,
        encoder_size=encoder,
        encoder_layers=layers[0],
        decoder_layers=layers[1],
    )


class Seq2Seq(Network, name="lstm"):
    """The LSTM encoder-decoder that `seq2seq train` trains. `model(batch)` gives its logits."""

    sizes = (
        SizePreset(0, 0, _sizes(128, 128, 128, layers=(1, 1))),
        SizePreset(1e6, 1e5, _sizes(128, 128, 192, layers=(1, 1))),
        SizePreset(2.5e6, 2.5e5, _sizes(128, 192, 256, layers=(1, 1))),
        SizePreset(8e6, 4e5, _sizes(192, 256, 320, layers=(2, 1))),
        SizePreset(6e7, 1.5e6, _sizes(256, 512, 512, layers=(2, 1))),
        SizePreset(6e8, 2e7, _sizes(512, 1024, 1024, layers=(2, 2))),
    )

    def __init__(
        self, lang: Lang | Architecture, pairs: Sequence[tuple[str, str]] = (), **settings: Any
    ) -> None:
        """Build the model with random weights.

        Args:
            lang: The vocabulary of both sides, or else a complete architecture.
            pairs: The training pairs as text. The model learns its lexicon from them, through which
                it translates rare words. Without them it has none, unless `lexicon=4` makes room
                for one that `load_state_dict` will fill.
            **settings: Any `model.*` settings, such as `hidden_size=256` or `attention="additive"`.
        """
        if isinstance(lang, Architecture):
            shape = lang
        else:
            _check_text(lang, pairs)
            shape = architecture_of(settings if pairs else {"lexicon": 0} | settings)
            shape = replace(shape, n_words=lang.n_words, n_outputs=lang.n_words)
        super().__init__(shape)
        self.encoder = Encoder(shape)
        self.decoder = Decoder(shape)
        if pairs and isinstance(lang, Lang):
            target_ids = torch.tensor([i for _, target in pairs for i in lang.encode(target)])
            counts = target_ids.bincount(minlength=lang.n_words)
            self.initialize(counts)
            lexicon = learn_lexicon(pairs, lang.tokenizer)
            vocabulary = Vocabulary(*UNNAMED, "unicode", lang, lang.n_words, lexicon=lexicon)
            self.fill_lexicon([vocabulary], counts[None])

    def start(self, packed_source: PackedSequence, source: Tensor) -> State:
        embedded = packed_source._replace(data=self.embed_source(source, packed_source))
        encoded = self.encoder(embedded, padding=source == PAD)
        return State(source, *self.decoder.start(source, encoded, self.lexicon))

    def decode(self, tokens: Tensor, state: State, grid: Grid) -> tuple[Decoded, State]:
        embedded = self.embed_target(tokens)
        if self.shape.input_feeding and tokens.size(1) > 1:
            return self._decode_one_by_one(tokens, embedded, state, grid)
        decoded, decoder_state = self.decoder(tokens, embedded, state.decoder, state.memory, grid)
        return decoded, state._replace(decoder=decoder_state)

    def _decode_one_by_one(
        self, tokens: Tensor, embedded: Tensor, state: State, grid: Grid
    ) -> tuple[Decoded, State]:
        """With input feeding, each position needs the output of the one before."""
        column = Grid.one_row_each(embedded)
        decoder_state = state.decoder
        steps = []
        for position in zip(tokens.split(1, dim=1), embedded.split(1, dim=1), strict=True):
            decoded, decoder_state = self.decoder(*position, decoder_state, state.memory, column)
            steps.append(decoded)
        return Decoded.stack(steps, grid), state._replace(decoder=decoder_state)

    @property
    def has_attention(self) -> bool:
        return self.decoder.attention is not None

    @classmethod
    def supports_coverage(cls, settings: ModelConfig) -> bool:
        return settings.attention != "none"

    @classmethod
    def check(cls, settings: ModelConfig) -> None:
        super().check(settings)
        for key, choices in (("attention", ATTENTIONS), ("cell", CELLS)):
            if (choice := getattr(settings, key)) not in choices:
                listing = ", ".join(sorted(choices))
                raise ConfigError(
                    f"model.{key}={choice} is not valid: it must be one of {listing}."
                )
        if settings.encoder_size and settings.encoder_size % 2:
            raise ConfigError(
                f"model.encoder_size={settings.encoder_size} must be even: it has two directions."
            )
        for key in ("hidden_size", "embedding_size"):
            if (size := getattr(settings, key)) and size % settings.heads:
                raise ConfigError(
                    f"model.heads={settings.heads} must divide model.{key}={size}. Change one."
                )

    @classmethod
    def weights_per_token(cls, shape: Architecture) -> float:
        embedding = shape.embedding_size
        hidden = shape.hidden_size
        encoder = shape.encoder_size
        in_encoder = 4 * encoder * (embedding + encoder * (1.5 * shape.encoder_layers - 1))
        in_decoder = 4 * hidden * (embedding + hidden * (2 * shape.decoder_layers - 1))
        in_attention = encoder * hidden + 2 * embedding * (encoder + hidden + 2 * embedding)
        in_coverage = encoder * embedding if shape.coverage else 0
        return in_encoder + in_decoder + in_attention + in_coverage


def _check_text(lang: Lang, pairs: Sequence[tuple[str, str]]) -> None:
    """Refuse the arguments that the tutorial's classes take, such as a `Lang` for each side."""
    is_text = isinstance(pairs, Sequence) and all(isinstance(pair[0], str) for pair in pairs)
    if not (isinstance(lang, Lang) and is_text):
        raise ConfigError("Seq2Seq takes one Lang for both sides, and the training pairs as text.")
    if lang.n_words <= UNK + 1:
        raise ConfigError("The Lang has no words. Call its add_sentence before you build a model.")


def architecture_of(settings: dict[str, Any]) -> Architecture:
    """Return the LSTM architecture that has these `model` settings, after checking them."""
    defaults = Architecture(coverage=settings.get("attention") != "none").settings
    chosen = updated(defaults, settings, prefix="model.")
    if chosen.kind != defaults.kind or None in asdict(chosen).values():
        raise ConfigError(f"{settings} do not describe an LSTM. Leave out `kind`, and any None.")
    Seq2Seq.check(chosen)
    return Architecture(**asdict(chosen))
