"""Learning the vocabulary from the training pairs, and writing them as ids."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from seq2seq.corpus import store
from seq2seq.corpus.cleaning import TOO_LONG, Drops, Pair
from seq2seq.corpus.spool import Entry
from seq2seq.settings.schema import Config, TokenizerConfig
from seq2seq.text.lang import EOS, UNK, Lang
from seq2seq.text.tokenizers import PLAIN_TOKENIZERS, SubwordTokenizer

_PAIRS, _BLOCK = 10_000, 2**20  # pairs and tokens handled at a time
_DEFAULT_WORDS = 30000


def new_lang(name: str, sample: list[Pair], n_pairs: int, config: Config) -> Lang:
    """An empty `Lang` whose tokenizer suits the corpus that `sample` was drawn from."""
    if config.tokenizer.kind in PLAIN_TOKENIZERS:
        return Lang(name, PLAIN_TOKENIZERS[config.tokenizer.kind]())
    sentences = [sentence for pair in sample for sentence in pair]
    size = config.tokenizer.vocab_size or (
        SubwordTokenizer.least_size(sentences) + min(_merges(n_pairs), most_merges(config))
    )
    lang = Lang(name, SubwordTokenizer.learn(sentences, size))
    for piece in lang.tokenizer.inventory():
        lang.add_word(piece, count=0)
    return lang


def _merges(n_pairs: int) -> int:
    """How many pieces longer than a character a corpus has the examples to teach."""
    return max(200, min(n_pairs, 2200), round(24 * n_pairs**0.5))


def most_merges(config: Config) -> int:
    """A short run cannot afford a wide output layer."""
    minutes = config.train.max_minutes
    return 4000 if minutes and minutes <= 15 else 8000 if minutes and minutes <= 120 else 16000


@dataclass
class Encoded:
    lang: Lang
    n_outputs: int
    lengths: NDArray[np.int32]  # [N, 2], of every pair given, kept or not


def encode(
    entries: Iterator[Entry], lang: Lang, learn: bool, config: Config, folder: Path, drops: Drops
) -> Encoded:
    """Write the pairs that fit `max_length` into `folder`. If `learn`, `lang` grows meanwhile."""
    draft, lengths = folder / "draft.bin", array("i")
    to_ids = _encoder(lang, learn)
    in_sources: Counter[int] = Counter()
    in_targets: Counter[int] = Counter()
    with draft.open("wb") as file:
        while block := list(islice(entries, _PAIRS)):
            kept = []
            for entry in block:
                source, target = to_ids(entry.pair[0]), to_ids(entry.pair[1])
                lengths.extend((len(source) // 4, len(target) // 4))
                if max(lengths[-2:]) > config.max_length:
                    drops.add(TOO_LONG, entry.original, entry.line, entry.file)
                else:
                    kept += [source, target]
            file.writelines(kept)
            in_sources += _count(kept[::2])
            in_targets += _count(kept[1::2])
    for index, count in (in_sources + in_targets).items():
        if learn and index > UNK:
            lang.add_word(lang.int2word[index], count)
    final = _arranged(lang, in_targets, config.tokenizer) if learn else lang
    new_ids = np.array([*range(UNK + 1), *final.ids(lang.word2int)], store.id_type(final.n_words))
    with draft.open("rb") as file, (folder / store.TOKENS).open("wb") as tokens:
        while chunk := file.read(4 * _BLOCK):
            tokens.write(new_ids[np.frombuffer(chunk, dtype=np.uint32)].tobytes())
    draft.unlink()
    n_outputs = int(new_ids[[UNK, *in_targets]].max()) + 1
    return Encoded(final, n_outputs, np.frombuffer(lengths, dtype=np.int32).reshape(-1, 2))


def _encoder(lang: Lang, learn: bool) -> Callable[[str], bytes]:
    """`lang.encode` of normalised text, as 32-bit ids. Each distinct word is looked up once."""

    def ids(text: str) -> bytes:
        words = lang.tokenizer.split(text)
        found = [lang.add_word(word, count=0) for word in words] if learn else lang.ids(words)
        return array("I", found).tobytes()

    of_word, end = lru_cache(2**17)(ids), array("I", [EOS]).tobytes()
    if lang.tokenizer.kind == "char":  # for which the spaces are tokens too
        return lambda sentence: ids(sentence) + end
    return lambda sentence: b"".join(map(of_word, sentence.split(" "))) + end


def _count(sentences: list[bytes]) -> Counter[int]:
    counts = np.bincount(np.frombuffer(b"".join(sentences), dtype=np.uint32))
    return +Counter(dict(enumerate(counts.tolist())))


def _arranged(lang: Lang, in_targets: Counter[int], settings: TokenizerConfig) -> Lang:
    """Trim, and put the target side's words first, so that the output layer spans only those."""
    if settings.kind == "subword":  # every piece stays, or some text could not be spelt
        kept = lang.trimmed(min_count=0)
    else:
        min_count = settings.min_count or (2 if settings.kind == "word" else 1)
        kept = lang.trimmed(min_count, settings.vocab_size or _DEFAULT_WORDS)
    return kept.restricted(sorted(kept.word2int, key=lambda w: lang.word2int[w] not in in_targets))
