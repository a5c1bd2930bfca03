from pathlib import Path

import polib
import pytest

from seq2seq.documents.catalogues import translate_catalogue
from seq2seq.documents.subtitles import translate_subtitles
from seq2seq.readers.formats import po

SRT = """1
00:00:01,000 --> 00:00:02,500
<i>{}</i>

2
00:00:03,000 --> 00:00:04,000 X1:10 X2:20
- {}
- {}

3
00:00:05,000 --> 00:00:06,000
{}
{}

4
00:00:07,000 --> 00:00:08,000
{}

5
00:00:08,000 --> 00:00:09,000
{}

6
00:00:10,000 --> 00:00:11,000
♪
"""
VTT = """WEBVTT - Paul is sad.

STYLE
::cue {{ color: red }}

NOTE Paul is sad.

Paul is sad.
00:01.000 --> 00:02.500 align:start line:0
<v Paul>{}

00:03.000 --> 00:04.000
{}
"""
PO = """# A translator's note.
msgid ""
msgstr ""
"Project-Id-Version: demo\\n"
"Language: fr\\n"
"Content-Type: text/plain; charset=ISO-8859-1\\n"
"Plural-Forms: nplurals=2; plural=(n > 1);\\n"
"X-Generator: an editor\\n"

#. For the title.
#: main.c:12
#, c-format
msgctxt "window"
msgid "%s is sad.\\n"
msgstr ""

msgid "Paul is tired."
msgstr "Déjà traduit."

#, fuzzy
msgid "Marie is tired."
msgstr "À revoir."

msgid "Where is the &station?"
msgstr ""

msgid "My brother is sad."
msgid_plural "My parents are sad."
msgstr[0] ""
msgstr[1] "Déjà fait."

#~ msgid "Paul is sad."
#~ msgstr ""
"""


@pytest.mark.quick
def test_subtitles_keep_all_but_their_text(cli, trained):
    english = ["Paul is sad.", "Where is the station?", "Marie is sad.", "Paul went to the"]
    english += ["market yesterday.", "Marie bought a red", "car yesterday."]
    french = ["Paul est triste.", "Où est la gare ?", "Marie est triste.", "Paul est allé au"]
    french += ["marché hier.", "Marie a acheté une", "voiture rouge hier."]
    Path("in.srt").write_bytes(SRT.format(*english).replace("\n", "\r\n").encode("utf-8-sig"))
    assert (
        "Cues translated: 6."
        in cli("translate", f"run={trained}", "input=in.srt", "output=out.srt").err
    )
    found = Path("out.srt").read_text()
    assert found.split() == SRT.format(*french).split()
    assert [len(cue.split("\n")) for cue in found.split("\n\n")] == [3, 4, 4, 3, 3, 4]

    Path("in.vtt").write_text(VTT.format(*english[:2]))
    assert cli("translate", f"run={trained}", "input=in.vtt").out == VTT.format(*french[:2])


def test_no_cue_is_left_empty_when_a_translation_is_short():
    lines = ["00:01.000 --> 00:02.000", "Thank you", "", "00:02.000 --> 00:03.000", "very", "much."]
    found, _ = translate_subtitles(lines, "a.vtt", lambda texts: ["Merci" for _ in texts])
    assert found == [lines[0], "Merci", "", lines[3], "Merci"]


def test_a_catalogue_gains_fuzzy_translations_and_loses_nothing(cli, trained):
    Path("in.po").write_bytes(PO.encode("latin-1"))
    err = cli("translate", f"run={trained}", "input=in.po", "output=out.po").err
    assert "marked fuzzy: 3." in err and "Kept: 2." in err
    before, after = polib.pofile("in.po"), polib.pofile("out.po")
    assert after.metadata == before.metadata | {"Content-Type": "text/plain; charset=UTF-8"}
    assert after.header == before.header
    for field in ("msgid", "msgid_plural", "msgctxt", "comment", "occurrences", "obsolete"):
        assert [getattr(entry, field) for entry in after] == [
            getattr(entry, field) for entry in before
        ]
    assert [(entry.msgstr_plural or entry.msgstr, entry.flags) for entry in after] == [
        ("%s est triste.\n", ["fuzzy", "c-format"]),
        ("Déjà traduit.", []),
        ("À revoir.", ["fuzzy"]),
        ("Où e&st la gare ?", ["fuzzy"]),
        ({0: "Mon frère est triste.", 1: "Déjà fait."}, ["fuzzy"]),
        ("", []),
    ]


@pytest.mark.parametrize(("target", "forms"), [("pl", ["ONE", "MANY", "MANY"]), ("ja", ["MANY"])])
def test_a_template_gets_the_plural_forms_of_the_language(target, forms):
    template = po.parse('msgid "one"\nmsgid_plural "many"\nmsgstr[0] ""\nmsgstr[1] ""\n')
    lines, _ = translate_catalogue(
        template, "a.pot", target, lambda texts: list(map(str.upper, texts))
    )
    filled = polib.pofile("\n".join(lines))
    assert list(filled[0].msgstr_plural.values()) == forms
    assert filled.metadata["Language"] == target
    assert filled.metadata["Plural-Forms"].startswith(f"nplurals={len(forms)};")


@pytest.mark.parametrize(
    ("flag", "expected"), [("c-format", "%2$d de %1$s"), ("python-format", "%s de %d")]
)
def test_arguments_that_the_translation_reorders_still_match_the_program(flag, expected):
    catalogue = po.parse(f'#, {flag}\nmsgid "%s has %d"\nmsgstr ""\n')
    translate_catalogue(catalogue, "a.po", "fr", lambda texts: ["%d de %s"])
    assert catalogue.entries[0].translations == [expected]


@pytest.mark.parametrize(
    ("name", "content", "output", "message"),
    [
        ("a.srt", "Paul is sad.\n", "b.srt", "has no cues"),
        ("a.srt", "1\n00:00:01,000 --> soon\nPaul is sad.\n", "b.srt", "line 2 is not a timing"),
        ("a.srt", SRT, "b.vtt", "same ending"),
        ("a.po", 'msgid "Paul\nmsgstr ""\n', "b.po", "line 1 lacks"),
        ("a.po", 'msgid "Paul"\nmsgstr ""\n', "a.po", "would be lost"),
    ],
    ids=["no cues", "bad timing", "other format", "open string", "onto itself"],
)
def test_a_bad_document_gets_a_clear_error_and_nothing_is_written(
    cli, trained, name, content, output, message
):
    Path(name).write_text(content)
    assert (
        message
        in cli("translate", f"run={trained}", f"input={name}", f"output={output}", code=2).err
    )
    assert [path.read_text() for path in Path().iterdir()] == [content]
