"""Translating a catalogue loses nothing, as judged by gettext's own compiler."""

import gettext
import io
import shutil
import subprocess
from pathlib import Path

import polib
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT

from seq2seq import Seq2SeqError, read_pairs
from seq2seq.documents.files import translate_document
from seq2seq.readers.formats import po

needs_msgfmt = pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs gettext's msgfmt")
MODEL = f"run={ROOT / 'tests/released/format-2/run/model'}"
GAP = '\n\nmsgid "Paul is sad."\nmsgstr ""\n'
# Each is valid, and gives one pair.
SPELLINGS = [
    (r'msgid "a" msgstr "caf\303\251"', ("a", "café")),
    (r'msgid "\x41\102" msgstr "caf\xc3" "\xA9"', ("AB", "café")),
    (r'msgid "\033[1ma\a" msgstr "\33[1mb\7"', ("\x1b[1ma\a", "\x1b[1mb\a")),
    (r'msgid "a\\303" msgstr "\\n\"b\\"', ("a\\303", '\\n"b\\')),
    ('#no space\n#,c-format\nmsgid "a " "b"\nmsgstr"c"""\n  "d" # after', ("a b", "cd")),
    ('msgid\n"a\\\nb"\n\nmsgstr\n\n"#~ c"', ("ab", "#~ c")),
    ('msgctxt ""\nmsgid "a\tb\u2028c"\nmsgstr "d\fe"', ("a b c", "d e")),
    ('#~\nmsgid "a"\nmsgstr "b"\n#~| msgid "c"\n#~ msgid "d"\n#~ msgstr ""\n#~ "e"', ("a", "b")),
    ('#,fuzzy\nmsgid "c"\nmsgstr "d"\nmsgid "a"\nmsgstr "b"', ("a", "b")),
    ('msgid "c"\nmsgstr "\\377"\nmsgid "a"\nmsgstr "b"', ("a", "b")),
]


def write(name, entries, language="fr", charset="UTF-8", fields=""):
    header = (
        f'msgid ""\nmsgstr "Language: {language}\\n'
        f'Content-Type: text/plain; charset={charset}\\n"\n'
        f'"Plural-Forms: nplurals=2; plural=(n > 1);\\n{fields}"\n\n'
    )
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes((header + entries).encode(charset))
    return name


def translated(name, languages=("en", "fr"), existing=None):
    lines = translate_document(
        name, None, languages, lambda texts: [text.upper() for text in texts], existing
    )
    Path("out.po").write_bytes("\n".join([*lines, ""]).encode())
    return "out.po"


def compiled(name, *options):
    return subprocess.check_output(["msgfmt", *options, "-o", "-", name])


def lookup(name, *options):
    return gettext.GNUTranslations(io.BytesIO(compiled(name, *options)))


@pytest.mark.parametrize(("entry", "pair"), SPELLINGS)
@pytest.mark.quick
def test_every_spelling_is_read_as_a_corpus(entry, pair):
    assert list(read_pairs(write("a.po", entry), "en", "fr")) == [pair]


@needs_msgfmt
@pytest.mark.parametrize("entry", [entry for entry, _ in SPELLINGS])
def test_an_entry_that_is_not_translated_compiles_to_the_same_bytes(entry):
    output = translated(write("a.po", entry + GAP))
    assert compiled(output) == compiled("a.po")
    assert b"PAUL IS SAD." in compiled(output, "--use-fuzzy")


@needs_msgfmt
@pytest.mark.parametrize(
    ("charset", "written", "text"),
    [("ISO-8859-1", r"d\351jà", "déjà"), ("SHIFT_JIS", r"\203\\表", "ソ表")],
)
def test_byte_escapes_are_in_the_catalogues_charset(charset, written, text):
    write("a.po", f'msgid "a"\nmsgstr "{written}"', charset=charset)
    assert lookup("a.po").gettext("a") == lookup(translated("a.po")).gettext("a") == text


@needs_msgfmt
def test_a_message_with_escapes_is_still_found_once_it_is_translated():
    write("a.po", r'msgctxt "\x41" msgid "\033[1mcaf\303\251\a\n\"b\\" msgstr ""')
    message = '\x1b[1mcafé\a\n"b\\'
    assert lookup(translated("a.po"), "--use-fuzzy").pgettext("A", message) == message.upper()


@needs_msgfmt
def test_translated_plurals_keep_the_rule_that_they_had():
    header = 'msgid ""\nmsgstr "Language: fr\\nContent-Type: text/plain; charset=UTF-8\\n"\n'
    plural = 'msgid "a" msgid_plural "as" msgstr[0] "b" msgstr[1] "bs"'
    Path("a.po").write_text(header + plural + GAP)
    assert compiled(translated("a.po")) == compiled("a.po")


@given(st.text(), st.text())
def test_any_text_survives_writing_and_reading(context, text):
    strings = {"msgctxt": context, "msgid": text, "msgstr": text}
    assert po.parse(str(po.Entry(strings))).entries[0].strings == strings


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('msgid "a"\n\nmsgid "b"\nmsgstr "c"', "entry at line 5 is incomplete"),
        ('msgid "a"\nmsgstr "b"\nmsgstr "c"', "entry at line 5 is incomplete"),
        ('msgid "a"\nmsgid_plural "b"\nmsgstr[1] "c"', "entry at line 5 is incomplete"),
        ('msgid "a"\nmsgstr "say "b" now"', "line 6 has 'b\"'"),
        ('<<<<<<< HEAD\nmsgid "a"\nmsgstr "b"', "line 5 has '<<<<<<<'"),
    ],
)
def test_a_broken_entry_is_refused_with_its_line(entry, message):
    with pytest.raises(Seq2SeqError, match=message):
        translated(write("a.po", entry))


def test_an_existing_catalogue_keeps_all_that_it_has_and_gains_the_new_messages(cli):
    kept = [
        '# reviewed\nmsgid "Open the door."\nmsgstr "Veuillez ouvrir."',
        '#, fuzzy\nmsgid "Draft"\nmsgstr "Brouillon"',
        'msgid "Not in the template"\nmsgstr "Absent"',
        '#~ msgid "Gone"\n#~ msgstr "Parti"',
    ]
    write("fr.po", "\n\n".join(kept) + GAP, fields="Last-Translator: A\\n")
    header = polib.pofile("fr.po").metadata
    messages = ["Open the door.", "Draft", "Paul is sad.", "Marie is sad."]
    write("a.pot", "".join(f'msgid "{text}"\nmsgstr ""\n' for text in messages), language="")
    assert "fuzzy: 2. Kept: 3." in cli("translate", MODEL, "input=a.pot", "output=fr.po").err
    merged = Path("fr.po").read_text("utf-8")
    assert all(entry in merged for entry in kept)
    assert polib.pofile("fr.po").metadata == header
    assert polib.pofile("fr.po").find("Marie is sad.").msgstr == "Marie est triste."
    cli("translate", MODEL, "input=a.pot", "output=fr.po")
    assert Path("fr.po").read_text("utf-8") == merged


@needs_msgfmt
def test_merging_prefers_a_persons_translation_from_either_file():
    old = (
        '#~ msgid "a"\n#~ msgstr "revived"\n\n# note\nmsgid "b"\nmsgstr ""\nmsgid "c"\nmsgstr "own"'
    )
    new = 'msgid "a" msgstr "" msgid "b" msgstr "given" msgid "c" msgstr "other"'
    output = translated(write("new.po", new), existing=Path(write("old.po", old)))
    assert list(map(lookup(output).gettext, "abc")) == ["revived", "given", "own"]
    assert "# note" in Path(output).read_text("utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("input=de.po output=new.po", "de.po is a catalogue that translates into de"),
        ("input=a.pot output=de.po", "de.po is a catalogue that translates into de"),
        ("input=empty.po", "translates into de"),
        ("input=it/LC_MESSAGES/app.po", "translates into it"),
        ("input=from-de.po", "translates from de into fr"),
        ("input=a.pot output=notes.po", "notes.po is not a gettext catalogue"),
        ("input=a.pot output=from-de.po format=jsonl", "would be lost"),
    ],
)
def test_a_catalogue_that_does_not_fit_is_refused_and_left_alone(cli, words, message):
    write("a.pot", GAP, language="")
    write("de.po", 'msgid "Yes"\nmsgstr "Ja"' + GAP, language="de")
    write("empty.po", GAP, language="de_AT")
    write("it/LC_MESSAGES/app.po", 'msgid "Yes"\nmsgstr "Sì"' + GAP, language="")
    write("from-de.po", GAP, fields="X-Source-Language: de\\n")
    Path("notes.po").write_text("My notes.")
    before = {path: path.read_bytes() for path in Path().rglob("*.po*")}
    assert message in cli("translate", MODEL, *words.split(), code=2).err
    assert {path: path.read_bytes() for path in Path().rglob("*.po*")} == before


@pytest.mark.parametrize(
    ("name", "language", "target", "expected"),
    [
        ("a.po", "fr_CA", "fr-FR", "fr_CA"),
        ("a.po", "French", "fr", "French"),
        ("a.po", "nb_NO", "no", "nb_NO"),
        ("a.po", "de", "tgt", "de"),
        ("a.pot", "en", "fr", "fr"),
        ("my.po", "", "fr", "fr"),
    ],
)
def test_a_catalogue_that_fits_is_not_refused(name, language, target, expected):
    filled = polib.pofile(translated(write(name, GAP, language), ("en", target)))
    assert (filled.metadata["Language"], filled[0].msgstr) == (expected, "PAUL IS SAD.")


def test_another_script_is_another_language():
    with pytest.raises(Seq2SeqError, match="into sr-Latn"):
        translated(write("a.po", GAP, "sr@latin"), ("en", "sr-Cyrl"))
