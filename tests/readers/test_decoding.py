"""Decoding bytes, and splitting the text into lines."""

from pathlib import Path

import pytest
from corpus_files import (
    as_lines,
    memory,
    read,
    write,
)
from hypothesis import given
from hypothesis import strategies as st

from seq2seq import Seq2SeqError
from seq2seq.readers.decoding import Decoder
from seq2seq.readers.lines import split_lines
from seq2seq.readers.reading import read_lines

pytestmark = pytest.mark.quick


def stream_lines(chunks, encoding=None):
    return split_lines(Decoder(encoding, pytest.fail).text_of_stream(chunks, "x"), "x")


@given(st.lists(st.text("aé語 ", max_size=5), min_size=1), st.integers(1, 7))
def test_lines_do_not_depend_on_how_bytes_arrive(lines, size):
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        data = "".join(f"{line}\r\n" for line in lines).encode(encoding)
        chunks = [data[at : at + size] for at in range(0, len(data), size)]
        assert list(stream_lines(iter(chunks), encoding)) == lines


def test_a_guessed_encoding_is_announced_and_can_be_overridden(caplog):
    pairs = [("Where is the station, please?", "Скажите, пожалуйста, где находится вокзал?")] * 20
    Path("ru.tsv").write_bytes(as_lines(map("\t".join, pairs)).decode().encode("cp1251"))
    assert read("ru.tsv", target="ru") == pairs
    assert "read as cp1251" in caplog.text
    assert read("ru.tsv", target="ru", encoding="koi8-r") != pairs


FRENCH = "Où est la bibliothèque ? Elle a été déplacée près du théâtre, à côté du marché.\n"
POLISH = "Dworzec główny jest zamknięty. Przyjdę w środę. Możemy już iść.\n"
JAPANESE = "駅はどこですか。今日は天気がいいですね。\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (FRENCH, "cp1252"),
        (FRENCH, "mac-roman"),
        (POLISH, "cp1250"),
        (POLISH, "iso8859-2"),
        (JAPANESE, "cp932"),
        ("It’s late, and it costs £5.\n", "cp1252"),
    ],
)
def test_legacy_text_is_read_with_a_warning(text, encoding, caplog):
    content = "A plain line.\n" * 100 + text * 3
    assert list(read_lines(write("a.txt", content.encode(encoding)), None)) == content.splitlines()
    assert caplog.text.count("is not UTF-8 and was read as") == 1


@pytest.mark.parametrize("plain_lines", [15_000, 100_000])
def test_utf8_is_read_however_late_its_first_accent_comes(plain_lines, caplog):
    content = "A plain line.\n" * plain_lines + FRENCH
    assert list(read_lines(write("a.txt", content), None)) == content.splitlines()
    assert not caplog.text


def test_legacy_text_after_a_very_long_ascii_start_needs_its_encoding_named():
    content = "A plain line.\n" * 100_000 + POLISH
    write("a.txt", content.encode("cp1250"))
    with pytest.raises(Seq2SeqError, match=r"line 100001 is not valid utf-8.*data\.encoding"):
        list(read_lines("a.txt", None))
    assert list(read_lines("a.txt", "cp1250")) == content.splitlines()


@pytest.mark.parametrize("line", ["a +AGkAaQ- b +AOk-", "~{<:Ky2;S{#,~}", "<meta charset=latin1>"])
def test_ascii_is_not_taken_for_an_escaped_or_declared_encoding(line):
    assert list(stream_lines(iter([f"{line}\n".encode(), "é\n".encode()]))) == [line, "é"]


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
@pytest.mark.parametrize("text", ["Plain text.\n", FRENCH, JAPANESE])
def test_unicode_is_read_without_a_warning(text, encoding, caplog):
    assert list(read_lines(write("a.txt", (text * 3).encode(encoding)), None)) == [text.strip()] * 3
    assert not caplog.text


@pytest.mark.parametrize("typed", [["Hello.", "é", "Où ?"], ["語", "Hello."]])
def test_a_typed_line_is_given_before_the_next_is_read(typed):
    answered = []

    def terminal():
        for count, line in enumerate(typed):
            assert answered == typed[:count]
            yield f"{line}\n".encode()

    for line in stream_lines(terminal()):
        answered.append(line)
    assert answered == typed


def damaged_utf8(line):
    return write("a.txt", FRENCH.encode() * (line - 1) + b"caf\xe9\n" + FRENCH.encode() * 5)


@pytest.mark.parametrize(("line", "encoding"), [(1, "utf-8"), (4, None), (9000, None)])
def test_a_damaged_byte_in_utf8_is_an_error_with_its_line(line, encoding):
    with pytest.raises(Seq2SeqError, match=f"line {line} is not valid utf-8"):
        list(read_lines(damaged_utf8(line), encoding))


@pytest.mark.parametrize(
    ("declared", "actual"), [("Shift_JIS", "shift_jis"), ("UTF-8", "utf-16"), ("UTF-16", "utf-8")]
)
def test_xml_is_read_in_its_declared_encoding_unless_that_is_untrue(declared, actual, caplog):
    content = f'<?xml version="1.0" encoding="{declared}"?>' + memory({"en": "Dog", "ja": "犬"})
    assert read(write("a.tmx", content.encode(actual)), "en", "ja") == [("Dog", "犬")]
    assert not caplog.text
