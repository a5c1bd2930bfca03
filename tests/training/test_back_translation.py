"""Runs with several stages: both directions, and back-translation."""

import hashlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import (
    SAMPLE,
    SMALL,
    Crash,
    crash_at,
    last_checkpoint,
    metrics,
    same_weights,
    train_core,
)

from seq2seq.corpus.inputs import Corpus
from seq2seq.corpus.mixture import REVERSED, SYNTHETIC
from seq2seq.corpus.monolingual import interpolation_weight
from seq2seq.runs import Run
from seq2seq.text.lang import Lang
from seq2seq.training.loop import Trainer
from seq2seq.training.recipes import back_translation
from seq2seq.translation.translator import PlainTranslator

TARGETS = [target for _, target in SAMPLE]
BRIEF = [*SMALL, "train.max_steps=20", "train.batch_tokens=1500", "model.dropout=0.1"]
BRIEF += ["train.log_every=2", "train.validate_every=5"]


def train_with_monolingual(lines, *words, run="r"):
    corpus = Corpus.of_pairs(SAMPLE[:300], ("en", "fr"))
    checksum = hashlib.sha256("\n".join(lines).encode()).hexdigest()
    file = {"role": "monolingual", "file": "text", "member": "", "sha256": checksum}
    corpus = replace(corpus, read_monolingual=lines.__iter__, files=[*corpus.files, file])
    return train_core(*words, "data.monolingual=text", pairs=corpus, run=run)


def test_both_directions_come_first_and_the_model_writes_only_the_target_side(monkeypatch):
    reversed_rows = []
    train_step = Trainer.train_step

    def watched(trainer, data, lr):
        reversed_rows.append(int((data.batch.source[:, 0] == REVERSED).sum()))
        train_step(trainer, data, lr)

    monkeypatch.setattr(Trainer, "train_step", watched)
    train_core(*BRIEF, "train.both_directions=0.5", run="r")
    assert sum(reversed_rows[:10]) > 100 and reversed_rows[10:] == [0] * 10
    shape = json.loads(Path("r/model/model.json").read_text())["architecture"]
    assert shape["n_outputs"] < shape["n_words"]


def test_the_weight_of_a_text_is_the_share_of_the_dev_set_that_it_explains():
    lang = Lang("xx")
    lang.add_sentence("a b c d")
    dev = ["a b"] * 3 + ["c d"]
    assert interpolation_weight(["a b"], ["c d"], dev, lang) == pytest.approx(0.75)
    assert interpolation_weight(["a b"], ["c d"], ["a c b d a"], lang) == pytest.approx(1)
    assert interpolation_weight(["a"], ["b"], ["c"], lang) == 0.5


def test_text_that_is_unlike_the_dev_set_is_used_less(monkeypatch):
    token_counts = []
    train_step = Trainer.train_step

    def watched(trainer, data, lr):
        if trainer.progress.stage:
            is_synthetic = data.batch.source[:, 0] == SYNTHETIC
            lengths = data.batch.target_lengths
            token_counts[-1] += [int(lengths[is_synthetic].sum()), int(lengths.sum())]
        train_step(trainer, data, lr)

    monkeypatch.setattr(Trainer, "train_step", watched)
    like = TARGETS[300:1800]
    unlike = [" ".join(reversed(line.split())) for line in like]
    for name, lines in (("like", like), ("unlike", unlike)):
        token_counts.append(np.zeros(2))
        train_with_monolingual(lines, *SMALL, "train.max_epochs=4", run=name)
        ratio = Run(Path(name)).config().train.synthetic_ratio
        assert ratio > 1 if name == "like" else ratio < 0.2
        synthetic, total = token_counts[-1]
        assert synthetic / total == pytest.approx(ratio / (1 + ratio), abs=0.05)


@pytest.mark.parametrize("stage", ["both directions", "translating", "before saving", "mixed"])
def test_it_resumes_exactly_at_every_stage(stage, monkeypatch):
    monkeypatch.setattr(back_translation, "LINES_PER_SAVE", 30)
    words = [*BRIEF, "train.checkpoint_seconds=0", "train.synthetic_ratio=1"]
    train_with_monolingual(TARGETS[300:400], *words, run="whole")
    search = PlainTranslator.search
    chunks = []

    def failing_search(translator, sources, *others, **named):
        if translator.tags == [REVERSED]:
            chunks.append(sources)
            if stage == "translating" and len(chunks) == 2:
                with Path("r/back-translation/pairs.tsv").open("a") as file:
                    file.write("half a li")
                raise Crash
        return search(translator, sources, *others, **named)

    monkeypatch.setattr(PlainTranslator, "search", failing_search)
    steps = {"both directions": 4, "before saving": 8, "mixed": 13}
    crash_at(monkeypatch, steps.get(stage))
    with pytest.raises(Crash):
        train_with_monolingual(TARGETS[300:400], *words)
    shutil.move("r", "moved")
    train_core(run="moved")
    assert same_weights("moved", "whole") and metrics("moved") == metrics("whole")
    texts = [Path(run, "back-translation/pairs.tsv").read_bytes() for run in ("moved", "whole")]
    assert texts[0] == texts[1]
    assert len(chunks) == 4 + (stage == "translating")


def test_monolingual_text_may_have_tokens_that_no_real_target_has():
    lines = [f"{line} the station" for line in TARGETS[300:340]]
    run = train_with_monolingual(lines, *BRIEF)
    assert (run / "back-translation/pairs.tsv").read_bytes().count(b"\n") == 40
    assert last_checkpoint(run).progress.step == 20
