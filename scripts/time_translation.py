"""Time one system's translation of a file, and print the figures and the translations as JSON.

`benchmark.py` runs this with each system's own Python, and with OMP_NUM_THREADS set. Loading the
model is not timed.
"""

import argparse
import json
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path

Translate = Callable[[list[str]], list[str]]
_SINGLE_SENTENCES = 100


def load_seq2seq(model: Path, device: str) -> Translate:
    """Load a run or an exported model, through the interface that every release has."""
    from seq2seq import Translator

    return Translator.load(model, device).translate


def load_ctranslate2(model: Path, device: str) -> Translate:
    """Load a converted Transformer. One batch for each thread is the fastest way to run it."""
    import ctranslate2
    import sentencepiece

    pieces = sentencepiece.SentencePieceProcessor(str(model / "pieces.model"))
    threads = int(os.environ["OMP_NUM_THREADS"])
    translator = ctranslate2.Translator(str(model), device, inter_threads=threads, intra_threads=1)

    def translate(sources: list[str]) -> list[str]:
        tokens = pieces.encode(sources, out_type=str)
        found = translator.translate_batch(tokens, beam_size=5, max_batch_size=32)
        return [pieces.decode(result.hypotheses[0]) for result in found]

    return translate


def main() -> None:
    """Translate the whole file at once, and then its first lines one at a time."""
    loaders = {"seq2seq": load_seq2seq, "ctranslate2": load_ctranslate2}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system", choices=loaders)
    parser.add_argument("model", type=Path)
    parser.add_argument("sources", type=Path)
    parser.add_argument("device")
    options = parser.parse_args()
    translate = loaders[options.system](options.model, options.device)
    sources = options.sources.read_text("utf-8").removesuffix("\n").split("\n")

    def timed(texts: list[str]) -> tuple[list[str], float]:
        started = time.perf_counter()
        return translate(texts), time.perf_counter() - started

    translate(sources[-1:])  # warms up
    translations, seconds = timed(sources)
    single = statistics.median(timed([source])[1] for source in sources[:_SINGLE_SENTENCES])
    print(json.dumps({"seconds": seconds, "single": single, "translations": translations}))


if __name__ == "__main__":
    main()
