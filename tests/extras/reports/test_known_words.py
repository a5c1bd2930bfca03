"""What a score is worth: the words that a model knows, the length ratio, and copying."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from sacrebleu.metrics import BLEU, CHRF
from support import SAMPLE, SMALL, write_tsv

import seq2seq
from seq2seq.evaluation.testset import TestSet as Sentences
from seq2seq.extras.reports.known_words import known_words
from seq2seq.text.lexicon import Lexicon
from seq2seq.text.vocabulary import load_vocabularies


def test_only_words_that_a_lookup_would_get_right_are_counted(trained):
    counts = {"goat": 3, "scarf": 19, "oven": 20, "the": 500, "taxi": 7, "bee": 1, "ate": 9}
    mutual = {"goat": "chèvre", "scarf": "écharpe", "oven": "four", "the": "la", "taxi": "taxi"}
    lexicon = Lexicon(counts, {}, mutual | {"bee": "abeille"})
    vocabulary = replace(load_vocabularies(trained / "model")[0], lexicon=lexicon)
    rows = [
        (
            "The goat ate the scarf.",
            "La chèvre a mangé l'écharpe.",
            "La CHÈVRE mangea la scarture.",
        ),
        ("Zoe's scarf, honey!", "Le foulard de Zoe, chéri !", "L'écharpe."),
        ("Honey, honey: 12 taxi bee", "Miel : douze taxi abeille", "taxi abeille"),
        ("The oven is unscored.", "", "La four"),
    ]
    test = Sentences.of_pairs("t", [row[:2] for row in rows])
    known = known_words([row[2] for row in rows], test, vocabulary)
    tallies = [(band["translated"], band["words"]) for band in known["by_count"]]
    assert tallies == [(1, 1), (0, 1), (0, 0), (1, 1)]
    assert known["rare"] == {"words": 2, "translated": 1}
    assert [tuple(item.values()) for item in known["lacking"]] == [("honey", 2), ("s", 1)]
    assert known["sentences_lacking"] == 2

    test.references.append(["", "L'écharpe de Zoe.", "", ""])
    known = known_words([row[2] for row in rows], test, vocabulary)
    assert known["rare"] == {"words": 3, "translated": 2}


def test_evaluate_and_the_report_show_the_table_and_the_words_to_collect(cli):
    write_tsv("test.tsv", [("Paul sees the walrus.", "Paul voit le morse."), *SAMPLE[:20]])
    words = ["data=sample", "data.test=test.tsv", "train.max_steps=1", "run=r"]
    stored = seq2seq.train(*SMALL, *words).scores["known_words"]
    for text in (cli("evaluate", "run=r").out, Path("r/report.html").read_text("utf-8")):
        assert all(part in text for part in ("times in the corpus", "walrus", "gives the gist"))
    words = ["run=r", "evaluate.hypotheses=r/data/test.target", "format=json"]
    perfect = json.loads(cli("evaluate", *words).out)["known_words"]["by_count"]
    assert [band["translated"] for band in perfect] == [
        band["words"] for band in stored["by_count"]
    ]
    assert perfect[-1]["translated"] > stored["by_count"][-1]["translated"]


def test_the_length_ratio_and_the_score_of_copying_are_sacrebleus(cli, trained):
    sources, references = (
        (trained / f"data/test.{side}").read_text("utf-8").splitlines()
        for side in ("source", "target")
    )
    short = [text.split()[0] for text in references]
    write_tsv("short", zip(short))
    words = ["evaluate", f"run={trained}", "evaluate.hypotheses=short"]
    scores = json.loads(cli(*words, "format=json").out)
    assert scores["length_ratio"] == pytest.approx(BLEU().corpus_score(short, [references]).ratio)
    expected = [metric.corpus_score(sources, [references]).score for metric in (BLEU(), CHRF())]
    assert list(scores["copying"].values()) == pytest.approx(expected)
    assert f"does as well: BLEU {expected[0]:.2f} against" in cli(*words).out
    assert "does as well" not in (trained / "report.html").read_text("utf-8")
