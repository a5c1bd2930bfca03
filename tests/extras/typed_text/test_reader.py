"""What the model is given for a text, and what is made of its output. No model runs here."""

import re
import sys

import pytest
from preparing import prepare
from reader_bench import Bench
from support import SAMPLE, write_tsv

from seq2seq import Seq2SeqError
from seq2seq.extras.typed_text.names import Names
from seq2seq.extras.typed_text.reader import Output
from seq2seq.settings.schema import SearchConfig
from seq2seq.translation.model_folder import ModelDescription

pytestmark = pytest.mark.quick


@pytest.fixture(scope="module")
def bench(trained):
    return Bench(ModelDescription.read(trained / "model").vocabulary())


UNITS = [
    *["%s", "%1$s", "%hu", "%.*s", "%'d", "%#x", "%5.2lf", "%-10s", "%<PRIu64>", "%2$*1$d", "% d"],
    *["%(n)d", "%(a b)-5.2f", "%r", "%@", "100%%", "%d%%", "%02i:%02i", "%ds", "%L1", "%n", "%Ln"],
    *["%H:%M", "%-d", "%Y-%m-%d", "%:z", "%_m", "%Ey", "%FILENAME", "%NAME%", "$(URL1)", "$NAME$"],
    *[
        "{}",
        "{0.a[1]!r}",
        "{count: >5}",
        "{n:{width}.{places}f}",
        "{ $name }",
        "{{ user }}",
        "${a}",
    ],
    *["{n, number, ::currency/EUR}", "[X12X]", "&lt;b&gt;", "&#169;", "\\(n + 1\\)", "$x^2 + 1$"],
    *["\\cite{a}", "$20-$30", "€10–€15", "9am-5pm", "10–15 kg", "2 x $15 = $30", "x + y", "C++"],
    *["C#", "R&D", "http://a.example/b_(c?d=1"],
]
COUNTS = {"%hu", "%'d", "%5.2lf", "%<PRIu64>", "%2$*1$d", "% d", "%(n)d", "%n", "%Ln", "%-d"}


@pytest.mark.parametrize("unit", UNITS)
def test_a_value_or_placeholder_is_one_unit(bench, unit):
    text = f"Paul bought {unit} yesterday."
    (given,) = bench.given(text)
    stand_in = re.fullmatch(r"Paul bought (@|\d+) yesterday\.", given)[1]
    assert stand_in.isdigit() == (unit in COUNTS)
    restored = bench.restored(text, f"Hier, Paul a acheté {stand_in.replace('@', '@1')}.")
    assert restored.text == f"Hier, Paul a acheté {unit}." and not restored.sentences[0].doubts


def test_the_branches_of_an_icu_message_are_translated(bench):
    message = "{{n, plural,\n =0 {{{}}} other {{{{g, select, f {{{} #}} other {{{}}}}}}}}}"
    text = f"Paul bought {message.format('we sing', 'red', 'the car')}."
    count = re.search(r"\d+", bench.given("Paul has # hats.")[0])[0]
    assert bench.given(text) == ["Paul bought @.", "We sing.", f"red {count}.", "The car."]
    restored = bench.restored(
        text, "Paul a @1.", "Un chapeau.", f"Chapeaux {count}.", "La voiture."
    )
    assert restored.text == f"Paul a {message.format('un chapeau', 'chapeaux', 'la voiture')}."


def test_a_users_patterns_are_carried_over(bench):
    assert bench.given("Paul is ::very sad::.", patterns=["::.+?::", "x*"]) == ["Paul is @."]
    assert bench.given("<a id='Paul'>Paul</a> is sad.", patterns=["Paul"]) == ["@ is sad."]
    with pytest.raises(Seq2SeqError, match=r"search.patterns has '\(a', which is not"):
        bench.read("Paul is sad.", patterns=["(a"])


@pytest.mark.parametrize(
    ("wrote", "looks_at"),
    [
        ("Paul a hier.", [0, 1, 3]),
        ("Paul a chat hier.", [0, 1, 2, 3]),
        ("Paul a @1 @1 hier.", [0, 1, 2, 2, 3]),
        ("Paul a @2 hier @3.", [0, 1, 2, 3, 3]),
        ("Paul a @1 21 hier.", [0, 1, 2, 2, 3]),
    ],
    ids=["lost", "altered", "doubled", "the wrong ones", "and a number"],
)
def test_a_value_that_the_model_spoils_is_put_back_and_is_a_doubt(bench, wrote, looks_at):
    restored = bench.restored("Paul bought %s yesterday.", wrote, looks_at=looks_at)
    assert restored.text == "Paul a %s hier." and "misplaced" in restored.sentences[0].doubts


def test_taking_out_spare_placeholders_leaves_no_loop(bench):
    wrote = "Paul a @1" + " très @2 très @3 très très @4" * 5 + " hier."
    assert bench.restored("Paul bought %s yesterday.", wrote).text == "Paul a %s très hier."


@pytest.mark.parametrize(
    ("number", "is_flagged"),
    [("1,250 kg", True), ("$1.250", True), ("1,250,000", False), ("3.50", False), ("0.125", False)],
)
def test_a_number_that_french_reads_differently_is_a_doubt(bench, number, is_flagged):
    (sentence,) = bench.restored(f"Paul bought {number}.", "Paul a acheté @1.").sentences
    assert ("number" in sentence.doubts) == is_flagged


def test_digits_are_those_of_the_target_corpus(bench):
    assert (
        bench.restored("Paul bought ३ in ٤٥,٥ km.", "Paul a 3 ou @1.").text
        == "Paul a 3 ou 45,5 km."
    )
    hindi = Bench.of([("We have 3 hats.", "हमारे पास ३ टोपियाँ हैं।")])
    restored = hindi.restored("We have 12 hats!!", "हमारे पास १२ टोपियाँ हैं।")
    assert restored.text == "हमारे पास १२ टोपियाँ हैं!!" and not restored.sentences[0].doubts


@pytest.mark.parametrize(
    "form",
    [
        "-{}",
        "— {}",
        "...{}",
        "---------- {} ----------",
        "{} ===== {}",
        "{}?!?!",
        "¶ {} ***",
        "-=-=- {}",
    ],
)
def test_a_run_of_marks_or_a_leading_dash_never_reaches_the_model(bench, form):
    text = form.replace("{}", "Paul is sad")
    assert [given.rstrip(".?") for given in bench.given(text)] == ["Paul is sad"] * form.count("{}")
    restored = bench.restored(text, *["Paul est triste."] * form.count("{}")).text
    assert restored.replace(" ?", "?") == form.replace("{}", "Paul est triste")


@pytest.mark.parametrize("word", ["peu à peu", "anak-anak", "petit à petit et encore"])
def test_the_translation_of_one_word_is_not_cut(bench, word):
    assert bench.restored("yesterday", word).text == word


def test_only_a_stutter_that_the_corpus_never_has_is_cut(bench):
    assert bench.restored("yesterday", "hier hier hier").text == "hier"
    vietnamese = Bench.of([("Go slowly.", "Đi từ từ.")])
    assert vietnamese.restored("slowly", "từ từ").text == "từ từ"


def test_only_a_spelling_that_no_word_would_have_is_repaired(bench):
    assert bench.read("Wehre is the statoin?").repairs == [
        ("Wehre", "Where"),
        ("statoin", "station"),
    ]
    # Each of these is one slip from a word of the corpus.
    assert bench.read("The marker, the stations, the hostel, the bard and the hats.").repairs == []


def test_a_missing_apostrophe_or_accent_is_repaired_only_where_the_sentence_has_none():
    french = Bench.of([("C'est le cinéma.", "It is the cinema.")])
    assert french.given("cest le cinema") == ["C'est le cinéma."]
    assert french.read("C'est le cinema.").repairs == []
    rare = Bench.of([("Then she'll sing.", "Oui."), *SAMPLE[:900]])
    assert rare.conventions.source_words.count("she'll") > 5
    assert rare.read("The shell is in the shed.").repairs == []


@pytest.mark.parametrize(("copies", "pattern"), [(5, r"Paul saw \S+"), (40, r"Paul saw Dr\. \S+")])
def test_a_title_is_copied_with_the_name_until_the_corpus_has_taught_it(copies, pattern):
    titled = [(f"We saw Dr. Paul {n}.", f"Voici le Dr Paul {n}.") for n in range(copies)]
    write_tsv("pairs.tsv", [*titled, *SAMPLE[:600]])
    data = prepare("data.train=pairs.tsv", "data.dev_size=2", "data.test_size=2")
    (given,) = Bench(data.vocabulary).given("Paul saw Dr. Okafor.")
    assert re.fullmatch(pattern, given) and "Okafor" not in given


def test_one_capital_among_short_words_does_not_make_a_heading(bench):
    def is_heading(text):
        return Names(bench.vocabulary, bench.conventions).is_title_case(
            bench.read(text).segments[0].words
        )

    assert is_heading("Where is the Red Car?") and not is_heading("Where is Red?")


def test_turkish_keeps_its_dotted_capital_both_ways():
    turkish = Bench.of([("Kız işe gitti.", "Işık iyi yandı."), ("İşe sık gitti.", "İyi yandı.")])
    for typed in ("İşe gitti.", "işe gitti", "İŞE GİTTİ."):
        assert turkish.given(typed) == ["İşe gitti."] and not turkish.read(typed).repairs
    assert turkish.restored("KIZ GİTTİ.", "Işık iyi.").text == "IŞIK İYİ."
    assert turkish.restored("kız gitti", "Işık iyi.").text == "ışık iyi"


def test_greek_capitals_have_no_accents_and_the_greek_question_mark_is_used():
    into = Bench.of([("Where is it?", "Πού είναι;"), ("It is here.", "Είναι εδώ.")])
    assert into.restored("WHERE IS IT?!", "Πού είναι;").text == "ΠΟΥ ΕΙΝΑΙ;!"
    out_of = Bench.of([("Πού είναι;", "Where is it?"), ("Είναι εδώ.", "It is here.")])
    assert out_of.given("Πού είναι; ΕΙΝΑΙ ΕΔΩ.") == ["Πού είναι;", "Είναι εδώ."]


def test_arabic_is_read_as_the_corpus_writes_it():
    pairs = [("أين الكتاب؟", "Where is the book?"), ("الكتاب هنا.", "The book is here.")]
    out_of = Bench.of(pairs)
    for typed in ("أَيْنَ الْكِتَابُ؟", "أين الكتـــاب؟", "ﺃﻳﻦ ﺍﻟﻜﺘﺎﺏ؟", "أين الكتاب?"):
        assert out_of.given(typed) == ["أين الكتاب؟"]
    assert out_of.restored("أين الكتاب؟!", pairs[0][1]).text == "Where is the book?!"
    into = Bench.of([pair[::-1] for pair in pairs])
    assert into.restored("Where is the book?!", pairs[0][0]).text == "أين الكتاب؟!"


@pytest.mark.parametrize("typed", ["ደህና ነኝ፡፡ እሱ መጣ፡፡", "ደህና ነኝ።እሱ መጣ።", "ደህና ነኝ:: እሱ መጣ::"])
def test_an_amharic_full_stop_ends_a_sentence_however_it_is_typed(typed):
    amharic = Bench.of([("ደህና ነኝ፡፡", "I am well."), ("እሱ መጣ፡፡", "He came.")])
    assert amharic.given(typed) == ["ደህና ነኝ፡፡", "እሱ መጣ፡፡"]
    assert amharic.restored(typed, "I am well.", "He came.").text == "I am well. He came."


def test_chinese_has_full_width_marks_and_no_spaces():
    pairs = [
        ("I am tired, too.", "我累了，也是。"),
        ("Are you tired?", "你累了？"),
        ("Go!", "走！"),
    ]
    restored = Bench.of(pairs).restored("I am tired. Are you tired?!", "我累了。", "你累了？")
    assert restored.text == "我累了。你累了？！"
    back = Bench.of([pair[::-1] for pair in pairs])
    assert back.restored("我累了。你累了？！", "I am.", "Are you?").text == "I am. Are you?!"


BASQUE = [
    (f"{english} page file.", f"{stem}{ending} ireki.")
    for english, stem in zip("abcd", ["Orri", "Etxe", "Mahai", "Leiho"], strict=True)
    for ending in ("", "ari", "ak")
]


@pytest.mark.parametrize(
    ("wrote", "expected"),
    [
        ("Ireki orriari.", "Ireki orriari."),
        ("Ireki Orriak.", "Ireki Orriak."),
        ("Ireki o~rri.", "Ireki o~rri."),
        ("Ireki etxeari.", "Ireki orri."),
        ("Ireki orrixo.", "Ireki orri."),
    ],
    ids=["an ending", "a capital", "an access key", "another word", "not attested"],
)
def test_a_form_of_a_term_that_the_corpus_attests_satisfies_it(wrote, expected):
    basque = Bench.of(BASQUE, glossary={"page": "orri"})
    assert basque.restored("File page.", wrote, looks_at=[0, 1]).text == expected


def test_a_term_takes_the_case_of_its_sentence_and_leaves_the_article(bench):
    guided = Bench(bench.vocabulary, {"hat": "béret"})
    assert (
        guided.restored("The hat is red.", "Chapeau rouge.", looks_at=[1, 3]).text == "Béret rouge."
    )
    assert guided.restored("THE HAT", "Le chapeau.", looks_at=[1, 1]).text == "LE BÉRET"


def test_each_sentence_is_found_in_the_source_and_in_the_translation(bench):
    text = "- <b>Paul is sad.</b> The zebra (a hat) is red.\n\nWhere is the station?"
    wrote = ["Paul est triste.", "Le @1 est rouge.", "Un chapeau.", "Où est la gare ?"]
    restored = bench.restored(text, *wrote)
    found = [
        (
            text[slice(*sentence.source_span)],
            restored.text[slice(*sentence.target_span)],
            sentence.unknown,
        )
        for sentence in restored.sentences
    ]
    assert found == [
        ("Paul is sad.", "Paul est triste.", []),
        ("The zebra (a hat) is red.", "Le zebra (un chapeau) est rouge.", ["zebra"]),
        ("Where is the station?", "Où est la gare ?", []),
    ]


def test_a_first_word_of_one_letter_does_not_rule_out_the_shortcut():
    text = "A neighbour borrowed a black coat."
    starting = [(f"A neighbour has {n} coats.", f"Un voisin a {n} manteaux.") for n in range(40)]
    write_tsv("pairs.tsv", [*starting, *SAMPLE[:600]])
    bench = Bench(prepare("data.train=pairs.tsv", "data.dev_size=2", "data.test_size=2").vocabulary)
    assert [bench.reader.segmenter.shortcut(text, SearchConfig()).tokens] == [
        segment.tokens for segment in bench.read(text).segments
    ]


def test_the_shortcut_gives_the_model_what_the_whole_reading_does(bench):
    settings = SearchConfig()
    texts = [form(source) for source, _ in SAMPLE[:300] for form in (str, str.lower, str.title)]
    quick = {text: bench.reader.segmenter.shortcut(text, settings) for text in texts}
    quick = {text: [segment.tokens] for text, segment in quick.items() if segment}
    assert len(quick) > 100
    assert quick == {
        text: [segment.tokens for segment in bench.read(text).segments] for text in quick
    }


@pytest.mark.parametrize(
    "piece", ["a/", "ab-", ".", "🇫🇷", "<b>a</b> ", "(a) ", "A ", "{", "1 ", "好"]
)
def test_work_grows_in_proportion_to_the_text(bench, piece):
    """Work is counted in calls, and not timed. scripts/benchmark_typed_text.py times it."""

    def calls(repeats):
        events = []
        sys.setprofile(lambda *_: events.append(None))
        try:
            document = bench.read(f"See http://a.example/b {piece * repeats} now.")
            outputs = {segment: Output(segment.tokens, -0.1) for segment in document.segments}
            document.restore(outputs, doubts=True, alignment=False)
        finally:
            sys.setprofile(None)
        return len(events)

    assert calls(1200) < 6 * calls(300)
