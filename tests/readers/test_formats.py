"""What is particular to each format."""

import json
import sys
from itertools import count

import polib
import pytest
from corpus_files import (
    as_json,
    as_parquet,
    memory,
    read,
    read_all,
    segments,
    write,
    xliff,
)

from seq2seq import Seq2SeqError
from seq2seq.readers.decoding import Decoder
from seq2seq.readers.formats.records import table_of
from seq2seq.readers.reading import read_lines, read_side

pytestmark = pytest.mark.quick

YES_NO = [("Yes.", "Oui."), ("No.", "Non.")]
RECORDS = [{"en": source, "fr": target} for source, target in YES_NO]


@pytest.mark.parametrize(
    "document",
    [
        RECORDS,
        [{"id": 1, "translation": record} for record in RECORDS],
        {"version": 2, "data": RECORDS},
        YES_NO,
        [["fr", "en"], *(pair[::-1] for pair in YES_NO)],
        [
            {"source": "Yes.", "target": "Oui.", "source_lang": "en", "target_lang": "fr"},
            {"source": "Ja.", "target": "Oui.", "source_lang": "de", "target_lang": "fr"},
            {"source": "Non.", "target": "No.", "source_lang": "fr", "target_lang": "en"},
        ],
    ],
)
@pytest.mark.parametrize("indent", [None, 0, 2])
def test_layouts_of_json(document, indent):
    assert read(write("a.json", json.dumps(document, indent=indent))) == YES_NO


def test_a_json_array_on_one_line_may_be_longer_than_a_line():
    assert read(write("a.json", json.dumps(RECORDS * 25_000))) == YES_NO * 25_000


def test_deeply_nested_translation_fields_are_read():
    record = RECORDS[0]
    for _ in range(2000):  # from Python 3.12 on, JSON may be deeper than the recursion limit
        record = {"translation": record}
    assert table_of(None, lambda: iter([(1, record)])).rows == [["Yes.", "Oui."]]


def test_a_record_without_one_language_has_an_empty_side():
    assert read_all(write("a.json", as_json([{"en": "Go."}, *RECORDS])))[0] == [
        ("Go.", ""),
        *YES_NO,
    ]


def test_parquet_with_a_column_for_each_language():
    records = [{"id": 7, "fr": None, "en": "Go."}, *({"id": 8} | record for record in RECORDS)]
    assert read_all(write("a.parquet", as_parquet(records)))[0] == [("Go.", ""), *YES_NO]


def test_parquet_shards_are_split_by_name():
    for name, record in zip(
        ["train-00000-of-00001", "validation-00000-of-00001"], RECORDS, strict=True
    ):
        write(f"d/en-fr/{name}.parquet", as_parquet([{"translation": record}]))
    assert read("d") == YES_NO[:1]


def test_parquet_without_pyarrow_names_the_extra(monkeypatch):
    write("a.parquet", as_parquet(RECORDS))
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(Seq2SeqError, match="pip install pyarrow"):
        read("a.parquet")


POLISH_PO = r"""msgid ""
msgstr ""
"Language: pl_PL\n"
"Content-Type: text/plain; charset=ISO-8859-2\n"
"Plural-Forms: nplurals=3; plural=(n==1 ? 0 : n%10>=2 && n%10<=4 ? 1 : 2);\n"

msgid "%d song"
msgid_plural "%d songs"
msgstr[0] "%d pieśń"
msgstr[1] "%d pieśni"
msgstr[2] "%d pieśni!"

msgctxt "verb"
msgid "Open\n"
"\"it\""
msgstr "Otwórz"

#, fuzzy, c-format
msgid "Close"
msgstr "Otwórz"

msgid "Quit"
msgstr ""

#~ msgid "Old"
#~ msgstr "Stary"
"""
POLISH_PAIRS = [("%d song", "%d pieśń"), ("%d songs", "%d pieśni"), ('Open "it"', "Otwórz")]


def test_po_in_a_legacy_charset_with_every_entry_counted():
    pairs, reading = read_all(write("a.po", POLISH_PO.encode("iso8859-2")), None, None)
    assert pairs == [*POLISH_PAIRS, ("Quit", "")]
    assert reading.passed_over == {
        "fuzzy entries": 1,
        "obsolete entries": 1,
        "further plural forms": 1,
    }
    assert (reading.languages, reading.warnings) == (["en", "pl"], [])


def test_mo_in_a_legacy_charset_and_in_the_other_direction():
    write("a.mo", polib.pofile(POLISH_PO).to_binary())
    assert read("a.mo", "pl", "en") == [pair[::-1] for pair in POLISH_PAIRS]


def test_plural_forms_follow_the_catalogues_rule():
    rule = "nplurals=4; plural=n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : 3;"
    forms = "".join(
        f'msgstr[{n}] "{form}"\n' for n, form in enumerate(["zero", "one", "dual", "many"])
    )
    write(
        "a.po",
        f'msgid ""\nmsgstr "Plural-Forms: {rule}"\n\nmsgid "day"\nmsgid_plural "days"\n{forms}',
    )
    assert read("a.po", "en", "ar") == [("day", "one"), ("days", "many")]


def test_plurals_under_a_rule_that_is_not_valid_are_counted_and_left_out():
    write("a.po", POLISH_PO.replace("n==1 ? 0 :", "n=1 ? 0").encode("iso8859-2"))
    pairs, reading = read_all("a.po", "en", "pl")
    assert pairs == [POLISH_PAIRS[2], ("Quit", "")]
    assert reading.passed_over["plural entries under a Plural-Forms that is not valid"] == 1


def test_the_messages_of_a_catalogue_are_english_unless_the_user_says_otherwise():
    write("fr.po", 'msgid "Ja."\nmsgstr "Oui."\n')
    with pytest.raises(Seq2SeqError, match="its languages are: en, fr"):
        read("fr.po", "de", "fr")
    assert read("fr.po", "de", "fr", columns=["msgid", "msgstr"]) == [("Ja.", "Oui.")]


def test_a_locale_folder_gives_the_wanted_language():
    for code, text in (("de", "Ja."), ("fr", "Oui.")):
        write(f"locale/{code}/LC_MESSAGES/app.po", f'msgid "Yes."\nmsgstr "{text}"\n')
    assert read("locale") == [("Yes.", "Oui.")]


@pytest.mark.parametrize(
    ("segment", "text"),
    [
        ("one<ph>{1}</ph>two", "one two"),
        ('One.<x id="1"/>Two', "One. Two"),
        ('one <x id="1"/> two<x id="2"/>.', "one two."),
        ("<bpt>&lt;b></bpt>H<ept>&lt;/b></ept>ello", "Hello"),
        ("one<ept>&lt;/li></ept><bpt>&lt;li></bpt>two", "one two"),
        ('<g id="1">bold</g> <mrk mtype="term">term</mrk>s', "bold terms"),
        ('你<x id="1"/>好', "你好"),
        ('<mrk mtype="x-sdl-deleted">old</mrk><mrk mtype="x-sdl-added">new</mrk>', "new"),
    ],
)
def test_inline_codes_leave_the_words_as_they_were(segment, text):
    write("a.tmx", memory({"en": segment, "fr": "x"}))
    write("a.xlf", xliff(f"<trans-unit><source>{segment}</source><target>x</target></trans-unit>"))
    assert read_all("a.tmx")[0] == read_all("a.xlf")[0] == [(text, "x")]


def test_xliff_1_gives_segments_and_only_real_translations():
    body = """
    <trans-unit><source>Yes. No.</source>
      <seg-source><g><mrk mtype="seg" mid="1">Yes.</mrk>
        <mrk mtype="seg" mid="2">No.</mrk></g></seg-source>
      <target><g><mrk mtype="seg" mid="2">Non.</mrk>
        <mrk mtype="seg" mid="1">Oui.</mrk></g></target>
    </trans-unit>
    <trans-unit><source>Go.</source><alt-trans><target>Va.</target></alt-trans></trans-unit>
    <trans-unit><source>Stop.</source><target state="new">Stop.</target></trans-unit>
    <group translate="no"><trans-unit><source>id</source><target>id</target></trans-unit></group>
    """
    pairs, reading = read_all(write("a.sdlxliff", xliff(body)))
    assert pairs == [*YES_NO, ("Go.", ""), ("Stop.", "")]
    assert reading.passed_over == {"units marked as not to be translated": 1}


def test_xliff_2_gives_segments_in_either_direction():
    content = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="fr-FR" trgLang="en">
    <file><unit><originalData><data id="d">&lt;b></data></originalData>
      <segment><source><pc id="1">Oui</pc>.</source><target><sc id="1"/>Yes<ec/>.</target></segment>
      <ignorable><source> </source></ignorable>
      <segment state="initial"><source>Non.</source><target>No.</target></segment>
      <segment state="initial"><source>Va.</source><target>Va.</target></segment>
    </unit></file></xliff>"""
    assert read_all(write("a.xlf", content))[0] == [*YES_NO, ("", "Va.")]


FUZZY = "targets marked as fuzzy matches"
TO_ADAPT = "targets marked as needing adaptation"


def unit_1(target="", unit="", details=""):
    segment = '<mrk mtype="seg" mid="1">{}</mrk>'.format
    return xliff(
        f'<trans-unit xmlns:t="tool" {unit}><seg-source>{segment("Go.")}</seg-source>'
        f"<target {target}>{segment('Va.')}</target>"
        f'<t:seg-defs><t:seg id="1" {details}/></t:seg-defs></trans-unit>'
        "<trans-unit><source>Yes.</source><target>Oui.</target></trans-unit>"
    )


def unit_2(attributes):
    return f"""<xliff srcLang="en" trgLang="fr"><file><unit>
    <segment {attributes}><source>Go.</source><target>Va.</target></segment>
    <segment><source>Yes.</source><target>Oui.</target></segment></unit></file></xliff>"""


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (unit_1('state="needs-adaptation"'), TO_ADAPT),
        (unit_1('state="needs-l10n"'), TO_ADAPT),
        (unit_1('state-qualifier="fuzzy-match"'), FUZZY),
        (unit_1('state="needs-review-translation" state-qualifier="fuzzy-match"'), FUZZY),
        (unit_1('state-qualifier="rejected-inaccurate"'), "targets marked as rejected"),
        (unit_1(details='conf="Draft" percent="85"'), FUZZY),
        (unit_1(unit='t:status="PreTranslated" t:percent="85"'), FUZZY),
        (unit_2('state="initial" subState="tool:fuzzy-match"'), FUZZY),
        (unit_2('state="translated" subState="tool:needs-adaptation"'), TO_ADAPT),
        (unit_1('state="needs-review-translation" state-qualifier="exact-match"'), None),
        (unit_1('state="signed-off" state-qualifier="fuzzy-match"'), None),
        (unit_1('state-qualifier="fuzzy-match"', 'approved="yes"'), None),
        (unit_1(details='conf="Translated" percent="85"'), None),
        (unit_1(details='conf="Draft" percent="100"'), None),
        (unit_1(unit='t:status="ManuallyConfirmed" t:percent="85"'), None),
        (unit_2('state="final" subState="tool:fuzzy-match"'), None),
    ],
    ids=count(),
)
def test_an_unfinished_xliff_target_is_counted_and_left_out(content, reason):
    pairs, reading = read_all(write("a.xlf", content))
    assert pairs == ([] if reason else [("Go.", "Va.")]) + YES_NO[:1]
    assert reading.passed_over == ({reason: 1} if reason else {})


def sgml(kind, *documents):
    body = "".join(
        f"<DOC {attributes}>\n{segments(texts)}</DOC>\n" for attributes, texts in documents
    )
    return f'<{kind} setid="t" srclang="any">\n{body}</{kind}>\n'


def test_sgml_files_are_paired_by_their_ids_and_the_first_reference():
    write("d/news-enfr-src.en.sgm", sgml("srcset", ("docid=a", ["Yes."]), ("docid=b", ["No."])))
    references = [
        ("sysid=A docid=b", ["Non."]),
        ("sysid=B docid=a", ["Si."]),
        ("sysid=A docid=a", ["Oui."]),
    ]
    write("d/news-enfr-ref.fr.sgm", sgml("refset", *references))
    pairs, reading = read_all("d")
    assert pairs == read("d/news-enfr") == YES_NO
    assert reading.passed_over == {"segments of other references": 1}


def test_sgml_files_of_different_test_sets_are_refused():
    write("a.sgm", sgml("srcset", ("docid=a", ["Yes."])))
    write("b.sgm", sgml("refset", ("docid=b", ["Non."])))
    with pytest.raises(Seq2SeqError, match=r"a\.sgm, line 3: segment 1 of document a is missing"):
        read(["a.sgm", "b.sgm"])


def test_the_lines_of_an_sgml_file_are_its_segments():
    body = '<seg id="1">R&D &amp; a<b &copy</seg>\n<seg id="2"></seg>\n<seg id="3">one\ntwo</seg>'
    write("a.sgm", f'<refset>\n<doc docid="a">\n<p>\n{body}\n</p>\n</doc>\n</refset>\n')
    assert list(read_lines("a.sgm", None)) == ["R&D & a<b &copy", "", "one two"]


def test_an_iwslt_folder_gives_text_without_the_metadata_of_talks():
    for code, (yes, no) in zip(["en", "fr"], zip(*YES_NO, strict=True), strict=True):
        talk = f"<url>http://example.org/1</url>\n<talkid>1</talkid>\n<title>{yes}</title>\n{no}\n"
        write(f"d/train.tags.en-fr.{code}", talk)
        document = f'<doc docid="1"><title>A & B</title><seg id="1"> {no} </seg></doc>'
        write(
            f"d/IWSLT17.TED.dev2010.en-fr.{code}.xml",
            f'<?xml version="1.0"?>\n<mteval><srcset>{document}</srcset></mteval>',
        )
    pairs, reading = read_all("d")
    assert pairs == YES_NO
    assert reading.passed_over == {"lines of metadata about talks": 4}
    assert read("d/IWSLT17.TED.dev2010.en-fr") == YES_NO[1:]


def test_wmt_xml_gives_the_reference_and_never_a_systems_output():
    content = f"""<dataset><collection>
    <doc><src lang="en">{segments(["Yes.", "No."])}</src>
      <hyp lang="fr" system="x">{segments(["Ouais.", "Nan."])}</hyp>
      <ref lang="fr" translator="A">{segments(["Oui.", "Non."])}</ref>
      <ref lang="fr" translator="B">{segments(["Si.", "Point."])}</ref></doc>
    <doc><src lang="en">{segments(["Go."])}</src><hyp lang="fr">{segments(["Va."])}</hyp></doc>
    </collection></dataset>"""
    pairs, reading = read_all(write("a.xml", content))
    assert pairs == [*YES_NO, ("Go.", "")]
    assert reading.passed_over == {
        "segments of systems' outputs": 3,
        "segments of other references": 2,
    }
    assert list(read_lines("a.xml", None)) == ["Yes.", "No.", "Go."]
    assert list(read_side("a.xml", Decoder(None, print))) == ["Oui.", "Non.", ""]
