"""Detecting the kind of an input file, and refusing the formats that are not supported."""

import gzip
import zipfile
from pathlib import Path

import pytest

from seq2seq.extras.documents.kinds import Kind, kind_of

SRT = "1\n00:00:01,000 --> 00:00:02,500\n<i>Paul is sad.</i>\n"
VTT = "WEBVTT - A title\n\n00:01.000 --> 00:02.500\nPaul is sad.\n"
PO = """# A translator's note.\nmsgid ""\nmsgstr "Language: fr\\n"\n"""


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("job.xlf", "<xliff>", "xliff2po"),
        ("job.txt", '<?xml version="1.0"?>\n<xliff version="2.0">', "xliff2po"),
        ("messages.json", "{}", "json2po"),
        ("messages.arb", '{\n  "open": "Open"}', "json2po"),
        ("EN.YML", "open: Open", "yaml2po"),
        ("app.ts", '<?xml version="1.0"?>\n<!DOCTYPE TS>\n<TS version="2.1">', "ts2po"),
        ("strings.xml", '<?xml version="1.0"?>\n<resources>', "android2po"),
        ("mail.txt.j2", "Hello {{ name }}", "ends in .html or .md"),
        ("index.cshtml", "<!DOCTYPE html>@Model.Name", "into a catalogue"),
        ("home.blade.php", "<!DOCTYPE html>@yield('body')", "xgettext"),
        ("paper.tex", "Hello", "po4a"),
        ("paper", "%PDF-1.7", "pdftotext"),
        ("letter.docx", ["[Content_Types].xml", "word/document.xml"], "tikal"),
        ("letter.odt", ["mimetype", "content.xml"], "odf2xliff"),
    ],
)
@pytest.mark.quick
def test_another_structure_is_refused_with_the_name_of_a_tool(cli, name, content, advice):
    if isinstance(content, str):
        Path(name).write_text(content, "utf-16" if name == "job.txt" else "utf-8")
    else:
        with zipfile.ZipFile(name, "w") as archive:
            for member in content:
                archive.writestr(member, "<a/>")
    assert advice in cli("translate", "run=none", f"input={name}", "output=out", code=2).err
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("film.txt", SRT, Kind.SRT),
        ("captions", VTT, Kind.VTT),
        ("messages.txt", PO, Kind.CATALOGUE),
        ("index", "<!-- saved -->\n<!DOCTYPE html>", Kind.HTML),
        ("a.md.gz", "# Hello", Kind.MARKDOWN),
        ("_row.html.erb", "<td><%= a %>", Kind.HTML),
        ("README.md.j2", "# {{ a }}", Kind.MARKDOWN),
        ("news.ts", "Ndza khensa.", None),
        ("a.en", "{name} is sad.\n", None),
        ("a.en", "[Laughter] <b>Paul</b> is sad.\n", None),
        ("a.en", "1\n2\n", None),
        ("test.xml", '<?xml version="1.0"?>\n<dataset id="a"><doc id="b">', None),
    ],
)
def test_a_file_is_known_by_its_name_or_its_start(name, content, kind):
    Path(name).write_bytes(gzip.compress(content.encode()) if ".gz" in name else content.encode())
    assert kind_of(name) == kind


def test_standard_input_is_always_plain_lines(cli, trained):
    found = cli("translate", f"run={trained}", stdin=b'{"a": 1}\nPaul is sad.\n').out
    assert found.splitlines()[1:] == ["Paul est triste."]
