"""Text as people type it, through a model of the sample. Each output is checked whole."""

import json
import re

import pytest
from support import ROOT, SAMPLE, SMALL

import seq2seq
from seq2seq import Translator
from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.reader import Reader
from seq2seq.settings.schema import SearchConfig
from seq2seq.translation.model_folder import ModelDescription
from seq2seq.translation.translator import PlainTranslator

SOURCES = [source for source, _ in SAMPLE[:60]]


def check(translator, cases, **search):
    assert dict(zip(cases, translator.translate(cases, **search), strict=True)) == cases


def shown_to_the_model(run, text):
    vocabulary = ModelDescription.of(run).vocabulary()
    (segment,) = (
        Reader(vocabulary, Conventions.of(vocabulary), 50, None)
        .read(text, SearchConfig(), False)
        .segments
    )
    return vocabulary.lang.tokenizer.join(segment.tokens)


def unmarked(text):
    return re.sub(r"[ .?]+$", "", text)


def test_sentences_are_translated_one_by_one(translator):
    assert translator.translate([" ".join(SOURCES[:3])]) == [
        " ".join(translator.translate(SOURCES[:3]))
    ]
    check(translator, {"paul is sad. marie is sad.": "Paul est triste. Marie est triste."})


def test_layout_is_kept(translator):
    layout = "# {}\n\n  1. {}\t{}\r\n- [x] {}\n> {}  \n| {} | 12 |\n"
    layout += "<p>{}<br>{}</p>\n```\nPaul is sad.\n```\n"
    typed, expected = (layout.format(*[text] * 8) for text in ("Paul is sad.", "Paul est triste."))
    check(translator, {typed: expected})


@pytest.mark.parametrize(
    "line", ["", "  ", "---", ":)", "...", "12", "3.5 %", "* * *", "🦊", "<br>"]
)
def test_a_line_without_words_comes_back_as_it_is(translator, line):
    check(translator, {line: line})


@pytest.mark.parametrize(
    ("retype", "expected"),
    [
        (str.upper, str.upper),
        (unmarked, unmarked),
        (lambda text: text[0].lower() + text[1:], None),
        (lambda text: unmarked(text).lower(), None),
        (lambda text: " ".join(word.capitalize() for word in text.split()), None),
        (lambda text: f"<i>{text}</i>", lambda text: f"<i>{text}</i>"),
        (lambda text: f"**{text}** 🦊", lambda text: f"**{text}** 🦊"),
    ],
    ids=["capitals", "no mark", "small start", "chat", "heading", "tag", "emphasis"],
)
@pytest.mark.quick
def test_each_form_is_translated_as_the_clean_sentence_is(translator, retype, expected):
    clean = translator.translate(SOURCES)
    found = translator.translate(map(retype, SOURCES))
    if expected:
        assert found == list(map(expected, clean))
    else:
        assert [unmarked(text).lower() for text in found] == [
            unmarked(text).lower() for text in clean
        ]


def test_the_output_follows_the_style_of_the_input(translator):
    check(
        translator,
        {
            "where is the station": "où est la gare",
            "WHERE IS THE STATION?!": "OÙ EST LA GARE ?!",
            "Where Is The Station": "Où est la gare",
            "Where is the Station": "Où est la gare",
            "we want to live in Paris": "nous voulons vivre à Paris",
            "we want to live in paris": "nous voulons vivre à Paris",
            "Paul is VERY sad.": "Paul est très triste.",
            "Paul is sad...": "Paul est triste...",
            "Paul is sad:": "Paul est triste:",
        },
    )


def test_a_lone_word_gives_a_word(translator):
    check(translator, {"market": "marché", "Hat": "Chapeau", "YESTERDAY": "HIER", "red": "rouge"})


def test_a_number_and_its_noun_are_not_made_a_sentence(trained):
    assert shown_to_the_model(trained, "3 children") == "3 children"
    assert shown_to_the_model(trained, "Paul sings") == "Paul sings."


@pytest.mark.parametrize("count", ["%d", "%1$lu", "%(n)d", "%<PRIu64>", "1,250", "2.5", "12 000"])
def test_a_count_is_read_as_a_number_and_not_as_a_noun(trained, translator, count):
    typed = f"This hat costs {count} euros."
    assert re.fullmatch(r"This hat costs \d{1,3} euros\.", shown_to_the_model(trained, typed))
    check(translator, {typed: f"Ce chapeau coûte {count} euros."})
    assert not re.search(r"\d", shown_to_the_model(trained, "This hat costs %s euros."))


def test_a_first_word_that_the_corpus_has_only_in_lower_case_is_read_so(trained, translator):
    assert shown_to_the_model(trained, "Computer is sad.") == "computer is sad."
    assert shown_to_the_model(trained, "The computer is sad.") == "The computer is sad."
    assert translator.translate(["Computer is sad."])[0][0].isupper()


def test_an_ampersand_between_names_stays_as_it_was_typed(translator):
    assert translator.translate(["Paul &amp; Marie are sad."])[0].count(" &amp; ") == 1


def test_small_typos_do_no_harm(translator):
    typed = ["Where is the statoin?", "Wehre is the station?"]
    check(translator, dict.fromkeys(typed, "Où est la gare ?"))


def test_unfamiliar_names_are_copied_and_familiar_ones_translated(translator):
    check(
        translator,
        {
            "Priya is sad.": "Priya est triste.",
            "Jean-Luc O'Brien is sad.": "Jean-Luc O'Brien est triste.",
            "PRIYA IS SAD.": "PRIYA EST TRISTE.",
            "Paul wants to live in Manchester.": "Paul veut vivre à Manchester.",
            "Paul wants to live in London.": "Paul veut vivre à Londres.",
            "Ingrid Halvorsen": "Ingrid Halvorsen",
        },
    )


@pytest.mark.parametrize("value", ["-120", "1 000", "3.50", "12,345.6", "1/2"])
def test_a_number_keeps_its_value_and_place(translator, value):
    (translation,) = translator.translate([f"This hat costs {value} euros."])
    assert translation.endswith(f" chapeau coûte {value} euros.")


VALUES = [
    *["5 mg", "0.25\u00a0ml", "-5°C", "£45", "45 €", "US$1,200.50", "12%", "+1 555 0100", "5 p.m."],
    *["(555) 010-0100", "XK0455990203", "A380", "COVID-19", "2024-01-15", "v2.1", "config.yaml"],
    *["/etc/hosts", "~/a/b.txt", "C:\\Users\\me", "$name", "@ana", "--help", "max_length", "run()"],
    *["`a *b* c`", "<code>Paul is sad</code>", "iPhone", "%1$s", "&lt;"],
]


@pytest.mark.parametrize("value", VALUES)
def test_a_value_is_one_span_and_comes_through_in_any_case(translator, value):
    plain, capitals = translator.translate(
        [f"Paul hid {value} yesterday.", f"PAUL HID {value} YESTERDAY."]
    )
    assert f" {value} " in plain and plain.count(value) == 1
    assert capitals.count(value) == 1


def test_markup_goes_round_the_right_words(translator):
    check(
        translator,
        {
            "Marie bought a <b>red</b> car yesterday.": (
                "Marie a acheté une voiture <b>rouge</b> hier."
            ),
            "Marie bought a *red* __car__ yesterday.": (
                "Marie a acheté une __voiture__ *rouge* hier."
            ),
            'Marie bought a <a href="x?a=1"><i>red</i> car</a> yesterday.': (
                'Marie a acheté une <a href="x?a=1">voiture <i>rouge</i></a> hier.'
            ),
            "Where is the [station](https://example.org/a_(b))?": (
                "Où est la [gare](https://example.org/a_(b)) ?"
            ),
            "<b>Łukasz</b> is sad.": "<b>Łukasz</b> est triste.",
            "<b>Paul is sad.</b> Marie is <i>sad</i>.": (
                "<b>Paul est triste.</b> Marie est <i>triste</i>."
            ),
            "Paul is <img src='a.png'> sad.": "Paul est <img src='a.png'> triste.",
            '"Where is the station?"': '"Où est la gare ?"',
            "Paul (Marie is sad) is sad.": "Paul (Marie est triste) est triste.",
        },
    )


@pytest.mark.parametrize("text", ["paul is sad", "Paul is sad.\nMarie is sad."])
def test_verbatim_gives_the_model_the_line_as_it_stands(trained, translator, monkeypatch, text):
    as_typed = ModelDescription.read(trained / "model").vocabulary().encode(text)
    given = []
    search = PlainTranslator.search

    def recording_search(plain, sources, *others, **named):
        given.extend(sources)
        return search(plain, sources, *others, **named)

    monkeypatch.setattr(PlainTranslator, "search", recording_search)
    translator.translate([text])
    assert as_typed not in given
    given.clear()
    translator.translate([text], verbatim=True)
    assert given == [as_typed]


def test_alignments_are_between_the_words_as_typed(translator):
    ((best,),) = translator.n_best(["- MARIE BOUGHT A RED CAR\nPriya is sda"], 1, alignments=True)
    alignment = best.alignment
    links = {(alignment.source[s], alignment.target[t]) for s, t in alignment.links}
    assert alignment.target == best.text.split()
    assert {("-", "-"), ("RED", "ROUGE"), ("CAR", "VOITURE"), ("Priya", "Priya")} <= links


def test_a_number_that_the_corpus_lacks_does_not_upset_the_words_around_it(translator):
    numbers = range(20, 130)
    assert translator.translate([f"This book costs {n} euros." for n in numbers]) == [
        f"Ce livre coûte {n} euros." for n in numbers
    ]


def test_doubtful_translations_are_flagged_and_good_ones_are_not(translator, cli, trained):
    weak_translator = Translator.load(seq2seq.train(*SMALL, "train.max_steps=2"))
    assert not any(options[0].doubts for options in translator.n_best(SOURCES[:20], 1))
    assert sum(bool(options[0].doubts) for options in weak_translator.n_best(SOURCES[:20], 1)) >= 15
    assert translator.n_best(SOURCES[:1], 1, unsure=0)[0][0].doubts == ["unsure"]
    run_on = "Paul is sad Marie is tired the children are very busy my sister is still ill we sing"
    without_coverage = Translator.load(ROOT / "tests/released/format-3-both-directions/run")
    assert "dropped" in without_coverage.n_best([run_on], 1)[0][0].doubts
    for text in ("Wer bist du und warum?", "Где вокзал?", "车站在哪里？"):
        record = json.loads(
            cli("translate", f"run={trained}", "format=jsonl", stdin=text.encode()).out
        )
        assert (
            "unfamiliar" in record["doubts"] and record["doubts"] == record["n_best"][0]["doubts"]
        )


def test_a_model_of_format_1_gains_what_needs_no_retraining():
    check(
        Translator.load(ROOT / "tests/released/format-1/run"),
        {
            "NADIA IS STILL ILL.": "NADIA EST ENCORE MALADE.",
            "Nadia is still ill": "Nadia est encore malade",
            "- Nadia is still ill. <b>Nadia is still ill.</b>\n": (
                "- Nadia est encore malade. <b>Nadia est encore malade.</b>\n"
            ),
        },
    )


def test_evaluate_and_the_report_show_how_much_each_form_keeps(cli, run_copy):
    words = ["evaluate", f"run={run_copy}", "evaluate.robustness=true"]
    typed, verbatim = (
        {
            row["form"]: row["kept"]
            for row in json.loads(cli(*words, "format=json", extra).out)["robustness"]
        }
        for extra in ("search.verbatim=false", "search.verbatim=true")
    )
    assert len(typed) == 10 and min(typed.values()) > 0.88 and typed["correct text"] == 1
    assert verbatim["ALL CAPS"] < 0.5
    assert verbatim["three sentences"] < typed["three sentences"] - 0.05
    assert re.search(r"ALL CAPS +\d+\.\d +\d+\.\d +100%", cli(*words).out)
    assert "<td>ALL CAPS</td>" in (run_copy / "report.html").read_text()


@pytest.mark.parametrize("placeholder", ["%s", "%1$s", "%(unit)s", "${unit}", "$unit"])
def test_a_placeholder_after_a_number_is_not_taken_for_its_unit(translator, placeholder):
    (text,) = translator.translate([f"Paul has 12 {placeholder} here."])
    assert "12" in text and placeholder in text
