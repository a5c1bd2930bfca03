"""Back-translation (Sennrich et al., 2016), within one run.

1. The model learns both directions, for the first part of the budget.
2. It translates `data.monolingual` backwards, which gives synthetic pairs.
3. It continues to learn the forward direction, from the real and the synthetic pairs.

One model serves both directions, so no time is spent on a reverse model that is thrown away.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import torch

from seq2seq import migrations, storage
from seq2seq.corpus import store
from seq2seq.corpus.mixture import SYNTHETIC, Mixture, Tagged, join, reverse_tags
from seq2seq.corpus.store import EncodedPairs, Prepared, PreparedDirection
from seq2seq.errors import ConfigError
from seq2seq.runs import Run
from seq2seq.settings.schema import Config, SearchConfig
from seq2seq.training import defaults
from seq2seq.training.plan import Plan, Stage
from seq2seq.training.runtime.stopwatch import Stopwatch
from seq2seq.translation.torch_decoder import NetworkDecoder
from seq2seq.translation.trained_model import Model
from seq2seq.translation.translator import PlainTranslator

log = logging.getLogger(__name__)

# Back-translation stops once it has translated this fraction of the tokens that the run trains on.
MAX_TRANSLATED_FRACTION = 0.1
LINES_PER_SAVE = 2000


def check(config: Config) -> None:
    """Refuse settings of `config` that make no sense with, or without, `data.monolingual`."""
    if config.train.synthetic_ratio and not config.data.monolingual:
        raise ConfigError("train.synthetic_ratio needs text to back-translate: data.monolingual=.")
    if config.data.monolingual and config.train.both_directions == 0:
        raise ConfigError(
            "data.monolingual needs the reverse direction. Leave out train.both_directions=0."
        )


def add_to_plan(plan: Plan, pairs: list[Tagged], run: Run, config: Config, data: Prepared) -> Plan:
    """Return the two-stage `plan` of `run` with back-translation between its stages.

    `pairs` has the real pairs of each direction.
    """
    both_directions, _ = plan
    ratio = config.train.synthetic_ratio or 1.0
    views = store.directions_of(run).values()
    jobs = [
        (BackTranslation(view.back_translation), part, real)
        for view, part, real in zip(views, data.directions, pairs, strict=True)
        if part.report.monolingual
    ]

    def back_translate(model: Model) -> float:
        tokens = defaults.planned_tokens(config, data, model.network.device, 1) / len(pairs)
        max_tokens = tokens * MAX_TRANSLATED_FRACTION * min(1.0, ratio)
        return sum(job.complete(model, part, max_tokens) for job, part, _ in jobs)

    def with_synthetic_pairs() -> Mixture:
        return join(pairs + [job.synthetic_pairs(real, part, ratio) for job, part, real in jobs])

    return [
        replace(both_directions, anneals=True),  # the model must translate well when this ends
        Stage(
            pairs=with_synthetic_pairs,
            uses_full_vocabulary=True,
            set_up=back_translate,
            announcement="Back-translating, to train on the real and the synthetic pairs.",
        ),
    ]


@dataclass
class BackTranslation:
    """The files of back-translation for one direction, in a folder of the run."""

    folder: Path

    @property
    def model(self) -> Path:
        """The model as it was after the first stage."""
        return self.folder / "model"

    @property
    def _text_file(self) -> Path:
        return self.folder / "pairs.tsv"

    @property
    def _encoded_folder(self) -> Path:
        return self.folder / "encoded"

    def state(self) -> dict[str, Any]:
        """Return what has been translated so far: its lines, tokens, bytes and seconds."""
        path = self.folder / "state.json"
        if not path.exists():
            return {"lines": 0, "tokens": 0, "bytes": 0, "seconds": 0.0, "tag": SYNTHETIC}
        return migrations.back_translation(storage.read_json(path))

    def complete(self, model: Model, data: PreparedDirection, max_tokens: float) -> float:
        """Translate the rest of the monolingual text in `data` with `model`, up to `max_tokens`.

        Returns:
            The seconds that back-translation took, including any before the run was resumed.
        """
        if not self.model.exists():
            with storage.writing(self.folder):
                self.folder.mkdir(parents=True, exist_ok=True)
            model.save(self.model, model.network.state_dict())
        if not self._encoded_folder.exists():
            self._translate(data, max_tokens, model.network.device)
            with storage.replacing(self._encoded_folder) as scratch:
                scratch.mkdir()
                store.write_pairs(scratch, self._ids(data), data.vocabulary.lang.n_words)
        state = self.state()
        assert data.report.monolingual is not None
        log.info(
            f"Back-translated {state['lines']:,} of {data.report.monolingual.kept:,} lines "
            f"in {state['seconds']:.0f} s. They are in {self._text_file}"
        )
        return float(state["seconds"])

    def synthetic_pairs(self, real: Tagged, data: PreparedDirection, ratio: float) -> Tagged:
        """Return the synthetic pairs, with up to `ratio` times the tokens of the `real` ones."""
        pairs = EncodedPairs(self._encoded_folder, data.vocabulary.lang.n_words)
        weight = ratio * real.pairs.tokens_per_epoch() / float(pairs.lengths[:, 1].sum())
        weighted = Mixture([pairs], [(len(pairs), min(1.0, weight))])
        return Tagged(weighted, [*real.tags, self.state()["tag"]])

    def _translate(self, data: PreparedDirection, max_tokens: float, device: torch.device) -> None:
        model = Model.load(self.model)
        description = model.description
        lang = data.vocabulary.lang
        # It writes the source language, so its output layer must cover the whole vocabulary.
        model.network.shape = replace(model.network.shape, n_outputs=lang.n_words)
        decoder = NetworkDecoder(model.network.to(device))
        tags = reverse_tags(data.vocabulary, description.vocabularies)
        translator = PlainTranslator(decoder, data.vocabulary, description.max_length, tags=tags)
        state = self.state()
        with (
            storage.writing(self._text_file),
            (data.folder / store.MONOLINGUAL).open(encoding="utf-8", newline="\n") as monolingual,
            self._text_file.open("ab") as output,
        ):
            output.truncate(state["bytes"])  # what came after the last save may be half a line
            lines = (line.removesuffix("\n") for line in islice(monolingual, state["lines"], None))
            while state["tokens"] < max_tokens and (chunk := list(islice(lines, LINES_PER_SAVE))):
                stopwatch = Stopwatch()
                sources = list(map(lang.encode, chunk))
                hypotheses = translator.search(
                    sources, SearchConfig(beam_size=1, shortlist=False), seed=0
                )
                for line, (best,) in zip(chunk, hypotheses, strict=True):
                    source = " ".join(lang.decode(best.tokens).split())
                    state["bytes"] += output.write(f"{source}\t{line}\n".encode())
                output.flush()
                storage.sync(self._text_file)
                state["lines"] += len(chunk)
                state["tokens"] += sum(map(len, sources))
                state["seconds"] += stopwatch.lap()
                storage.write_json(self.folder / "state.json", state)

    def _ids(self, data: PreparedDirection) -> Iterator[tuple[list[int], list[int]]]:
        encode = data.vocabulary.lang.encode
        with self._text_file.open(encoding="utf-8", newline="\n") as file:
            for line in file:
                source, target = line.removesuffix("\n").split("\t")
                yield encode(source), encode(target)
