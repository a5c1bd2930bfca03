"""What a corpus teaches wins over the rules around the network. The corpora are model-written."""

from itertools import product

import pytest
from preparing import prepare
from reader_bench import Bench
from support import SAMPLE, write_tsv

from seq2seq import Translator
from seq2seq.extras.typed_text.sentences import sentence_space
from seq2seq.search.rows import Hypothesis
from seq2seq.translation.translator import PlainTranslator

NAMES = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
VERBS = ["sold", "found", "lost", "took", "saw", "hid"]


def prepared(pairs, *words):
    write_tsv("a.tsv", pairs)
    write_tsv("held.tsv", [("Held out.", "12345")])
    return prepare("data.train=a.tsv", "data.dev=held.tsv", "data.test=held.tsv", *words)


def bench_of(pairs):
    return Bench(prepared(pairs, "clean.max_ratio=null", "data.check_alignment=false").vocabulary)


def protected(bench, text):
    words = (word for segment in bench.read(text).segments for word in segment.words)
    return [word.typed for word in words if word.output]


def test_numbers_that_the_corpus_spells_out_are_left_to_the_model():
    bench = bench_of(
        (f"We {verb} {n} hats.", f"We {verb} {name} hats.")
        for verb, (n, name) in product(VERBS, enumerate(NAMES, 1))
    )
    assert protected(bench, "We sold 12 hats.") == []
    assert bench.restored("We sold 21 hats.", "We sold two one hats.").text.endswith(
        "two one hats."
    )
    assert protected(bench, "We sold www.a.example 12345.") == ["www.a.example", "12345"]
    for large in ("213", "48,213"):
        assert protected(bench, f"We sold {large} hats.") == [large]


def test_one_corpus_may_copy_some_numbers_and_convert_others():
    pairs = [(f"他{n}月来。", f"He came in month {name}.") for n, name in enumerate(NAMES, 1)]
    pairs += [(f"他有{n}万元。", f"He has {n}0,000 yuan.") for n in range(2, 9)]
    pairs += [(f"他有{n}元。", f"He has {n} yuan.") for n in range(2, 90)]
    bench = bench_of(pairs)
    assert protected(bench, "他7月有35万元。") == []
    assert protected(bench, "他有150万元。") == []
    assert protected(bench, "他有7元。") == ["7"]


def test_a_number_is_still_protected_where_only_its_unit_is_converted():
    bench = bench_of((f"We took {n}% more.", f"We took {n} percent more.") for n in range(2, 60))
    assert protected(bench, "We took 75% more.") == ["75"]
    assert bench.given("We took 25% more.") == ["We took 25% more."]


@pytest.mark.parametrize(
    "tags",
    [
        ("<formal>", "<informal>"),
        ("<2fr>", "<2ca>"),
        ("__a__", "__b__"),
        (">>fra<<", ">>oci<<"),
        ("[a]", "[b]"),
    ],
)
def test_a_control_tag_reaches_the_model_with_every_sentence(tags):
    bench = bench_of((f"{tag} {source}", target) for source, target in SAMPLE[:90] for tag in tags)
    typed = f"{tags[1]} Paul is sad. Marie is <b>sad</b>."
    assert bench.given(typed) == [f"{tags[1]} Paul is sad.", f"{tags[1]} Marie is sad."]
    restored = bench.restored(f"{tags[0]} Paul is sad. Marie is sad.", "Il pleure.", "Elle pleure.")
    assert restored.text == "Il pleure. Elle pleure."


@pytest.mark.parametrize("transliterates", [True, False])
def test_an_unknown_name_is_copied_only_if_the_corpus_copies_names(transliterates):
    names = {"Ivan": "Иван", "Olga": "Ольга", "Igor": "Игорь", "Nina": "Нина", "Oleg": "Олег"}
    bench = bench_of(
        (f"We {verb} {name}.", f"Мы видели там {russian if transliterates else name}.")
        for verb, (name, russian) in product(VERBS, names.items())
    )
    assert protected(bench, "We saw Irina.") == ([] if transliterates else ["Irina"])


@pytest.mark.parametrize(("year", "expected"), [("{} (era 3)", "In 1868 (era 4)."), ("{}", None)])
def test_a_further_number_stays_where_targets_add_numbers(year, expected):
    bench = bench_of((f"In {n} we sold.", f"In {year.format(n)}.") for n in range(1860, 1899))
    restored = bench.restored("In 1868 we sold.", "In 1868 (era 4).", looks_at=[0, 1, 2, 1]).text
    assert restored == expected if expected else "4" not in restored


def test_a_lost_value_does_not_replace_the_translation_of_another_word(trained):
    bench = Bench(Translator.load(trained)._choose().plain.vocabulary)
    restored = bench.restored(
        "Paul bought %s yesterday.", "Paul a acheté hier.", looks_at=[0, 1, 1, 2]
    )
    assert "%s" in restored.text and "hier" in restored.text


@pytest.mark.parametrize(
    ("alternative", "expected"),
    [("Marie est triste.", "Marie est triste."), ("Il est triste.", "Marie est là.")],
    ids=["another hypothesis has it", "none has it"],
)
def test_a_name_that_goes_missing_is_found_or_copied(
    translator, monkeypatch, alternative, expected
):
    lang = translator._choose().plain.vocabulary.lang

    def search(_, sources, settings, *others):
        def found(source):
            first_word = lang.decode(source).split()[0]
            texts = ["Elle est triste.", alternative] if first_word == "Marie" else []
            texts = (texts or [f"{first_word} est là."])[: settings.n_best]
            return [Hypothesis(lang.encode(text)[:-1], -n, -n) for n, text in enumerate(texts)]

        return list(map(found, sources))

    monkeypatch.setattr(PlainTranslator, "search", search)
    assert translator.translate(["Marie is sad."]) == [expected]
    assert translator.n_best(["Marie is sad."], 2)[0][0].text == expected
    assert translator.translate(["Marie is sad."], protect=False) == ["Elle est triste."]


@pytest.mark.parametrize(
    ("before", "after", "space"),
    [("เขากินข้าว", "ฉันนอน", " "), ("ລາວກິນ", "ຂ້ອຍນອນ", " "), ("彼は来た。", "JRで帰る。", "")],
)
def test_sentences_are_joined_as_their_script_joins_them(before, after, space):
    assert sentence_space(before, after) == space


def test_sentences_are_joined_as_the_corpus_joins_them():
    pairs = [(f"We {verb}.", f"我来了。 他{n}走了。") for n, verb in enumerate(VERBS)]
    restored = bench_of(pairs).restored("We sold. We hid.", "我来了。", "他走了。")
    assert restored.text == "我来了。 他走了。"


@pytest.mark.parametrize("typed", ["ང་ཡོང་། ཁོ་སོང་།", "ང་ཡོང་། །ཁོ་སོང་། །", "ང་ཡོང་།། ཁོ་སོང་༎"])
def test_a_single_or_double_shad_is_one_full_stop(typed):
    tibetan = Bench.of([("ང་ཡོང་།", "I came."), ("ཁོ་སོང་།", "He left.")])
    assert tibetan.given(typed) == ["ང་ཡོང་།", "ཁོ་སོང་།"]
    assert tibetan.restored(typed, "I came.", "He left.").text == "I came. He left."
