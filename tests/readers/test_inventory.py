"""Deciding what each file is: its role, its languages and its columns."""

import json
from pathlib import Path

import openpyxl
import pytest
from corpus_files import PAIRS, as_catalogue, as_lines, as_table, read, splits_of, write, zipped
from support import SAMPLE, write_tsv

from seq2seq import Seq2SeqError

ENGLISH, FRENCH = zip(*SAMPLE[:80], strict=True)
CYRILLIC = str.maketrans("abcdefghijklmnopqrstuvxyzéèàê", "абцдефгхийклмнопкрстувхизееае")
RUSSIAN = [text.lower().translate(CYRILLIC) for text in FRENCH]
TRAIN, DEV, TEST = SAMPLE[:20], SAMPLE[20:24], SAMPLE[24:30]
EN_FR = ["data.source=en", "data.target=fr"]


def write_sides(source_name, target_name, pairs):
    for name, lines in zip((source_name, target_name), zip(*pairs, strict=True), strict=True):
        write(name, as_lines(lines))


def write_tables(**tables):
    for name, pairs in tables.items():
        write(f"d/{name}.tsv", as_lines(map("\t".join, pairs)))


def prepare(cli, *words):
    return json.loads(cli("prepare", "format=json", *words).out)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("src-{}.txt", "tgt-{}.txt"),
        ("{}.source", "{}.target"),
        ("{}.en-fr.src", "{}.en-fr.trg"),
        ("en/{}.txt", "fr/{}.txt"),
        ("{}/eng_Latn.txt", "{}/fra_Latn.txt"),
        ("en.{}", "fr.{}"),
        ("{}.en.tok", "{}.fr.tok"),
        ("{}.english", "{}.french"),
        ("opus.en-fr-{}.en", "opus.en-fr-{}.fr"),
        ("corpus_{}_en.txt", "corpus_{}_fr.txt"),
    ],
)
def test_aligned_files_are_those_whose_names_differ_in_a_language_or_a_role(source, target):
    for split, pairs in {"train": TRAIN, "val": DEV, "test": TEST}.items():
        write_sides(f"d/{source.format(split)}", f"d/{target.format(split)}", pairs)
    assert splits_of("d") == {"train": TRAIN, "dev": DEV, "test": TEST}


@pytest.mark.parametrize(
    "name", ["train.{}.00{}", "train-0{1}.{0}", "train.{}.part{}", "train_{1}_{0}.txt"]
)
def test_shards_are_one_training_set_and_none_may_lack_its_other_side(name):
    write_sides("d/dev.en", "d/dev.fr", DEV)
    for number, pairs in enumerate([TRAIN[:9], TRAIN[9:]]):
        write_sides(f"d/{name.format('en', number)}", f"d/{name.format('fr', number)}", pairs)
    assert splits_of("d") == {"train": TRAIN, "dev": DEV}
    lone = write(f"d/{name.format('en', 2)}", "Yes.\n")
    with pytest.raises(Seq2SeqError, match=lone):
        read("d")


def test_a_prefix_names_its_own_files_or_else_its_shards():
    write_sides("train.en.000", "train.fr.000", TRAIN[:9])
    write_sides("train.en.001", "train.fr.001", TRAIN[9:])
    write_sides("training.en", "training.fr", DEV)
    write_sides("train-100.en", "train-100.fr", DEV)
    assert sorted(read("train")) == sorted(TRAIN + DEV)
    write_sides("train.en", "train.fr", TEST)
    write_sides("train.tok.en", "train.tok.fr", DEV)
    assert read("train") == TEST


@pytest.mark.parametrize(
    "name", ["blood-test-results", "data-validation", "test-drive", "dev_tools", "it", "hr", "may"]
)
def test_a_topic_is_neither_a_split_nor_a_language(name):
    write_tables(**{name: TRAIN[:9], "zoo": TRAIN[9:], "training-manual": DEV})
    assert {split: sorted(pairs) for split, pairs in splits_of("d").items()} == {
        "train": sorted(TRAIN + DEV)
    }


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("train", "test_2016_flickr"),
        ("train", "newstest2017-enfr"),
        ("news", "news_test"),
        ("news-train", "news-test"),
        ("europarl", "ted.tst2013"),
        ("train/a", "test/b"),
    ],
)
def test_names_of_a_test_set(train, test):
    write_tables(**{train: TRAIN, test: TEST})
    assert splits_of("d") == {"train": TRAIN, "test": TEST}


def test_a_name_that_may_be_a_split_or_a_topic_is_settled_by_a_setting(cli):
    write_tables(**{"train": SAMPLE[:60], "blood-test": SAMPLE[60:70]})
    assert "blood-test.tsv may be the test set" in cli("prepare", "data.train=d", code=2).err
    assert prepare(cli, "data.train=d", "data.extra=[d/blood-test.tsv]")["read"] == 70
    report = prepare(cli, "data.train=d", "data.test=d/blood-test.tsv")
    assert (report["read"], report["test"]["pairs"]) == (60, 10)


@pytest.mark.parametrize(
    ("words", "missing"),
    [
        (["data.train=held"], "train"),
        (["data.train=d", "data.test=d"], "test"),
        (["data.train=d", "data.dev=held"], "dev"),
        (["data.train=d", "data.extra=[held]"], "train"),
    ],
)
def test_a_missing_split_is_never_filled_from_another(cli, words, missing):
    write_tables(train=TRAIN, dev=DEV)
    write("held/test.tsv", as_table(TEST, "\t"))
    assert f"has no {missing} set" in cli("prepare", *words, code=2).err


def test_a_set_beside_its_parts_or_another_version_of_itself_counts_once():
    tokenised = [tuple(side.lower().replace(".", " .") for side in pair) for pair in TRAIN]
    write_tables(**{"train": TRAIN, "train.tok": tokenised, "train_1": TRAIN[:9]})
    write_tables(**{"test": TEST, "test_home": TEST[:3], "test.2": TEST[3:]})
    write("d/test.csv", as_table(TEST, ","))
    assert splits_of("d") == {"train": TRAIN, "test": TEST}
    write_tables(train_2=[*TRAIN[:9], *DEV])
    assert set(DEV) <= set(splits_of("d")["train"])


def test_a_catalogue_is_in_the_language_that_it_states_whatever_its_name():
    write("d/sw.mo", as_catalogue(TRAIN).to_binary())
    write("d/de.mo", as_catalogue(DEV).to_binary())
    assert read("d") == DEV + TRAIN


@pytest.mark.parametrize(
    "name",
    ["news.de-fr.tsv", "de_es.txt", "German-French.tsv", "news.de.tsv", "deu.txt", "de-fr/a.tsv"],
)
def test_a_name_for_other_languages_stops_the_command_unless_it_is_overridden(cli, name):
    write(name, as_lines(f"Ja {n}.\tOui {n}." for n in range(40)))
    words = [f"data.train={name}", *EN_FR]
    assert f"{name} is named for" in cli("prepare", *words, code=2).err
    assert prepare(cli, *words, "data.check_languages=false")["read"] == 40


@pytest.mark.parametrize("name", ["my-fr.tsv", "it_fr.tsv", "hr.tsv", "to-be.tsv", "fr-CA.tsv"])
def test_a_name_that_only_looks_like_other_languages_is_no_obstacle(name):
    assert read(write_tsv(name, SAMPLE[:80])) == SAMPLE[:80]


@pytest.mark.parametrize("titles", [("en-fr", "de-fr"), ("French", "German"), ("FR", "DE")])
def test_a_sheet_for_other_languages_is_not_read(titles, caplog):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, pairs in zip(titles, (PAIRS, [("Ja.", "Nein.")]), strict=True):
        sheet = book.create_sheet(title)
        for pair in pairs:
            sheet.append(pair)
    book.save("a.xlsx")
    assert read("a.xlsx") == PAIRS
    assert f"sheet {titles[1]}" in caplog.text


def test_among_several_languages_the_first_file_does_not_choose():
    write("d/a.tsv", "en\tde\nYes.\tJa.\n")
    write("d/b.tsv", "en\tfr\nYes.\tOui.\n")
    with pytest.raises(Seq2SeqError, match=r"b\.tsv"):
        read("d", None, None)
    write("e/deu.txt", "Yes.\tJa.\n")
    write("e/fra.txt", "Yes.\tOui.\n")
    with pytest.raises(Seq2SeqError, match="named for deu and fra"):
        read("e", None, None)
    assert read("e") == [("Yes.", "Oui.")]


@pytest.mark.parametrize(
    ("sides", "source", "target", "objection"),
    [
        ((ENGLISH, RUSSIAN), "en", "fr", "column 2 is not in fr: it is in another script"),
        ((ENGLISH, FRENCH), "en", "ru", "column 2 is not in ru: it is in another script"),
        ((ENGLISH, FRENCH), "de", "fr", "is not in (de|fr): it is English"),
        ((FRENCH, RUSSIAN), "en", "ru", "column 1 is not in en: it lacks"),
    ],
)
def test_text_in_other_languages_is_refused(sides, source, target, objection):
    write_tsv("a.tsv", zip(*sides, strict=True))
    with pytest.raises(Seq2SeqError, match=objection):
        read("a.tsv", source, target)


@pytest.mark.parametrize("target", ["sr", "ru-Latn", "ipa", "xyz"])
def test_a_language_may_be_in_any_script_that_it_has_or_that_its_tag_states(target):
    assert read(write_tsv("a.tsv", SAMPLE[:80]), "en", target) == SAMPLE[:80]


@pytest.mark.parametrize(("source", "target"), [("fr", None), (None, "en")])
def test_one_language_is_enough_to_find_the_direction(source, target):
    assert read(write_tsv("a.tsv", PAIRS), source, target) == [pair[::-1] for pair in PAIRS]


@pytest.mark.parametrize(
    ("files", "pairs"),
    [
        (["a.fr", "a.en"], [("Oui.", "Yes.")]),
        (["fr/a.txt", "en/a.txt"], [("Oui.", "Yes.")]),
        (["one.txt", "two.txt"], [pair[::-1] for pair in PAIRS]),
        (["a.en", "a.fr"], [pair[::-1] for pair in PAIRS]),
    ],
)
def test_aligned_files_in_the_wrong_order_are_refused(files, pairs):
    write_sides(*files, pairs)
    with pytest.raises(Seq2SeqError, match="wrong way round"):
        read(files)


def test_a_header_or_a_setting_that_the_text_contradicts_is_refused():
    with pytest.raises(Seq2SeqError, match="holds the target language"):
        read(write_tsv("a.tsv", [("fr", "en"), *PAIRS]))
    with pytest.raises(Seq2SeqError, match=r"By data\.columns"):
        read(write_tsv("a.tsv", PAIRS), columns=[2, 1])


def test_a_dev_set_is_read_the_same_way_round_as_the_training_set(cli):
    pairs = [(f"Der {a[::-1]}", b) for a, b in SAMPLE[:240]]
    write_tsv("a.tsv", pairs[:200])
    write_tsv("b.tsv", [pair[::-1] for pair in pairs[200:]])
    train, dev = prepare(cli, "data.train=a.tsv", "data.dev=b.tsv")["inventory"]
    assert (train["columns"], dev["columns"], dev["evidence"]) == ([1, 2], [2, 1], "its text")


@pytest.mark.parametrize(
    ("name", "lines", "words"),
    [
        ("mono.txt", ENGLISH, EN_FR),
        ("mono.txt", ENGLISH, []),
        ("mono.txt", FRENCH, [*EN_FR, "data.reverse=true"]),
        ("mono.txt", RUSSIAN, EN_FR),
        ("mono.de", ["Ja."], EN_FR),
    ],
)
def test_monolingual_text_must_be_in_the_target_language(cli, name, lines, words):
    write_tsv("a.tsv", SAMPLE[100:400])
    words = ["data.train=a.tsv", f"data.monolingual={write(name, as_lines(lines))}", *words]
    assert f"{name} should be in" in cli("prepare", *words, code=2).err


@pytest.mark.parametrize(
    "line",
    [
        "S{0}\t{1}",
        "{0}\t{1}",
        "{1}\t0.{0}",
        "doc_a.{0}\t-1.5\t{1}",
        "{0} ||| {1}",
        "GEN 1:{0}\t{1}",
        "utt_{0} {1}",
    ],
)
def test_ids_and_scores_beside_one_side_are_not_text(line):
    write_sides(
        "a.en", "a.fr", [(line.format(n, a), line.format(n, b)) for n, (a, b) in enumerate(PAIRS)]
    )
    assert read("a") == PAIRS


def test_sides_whose_ids_differ_are_refused():
    write_sides(
        "a.en", "a.fr", [("S1\tYes.", "S1\tOui."), ("S2\tNo.", "S3\tVa."), ("S3\tGo.", "S4\tLà.")]
    )
    with pytest.raises(Seq2SeqError, match=r"Line 2 has the id S2 in a\.en and S3 in a\.fr"):
        read("a")


@pytest.mark.parametrize("key", ["S{}", "menu.item_{}", "0b9f3c2e7d4a1f6b{}", "1.{}E+02"])
def test_a_column_of_keys_in_a_table_is_not_text(key):
    assert (
        read(write_tsv("a.tsv", [(key.format(n), *pair) for n, pair in enumerate(PAIRS)])) == PAIRS
    )


@pytest.mark.parametrize("header", [",src,mt,ref", "id,source,hyp,reference", "n,en,mt,fr"])
def test_machine_translation_is_not_the_target(header):
    write("a.csv", f"{header}\n0,Yes.,Ouais.,Oui.\n")
    assert read("a.csv", None, None) == [("Yes.", "Oui.")]


def test_a_target_that_may_be_machine_output_is_refused():
    with pytest.raises(Seq2SeqError, match=r"data\.columns"):
        read(write("a.csv", "src,mt,score\nYes.,Ouais.,1\nNo.,Nan.,2\n"))
    with pytest.raises(Seq2SeqError, match=r"data\.columns"):
        read(write("a.csv", "source,translation,reference\nYes.,Ouais.,Oui.\nNo.,Nan.,Non.\n"))


@pytest.mark.parametrize("as_text", [repr, json.dumps])
@pytest.mark.parametrize("index", [[], ["id"]])
@pytest.mark.parametrize(("name", "separator"), [("a.csv", ","), ("a.tsv", "\t")])
def test_a_hugging_face_set_that_was_saved_as_a_table(as_text, index, name, separator):
    rows = [[*index, "translation"]]
    rows += [[n] * len(index) + [as_text({"fr": b, "en": a})] for n, (a, b) in enumerate(PAIRS)]
    write(name, as_table(rows, separator).partition(b"\n")[2])
    assert read(name) == PAIRS


def test_a_range_of_verses_is_joined_to_the_verse_before():
    sources = ["One.", "Two.", "Three.", "Four.", "<range>", "", "Seven.", "Eight."]
    targets = ["Un à trois.", "<range>", "<range>", "Quatre.", "Cinq.", "Six.", "<range>", "Huit."]
    write_sides("a.en", "a.fr", list(zip(sources, targets, strict=True)))
    joined = [("One. Two. Three.", "Un à trois."), ("Four.", "Quatre. Cinq."), ("Eight.", "Huit.")]
    assert read("a") == joined


def test_an_archive_of_one_set_is_read_whatever_its_name(cli):
    write("a.zip", zipped({"tst2013.tsv": as_table(SAMPLE[:60], "\t")}))
    assert prepare(cli, "data.train=a.zip")["read"] == 60


def test_prepare_lists_every_file_with_what_was_decided_and_why(cli):
    write_tables(train=[pair[::-1] for pair in SAMPLE[:60]], **{"news.de-fr": [("Ja.", "Oui.")]})
    write_sides("d/test.en", "d/test.fr", [("Yes.", "Oui.")])
    write("d/README", "Collected in May.")
    report = prepare(cli, "data.train=d", *EN_FR)
    decided = {
        entry["name"].replace(f"{Path.cwd()}/", ""): (entry["role"], entry.get("evidence"))
        for entry in report["inventory"]
    }
    assert decided == {
        "d/train.tsv": ("train", "its text"),
        "d/test.en and d/test.fr": ("test", "its name"),
        "d/README": ("not read", None),
        "d/news.de-fr.tsv": ("not read", None),
    }
    write("d/notes.txt", "To do.\n")  # the cached report must not hide it
    printed = cli("prepare", "data.train=d", *EN_FR).out
    assert "en is column 2 and fr is 1, by its text" in printed
    assert "named for de and fr" in printed and "d/notes.txt" in printed
