import bz2
import csv
import gzip
import io
import json
import lzma
import socket
import tempfile
import zipfile
from pathlib import Path
from xml.sax.saxutils import escape

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, SAMPLE, write_tsv

from seq2seq import Seq2SeqError, normalize, read_pairs
from seq2seq.readers.limits import MAX_LINE
from seq2seq.readers.lines import decode_lines

INPUTS = ROOT / "tests/inputs"
CASES = [json.loads(line) for line in (INPUTS / "cases.jsonl").read_bytes().splitlines()]
PAIRS = SAMPLE[:30]


def read(path, source="en", target="fr", **options):
    return [tuple(map(normalize, pair)) for pair in read_pairs(path, source, target, **options)]


def as_table(pairs, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("en", "fr"), *pairs])
    return text.getvalue().encode()


def as_tmx(pairs):
    unit = '<tu><tuv xml:lang="en"><seg>{}</seg></tuv><tuv xml:lang="fr"><seg>{}</seg></tuv></tu>'
    return (
        f"<tmx><body>{''.join(unit.format(*map(escape, p)) for p in pairs)}</body></tmx>".encode()
    )


def as_workbook(pairs):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in [("English", "French"), *pairs]:
        book.active.append(row)
        for cell in book.active[book.active.max_row]:
            cell.data_type = "s"
    book.save(content)
    return content.getvalue()


def as_lines(lines):
    return "".join(f"{line}\n" for line in lines).encode()


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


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
    "aligned.zip": lambda pairs: zipped(
        {f"x/train.{code}": as_lines(p[n] for p in pairs) for n, code in enumerate(["en", "fr"])}
    ),
}
PACKERS = {"": bytes, ".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}
CHARACTERS = st.one_of(
    st.characters(exclude_categories=["Cc", "Cs", "Cn"]), st.sampled_from("\"',;|# \u2028\x85")
)
TEXTS = st.text(CHARACTERS, max_size=12).filter(lambda text: normalize(text) or not text.strip())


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


@given(st.lists(st.text("aé語 ", max_size=5), min_size=1), st.integers(1, 7))
def test_lines_do_not_depend_on_how_bytes_arrive(lines, size):
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        data = "".join(f"{line}\r\n" for line in lines).encode(encoding)
        chunks = [data[at : at + size] for at in range(0, len(data), size)]
        assert list(decode_lines(chunks, "x", None, print)) == lines


def test_a_guessed_encoding_is_announced_and_can_be_overridden(caplog):
    pairs = [("Where is the station, please?", "Скажите, пожалуйста, где находится вокзал?")] * 20
    Path("ru.tsv").write_bytes(as_lines(map("\t".join, pairs)).decode().encode("cp1251"))
    assert read("ru.tsv", target="ru") == pairs
    assert "read as cp1251" in caplog.text
    assert read("ru.tsv", target="ru", encoding="koi8-r") != pairs


@pytest.mark.parametrize(
    ("name", "content", "mentions"),
    [
        ("a.tsv", "é\tà\nü\tç\n".encode() + b"caf\xe9\tx\n", "line 3 is not valid utf-8"),
        ("a.tsv", b"caf\xe9\tx\n" + b"a\tb\n" * 70_000 + "é\tà\n".encode(), "line 1 is not valid"),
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
        ("a.tsv", b"a\t" + b"b" * MAX_LINE + b"\n", "line 1 is longer than"),
        ("a.tmx", as_tmx([("a", "b" * (MAX_LINE + 1))]), "longer than"),
        ("a.jsonl", b'{"en": ' + b"[" * 5000 + b"]" * 5000 + b"}", "nests JSON"),
        ("a.tmx", b'<!DOCTYPE tmx [<!ENTITY a "b">]><tmx>&a;</tmx>', "entity"),
        ("a.tsv.bz2", bz2.compress((b"a\t" + b"b" * 9999 + b"\n") * 2000), "expands"),
        ("a.zip", zipped({"a.tsv": b"a\tb\n" * 5_000_000}), "expands"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_refusals_name_the_cause(name, content, mentions):
    Path(name).write_bytes(content)
    with pytest.raises(Seq2SeqError, match=mentions) as error:
        read(name)
    assert name in str(error.value)


def test_columns_by_number_or_name():
    write_tsv("a.tsv", [("note", "mine", "yours"), ("x", "one", "un")])
    assert read("a.tsv", columns=["Yours", "mine"]) == [("un", "one")]
    assert read("a.tsv", columns=[2, 3]) == [("mine", "yours"), ("one", "un")]


def test_columns_in_the_other_order_are_noticed(caplog):
    write_tsv("a.tsv", PAIRS)
    assert read("a.tsv", "fr", "en") == [pair[::-1] for pair in PAIRS]
    assert "that way round" in caplog.text


def test_quotation_marks_in_plain_tsv_are_text():
    pairs = [('"Go."', '"Va."'), ("Yes, now.", "Oui."), ('"One', "Un"), ("Two", 'Deux"')]
    assert read(write_tsv("a.tsv", pairs)) == pairs


def test_a_folder_gives_its_training_files_in_the_wanted_languages(caplog):
    Path("d").mkdir()
    for name, pairs in {"a.tsv": PAIRS[:9], "b.tsv": PAIRS[9:], "test.tsv": SAMPLE[50:60]}.items():
        write_tsv(f"d/{name}", pairs)
    write_tsv("d/eng-deu.txt", [("one", "eins")])
    Path("d/notes.txt").write_text("Collected in May\n")
    assert read("d") == PAIRS
    assert "eng-deu.txt" in caplog.text and "notes.txt" in caplog.text


def test_archives_are_read_in_place_and_nothing_is_fetched(tmp_path, monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    memory = b'<!DOCTYPE tmx SYSTEM "http://127.0.0.1:9/tmx.dtd">' + as_tmx(PAIRS)
    Path("in").mkdir()
    Path("in/a.zip").write_bytes(zipped({"../outside.tmx": memory}))
    assert read("in/a.zip") == PAIRS
    assert [path.name for path in tmp_path.rglob("*")] == ["in", "a.zip"]


@pytest.mark.parametrize(
    ("name", "target", "count"),
    [("fra-eng.zip", "fr", 167_130), ("data.zip", "fr", 135_842), ("cmn-eng.zip", "zh", 22_075)],
)
def test_tatoeba_zips_as_they_are(name, target, count):
    path = ROOT.parent / "shared/corpora/tatoeba" / name
    if not path.exists():
        pytest.skip(f"needs the real {name}")
    assert sum(1 for _ in read_pairs(path, "en", target)) == count
