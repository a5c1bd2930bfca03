"""Translating a catalogue loses nothing, as judged by gettext's own compiler."""

import gettext
import io
import shutil
import subprocess
from pathlib import Path

import polib
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import ROOT
from translators import backwards, corrupting_translators, each, shout

from seq2seq import Seq2SeqError, read_pairs
from seq2seq.extras.documents.files import translate_document
from seq2seq.extras.documents.kinds import Kind
from seq2seq.readers.formats import po

needs_msgfmt = pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs gettext's msgfmt")
MODEL = f"run={ROOT / 'tests/released/format-2/run/model'}"
GAP = '\n\nmsgid "Paul is sad."\nmsgstr ""\n'
TEMPLATE = (
    'msgid ""\nmsgstr "Content-Type: text/plain; charset=CHARSET\\n"\n'
    '"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\\n"\n\n'
)
# Unusual but valid PO syntax, and the one pair that each example contains.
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
    ('#= no-wrap, fuzzy\nmsgid "c"\nmsgstr "d"\nmsgid "a"\nmsgstr "b"', ("a", "b")),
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


def translated(name, languages=("en", "fr"), existing=None, translate=None):
    translate = translate or each(shout)
    text = translate_document(name, Kind.CATALOGUE, None, languages, translate, existing)
    Path("out.po").write_bytes(text.encode())
    return "out.po"


def filled(entries, translate, target="fr"):
    """Translate a template, check the result with msgfmt, and return each entry's translations."""
    Path("a.pot").write_text(TEMPLATE + entries, "utf-8")
    output = translated("a.pot", ("en", target), translate=each(translate))
    checked = subprocess.run(["msgfmt", "-c", "-f", "-o", "-", output], capture_output=True)
    assert checked.returncode == 0, checked.stderr.decode() + Path(output).read_text("utf-8")
    return [entry.translations for entry in po.parse(Path(output).read_text("utf-8")).entries]


def untranslated(message, flag="", plural=None):
    strings = {"msgid": message, "msgstr": ""}
    if plural:
        strings = {"msgid": message, "msgid_plural": plural, "msgstr[0]": "", "msgstr[1]": ""}
    strings = {"msgctxt": flag} | strings
    return f"{po.Entry(strings, [f'#, {flag}-format'] if flag else [])}\n\n"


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
    assert lookup(translated("a.po"), "--use-fuzzy").pgettext("A", message) == message.replace(
        "café", "CAFÉ"
    ).replace("b", "B")


@needs_msgfmt
def test_translated_plurals_keep_the_rule_that_they_had():
    header = 'msgid ""\nmsgstr "Language: fr\\nContent-Type: text/plain; charset=UTF-8\\n"\n'
    plural = 'msgid "a" msgid_plural "as" msgstr[0] "b" msgstr[1] "bs"'
    Path("a.po").write_text(header + plural + GAP)
    assert compiled(translated("a.po")) == compiled("a.po")


def without_rule(language, *translations):
    """Write a catalogue with plural entries that have these `translations`, and an empty one."""
    entries = [f'msgid ""\nmsgstr "Language: {language}\\nContent-Type: text/plain; charset=UTF-8"']
    for number, forms in enumerate([*translations, ["", ""]]):
        entries.append(f'msgid "a{number}" msgid_plural "as"')
        entries += [f'msgstr[{index}] "{form}"' for index, form in enumerate(forms)]
    Path("a.po").write_text("\n".join(entries))
    return "a.po"


@needs_msgfmt
@pytest.mark.parametrize(
    ("language", "forms", "expected"),
    [
        *((language, "xy", "yxyyy") for language in ("fr", "es", "ru", "ja", "ar")),
        ("ru", "xyz", "zxyzx"),
        ("tr", "x", "xxxxx"),
    ],
)
def test_the_rule_that_is_added_fits_the_existing_translations(language, forms, expected):
    found = lookup(translated(without_rule(language, forms), ("en", language)), "-c", "-f")
    assert "".join(found.ngettext("a0", "as", n) for n in (0, 1, 2, 5, 21)) == expected
    assert found.ngettext("a1", "as", 5) == "AS"


@pytest.mark.parametrize("translations", [["xyz"], ["xy", "xyz"]])
def test_translations_that_fit_no_known_rule_are_refused(translations):
    with pytest.raises(Seq2SeqError, match="3 forms, and no Plural-Forms"):
        translated(without_rule("de", *translations), ("en", "de"))


@needs_msgfmt
def test_merged_translations_bring_their_rule():
    write("b.po", 'msgid "b" msgid_plural "bs" msgstr[0] "x" msgstr[1] "y"')
    output = translated("b.po", existing=Path(without_rule("fr")))
    assert lookup(output, "-c", "-f").ngettext("b", "bs", 0) == "x"


def test_a_format_flag_after_an_equals_sign_is_obeyed_and_stays_there():
    write("a.po", '#= java-format\nmsgid "The tree {0}"\nmsgstr ""')
    found = Path(translated("a.po", translate=each(lambda _: "L'arbre {1}"))).read_text("utf-8")
    assert """#= java-format\n#, fuzzy\nmsgid "The tree {0}"\nmsgstr "L''arbre {0}\"""" in found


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
    old = '#~ msgid "a"\n#~ msgstr "revived"\n\n'
    old += '# note\nmsgid "b"\nmsgstr ""\nmsgid "c"\nmsgstr "kept"'
    new = 'msgid "a" msgstr "" msgid "b" msgstr "given" msgid "c" msgstr "other"'
    output = translated(write("new.po", new), existing=Path(write("old.po", old)))
    assert list(map(lookup(output).gettext, "abc")) == ["revived", "given", "kept"]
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


MESSAGES = {
    "c": [
        *("Read %.*s and %-*.*f of %lld now\n", "\nIt is %<PRIu64> or %'d, %#x % d: %m"),
        *(
            "I waited %ds for %sB, %d%% or 100%%",
            "Copy %2$s to %1$s",
            "Bad `%c' here",
            "At %02i:%02i go %zu",
        ),
        "\033[1mStop\033[0m at %s\a",
    ],
    "objc": ["Hello %@ and %ld"],
    "python": ["Not %r or %-10s today", "Give %(name)s all %(count)5.2f, 50%%"],
    "python-brace": ["Give {name!r} all {count: >5} of {0.real:{width}} {{now}}"],
    "java": ["It''s {0} of {1,number,integer} in '{'braces'}'"],
    "java-printf": ["Pay %,d on %tY to %s%n"],
    "csharp": ["Pay {0:C} to {1,-10} {{now}}"],
    "javascript": ["Give %s to %d"],
    "php": ["Pad %'.10d with %s"],
    "perl": ["Version %vd of %s"],
    "perl-brace": ["Give {name} a {thing}"],
    "ruby": ["Give %<name>s a %{thing}", "Give %s a %d"],
    "lua": ["Give %q a %d"],
    "sh": ["Give $name a ${thing} now"],
    "lisp": ["Give ~A a ~5,2F now~%"],
    "qt": ["Give %L1 a %2 now"],
    "qt-plural": ["I have %n birds"],
    "kde": ["Give %1 a %2 now"],
    "kde-kuit": ["Open <filename>%1</filename> &amp; go"],
    "boost": ["Give %1% a %2% now"],
    "gcc-internal": ["Type %qT of %<this%> is %d"],
    "object-pascal": ["Give %0:s a %1:d"],
    "ycp": ["Give %1 a %2"],
}
PLURALS = [
    ("c", "One file in %s", "%d files in %s"),
    ("c", "In %s one file", "In %s %d files"),
    ("python", "One file", "%d files"),
    ("python", "One file in %(place)s", "%(count)d files in %(place)s"),
    ("python-brace", "A file", "{count} files"),
    ("qt", "A file in %1", "%2 files in %1"),
    ("kde", "A file in %2", "%1 files in %2"),
]
EVERY_FORMAT = "".join(
    [untranslated(message, flag) for flag in MESSAGES for message in MESSAGES[flag]]
    + [untranslated(one, flag, many) for flag, one, many in PLURALS]
)


@needs_msgfmt
@pytest.mark.quick
@given(corrupting_translators, st.sampled_from(["fr", "de", "ru", "ja", "ar"]))
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_msgfmt_accepts_the_catalogue_whatever_the_translator_writes(corrupt, target):
    assert any(map(all, filled(EVERY_FORMAT, corrupt, target)))


@needs_msgfmt
@pytest.mark.parametrize("flag", MESSAGES)
def test_every_format_is_filled_in_by_a_translator_that_keeps_its_directives(flag):
    entries = "".join(untranslated(message, flag) for message in MESSAGES[flag])
    assert filled(entries, lambda text: text) == [[message] for message in MESSAGES[flag]]
    for message, (found,) in zip(MESSAGES[flag], filled(entries, shout), strict=True):
        assert found != message and found.lower() == message.lower()


@needs_msgfmt
def test_msgfmt_accepts_what_a_model_writes(weak_translator):
    assert any(map(all, filled(EVERY_FORMAT, lambda text: weak_translator.translate([text])[0])))


@needs_msgfmt
@pytest.mark.parametrize(
    ("flag", "message", "expected"),
    [
        ("c", "%s has %d", "%2$d has %1$s"),
        ("c", "%s of %s", "%2$s of %1$s"),
        ("c", "%.*s has %*d%%", "%4$*3$d%% has %2$.*1$s"),
        ("c", "%ds at %02i:%02i", "%2$02i:%3$02i at %1$ds"),
        ("python", "%(a)s has %(b)d", "%(b)d has %(a)s"),
        ("python", "%s has %d", ""),
        ("python-brace", "{} has {}", ""),
        ("qt", "%1 has %2", "%2 has %1"),
        ("", "%s of %s", ""),
        ("", "Today at %H:%M", "%H:%M at Today"),
        ("", "50% of it", "it of 50%"),
    ],
)
def test_arguments_that_the_translation_reorders_still_match_the_program(flag, message, expected):
    assert filled(untranslated(message, flag), backwards) == [[expected]]


@needs_msgfmt
def test_an_entry_whose_directives_are_lost_stays_empty_and_is_counted(caplog):
    entries = untranslated("Open %s", "c") + untranslated("A book", "c", "%d books")
    entries += untranslated("Close")
    assert filled(entries, lambda text: "Fermer", "de") == [[""], ["", ""], ["Fermer"]]
    assert "fuzzy: 1. Kept: 0." in caplog.text and "directives: 2, such as 'Open %s'" in caplog.text


@needs_msgfmt
@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("de", ["YOU HAVE ONE BOOK", "YOU HAVE %d BOOKS"]),
        ("fr", ["YOU HAVE %d BOOK", "YOU HAVE %d BOOKS"]),
        ("ru-RU", ["YOU HAVE %d BOOK", "YOU HAVE %d BOOKS", "YOU HAVE %d BOOKS"]),
        ("pl", ["YOU HAVE ONE BOOK", "YOU HAVE %d BOOKS", "YOU HAVE %d BOOKS"]),
        ("ja", ["YOU HAVE %d BOOKS"]),
    ],
)
def test_a_plural_form_shows_the_number_unless_it_is_used_only_for_one(target, expected):
    (forms,) = filled(untranslated("You have one book", "c", "You have %d books"), shout, target)
    # Some versions of Babel give French a third form, for millions.
    assert (forms[:2] if target == "fr" else forms) == expected


def test_the_plural_rule_follows_a_header_with_a_hyphen():
    header = TEMPLATE.replace("Content-Type", "Language: ru-RU\\nContent-Type")
    Path("a.po").write_text(header + untranslated("A book", plural="Books"))
    found = polib.pofile(translated("a.po", ("en", "ru")))
    assert found.metadata["Plural-Forms"].startswith("nplurals=3;")


@needs_msgfmt
@pytest.mark.parametrize(
    ("label", "seen", "translation", "expected"),
    [
        ("F_ormat", "Format", "Mise en forme", "Mise en f_orme"),
        ("E_xit", "Exit", "Quitter", "_Quitter"),
        ("Save _As…", "Save As…", "Sauvegarder ailleurs…", "Sauvegarder _ailleurs…"),
        ("Save as te_mplate", "Save as template", "Modèle", "_Modèle"),
        ("&Save %s", "Save {1}", "{1} gardé", "%s &gardé"),
        ("~Print", "Print", "Im~primer", "Im~primer"),
        ("_Save...", "Save...", "保存...", "保存(_S)..."),
        ("保存(_S)", "保存", "Save", "_Save"),
        *(
            (text, text, text, text)
            for text in ["R&D", "Set LC_ALL", "Page_Up", "Tom & Mary", "work_mem is low", "In ~5 s"]
        ),
    ],
)
def test_an_access_key_is_taken_out_and_put_back(label, seen, translation, expected):
    entries = untranslated(label) + 'msgid "_Open"\nmsgstr "_Ouvrir"\n'
    assert filled(entries, {seen: translation}.__getitem__)[0] == [expected]


@needs_msgfmt
def test_an_identifier_is_no_access_key_in_a_program_that_has_none():
    entries = untranslated("Raise work_mem") + untranslated("Run pg_dump")
    assert filled(entries, backwards) == [["work_mem Raise"], ["pg_dump Run"]]
