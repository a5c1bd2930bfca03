"""Language tags match in the same way in headers, file names and every format."""

import pytest
from corpus_files import as_json, as_lines, as_parquet, memory, read, read_all, write, xliff

from seq2seq import Seq2SeqError

pytestmark = pytest.mark.quick


def as_header(texts):
    return write("a.tsv", as_lines(["\t".join(texts), "\t".join(texts.values())]))


def as_files(texts):
    for tag, text in texts.items():
        write(f"d/train.{tag.replace('-', '_')}", text)
    return "d"


def as_files_with_suffix(texts):
    for tag, text in texts.items():
        write(f"d/train_{tag}.txt", text)
    return "d"


def as_xliff_files(texts):
    for tag, text in texts.items():
        if tag != "en":
            unit = f"<trans-unit><source>{texts['en']}</source><target>{text}</target></trans-unit>"
            write(
                f"d/{len(text)}-{text}.xlf",
                xliff(unit, f'source-language="en" target-language="{tag}"'),
            )
    return "d"


PLACES = [
    as_header,
    as_files,
    as_files_with_suffix,
    as_xliff_files,
    lambda texts: write("a.tmx", memory(texts)),
    lambda texts: write("a.json", as_json([texts])),
    lambda texts: write("a.parquet", as_parquet([{"translation": texts}])),
]
TEXTS = {
    "en": "Bus.",
    "zh-TW": "公車",
    "zh-CN": "公交车",
    "pt-PT": "Autocarro.",
    "pt-BR": "Ônibus.",
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    ("wanted", "found"),
    [("zh-Hans", "zh-CN"), ("zho_Hant", "zh-TW"), ("pt_br", "pt-BR"), ("pt-PT", "pt-PT")],
)
def test_a_script_or_region_selects_the_matching_text(place, wanted, found):
    assert read(place(TEXTS), "en", wanted) == [("Bus.", TEXTS[found])]


@pytest.mark.parametrize("place", PLACES)
def test_another_region_is_never_a_substitute(place):
    with pytest.raises(Seq2SeqError, match="pt-BR"):
        read(place({"en": "Bus.", "pt-PT": "Autocarro."}), "en", "pt-BR")


@pytest.mark.parametrize("place", PLACES)
def test_a_bare_code_that_matches_two_scripts_is_refused(place):
    with pytest.raises(Seq2SeqError, match=r"data\.target=zh could mean"):
        read(place(TEXTS), "en", "zh")


def test_a_header_may_name_a_variant_in_words():
    texts = {
        "English": "Bus.",
        "Chinese (Traditional)": "公車",
        "Simplified Chinese": "公交车",
        "Portuguese (Portugal)": "Autocarro.",
        "Português (Brasil)": "Ônibus.",
    }
    assert read(as_header(texts), "zh-CN", "pt-BR") == [("公交车", "Ônibus.")]
    assert read(as_header(texts), "zh-Hant", "pt-PT") == [("公車", "Autocarro.")]


def test_a_unit_is_not_filled_from_the_bare_language_where_the_region_exists():
    write("a.tmx", memory({"en": "Train.", "pt": "Comboio."}, {"en": "Bus.", "pt-BR": "Ônibus."}))
    assert read_all("a.tmx", "en", "pt-BR")[0] == [("Train.", ""), ("Bus.", "Ônibus.")]


def test_a_bare_code_reads_units_of_several_regions_with_a_warning(caplog):
    write("a.tmx", memory({"en-US": "Color", "fr": "Couleur"}, {"en-GB": "Lorry", "fr": "Camion"}))
    assert read("a.tmx") == [("Color", "Couleur"), ("Lorry", "Camion")]
    assert "en-us and en-gb were read as en" in caplog.text


def test_a_file_of_pairs_that_is_named_for_a_region_is_read():
    write("d/a.pt-BR.tsv", "Bus.\tÔnibus.\n")
    write("d/a.pt-PT.tsv", "Bus.\tAutocarro.\n")
    assert read("d", "en", "pt-BR") == [("Bus.", "Ônibus.")]
