"""Translating whole files of every kind: the command, encodings, line ends and errors."""

from pathlib import Path

import polib
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from translators import each, shout

from seq2seq import Seq2SeqError
from seq2seq.extras.documents.files import translate_document
from seq2seq.extras.documents.kinds import Kind, kind_of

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


def test_pages_are_translated_by_a_model(cli, trained):
    page = '<html lang="{}"><p title="{}">{}<pre>Paul is sad.</pre>'
    Path("a.html").write_text(page.format("en", "Marie is sad.", "Paul\nis <b>sad</b>."))
    found = cli("translate", f"run={trained}", "input=a.html").out
    assert found == page.format("fr", "Marie est triste.", "Paul est <b>triste</b>.")
    Path("a.md").write_text("> Paul\n> is *sad*.\n\n    Paul is sad.\n")
    found = cli("translate", f"run={trained}", "input=a.md").out
    assert found == "> Paul est *triste*.\n\n    Paul is sad.\n"
    assert (
        "keeps its format"
        in cli("translate", f"run={trained}", "input=a.md", "format=jsonl", code=2).err
    )


def _soup(*parts):
    words = ["a", "Word", "é", "猫", "1", " ", " ", "  ", ".", ",", "{1}", "&amp;", "&", "<", ">"]
    return st.lists(st.sampled_from([*words, *parts]), max_size=30).map("".join)


_TAGS = ["<i>", "</i>", "<b>", "</b>", "\n", "\n\n"]
_CUE_TEXT = _soup(*_TAGS, "- ", ">> ", "...", "TOM: ", "<v A>", "<00:01.500>", "{\\an8}", "♪")
_CUES = st.lists(_CUE_TEXT, min_size=1, max_size=4).map(
    lambda texts: "".join(
        f"{n + 1}\n00:00:0{n}.000 --> 00:00:0{n}.900\n{text}\n\n" for n, text in enumerate(texts)
    )
)
_MESSAGES = st.lists(_soup("%s", "%%", "_", "\\n", "\\033"), max_size=4).map(
    lambda texts: (
        'msgid ""\nmsgstr "Content-Type: text/plain; charset=UTF-8\\n"\n'
        + "".join(
            "\n" * n + f'#,c-format\nmsgid  "{n}" "{text}"\nmsgstr "a{text}"\n'
            for n, text in enumerate(texts)
        )
    )
)
DOCUMENTS = {
    "a.po": _MESSAGES,
    "a.srt": _CUES,
    "a.vtt": _CUES.map("WEBVTT\n\n".__add__),
    "a.html": _soup(
        *(*_TAGS, "<p>", "</p>", "<br>", "<img alt='", "<a title=", '"', "'", "<!--", "-->", "</"),
        *("<script>", "</script>", "<code>", "<div translate=no>", "<![", "<?", "&eacute", "\t"),
        *("{{", "}}", "{%", "%}", "<%", "%>", "<?php ", "?>", "<option>", "</option>"),
    ),
    "a.md": _soup(
        *(
            *_TAGS,
            "\n",
            "*",
            "**",
            "_",
            "`",
            "```",
            "# ",
            "- ",
            "> ",
            "1. ",
            "\t",
            "    ",
            "|",
            "\\",
        ),
        *("[", "]", "![", "](u)", '](u "t")', "[a]: u\n", "\n-|-\n", "---\n", "title: ", "<div>"),
        *("<http://a.b>", "~~", "$", "[^1]", "\xa0"),
        *("{{", "}}", "$$", "<code>", "!!! a", ' "t"', ": ", "{.a}"),
    ),
}


@pytest.mark.parametrize("name", DOCUMENTS)
@given(data=st.data(), line_end=st.sampled_from(["\n", "\r\n"]))
@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_a_translator_that_changes_nothing_gives_the_file_back(name, data, line_end):
    text = data.draw(DOCUMENTS[name]).replace("\n", line_end)
    Path(name).write_bytes(text.encode())
    assert translate_document(name, kind_of(name), "utf-8", ("en", "fr"), list) == text


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            "<meta charset=latin1><p>d\xe9j\xe0 \x80".encode("latin-1"),
            "<meta charset=utf-8><p>DÉJÀ €",
        ),
        (b"<head></head>d&eacute;", '<head><meta charset="utf-8" /></head>DÉ'),
        (b"<head></head>de", "<head></head>DE"),
    ],
)
def test_a_page_names_the_encoding_that_it_is_written_in(content, expected):
    Path("a.html").write_bytes(content)
    assert translate_document("a.html", Kind.HTML, None, ("en", "fr"), each(shout)) == expected


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("iso-8859-9", "cp1254", "“ğ”"),
        ("us-ascii", "cp1252", "“é”"),
        ("tis-620", "cp874", "“ก”"),
        ("gb2312", "gb18030", "镕😀"),
        ("x-sjis", "cp932", "①猫"),
        ("ks_c_5601-1987", "cp949", "똠"),
        ("x-mac-cyrillic", "mac-cyrillic", "Я"),
        ("iso-2022-jp", "iso2022_jp", "猫"),
        ("x-user-defined", "cp1252", "€"),
        ("utf-16", "utf-8", "é"),
        ("iso-8859-9", "utf-8", "“ğ”"),
    ],
)
def test_a_charset_label_means_what_it_does_to_a_browser(label, codec, text):
    Path("a.html").write_bytes(f"<meta charset={label}>{text}".encode(codec))
    found = translate_document("a.html", Kind.HTML, None, ("en", "fr"), list)
    assert found == f"<meta charset=utf-8>{text}"


def test_a_file_that_is_not_text_is_refused():
    Path("a.md").write_bytes(b"Some text, and then a NUL: \0.")
    with pytest.raises(Seq2SeqError, match="NUL"):
        translate_document("a.md", Kind.MARKDOWN, "utf-8", ("en", "fr"), list)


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
