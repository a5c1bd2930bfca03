"""The recurrent encoder-decoder: how its parts are put together, and its sizes."""

from torch import Tensor
from torch.nn.utils.rnn import PackedSequence

from seq2seq.errors import ConfigError
from seq2seq.model.architecture import Architecture, Size
from seq2seq.model.attention import ATTENTIONS
from seq2seq.model.cells import CELLS
from seq2seq.model.decoder import Decoder
from seq2seq.model.encoder import Encoder
from seq2seq.model.fast.grid import Grid
from seq2seq.model.network import Network, State
from seq2seq.model.output import Decoded
from seq2seq.settings.schema import ModelConfig
from seq2seq.text.lang import PAD


def _sizes(embedding: int, hidden: int, encoder: int, layers: tuple[int, int]) -> ModelConfig:
    return ModelConfig(
        embedding_size=embedding,
        hidden_size=hidden,
        encoder_size=encoder,
        encoder_layers=layers[0],
        decoder_layers=layers[1],
    )


class RecurrentNetwork(Network, name="lstm"):
    """A bidirectional encoder, and a decoder that attends to it."""

    sizes = (
        Size(0, 0, _sizes(128, 128, 128, layers=(1, 1))),
        Size(1e6, 1e5, _sizes(128, 128, 192, layers=(1, 1))),
        Size(2.5e6, 2.5e5, _sizes(128, 192, 256, layers=(1, 1))),
        Size(8e6, 4e5, _sizes(192, 256, 320, layers=(2, 1))),
        Size(6e7, 1.5e6, _sizes(256, 512, 512, layers=(2, 1))),
        Size(6e8, 2e7, _sizes(512, 1024, 1024, layers=(2, 2))),
    )

    def __init__(self, shape: Architecture) -> None:
        super().__init__(shape)
        self.encoder = Encoder(shape)
        self.decoder = Decoder(shape)

    def start(self, packed_source: PackedSequence, source: Tensor) -> State:
        """As `Network.start`."""
        embedded = packed_source._replace(data=self.embed_source(packed_source.data))
        encoded = self.encoder(embedded, padding=source == PAD)
        memory = self.decoder.memory(source, encoded, self.lexicon)
        return State(source, memory, self.decoder.initial_state(encoded))

    def decode(self, tokens: Tensor, state: State, grid: Grid) -> tuple[Decoded, State]:
        """As `Network.decode`."""
        embedded = self.embed_target(tokens)
        if self.shape.input_feeding and tokens.size(1) > 1:
            return self._decode_one_by_one(tokens, embedded, state, grid)
        decoded, decoder_state = self.decoder(tokens, embedded, state.decoder, state.memory, grid)
        return decoded, state._replace(decoder=decoder_state)

    def _decode_one_by_one(
        self, tokens: Tensor, embedded: Tensor, state: State, grid: Grid
    ) -> tuple[Decoded, State]:
        """With input feeding, each position needs the output of the one before."""
        column = Grid.one_for_each(embedded)
        decoder_state = state.decoder
        steps = []
        for position in zip(tokens.split(1, dim=1), embedded.split(1, dim=1), strict=True):
            decoded, decoder_state = self.decoder(*position, decoder_state, state.memory, column)
            steps.append(decoded)
        return Decoded.joined(steps, grid), state._replace(decoder=decoder_state)

    @property
    def has_attention(self) -> bool:
        """As `Network.has_attention`."""
        return self.decoder.attention is not None

    @classmethod
    def supports_coverage(cls, settings: ModelConfig) -> bool:
        """Return whether `settings` have attention, on which coverage acts."""
        return settings.attention != "none"

    @classmethod
    def check(cls, settings: ModelConfig) -> None:
        """As `Network.check`."""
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
        """As `Network.weights_per_token`."""
        embedding = shape.embedding_size
        hidden = shape.hidden_size
        encoder = shape.encoder_size
        in_encoder = 4 * encoder * (embedding + encoder * (1.5 * shape.encoder_layers - 1))
        in_decoder = 4 * hidden * (embedding + hidden * (2 * shape.decoder_layers - 1))
        in_attention = encoder * hidden + 2 * embedding * (encoder + hidden + 2 * embedding)
        in_coverage = encoder * embedding if shape.coverage else 0
        return in_encoder + in_decoder + in_attention + in_coverage
