"""Train, evaluate and use LSTM translation models.

The names below are the public interface. They load on first use, so importing is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from seq2seq.errors import Seq2SeqError

if TYPE_CHECKING:
    from seq2seq.api import compare, evaluate, train
    from seq2seq.corpus.cleaning import filter_pairs
    from seq2seq.corpus.collate import collate_fn
    from seq2seq.extras.typed_text.translator import Translator
    from seq2seq.model.attention import Attention
    from seq2seq.model.lstm import Decoder, Encoder, Seq2Seq
    from seq2seq.readers.reading import read_pairs
    from seq2seq.text.lang import EOS, PAD, SOS, Lang
    from seq2seq.text.normalization import normalize

__version__ = "0.4.0.dev0"
__all__ = [
    "EOS",
    "PAD",
    "SOS",
    "Attention",
    "Decoder",
    "Encoder",
    "Lang",
    "Seq2Seq",
    "Seq2SeqError",
    "Translator",
    "collate_fn",
    "compare",
    "evaluate",
    "filter_pairs",
    "normalize",
    "read_pairs",
    "train",
]

_HOMES = {
    "Attention": "model.attention",
    "Decoder": "model.lstm",
    "Encoder": "model.lstm",
    "EOS": "text.lang",
    "Lang": "text.lang",
    "PAD": "text.lang",
    "SOS": "text.lang",
    "Seq2Seq": "model.lstm",
    "Translator": "extras.typed_text.translator",
    "collate_fn": "corpus.collate",
    "compare": "api",
    "evaluate": "api",
    "filter_pairs": "corpus.cleaning",
    "normalize": "text.normalization",
    "read_pairs": "readers.reading",
    "train": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'seq2seq' has no attribute {name!r}")
    return getattr(import_module(f"seq2seq.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
