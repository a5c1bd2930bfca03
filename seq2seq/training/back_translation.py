"""Back-translation (Sennrich et al., 2016), within one run.

1. The model learns both directions, for the first part of the budget.
2. It translates `data.monolingual` backwards, which gives synthetic pairs.
3. It goes on learning the forward direction, from the real and the synthetic pairs.

So no time is spent on a model that is thrown away.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import torch

from seq2seq import storage
from seq2seq.corpus import store
from seq2seq.corpus.mixture import TAG, Mixture, Tagged
from seq2seq.corpus.store import EncodedPairs, Prepared
from seq2seq.settings.schema import SearchConfig
from seq2seq.training import clock
from seq2seq.translation.pytorch.backend import TorchBackend
from seq2seq.translation.pytorch.model import Model

log = logging.getLogger(__name__)

FIRST_STAGE = 0.4  # of the budget
TRANSLATED_SHARE = 0.1  # of the tokens that the budget buys; translating stops there
_CHUNK = 2000  # lines translated between two saves


@dataclass
class BackTranslation:
    """The files of back-translation, in one folder of a run."""

    folder: Path

    @property
    def model(self) -> Path:
        """The model as it was after the first stage."""
        return self.folder / "model"

    @property
    def _text(self) -> Path:
        return self.folder / "pairs.tsv"

    @property
    def _encoded(self) -> Path:
        return self.folder / "encoded"

    def state(self) -> dict[str, Any]:
        """Return what has been translated so far: its lines, tokens, bytes and seconds."""
        path = self.folder / "state.json"
        if not path.exists():
            return {"lines": 0, "tokens": 0, "bytes": 0, "seconds": 0.0}
        return dict(storage.read_json(path))

    def complete(self, data: Prepared, most_tokens: float, device: torch.device) -> None:
        """Back-translate what is left of the monolingual text of `data`, up to `most_tokens`."""
        if self._encoded.exists():
            return
        self._translate(data, most_tokens, device)
        n_words = data.vocabulary.lang.n_words
        with storage.replacing(self._encoded) as scratch:
            scratch.mkdir()
            store.write_pairs(scratch, self._ids(data), n_words)
        state = self.state()
        log.info(
            f"Back-translated {state['lines']:,} of {data.report['monolingual']['kept']:,} lines "
            f"in {state['seconds']:.0f} s. They are in {self._text}"
        )

    def mixed_into(self, pairs: Mixture, data: Prepared, ratio: float) -> Mixture:
        """Return `pairs` of `data` with synthetic ones, of up to `ratio` times their tokens."""
        synthetic = EncodedPairs(self._encoded, data.vocabulary.lang.n_words)
        weight = ratio * pairs.tokens_per_epoch() / float(synthetic.lengths[:, 1].sum())
        return pairs.plus(Tagged(synthetic), min(1.0, weight))

    def _translate(self, data: Prepared, most_tokens: float, device: torch.device) -> None:
        model = Model.load(self.model)
        lang = data.vocabulary.lang
        model.network.shape = replace(model.network.shape, n_outputs=lang.n_words)
        backend = TorchBackend([model.network.to(device)], lang, model.description.max_length)
        state = self.state()
        with (
            storage.writing(self._text),
            (data.folder / store.MONOLINGUAL).open(encoding="utf-8", newline="\n") as monolingual,
            self._text.open("ab") as output,
        ):
            output.truncate(state["bytes"])  # what came after the last save may be half a line
            lines = (line.removesuffix("\n") for line in islice(monolingual, state["lines"], None))
            while state["tokens"] < most_tokens and (chunk := list(islice(lines, _CHUNK))):
                started = clock.now()
                sources = [[TAG, *lang.encode(line)] for line in chunk]
                found = backend.search(sources, SearchConfig(beam_size=1), seed=0)
                for line, (best,) in zip(chunk, found, strict=True):
                    source = " ".join(lang.decode(best.tokens).split())
                    state["bytes"] += output.write(f"{source}\t{line}\n".encode())
                output.flush()
                storage.sync(self._text)
                state["lines"] += len(chunk)
                state["tokens"] += sum(map(len, sources))
                state["seconds"] += clock.now() - started
                storage.write_json(self.folder / "state.json", state)

    def _ids(self, data: Prepared) -> Iterator[tuple[list[int], list[int]]]:
        encode = data.vocabulary.lang.encode
        with self._text.open(encoding="utf-8", newline="\n") as file:
            for line in file:
                source, target = line.removesuffix("\n").split("\t")
                yield encode(source), encode(target)
