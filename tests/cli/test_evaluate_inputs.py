"""How `evaluate` and `score` read their files: blanks, marks, references and direction."""

import json
import re
from pathlib import Path

import pytest
from corpus_files import as_catalogue, as_lines, write
from sacrebleu.metrics import BLEU, CHRF, TER
from support import SAMPLE, SMALL, write_tsv

import seq2seq

SOURCES, TARGETS = map(list, zip(*SAMPLE[:40], strict=True))
OUTPUT = [text.replace(" le ", " un ").replace("est", "fut") for text in TARGETS]
PLAIN_BLEU = BLEU().corpus_score(OUTPUT, [TARGETS]).score


def files(hypotheses, *references):
    names = [write(f"ref{n}", as_lines(texts)) for n, texts in enumerate(references)]
    hypotheses = write("hyp", as_lines(hypotheses))
    return [f"evaluate.hypotheses={hypotheses}", f"evaluate.references=[{','.join(names)}]"]


def scored(cli, *words):
    return json.loads(cli("evaluate", "format=json", *words).out)


def test_a_blank_is_no_reference_and_a_row_without_any_is_left_out(cli):
    halves = [text[: len(text) // 2] for text in TARGETS]
    first = ["", "", *TARGETS[2:]]
    second = [text if n % 2 else " " for n, text in enumerate(OUTPUT)]
    scores = scored(cli, *files(halves, first, second), "evaluate.metrics=[ter,wer,exact]")
    references = [[text.strip() or None for text in texts[1:]] for texts in (first, second)]
    for name, metric in {"bleu": BLEU(), "chrf": CHRF(), "ter": TER()}.items():
        assert scores[name] == pytest.approx(metric.corpus_score(halves[1:], references).score)
    assert (scores["sentences"], scores["left_out"]) == (39, 1) and "Left out" in scores["notes"][0]
    assert sum(group["sentences"] for group in scores["by_length"]) == 39
    assert scored(cli, *files([""] * 40, TARGETS, second), "evaluate.metrics=[exact]")["exact"] == 0


@pytest.mark.parametrize("blank_side", [0, 1])
def test_untranslated_entries_of_a_test_set_are_not_scored(cli, trained, blank_side):
    halves = [(a, "") if blank_side else ("", b) for a, b in SAMPLE[20:40]]
    write("half.po", str(as_catalogue(SAMPLE[:20] + halves)))
    words = [f"run={trained}", "search.beam_size=1", "output=out"]
    alone = scored(cli, *words, f"data.test={write_tsv('a.tsv', SAMPLE[:20])}")
    scores = scored(cli, *words, "data.test=half.po")
    assert (scores["bleu"], scores["sentences"], scores["left_out"]) == (alone["bleu"], 20, 20)
    assert len(Path("out").read_bytes().splitlines()) == 40


@pytest.mark.parametrize(
    "line",
    ["-0.{0}\t{1}", "{1}\t0.{0}", "H-{0}\t-1.5e-2\t{1}", "{0} ||| {1} ||| -3.2", "-1.{0} {1}"],
)
def test_ids_and_scores_beside_the_text_are_not_scored(cli, line):
    marked = [line.format(*row) for row in enumerate(OUTPUT)]
    assert scored(cli, *files(marked, TARGETS))["bleu"] == pytest.approx(PLAIN_BLEU)
    assert scored(cli, *files(OUTPUT, marked))["bleu"] == pytest.approx(100)


def test_a_second_column_of_text_and_ids_out_of_order_are_refused(cli):
    both = [f"{a}\t{b}" for a, b in zip(TARGETS, OUTPUT, strict=True)]
    for sides in ((OUTPUT, both), (OUTPUT, both[:15] + TARGETS[15:]), (both, TARGETS)):
        assert "2 columns of text between tabs" in cli("evaluate", *files(*sides), code=2).err
    unsorted = [f"H-{n}\t{OUTPUT[n]}" for n in (1, 0, *range(2, 40))]
    assert "H-0 after H-1" in cli("evaluate", *files(unsorted, TARGETS), code=2).err
    assert (
        "line 2 is <range>" in cli("evaluate", *files(["a", "b"], ["a b", "<range>"]), code=2).err
    )
    stray = [TARGETS[0].replace(" ", "\t", 1), *TARGETS[1:]]
    assert scored(cli, *files(OUTPUT, stray))["bleu"] == pytest.approx(PLAIN_BLEU)


@pytest.mark.parametrize(
    "mark",
    [
        lambda text: re.sub(r"(\w\w)(?=\w)", r"\1@@ ", text),
        lambda text: re.sub(r"(\w\w)(?=\w)", r"\1 ", "▁" + text.replace(" ", " ▁")),
        lambda text: re.sub(r"(\w\w)(?=\w)", r"\1 ##", text),
        lambda text: text.replace("'", "&apos; "),
    ],
    ids=["@@", "SentencePiece", "WordPiece", "Moses"],
)
@pytest.mark.parametrize("marked", [(0,), (1,), (0, 1)])
def test_subwords_and_escapes_are_undone_on_either_side(cli, mark, marked):
    sides = [
        list(map(mark, texts)) if n in marked else texts
        for n, texts in enumerate((OUTPUT, TARGETS))
    ]
    scores = scored(cli, *files(*sides))
    assert scores["bleu"] == pytest.approx(PLAIN_BLEU) and "restored" in scores["notes"][0]


def test_moses_output_is_scored_as_it_stands_without_a_tokeniser(cli):
    sides = [[text.replace("'", "&apos; ") for text in texts] for texts in (OUTPUT, TARGETS)]
    expected = BLEU(tokenize="none").corpus_score(sides[0], [sides[1]]).score
    assert scored(cli, *files(*sides), "evaluate.tokenize=none")["bleu"] == pytest.approx(expected)


def test_an_interval_stays_within_the_scale_and_one_sentence_has_none(cli):
    low, high = scored(cli, *files(["Non.", *TARGETS[1:]], TARGETS))["bleu_interval"]
    assert low < high == pytest.approx(100)
    assert scored(cli, *files(OUTPUT[:1], TARGETS[:1]))["bleu_interval"] is None
    assert "95%" not in cli("evaluate", *files(OUTPUT[:1], TARGETS[:1])).out


def test_references_in_another_language_are_refused(cli, trained):
    words = [*files(OUTPUT, SOURCES), "data.target=fr"]
    assert "ref0 should be in fr, but it is English" in cli("evaluate", *words, code=2).err
    words = [f"run={trained}", f"evaluate.references={trained}/data/test.source", "output=out"]
    assert "should be in fr" in cli("evaluate", *words, code=2).err


def test_the_unseen_part_of_a_test_set_is_scored_beside_the_whole(cli, trained):
    new = [(f"Well, {a}", f"Bon, {b}") for a, b in SAMPLE[:10]]
    held_out = "".join(path.read_text("utf-8") for path in trained.glob("data/*.source"))
    seen = [(f"~{a.upper()[:-1]}", b) for a, b in SAMPLE[10:30] if a[:-1] not in held_out]
    words = [f"run={trained}", "search.beam_size=1", "output=out"]
    alone = scored(cli, *words, f"data.test={write_tsv('new.tsv', new)}")
    whole = scored(cli, *words, f"data.test={write_tsv('all.tsv', seen + new)}")
    assert "unseen" not in alone
    assert whole["unseen"] == {"sentences": 10, "bleu": alone["bleu"], "chrf": alone["chrf"]}
    assert f"On the other 10: BLEU {alone['bleu']:.2f}" in whole["notes"][0]


def test_further_references_work_in_train_as_in_evaluate(cli):
    write_tsv("train.tsv", [*SAMPLE[40:140], ("Something else entirely.", OUTPUT[0] + " Bis")])
    write_tsv("test.tsv", SAMPLE[:5])
    write("second", as_lines(f"{text} Bis" for text in OUTPUT[:5]))
    data = ["data.train=train.tsv", "evaluate.references=second"]
    result = seq2seq.train(*SMALL, *data, "data.test=test.tsv", "train.max_steps=1", "run=r")
    assert "nrefs:2" in result.scores["signature"]
    assert json.loads(Path("r/data/report.json").read_text())["dropped"]["overlap"] == 1
    for words in ([], ["evaluate.references=second"]):
        assert scored(cli, "run=r", *words)["set"] == result.scores["set"]
    assert "data.test" in cli("prepare", *data, code=2).err
    write("second", "Oui.\n")
    assert "second has 1 lines" in cli("prepare", *data, "data.test=test.tsv", code=2).err


@pytest.fixture(scope="module")
def reversed_run(tmp_path_factory):
    """A run from French into a made-up language, whose files have French on the right."""
    folder = tmp_path_factory.mktemp("reversed")
    pairs = write_tsv(folder / "pairs.tsv", [(a[::-1], b) for a, b in SAMPLE[100:400]])
    words = [f"data.train={pairs}", "data.source=de", "data.target=fr", "data.reverse=true"]
    return seq2seq.train(*SMALL, *words, "train.max_steps=1", run=folder / "run").run


@pytest.mark.parametrize("step", [1, -1])
def test_a_models_vocabulary_shows_which_column_is_its_source(cli, reversed_run, step):
    write_tsv("a.tsv", [(a[::-1], b)[::step] for a, b in SAMPLE[:40]])
    printed = cli("score", f"run={reversed_run}", "input=a.tsv", "format=jsonl").out
    assert [json.loads(line)["source"] for line in printed.splitlines()] == TARGETS
    words = [f"train.init_from={reversed_run}", "data.train=a.tsv", "format=json"]
    (entry,) = json.loads(cli("prepare", *words).out)["inventory"]
    assert (entry["languages"], entry["columns"]) == (["fr", "de"], [2, 1][::step])


def test_where_nothing_shows_the_direction_a_reversed_run_asks(cli, reversed_run):
    write_tsv("a.tsv", [("Ja.", "Oui.")])
    commands = [
        ["evaluate", f"run={reversed_run}", "data.test=a.tsv", "output=out"],
        ["prepare", f"train.init_from={reversed_run}", "data.train=a.tsv"],
        ["score", f"run={reversed_run}", "input=a.tsv", "format=jsonl"],
    ]
    for words in commands:
        assert "Set data.reverse=true" in cli(*words, code=2).err
    for setting, source in (("true", "Oui."), ("false", "Ja.")):
        assert json.loads(cli(*words, f"data.reverse={setting}").out)["source"] == source


def test_a_few_rows_are_enough_for_a_model_to_find_its_source(cli, trained):
    write_tsv("a.tsv", [pair[::-1] for pair in SAMPLE[:3]])
    assert scored(cli, f"run={trained}", "data.test=a.tsv", "output=out")["bleu"] > 50


def test_a_model_is_not_given_its_target_language_to_translate(cli, trained):
    write_tsv("a.tsv", [pair[::-1] for pair in SAMPLE[:5]])
    words = ["evaluate", f"run={trained}", "data.test=a.tsv", "output=out", "data.source=fr"]
    assert "the model translates en to fr" in cli(*words, code=2).err
    assert scored(cli, *words[1:], "data.reverse=true")["bleu"] > 50
