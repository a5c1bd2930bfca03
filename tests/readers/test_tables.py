"""Headers, columns and cells."""

import pytest
from corpus_files import (
    INPUTS,
    PAIRS,
    as_table,
    read,
    read_all,
    write,
)
from support import write_tsv

from seq2seq import Seq2SeqError

pytestmark = pytest.mark.quick


def test_columns_by_number_or_name():
    write_tsv("a.tsv", [("note", "mine", "yours"), ("x", "one", "un")])
    assert read("a.tsv", columns=["Yours", "mine"]) == [("un", "one")]
    assert read("a.tsv", columns=[2, 3]) == [("mine", "yours"), ("one", "un")]


def test_columns_in_the_other_order_are_noticed(caplog):
    write_tsv("a.tsv", PAIRS)
    assert read("a.tsv", "fr", "en") == [pair[::-1] for pair in PAIRS]
    assert "from right to left" in caplog.text


def test_quotation_marks_in_plain_tsv_are_text():
    pairs = [('"Go."', '"Va."'), ("Yes, now.", "Oui."), ('"One', "Un"), ("Two", 'Deux"')]
    assert read(write_tsv("a.tsv", pairs)) == pairs


@pytest.mark.parametrize(
    "header",
    [
        "French,English",
        "fra_Latn,eng_Latn",
        "Francais,Anglais",
        "Französisch,Englisch",
        "French (Canada),English (US)",
        "text_fr,text_en",
        "translation.fr,translation.en",
        "Source (fr),Target (en)",
        "Target,Source",
        "Translation,English",
        "fr,Sentence",
        "Traduction,Original",
        "tgt,src",
        "FrenchText,EnglishText",
        "Project,French\nfr,en",
    ],
)
def test_a_header_picks_the_columns(header):
    assert read(write("a.csv", f"{header}\nOui.,Yes.\n")) == [("Yes.", "Oui.")]


@pytest.mark.parametrize(
    "header", ["id,sentence1,sentence2", "Nr,links,rechts", ",Column 1,Column 2"]
)
def test_a_header_that_names_no_language_is_not_a_pair(header):
    pairs, reading = read_all(write("a.csv", f"{header}\n1,Yes.,Oui.\n2,No.,Non.\n"))
    assert pairs == [("Yes.", "Oui."), ("No.", "Non.")]
    assert reading.passed_over == {"title and header rows": 1}


@pytest.mark.parametrize(
    "header", ["key,fr", "string_id,French", "en,comment", "de,fr", "Source (de),Target (fr)"]
)
def test_a_header_without_both_languages_is_refused(header):
    with pytest.raises(Seq2SeqError, match="do not settle"):
        read(write("a.csv", f"{header}\nIch bin hier.,Je suis ici.\n"))


@pytest.mark.parametrize(
    "first",
    [
        ("is", "es"),
        ("in", "en"),
        ("he", "él"),
        ("to", "de"),
        ("English", "inglés"),
        ("word", "palabra"),
        ("no", "no"),
        ("translation", "traducción"),
    ],
)
def test_a_word_list_keeps_its_first_row(first):
    pairs = [first, ("dog", "perro"), ("thank you", "gracias")]
    assert read(write_tsv("a.tsv", pairs), "en", "es") == pairs


def test_a_word_list_may_have_a_header():
    assert read(write("a.tsv", "es\ten\nmi\tmy\nes\tis\n"), "en", "es") == [
        ("my", "mi"),
        ("is", "es"),
    ]


@pytest.mark.parametrize("header", ["", "src_lang\ttgt_lang\tsource\ttarget\n"])
def test_each_row_is_read_by_its_own_language_tags(header):
    rows = "eng\tfra\tYes.\tOui.\nfra\teng\tNon.\tNo.\neng\tdeu\tGo.\tGeh.\n"
    rows += "eng\tfra\tGo.\tVa.\neng\tfra\tHi.\tSalut.\n"
    pairs, _ = read_all(write("a.tsv", header + rows), "fr", "en")
    assert pairs == [
        ("Oui.", "Yes."),
        ("Non.", "No."),
        ("", "Go."),
        ("Va.", "Go."),
        ("Salut.", "Hi."),
    ]


@pytest.mark.parametrize(
    "name", ["news.de-fr.tsv", "deu_fra.txt", "de-to-fr.tsv", "de-fr.train.tsv"]
)
def test_a_name_gives_the_order_of_the_columns(name):
    write_tsv(name, [("Ja.", "Oui.")])
    assert read(name, "fr", "de") == [("Oui.", "Ja.")]
    assert read(name, "de", "fr") == [("Ja.", "Oui.")]


def test_the_text_outweighs_the_name():
    assert read(write_tsv("fra-eng.txt", PAIRS)) == PAIRS


@pytest.mark.parametrize(
    "pair", [("a,b\nc,d\ne", "f,g\nh,i\nj"), ("red,green\nblue", "couleurs"), ("a,\tb", "c,\td")]
)
def test_valid_csv_is_read_whatever_its_cells_hold(pair):
    expected = tuple(" ".join(side.split()) for side in pair)
    assert read(write("a.csv", as_table([pair] * 3, ","))) == [expected] * 3


def test_a_csv_of_one_column_is_not_split_at_its_commas():
    with pytest.raises(Seq2SeqError, match="no second column"):
        read(write("a.csv", "Good morning.\nYes, please.\nThank you.\n"))


@pytest.mark.parametrize("rows", ["Yes.,Oui.,x,\nNo.,Non.,,\n", "Yes.,Oui.,,\nNo.,Non.\n"])
def test_separators_at_the_ends_of_rows_are_harmless(rows):
    assert read(write("a.csv", "en,fr,note\n" + rows)) == [("Yes.", "Oui."), ("No.", "Non.")]


def test_a_stray_comma_before_an_empty_cell_is_refused():
    with pytest.raises(Seq2SeqError, match="line 3 has 3 columns where the table has 2"):
        read(write("a.csv", "en,fr\nNo.,Non.,\nYes, please.,\nGo.,Va.\nHi.,Salut.\n"))


def test_a_column_of_ids_is_not_indonesian():
    assert read(write("a.csv", "id,English,Indonesian\n1,Yes.,Ya.\n"), "en", "id") == [
        ("Yes.", "Ya.")
    ]


def test_error_values_in_an_export_are_empty_sides():
    pairs, _ = read_all(write("a.csv", "en,fr\nYes.,#N/A\n#REF!,Non.\n#1,Un\n"))
    assert pairs == [("Yes.", ""), ("", "Non."), ("#1", "Un")]


def test_error_cells_in_a_workbook_are_empty_sides():
    pairs, _ = read_all(INPUTS / "errors.xlsx")
    assert [source for source, target in pairs if not target] == ["The cat sleeps.", "It rains."]
