"""What holds for every format: text reads back, and damage gets a clear error."""

import bz2
import gzip
import json
import lzma
import tempfile
from pathlib import Path

import pytest
from corpus_files import (
    INPUTS,
    PAIRS,
    as_catalogue,
    as_json,
    as_lines,
    as_mteval,
    as_parquet,
    as_sides,
    as_table,
    as_tmx,
    as_wmt_xml,
    as_workbook,
    as_xliff,
    memory,
    read,
    tarred,
    write,
    zipped,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from seq2seq import Seq2SeqError, normalize, read_pairs
from seq2seq.readers import files
from seq2seq.readers.lines import MAX_LINE_LENGTH

pytestmark = pytest.mark.quick

CASES = [json.loads(line) for line in (INPUTS / "cases.jsonl").read_bytes().splitlines()]
WRITERS = {
    "comma.csv": lambda pairs: as_table(pairs, ","),
    "semicolon.csv": lambda pairs: as_table(pairs, ";"),
    "bar.csv": lambda pairs: as_table(pairs, "|"),
    "quoted.tsv": lambda pairs: as_table([*pairs, ('"', "")], "\t"),
    "raw.tsv": lambda pairs: as_lines(map("\t".join, [("en", "fr"), ('a"', ""), *pairs])),
    "flat.jsonl": lambda pairs: as_lines(json.dumps({"fr": b, "en": a}) for a, b in pairs),
    "hub.jsonl": lambda pairs: as_lines(
        json.dumps({"translation": {"en": a, "fr": b}}, ensure_ascii=False) for a, b in pairs
    ),
    "memory.tmx": as_tmx,
    "book.xlsx": as_workbook,
    "aligned.zip": lambda pairs: zipped(as_sides(pairs)),
    "aligned.tar": lambda pairs: tarred(as_sides(pairs)),
    "array.json": lambda pairs: as_json([{"en": a, "fr": b} for a, b in pairs]),
    "hub.parquet": lambda pairs: as_parquet(
        [{"translation": {"en": a, "fr": b}} for a, b in pairs]
    ),
    "app.po": lambda pairs: str(as_catalogue(pairs)).encode(),
    "app.mo": lambda pairs: as_catalogue(pairs).to_binary(),
    "app.xlf": as_xliff,
    "wmt.xml": as_wmt_xml,
    "mteval.xml": as_mteval,
}
PACKERS = {"": bytes, ".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}
CHARACTERS = st.one_of(
    st.characters(exclude_categories=["Cc", "Cs", "Cn"]), st.sampled_from("\"',;|# \u2028\x85")
)
TEXTS = st.text(CHARACTERS, max_size=12).filter(lambda text: normalize(text) or not text.strip())
TEXTS = TEXTS.filter(lambda text: not text.startswith(("#", "<range>", "CC-BY")))


@pytest.mark.parametrize("case", CASES, ids=[case["path"] for case in CASES])
def test_files_as_people_have_them(case):
    if "pairs" in case:
        assert read(INPUTS / case["path"], *case.get("languages", ())) == list(
            map(tuple, case["pairs"])
        )
        return
    with pytest.raises(Seq2SeqError) as error:
        read(INPUTS / case["path"])
    assert all(word in str(error.value) for word in case["error_mentions"])


@pytest.mark.parametrize("name", WRITERS)
@given(st.lists(st.tuples(TEXTS, TEXTS), max_size=6), st.sampled_from(list(PACKERS)))
def test_any_text_reads_back_and_blanks_shift_nothing(name, pairs, packer):
    pairs, packer = [("Hello.", "Bonjour."), *pairs], "" if name.endswith(".zip") else packer
    expected = [tuple(map(normalize, pair)) for pair in pairs if all(map(normalize, pair))]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name + packer)
        path.write_bytes(PACKERS[packer](WRITERS[name](pairs)))
        assert read(path) == expected


@pytest.mark.parametrize("name", [*WRITERS, "plain.txt", "packed.tsv.gz"])
@settings(max_examples=60)
@given(st.binary(max_size=60), st.floats(0, 1), st.floats(0, 1), st.booleans())
def test_any_bytes_give_pairs_or_our_error(name, noise, start, length, alone):
    whole = WRITERS.get(name, lambda pairs: gzip.compress(as_table(pairs, "\t")))(PAIRS[:3])
    at = int(start * len(whole))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_bytes(noise if alone else whole[:at] + noise + whole[at + int(length * 60) :])
        try:
            assert all(source and target for source, target in read_pairs(path, "en", "fr"))
        except Seq2SeqError as error:
            assert name in str(error)


@pytest.mark.parametrize(
    ("name", "content", "mentions"),
    [
        ("a.tsv", "é\tà\n".encode() * 70_000 + b"caf\xe9\tx\n", "line 70001 is not valid utf-8"),
        ("a.tsv", b"a\tb\tCC-BY\n" * 5 + b"c\td\te\tCC-BY\n", "line 6 has 4 columns"),
        ("a.tsv", b"a\tb\tCC-BY\n" * 5 + b"c\tCC-BY\n", "line 6 has 2 columns"),
        ("a.csv", b'en,fr\n"a,b\nc,d\ne",f\n', "line 2 .* on to line 4"),
        ("a.tsv", b"a\tb\nc\td\ne\tf\tg\nh\ti\n", "line 3 has 3 columns"),
        ("a.csv", b'en,fr\na,b\n"c,d\ne,f\n', "line 3 has a quotation mark"),
        ("a.tsv", b"one\tun\teins\ntwo\tdeux\tzwei\n", r"data.columns=\[1,2\]"),
        ("a.tsv", b"English\tGerman\none\teins\n", "do not settle"),
        ("a.jsonl", b'{"en": "a", "fr": "b"}\n{"en": "a", "fr\n', "line 2"),
        ("a.jsonl", b'{"q": "a", "r": "b"}\n', "data.columns"),
        ("a.tmx", as_tmx(PAIRS).replace(b'"fr"', b'"de"'), "languages are: de, en"),
        ("a.tsv", b"a\t" + b"b" * MAX_LINE_LENGTH + b"\n", "line 1 is longer than"),
        ("a.tmx", as_tmx([("a", "b" * (MAX_LINE_LENGTH + 1))]), "longer than"),
        ("a.jsonl", b'{"en": ' + b"[" * 400_000 + b"]" * 400_000 + b"}", "while decoding a JSON"),
        ("a.tmx", b'<!DOCTYPE tmx [<!ENTITY a "b">]><tmx>&a;</tmx>', "entity"),
        ("a.tsv.bz2", bz2.compress((b"a\t" + b"b" * 9999 + b"\n") * 2000), "expands"),
        ("a.tgz", tarred({"a.tsv": b"a\tb\n" * 5_000_000}, "gz"), "expands"),
        ("a.parquet", as_parquet([{"en": "a" * 100_000, "fr": "b"}] * 400), "expands"),
        ("a.tar", tarred(as_sides(PAIRS[:2]))[:1024], "cut off"),
        ("a.tgz", tarred(as_sides(PAIRS), "gz")[:-6], "cut off"),
        ("a.parquet", as_parquet([{"en": "a", "fr": "b"}])[:-9], "cut off"),
        ("a.parquet", b"version https://git-lfs.github.com/spec/v1\n", "LFS pointer"),
        ("a.xml", as_mteval(PAIRS).removesuffix(b"</refset></mteval>"), "cut off"),
        ("a.xml", as_mteval(PAIRS).replace(b"</seg>", b"", 1), "line 1 has a <seg>"),
        ("a.json", b'[\n{"en": "a", "fr": "b"},\n{"en": "a"', "not valid JSON .* line 3"),
        ("a.json", b"[" * 400_000 + b"]" * 400_000, "while decoding a JSON"),
        ("a.json", as_json([{"en": "a", "fr": "b" * (MAX_LINE_LENGTH + 1)}]), "longer than"),
        ("a.tmx", memory({"en": "<hi>" * 300 + "</hi>" * 300}).encode(), "depth"),
        ("a.po", b'msgid "Open"\nmsgstr "Ouvr', "line 2 lacks a closing quotation mark"),
        ("a.po", b'msgid "Open"\nOuvrir\n', "line 2"),
        ("a.xlf", as_xliff(PAIRS).replace(b'"fr"', b'"de"'), "languages are: de, en"),
        ("a.xml", as_wmt_xml(PAIRS).replace(b'"fr"', b'"de"'), "languages are: de, en"),
        ("a.zip", zipped({"a.tsv": b"a\tb\n" * 5_000_000}), "expands"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_refusals_name_the_cause(name, content, mentions):
    Path(name).write_bytes(content)
    with pytest.raises(Seq2SeqError, match=mentions) as error:
        read(name)
    assert name in str(error.value)


def test_a_document_that_is_too_large_to_load_is_refused(monkeypatch):
    monkeypatch.setattr(files, "MAX_DOCUMENT_SIZE", 1000)
    with pytest.raises(Seq2SeqError, match="convert it to JSON Lines"):
        read(write("a.json", WRITERS["array.json"](PAIRS)))


@pytest.mark.parametrize(
    "name",
    [
        "array.json",
        "hub.jsonl",
        "hub.parquet",
        "app.po",
        "app.mo",
        "app.xlf",
        "memory.tmx",
        "aligned.tar",
    ],
)
def test_a_format_is_recognised_without_its_suffix(name):
    assert read(write("download", WRITERS[name](PAIRS))) == PAIRS
