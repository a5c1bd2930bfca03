"""`compare`, and `report` on several runs: verdicts on settings, tables and figures."""

import csv
import json
import math
import random
import re
import shlex
import shutil
import statistics
from pathlib import Path

import pytest
import sacrebleu
from lxml import etree, html
from markdown_it import MarkdownIt
from support import ROOT, SAMPLE, SMALL, same_weights, write_tsv

import seq2seq
from seq2seq import storage
from seq2seq.corpus import store
from seq2seq.evaluation.evaluate import evaluate
from seq2seq.evaluation.scoring import Scorer
from seq2seq.evaluation.testset import TestSet as Sentences
from seq2seq.extras.reports import comparison, curves
from seq2seq.runs import Run
from seq2seq.settings.checking import updated
from seq2seq.settings.schema import EvaluateConfig

AWKWARD = r"a|b *c* _d_ <i>e</i> [f](g) `h` $i$ 100% & #1 {j} ~^\k"


def made_up(trained, path, change, dev=(), pairs=None, **settings):
    """A copy of a run with other `settings`, whose translations are the references, changed."""
    run = Run(Path(shutil.copytree(trained, path)))
    settings = {key.replace("__", "."): value for key, value in settings.items()}
    starts = run.starts()
    run.write_request(updated(run.requested(), settings))
    run.add_start(starts[0], updated(run.config(), settings))
    test = Sentences.of_run(run)
    translations = [change(text) for text in test.references[0]]
    storage.write_lines(run.translations, translations)
    scores = evaluate(translations, test, Scorer(EvaluateConfig(), "fr"))
    storage.write_json(run.scores, run.read_scores() | scores)
    if dev:
        lines = (
            {"kind": "dev", "step": n, "seconds": n / 10, "bleu": y, "loss": 1} for n, y in dev
        )
        storage.write_lines(run.metrics, map(json.dumps, lines))
    if pairs:
        report = run.data / "report.json"
        storage.write_json(report, storage.read_json(report) | {"kept": pairs})
    return path


def dropping(share, seed):
    rng = random.Random(seed)
    return lambda text: " ".join(word for word in text.split() if rng.random() > share)


def sweep(trained, shares):
    """`shares` has, for each value of train.clip, the share of words that each seed drops."""
    for clip, seed_shares in shares.items():
        for seed, share in enumerate(seed_shares, 1):
            change = dropping(share, f"{clip} {seed}")
            made_up(trained, f"s/{clip}{seed}", change, seed=seed, train__clip=clip)


def compared(cli, *words):
    return json.loads(cli("compare", *words, "format=json").out)


def test_a_verdict_is_on_the_setting_and_counts_the_spread_of_its_seeds(cli, trained):
    sweep(trained, {1: [0.2, 0.3, 0.25], 2: [0.0, 0.55, 0.3], 3: [0.0, 0.01, 0.02], 4: [0.7, 0.8]})
    result = compared(cli, "s")
    baseline, unsteady, better, worse = result["settings"]
    assert [setting["name"] for setting in result["settings"]] == [
        {"train.clip": n} for n in (1, 2, 3, 4)
    ]
    assert (baseline["verdict"], unsteady["verdict"]) == ("baseline", "no clear difference")
    assert better["verdict"].startswith("better, p") and worse["verdict"].startswith("worse, p")
    assert [row["verdict"] for row in result["runs"][:3]] == ["baseline"] * 3
    scores = [row["bleu"] for row in result["runs"]]
    expected = statistics.mean(scores[6:9]) - statistics.mean(scores[:3])
    assert better["difference"] == pytest.approx(expected)
    assert "no verdict" in cli("compare", "s/21", "s/22").out

    rows = list(csv.DictReader(cli("compare", "s", "format=csv").out.splitlines()))
    assert [row["test BLEU"] for row in rows] == [f"{score:.2f}" for score in scores]
    assert rows[0]["test BLEU mean"] == f"{statistics.mean(scores[:3]):.2f}"
    assert rows[0]["test BLEU deviation"] == f"{statistics.stdev(scores[:3]):.2f}"


def test_one_seed_cannot_tell_and_neither_can_its_copy(cli, trained, unbroken):
    sweep(trained, {1: [0.0, 0.1], 2: [0.6]})
    shutil.copytree("s/21", "=1+1")
    out = cli("compare", "s/11", "s/21", unbroken).out
    assert "cannot tell from one seed" in out and "often differ by" in out
    assert "not comparable" in out and "not ranked" in out and "dev BLEU (greedy)" in out
    result = compared(cli, "s", "=1+1")
    baseline, other = result["settings"]
    assert other["verdict"] == "cannot tell from one seed" and "p_value" not in other
    notes = " ".join(result["notes"])
    assert "settings and seed: =1+1" in notes
    assert f"differ by {2 * math.sqrt(2) * baseline['bleu']['spread']:.1f} BLEU" in notes
    assert cli("compare", "=1+1", "format=csv").out.splitlines()[1].startswith("'=1+1,")


def test_every_row_is_scored_as_the_baseline_is_whatever_was_stored(cli, trained):
    for name, tokenize in (("a", "char"), ("b", "13a")):  # as before and after installing MeCab
        run = Run(Path(made_up(trained, name, dropping(0.3, 0), train__clip=len(tokenize))))
        translations = storage.read_lines(run.translations)
        test = Sentences.of_run(run)
        scores = evaluate(translations, test, Scorer(EvaluateConfig(tokenize=tokenize), "fr"))
        scores["dev"] = run.read_scores()["dev"] | {"tokenize": tokenize}
        storage.write_json(run.scores, run.read_scores() | scores)
    expected = pytest.approx(sacrebleu.corpus_bleu(translations, test.references).score)
    assert Run(Path("a")).read_scores()["bleu"] != expected

    result = compared(cli, "a", "b", "a/test.translations")
    assert [row["bleu"] for row in result["runs"]] == [expected] * 3
    assert result["runs"][2]["verdict"] == "no clear difference"
    assert "Here every BLEU is" in result["notes"][0] and "tok:13a" in result["notes"][0]
    # Dev scores cannot be computed again, so they are shown only where they compare.
    assert not any("dev_bleu" in row for row in result["runs"])
    assert "Dev BLEU" not in cli("report", "a", "b", "output=-").out
    assert "dev_bleu" in compared(cli, "a", "a/test.translations")["runs"][0]


def test_no_verdict_rests_on_sentences_that_a_run_or_its_parent_was_trained_on(cli, trained):
    parent = Run(trained)
    held_out = store.read_split(parent.data, "test")
    excluded = {source for source, _ in held_out + store.read_split(parent.data, "dev")}
    seen = [pair for pair in SAMPLE if pair[0] not in excluded][:40]
    write_tsv("new.tsv", [(f"Note {n}: {a}", f"Note {n} : {b}") for n, (a, b) in enumerate(seen)])
    words = ["data.train=new.tsv", "data.test=test.tsv", f"train.init_from={trained}"]
    words += ["train.replay=0", "train.max_steps=1", "search.beam_size=1"]

    def compare_on(unseen, name):
        """The other system is as good on the unseen sentences, and fails on the rest."""
        write_tsv("test.tsv", seen + unseen)
        translations = storage.read_lines(Run(seq2seq.train(*words, run=name).run).translations)
        write_tsv("theirs.fr", zip(["Non."] * len(seen) + translations[len(seen) :]))
        return compared(cli, "theirs.fr", name), translations[len(seen) :]

    result, translations = compare_on(held_out[:30], "partly")
    theirs, ours = result["runs"]
    references = [[target for _, target in held_out[:30]]]
    expected = pytest.approx(sacrebleu.corpus_bleu(translations, references).score)
    assert ours["bleu"] > theirs["bleu"] + 20
    assert ours["unseen_bleu"] == theirs["unseen_bleu"] == expected
    assert ours["verdict"] == "no clear difference" and result["settings"][1]["difference"] == 0
    assert "40 of the 70 test sentences were in the training data" in result["notes"][0]
    assert "unseen BLEU" in cli("compare", "theirs.fr", "partly", "format=latex").out

    result, _ = compare_on([], "wholly")
    ours = result["runs"][1]
    assert ours["verdict"] == "no verdict: the test set was trained on" and "p_value" not in ours


def test_a_change_of_code_makes_another_setting(cli, trained):
    sweep(trained, {1: [0.0, 0.02, 0.5, 0.52]})
    for path in (Path("s/13/run.json"), Path("s/14/run.json")):
        path.write_text(re.sub(r'"code": "\w+"', '"code": "edited"', path.read_text()))
    _, edited = compared(cli, "s")["settings"]
    assert edited["name"] == {"code": "edited"} and edited["verdict"].startswith("worse")


def test_what_changed_behind_a_sweep_is_shown(cli):
    words = [*SMALL, "train.max_epochs=0.1", "max_length=16", "tokenizer.vocab_size=500"]
    done = cli("train", "-m", *words, "tokenizer=word,subword", "run=s")
    kept = [storage.read_json(Path(f"s/{n}/data/report.json"))["kept"] for n in (0, 1)]
    sizes = re.findall(r"([\d,]+) parameters", done.err)
    assert kept[0] != kept[1]
    for out in (done.out, cli("compare", "s").out):
        assert "pairs kept" in out and "What else differed" in out and "\nsteps " in out
    for kind, count, size in zip(("word", "subword"), kept, sizes, strict=True):
        markdown = re.sub(" +", " ", cli("compare", "s", "format=markdown").out)
        (line,) = re.findall(rf"^\| {kind} .*", markdown, re.M)
        assert f"| {count:,} |" in line and (f"| {size} |" in line or sizes[0] == sizes[1])
    (setting, _) = compared(cli, "s")["settings"]
    assert [f"{size:,}" for size in setting["facts"]["parameters"]] == sizes[:1]


def test_names_stay_text_in_markdown_latex_and_figures(cli, trained):
    made_up(trained, "a", str, dev=[(1, 2)])
    made_up(trained, "b", dropping(0.3, 0), dev=[(1, 1)], model__attention=AWKWARD)
    markdown = cli("compare", "a", "b", "format=markdown").out
    page = html.fromstring(MarkdownIt().enable("table").render(markdown))
    assert [cell.text for cell in page.xpath("//table[1]//td[1]")] == ["dot", AWKWARD]

    latex = cli("compare", "a", "b", "format=latex").out
    assert r"100\% \& \#1 \{j\} \textasciitilde{}\textasciicircum{}\textbackslash{}k" in latex
    rows = [line for line in latex.splitlines() if line.endswith(r"\\")]
    columns = len(re.search(r"tabular}{(l+)}", latex)[1])
    assert [len(row.split(" & ")) for row in rows] == [columns] * 3
    assert not re.search(r"(?<!\\)[_#%$^~]", "".join(rows).replace("$-$", ""))

    cli("report", "a", "b", "output=c.svg")
    assert f"model.attention={AWKWARD}" in [node.text for node in etree.parse("c.svg").iter()]


def test_the_words_and_sentences_that_gained_and_lost(cli, trained):
    references = Sentences.of_run(Run(trained)).references[0]
    for seed in (1, 2):
        made_up(trained, f"s/0{seed}", lambda text: text.replace(" est ", " "), seed=seed)
        change = (lambda text: "zzz" if text == references[3] else text) if seed == 1 else str
        made_up(trained, f"s/1{seed}", change, seed=seed, train__clip=2)
    _, setting = compared(cli, "s")["settings"]
    count = sum(text.count(" est ") for text in references) - references[3].count(" est ") / 2
    assert setting["gained"]["words"] == [{"word": "est", "change": count}]
    assert all(" est " in example["translation"] for example in setting["gained"]["sentences"])
    assert [example["reference"] for example in setting["lost"]["sentences"]] == [references[3]]
    assert {"word": "zzz", "change": -0.5} in setting["lost"]["words"]
    assert f"est {count:+g}" in cli("compare", "s").out
    assert f"est {count:+g}" in cli("report", "s", "output=-").out


def charts_of(folder, x_axis):
    runs = comparison.find_runs([Path(folder)])
    return curves.of_settings(runs, seq2seq.compare(folder), x_axis, str)


def test_curves_are_means_over_seeds_even_where_one_stops_early(trained):
    made_up(trained, "s/0", str, dev=[(10, 1), (20, 3), (30, 9)], seed=1)
    made_up(trained, "s/1", str, dev=[(10, 3), (25, 6)], seed=2)
    made_up(trained, "s/2", str, dev=[(10, 5)], seed=1, train__clip=2)
    scores, _ = charts_of("s", None)
    first, second = scores.curves
    assert (first.name, first.x, first.y) == ("train.clip=1", [10, 25], [2, 6])
    assert first.spread == pytest.approx([math.sqrt(2), 0]) and second.spread is None
    assert charts_of("s", "time")[0].curves[0].x == [1, 2.5]


def test_a_sweep_over_the_amount_of_data_is_drawn_over_pairs(cli, trained):
    for number, (size, pairs, share) in enumerate([(1, 800, 0.1), (0.25, 200, 0.5)]):
        made_up(trained, f"s/{number}", dropping(share, 0), pairs=pairs, data__train_size=size)
    result = seq2seq.compare("s")
    (curve,) = charts_of("s", None)[0].curves
    assert (curve.x, curve.y) == ([200, 800], [row["bleu"] for row in result["runs"][::-1]])
    cli("report", "s", "output=c.svg")
    assert ">training pairs<" in Path("c.svg").read_text("utf-8")
    assert "needs several runs" in cli("report", "s/0", "x_axis=pairs", code=2).err


@pytest.mark.parametrize(
    ("name", "start"), [("c.svg", b"<?xml"), ("c.PDF", b"%PDF"), ("c.png", b"\x89PNG")]
)
def test_a_figure_is_of_its_type_and_replaces_only_a_figure(cli, trained, name, start):
    for _ in range(2):
        assert cli("report", trained, f"output={name}").out == f"{name}\n"
        assert Path(name).read_bytes().startswith(start)
    assert b"/Type3" not in Path(name).read_bytes()
    Path(name).write_bytes(start + b" my paper")
    assert "would be lost" in cli("report", trained, f"output={name}", code=2).err
    assert Path(name).read_bytes() == start + b" my paper"


def test_other_kinds_of_file_are_refused_and_missing_letters_are_named(cli, trained):
    assert ".svg, .pdf, .png" in cli("report", trained, "output=c.jpg", code=2).err
    made_up(trained, "b", str, model__attention="注意")
    assert "font lacks 意 注" in cli("report", trained, "b", "output=c.png").err
    assert cli("report", trained, "b", "output=c.svg").err == ""


def test_another_systems_output_is_compared_with_runs(cli, trained):
    references = (trained / "data/test.target").read_text("utf-8").splitlines()
    write_tsv("theirs.fr", [(text.replace("e ", "a "),) for text in references])
    _, theirs = compared(cli, trained, "theirs.fr")["runs"]
    words = ["evaluate", f"run={trained}", "evaluate.hypotheses=theirs.fr", "format=json"]
    assert theirs["bleu"] == json.loads(cli(*words).out)["bleu"]
    assert theirs["verdict"] == "worse, p=0.001"
    out = cli("compare", "theirs.fr", trained).out
    assert "better, p=0.001" in out and "about this model" in out
    sweep(trained, {1: [0.0, 0.6]})
    assert compared(cli, "s", "theirs.fr")["settings"][1]["verdict"] == "no clear difference"
    assert "finished run" in cli("compare", "theirs.fr", code=2).err
    write_tsv("theirs.fr", [("Non.",)])
    assert "has 1 lines" in cli("compare", trained, "theirs.fr", code=2).err


@pytest.mark.parametrize("form", ["text", "json", "csv", "markdown", "latex"])
def test_runs_that_are_not_finished_are_named_as_such(cli, run_copy, form):
    (run_copy / "scores.json").unlink()
    assert "not finished" in cli("compare", run_copy, f"format={form}").out


BROKEN_WORDS = """() => {
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
    while (walker.nextNode())
        for (const word of walker.currentNode.data.matchAll(/[\\p{L}\\p{N}][\\p{L}\\p{N}.,_]*/gu)) {
            const range = new Range();
            range.setStart(walker.currentNode, word.index);
            range.setEnd(walker.currentNode, word.index + word[0].length);
            if (range.getClientRects().length > 1) broken.push(word[0]);
        }
    return broken;
}"""


def test_reports_fit_a_phone_and_a_colour_means_one_thing(cli, trained, page):
    sweep(trained, {1: [0.2, 0.3], 2: [0.1, 0.4]})
    write_tsv("long.tsv", [(a, f"Malheureusement, l'administration {b}") for a, b in SAMPLE[:9]])
    seq2seq.train(*SMALL, "data=sample", "data.test=long.tsv", "train.max_steps=2", "run=r")
    page.set_viewport_size({"width": 340, "height": 700})
    for path in (cli("report", "s").out.strip(), "r/report.html", trained / "report.html"):
        page.goto(Path(path).absolute().as_uri())
        assert page.evaluate(BROKEN_WORDS) == []
        assert page.evaluate("document.documentElement.scrollWidth") == 340
    loss, dev, by_length = (
        set(re.findall(r"#(?:2563eb|d9480f|0b8a5c)", chart.inner_html()))
        for chart in page.locator("svg").all()
    )
    assert len(loss) == 2 and dev == {"#d9480f"} < loss and by_length and not by_length & loss


def test_the_page_on_experiments_leads_from_a_question_to_a_verdict(cli):
    page = (ROOT / "docs/experiments.md").read_text("utf-8").replace("\\\n", "")
    commands = re.findall(r"^seq2seq (.*runs/(?:tokens|sizes).*)", page, re.MULTILINE)
    printed = []
    for command in commands:
        # The sample and a small model stand in for the download and the minutes of training.
        command = command.replace("data=multi30k", " ".join(SMALL))
        command = re.sub(r"max_(steps|minutes)=\d+", "max_steps=4", command)
        command, _, file = command.replace("every=100", "every=2").partition(" > ")
        printed.append(cli(*shlex.split(command, comments=True)).out)
        if file:
            Path(file).write_text(printed[-1], "utf-8")
    shown = page[page.index("\nSettings\n") :].split("\n")[2]
    # Both tokenizers keep all of the sample's pairs, so here that column is left out.
    assert set(shown.replace("pairs kept", "").split()) <= set(printed[1].split())
    assert re.search(r"^subword +3 .* (no clear difference|better|worse)", printed[1], re.M)
    assert Path("tokens.tex").read_text("utf-8").count(r"$\pm$") >= 6
    assert ">tokenizer.kind=subword<" in Path("tokens.svg").read_text("utf-8")
    assert Path("sizes.pdf").is_file() and same_weights("runs/tokens/0", "runs/again")
    pairs = [
        setting["facts"]["pairs kept"][0] for setting in seq2seq.compare("runs/sizes")["settings"]
    ]
    assert pairs == sorted(set(pairs)) and len(pairs) == 4


@pytest.mark.parametrize("form", ["text", "markdown", "latex"])
def test_names_that_look_like_numbers_are_not_reformatted(cli, trained, form):
    for run, name in (("a", "1.50"), ("b", "007")):
        made_up(trained, run, str, model__attention=name)
    cells = cli("compare", "a", "b", f"format={form}").out.split()
    assert "1.50" in cells and "007" in cells
