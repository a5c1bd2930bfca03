"""Training one model for several directions, and starting a new direction from another."""

import json
import re
from pathlib import Path
from statistics import fmean

import pytest
import torch
from support import (
    SIZES_64,
    SMALL,
    Crash,
    before_each_update,
    crash_at,
    metrics,
    same_weights,
    write_tsv,
)
from three_languages import ROWS, UNSEEN, WORDS, pairs, share_right, write_sides, write_table

import seq2seq
from seq2seq import Seq2SeqError, Translator
from seq2seq.corpus.mixture import REVERSED, SYNTHETIC
from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.runs import Run
from seq2seq.training import defaults
from seq2seq.translation.model_folder import ModelDescription
from seq2seq.translation.trained_model import Model

DIRECTIONS = [("en", "qaa"), ("en", "qab"), ("qaa", "en"), ("qab", "en")]
TWO_TARGETS = [*SMALL, "data.train=table.tsv", "data.source=en", "data.target=[qaa,qab]"]
BRIEF = ["device=cpu", "data.dev_size=8", "data.test_size=8", "search.beam_size=1"]


def texts_in(language):
    return [row[language] for row in UNSEEN]


def test_one_model_translates_unseen_sentences_in_every_direction(multilingual):
    translator = Translator.load(multilingual)
    assert translator.directions == DIRECTIONS
    for source, target in DIRECTIONS:
        translations = translator.translate(texts_in(source), source=source, target=target)
        assert share_right(translations, target) >= 0.9


def test_each_direction_is_scored_and_the_run_by_their_mean(multilingual):
    run = Run(multilingual)
    scores = run.read_scores()
    validation = run.history()[-1]
    for whole in (scores, validation):
        assert list(whole["directions"]) == ["-".join(direction) for direction in DIRECTIONS]
        assert whole["bleu"] == pytest.approx(
            fmean(d["bleu"] for d in whole["directions"].values())
        )
    parts = [part["dev"] for part in scores["directions"].values()]
    assert scores["dev"]["loss"] == pytest.approx(fmean(part["loss"] for part in parts))
    assert len({part["loss"] for part in parts}) == 4
    page = run.report.read_text("utf-8")
    ids = re.findall(r'<(?:section|details|div)[^>]* id="([^"]+)"', page)
    assert {"en-qab", "en-qab-translations", "qaa-en-scores"} <= set(ids)
    assert len(ids) == len(set(ids))


def test_a_resumed_run_is_the_same_bit_for_bit(monkeypatch):
    write_table()
    words = [*TWO_TARGETS, "model.dropout=0.2", "train.max_steps=24", "train.batch_tokens=1500"]
    words += ["train.both_directions=0.5", "train.checkpoint_seconds=0", "train.validate_every=8"]
    seq2seq.train(*words, run="whole")
    for step in (5, 17):
        crash_at(monkeypatch, step)
        with pytest.raises(Crash):
            seq2seq.train(*words, run="broken")
    Path("table.tsv").unlink()
    seq2seq.train(run="broken")
    assert same_weights("whole", "broken") and metrics("whole") == metrics("broken")


def test_monolingual_text_is_back_translated_for_its_own_direction(monkeypatch):
    write_table(rows=ROWS[:300])
    write_sides("text", ["qab"], ROWS[300:500])
    starts = set()

    def record(_, trainer):
        mixture = trainer.stage.pairs()
        starts.update(tuple(mixture[row][0][:2].tolist()) for row in range(len(mixture)))

    before_each_update(monkeypatch, record)
    result = seq2seq.train(*TWO_TARGETS, "data.monolingual=text.qab", "train.max_steps=10")
    (first,), (second,) = (part.tags for part in ModelDescription.of(result).vocabularies)
    tagged = {start for start in starts if start[1] in (REVERSED, SYNTHETIC)}
    assert tagged == {(first, REVERSED), (second, REVERSED), (second, SYNTHETIC)}
    scores = result.scores["directions"]
    assert "back_translation" in scores["en-qab"] and "back_translation" not in scores["en-qaa"]


def test_fine_tuning_in_one_direction_gives_a_model_of_that_direction(multilingual):
    write_tsv("mine.tsv", pairs("en", "qab", ROWS[:100]))
    words = [*BRIEF, "data.train=mine.tsv", "data.target=qab", "train.max_steps=5"]
    result = seq2seq.train(*words, train={"init_from": multilingual})
    translator = Translator.load(result)
    assert translator.directions == [("en", "qab")]
    assert share_right(translator.translate(texts_in("en")), "qab") >= 0.9
    assert Run(result.run).config().train.replay == 1
    assert result.scores["general"]["before"]["bleu"] > 80


def test_fine_tuning_keeps_every_direction_by_default(multilingual):
    write_table(rows=ROWS[:100])
    words = [*BRIEF, "data.train=table.tsv", "train.max_steps=5"]
    translator = Translator.load(seq2seq.train(*words, train={"init_from": multilingual}))
    assert translator.directions == DIRECTIONS
    assert share_right(translator.translate(texts_in("qab"), source="qab"), "en") >= 0.9


@pytest.fixture(scope="module")
def into_qaa(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parent")
    data = {"train": write_table(folder / "table.tsv"), "source": "en", "target": "qaa"}
    return seq2seq.train(*SIZES_64, *BRIEF, "train.max_steps=60", data=data, run=folder / "run").run


@pytest.mark.parametrize("languages", [("en", "qab"), ("qab", "qaa")])
def test_a_new_language_gets_its_own_tokens_and_the_other_weights_are_kept(into_qaa, languages):
    source, target = languages
    write_table(rows=ROWS[:300])
    words = [*BRIEF, "data.train=table.tsv", f"data.source={source}", f"data.target={target}"]
    words += ["train.max_steps=1", "train.lr=1e-9"]
    old, new = map(Model.load, (into_qaa, seq2seq.train(*words, train={"init_from": into_qaa})))
    vocabulary = new.description.vocabulary()
    assert all(len(vocabulary.tokens(word)) == 1 for word in WORDS["qab"])
    (dropped,) = WORDS.keys() - {source, target}
    assert all(len(vocabulary.tokens(word)) > 1 for word in WORDS[dropped])
    assert vocabulary.lexicon.mutual == dict(zip(WORDS[source], WORDS[target], strict=True))
    assert set(Conventions.of(vocabulary).target_words.folded_counts) == set(WORDS[target])

    before, after = (dict(model.network.named_parameters()) for model in (old, new))
    for name in before.keys() - {"embeddings.0", "output_bias"}:
        assert torch.allclose(before[name], after[name], atol=1e-6), name
    (kept,) = {source, target} - {"qab"}
    tokens = [f"▁{word}" for word in WORDS[kept]]
    rows = [model.network.embeddings[0][model.description.lang.ids(tokens)] for model in (old, new)]
    assert torch.allclose(*rows, atol=1e-6)


def test_a_model_that_learns_a_further_direction_keeps_the_words_of_its_own(into_qaa):
    absent = WORDS["qaa"][0]
    write_table(rows=[row for row in ROWS[:300] if absent not in row["qaa"].lower()])
    words = [*BRIEF, "data.train=table.tsv", "data.target=[qaa,qab]", "train.max_steps=1"]
    description = ModelDescription.of(seq2seq.train(*words, train={"init_from": into_qaa}))
    assert description.directions == [("en", "qaa"), ("en", "qab")]
    vocabulary = description.vocabulary(target="qaa")
    (token, _) = vocabulary.encode(absent)
    assert token < vocabulary.n_outputs and vocabulary.lexicon.mutual[WORDS["en"][0]] == absent


def test_a_transfer_gets_half_the_epochs_of_a_new_model_and_more_dropout(into_qaa, monkeypatch):
    write_table(rows=ROWS[:100])
    chosen = []

    def stop_after_choosing(*arguments):
        chosen.append(choose(*arguments))
        raise Seq2SeqError("stopped")

    choose = defaults.choose
    monkeypatch.setattr(defaults, "choose", stop_after_choosing)
    for start in (None, into_qaa):
        with pytest.raises(Seq2SeqError, match="stopped"):
            data = {"train": "table.tsv", "source": "en", "target": "qab"}
            seq2seq.train(data=data, train={"init_from": start})
    new, transferred = chosen
    assert transferred.train.max_epochs == new.train.max_epochs / 2
    assert transferred.model.dropout > new.model.dropout


def test_replay_is_refused_for_a_new_language(into_qaa):
    write_table(rows=ROWS[:100])
    words = [*BRIEF, "data.train=table.tsv", "data.source=en", "data.target=qab", "train.replay=1"]
    with pytest.raises(Seq2SeqError, match="needs a model of the same languages"):
        seq2seq.train(*words, train={"init_from": into_qaa})


def test_search_is_tuned_for_each_direction(monkeypatch):
    write_table(rows=ROWS[:100])

    def tune_search(translator, *_):
        return {"max_repeats": 1} if translator.target == "qab" else {}

    monkeypatch.setattr("seq2seq.jobs.scoring.tune_search", tune_search)
    result = seq2seq.train(*TWO_TARGETS, "train.max_steps=2", run="r")
    for _ in range(2):  # the second command writes the model again, from the checkpoint
        description = ModelDescription.of(result)
        assert [description.search_for(d).max_repeats for d in description.directions] == [3, 1]
        seq2seq.train(run="r")
    stored = json.loads(Path("r/scores.json").read_text())
    assert stored["directions"]["en-qab"]["tuned_search"] == {"max_repeats": 1}
