"""What a corpus teaches wins over the rules around the network. The corpora are model-written."""

import json
import random
import re
import unicodedata
from collections import Counter
from itertools import pairwise, product

import numpy as np
import pytest
import torch
from support import SAMPLE, SMALL, network, write_tsv
from test_preparation import prepare, training_text
from test_typed_text_boundary import Bench

import seq2seq
from seq2seq import Seq2SeqError, Translator, filter_pairs
from seq2seq.corpus.slippage import find_slips
from seq2seq.evaluation.testset import TestSet as Sentences
from seq2seq.extras.typed_text.sentences import sentence_space
from seq2seq.jobs.search_tuning import tune_search
from seq2seq.model.architecture import COMMON_TOKENS
from seq2seq.search.rows import Hypothesis
from seq2seq.settings.checking import updated
from seq2seq.settings.schema import Config
from seq2seq.translation.torch_decoder import TorchBackend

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


def test_one_corpus_may_copy_some_numbers_and_convert_others():
    pairs = [(f"他{n}月来。", f"He came in month {name}.") for n, name in enumerate(NAMES, 1)]
    pairs += [(f"他有{n}万元。", f"He has {n}0,000 yuan.") for n in range(2, 9)]
    pairs += [(f"他有{n}元。", f"He has {n} yuan.") for n in range(2, 90)]
    bench = bench_of(pairs)
    assert protected(bench, "他7月有35万元。") == []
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
    bench = Bench(Translator.load(trained)._vocabulary)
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
    lang = translator._vocabulary.lang

    def search(_, sources, settings, seed):
        def found(source):
            first_word = lang.decode(source).split()[0]
            texts = ["Elle est triste.", alternative] if first_word == "Marie" else []
            texts = (texts or [f"{first_word} est là."])[: settings.n_best]
            return [Hypothesis(lang.encode(text)[:-1], -n, -n) for n, text in enumerate(texts)]

        return list(map(found, sources))

    monkeypatch.setattr(TorchBackend, "search", search)
    assert translator.translate(["Marie is sad."]) == [expected]
    assert translator.n_best(["Marie is sad."], 2)[0][0].text == expected
    assert translator.translate(["Marie is sad."], protect=False) == ["Elle est triste."]


class HarmedBy:
    """A translator that loses a word unless certain settings are given."""

    target, normal_form = "fr", "unicode"

    def __init__(self, cure, harmed=40):
        self.cure, self.harmed = cure, {source for source, _ in SAMPLE[:harmed]}

    def translate(self, texts, **search):
        harmed = set() if self.cure.items() <= search.items() else self.harmed
        return [dict(SAMPLE)[text].split(" ", text in harmed)[-1] for text in texts]


@pytest.mark.parametrize(
    "cure",
    [{}, {"shortlist": False}, {"verbatim": True}, {"protect": False}],
    ids=lambda cure: "".join(cure) or "none",
)
def test_a_stage_that_harms_the_dev_set_is_found_and_turned_off(cure, caplog):
    config = updated(Config(), {"train.tune_search": True})
    dev = Sentences.of_pairs("dev", SAMPLE[:40])
    assert tune_search(HarmedBy(cure), dev, config, 10**6) == cure
    assert all(f"search.{key}=" in caplog.text for key in cure)
    assert tune_search(HarmedBy(cure, harmed=1), dev, config, 10**6) == {}


def test_a_run_keeps_a_stage_that_the_user_asks_for():
    run = seq2seq.train(*SMALL, "train.max_steps=1", "search.protect=true").run
    assert "tune_search: false" in (run / "config.yaml").read_text()


def test_the_common_tokens_of_a_shortlist_are_those_of_the_targets():
    size = 3 * COMMON_TOKENS
    lexicon = network(size).lexicon
    counts = torch.arange(size)
    lexicon.choose_common(counts)
    assert lexicon.common[:4].tolist() == [0, 1, 2, 3]
    assert set(lexicon.common[4:].tolist()) == set(range(size - COMMON_TOKENS + 4, size))


def test_fine_tuning_puts_the_new_languages_tokens_on_the_shortlist(monkeypatch):
    dice = random.Random(0)
    words = ["".join(dice.choices("abcdefghij", k=7)) for _ in range(4000)]
    pairs = [(f"we saw {a} {b}", f"{b} {a}") for a, b in pairwise(words)]
    settings = [*SMALL, "train.max_steps=1", "data.check_alignment=false", "data.source=xx"]
    first = seq2seq.train(*settings, data={"train": pairs, "target": "yy"}, run="first")
    pairs = [(source, "ǂ".join(target.split())) for source, target in pairs[:300]]
    second = seq2seq.train(
        *settings, f"train.init_from={first.run}", data={"train": pairs, "target": "zz"}
    )
    translator = Translator.load(second)
    new_token = translator._vocabulary.lang.word2int["ǂ"]
    assert new_token > COMMON_TOKENS and new_token in translator.network.lexicon.common


@pytest.mark.parametrize("languages", [[], ["data.source=en", "data.target=en"]])
def test_identical_pairs_are_data_within_one_language(languages):
    pairs = [(s.replace(" is ", " be "), s) for s, _ in SAMPLE[:300]]
    assert sum(source == target for source, target in pairs) > 50
    assert "copy" not in prepared(pairs, *languages).report.dropped
    assert prepared([*SAMPLE[:300], ("Taxi", "Taxi")]).report.dropped["copy"] == 1


def test_dropping_duplicates_keeps_the_usual_translation_the_commonest():
    counts = {("Hi.", "Salut."): 40, ("Hi.", "Bonjour."): 39, ("Hi.", "Non."): 1}
    counts |= {("Go.", "Va."): 30, ("Yes.", "Oui."): 5, ("Yes.", "Si."): 5}
    pairs = list(Counter(counts).elements())
    random.Random(0).shuffle(pairs)
    data = prepared(pairs)
    for kept in (filter_pairs(pairs, duplicates=True), training_text(data)):
        assert [Counter(kept)[pair] for pair in counts] == [30, 29, 1, 1, 1, 1]
    assert data.report.dropped == {"duplicate": len(pairs) - 63}


@pytest.mark.parametrize(
    "form", ["<start> {} <end>", "<s>{}</s>", "{} </s>", "START_ {} _END", "[start] {} [end]"]
)
def test_marks_round_every_line_are_not_text(form):
    data = prepared([(source, form.format(target)) for source, target in SAMPLE[:50]])
    assert training_text(data) == SAMPLE[:50] and "Removed the start" in data.report.warnings[0]
    some = [(source, form.format(target)) for source, target in SAMPLE[:9]] + SAMPLE[9:50]
    assert training_text(prepared(some)) == some


@pytest.mark.parametrize(
    ("language", "texts"),
    [
        ("sr", {"Cyrl": "Ми имамо {} кућа.", "Latn": "Mi imamo {} kuća."}),
        ("zh", {"Hans": "我们有{}个门。", "Hant": "我們有{}個門。"}),
    ],
)
def test_targets_in_two_scripts_give_the_one_asked_for_or_stop(language, texts):
    pairs = [(f"We have {n} houses.", text.format(n)) for n in range(30) for text in texts.values()]
    for number, script in enumerate(texts):
        data = prepared(pairs, "data.source=en", f"data.target={language}-{script}")
        assert training_text(data) == pairs[number::2] and data.report.dropped == {"script": 30}
    with pytest.raises(Seq2SeqError, match=r"two scripts: 50% in \w+ .* and 50% in"):
        prepared(pairs, "data.source=en", f"data.target={language}")
    assert prepared(pairs, "data.check_languages=false").report.kept == 60


def test_names_from_the_source_are_no_second_script():
    pairs = [(f"Open Web Office Pro {n}", f"Открыть Web Office Pro {n}") for n in range(30)]
    pairs += [(f"We have {n}.", f"У нас есть {n}.") for n in range(30)]
    assert prepared(pairs, "data.source=en", "data.target=ru").report.kept == 60


def test_composed_and_decomposed_accents_score_alike(cli):
    text = "".join(f"{target}\n" for _, target in SAMPLE[:50])
    for form in ("NFC", "NFD"):
        with open(form, "w", encoding="utf-8") as file:  # noqa: PTH123
            file.write(unicodedata.normalize(form, text))
    printed = cli("evaluate", "evaluate.hypotheses=NFC", "evaluate.references=[NFD]", "format=json")
    scores = json.loads(printed.out)
    assert round(scores["bleu"]) == scores["chrf"] == 100 and "NFC" in scores["notes"][0]


def sentences_of_varied_length(count):
    dice = random.Random(0)
    sizes = [dice.randint(2, 25) for _ in range(count)]
    return [(f"s{n} {'ab ' * k}c", f"t{n} {'de ' * k}f") for n, k in enumerate(sizes)]


def test_a_stretch_that_comes_back_into_line_is_dropped_and_named():
    sources, targets = map(list, zip(*sentences_of_varied_length(2000), strict=True))
    for start, end in ((300, 400), (1200, 1500)):
        targets.insert(end, targets.pop(start))
    pairs = list(zip(sources, targets, strict=True))
    data = prepared(pairs, "clean.max_ratio=null", "data.augment=false", "tokenizer=space")
    assert all(s.split()[0][1:] == t.split()[0][1:] for s, t in training_text(data))
    assert 400 <= data.report.dropped["slipped"] < 470
    named = list(map(int, re.findall(r"\d+", data.report.warnings[0].partition("about lines")[2])))
    np.testing.assert_allclose(named, [300, 400, 1200, 1500], atol=20)
    write_tsv("clean.tsv", SAMPLE[:50])
    with pytest.raises(Seq2SeqError, match=r"a.tsv are out of line from about line (29|30)"):
        prepare("data.train=clean.tsv", "data.dev=a.tsv")


def test_a_slip_that_lasts_to_the_end_is_not_taken_for_a_stretch():
    lengths = [len(source) for source, _ in sentences_of_varied_length(5000)]
    ((start, end),) = find_slips(lengths[:-1], lengths[:700] + lengths[701:])
    assert abs(start - 700) < 8 and end == 4999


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
