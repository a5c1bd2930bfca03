"""SRT and WebVTT subtitles: joining cues into sentences, and distributing their translations."""

import re

import pytest
from hypothesis import given
from translators import backwards, corrupting_translators, each, shout

from seq2seq.extras.documents.subtitles import translate_subtitles


def subtitles(*cues, header=""):
    """Each cue lasts a second. A number among them is a pause of that many seconds."""
    blocks = []
    second = 0
    for cue in cues:
        if isinstance(cue, str):
            blocks.append(f"{len(blocks) + 1}\n00:{second:02}.000 --> 00:{second:02}.900\n{cue}\n")
        second += 1 if isinstance(cue, str) else cue
    return header + "\n".join(blocks)


def seen_in(text):
    seen = []
    translate_subtitles(text, "a", lambda texts: seen.extend(texts) or texts)
    return seen


@pytest.mark.parametrize(
    ("cues", "sentences"),
    [
        (["<i>I do not want</i>", "<i>to go.</i>"], ["I do not want to go."]),
        (["WE DO NOT WANT", "TO GO."], ["WE DO NOT WANT TO GO."]),
        (["I gave it to", "Mary today."], ["I gave it to Mary today."]),
        (["我不想", "去学校。", "你呢？"], ["我不想去学校。", "你呢？"]),
        (["मैं स्कूल", "नहीं जाऊँगा।", "और तुम?"], ["मैं स्कूल नहीं जाऊँगा।", "और तुम?"]),
        (["I <b>do not\nwant</b>", "it."], ["I <g1>do not want</g1> it."]),
        (["I saw Mr.\nBrown."], ["I saw Mr. Brown."]),
        (["I want to...", "...but why?"], ["I want to...", "but why?"]),
        (["we go home", 30, "my mother is here"], ["we go home", "my mother is here"]),
        (['He said "go."', "and left."], ['He said "go."', "and left."]),
        (["CHAPTER ONE", "Where is he?"], ["CHAPTER ONE", "Where is he?"]),
        (["We sing all day", "We dance all night"], ["We sing all day", "We dance all night"]),
        (["No more", "Go and go."], ["No more", "Go and go."]),
        (["I was born in\n1984", "Go now."], ["I was born in 1984", "Go now."]),
        (["(door closes)", "and then."], ["(door closes)", "and then."]),
        (["♪ we sing ♪", "♪ we dance ♪"], ["we sing", "we dance"]),
        (["-I want\n-He is here."], ["I want", "He is here."]),
        (["- Where? - Here.", ">> Who >> Me."], ["Where?", "Here.", "Who", "Me."]),
        (["TOM: Where\nMARY: Here."], ["Where", "Here."]),
        (["-5 is cold - very."], ["-5 is cold - very."]),
    ],
)
@pytest.mark.quick
def test_the_translator_is_given_whole_sentences(cues, sentences):
    assert seen_in(subtitles(*cues)) == sentences


@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        (["<i>aa bb</i>", "<i>cc dd.</i>"], ["<i>dd. cc</i>", "<i>bb aa</i>"]),
        (["<i>aa bb\ncc dd</i>"], ["<i>dd cc\nbb aa</i>"]),
        (["<i>- aa bb</i>\n-cc dd"], ["<i>- bb aa</i>\n-dd cc"]),
        (["{\\an8}- aa bb? - cc dd"], ["{\\an8}- bb? aa - dd cc"]),
        (["aa bb,", "cc dd ee ff, gg."], ["gg. ff,", "ee dd cc bb, aa"]),
        (["aa bb.\n\ncc dd."], ["bb. aa\n\ndd. cc"]),
        (["aa --> bb.", "10:30 --> cc"], ["bb. --> aa", "cc --> 10:30"]),
    ],
)
def test_a_translation_is_distributed_between_the_prefixes_and_tags_of_its_cues(cues, expected):
    assert translate_subtitles(subtitles(*cues), "a.srt", each(backwards)) == subtitles(*expected)


@pytest.mark.parametrize(
    ("cue", "expected"),
    [
        ("<v Tom>a &amp; b &lt;i&gt; c &lt;3", "<v Tom>&lt;3 c &lt;i&gt; b &amp; a"),
        ("<ruby>cat<rt>neko</rt></ruby> here", "here <ruby>cat<rt>neko</rt></ruby>"),
        ("a <00:00.100>b <00:00.200>c", "<00:00.100>c <00:00.200>b a"),
        ("&gt;&gt; a b", "&gt;&gt; b a"),
        (" \na b", " \nb a"),
    ],
)
def test_the_markup_of_webvtt(cue, expected):
    header = "WEBVTT a b\n\nNOTE a b\n00:01.000 c\n\n"
    found = translate_subtitles(subtitles(cue, header=header), "a.vtt", each(backwards))
    assert found == subtitles(expected, header=header)


@pytest.mark.parametrize(
    ("translation", "expected"),
    [("Merci", ["Merci"] * 3), ("Merci bien !", ["Merci", "Merci", "bien !"]), ("谢了", "谢谢了")],
)
def test_a_translation_with_fewer_words_than_cues_stays_on_the_screen(translation, expected):
    translate = each({"Thank you so very much.": translation}.__getitem__)
    found = translate_subtitles(subtitles("Thank you", "so\nvery", "much."), "a", translate)
    assert found == subtitles(*expected)


def test_deeply_nested_tags_are_kept():
    text = subtitles("<a>1 " * 1100 + "word" + " 1</a>" * 1100, header="WEBVTT\n\n")
    assert translate_subtitles(text, "a.vtt", each(shout)) == text.replace("word", "WORD")


def test_a_very_long_sentence_is_cut_at_its_commas():
    cues = ["word " * 7 + "end" + "," * (number == 3) for number in range(9)]
    assert [text.count("end") for text in seen_in(subtitles(*cues))] == [4, 5]


def test_a_line_that_is_not_translated_is_named(caplog):
    text = "WEBVTT\n\n00:01.000 -> 00:02.000\none\n\ntwo\n\n00:09.000 --> 00:10.000\nthree\n"
    found = translate_subtitles(
        text, "a.vtt", each(lambda text: "" if "th" in text else shout(text))
    )
    assert found == text.replace("one", "ONE")
    assert re.findall(r"a.vtt, line (\d+)", caplog.text) == ["3", "6", "9"]


@given(corrupting_translators)
def test_webvtt_keeps_its_cues_and_tags_whatever_the_translator_writes(corrupt):
    cues = [
        "I <b>do not</b> want\nto <i>go",
        "to <c.red>the big</c> school.",
        "- No?\n- Yes &amp; no.",
    ]
    text = subtitles(*cues, header="WEBVTT\n\n")
    found = translate_subtitles(text, "a.vtt", each(corrupt))
    blocks = [block.splitlines() for block in found.split("\n\n")]
    assert [block[:2] for block in blocks] == [cue.splitlines()[:2] for cue in text.split("\n\n")]
    assert all(len(block) > 2 for block in blocks[1:]) and found.count("-->") == 3
    assert sorted(re.findall("<[^>]*>?", found)) == sorted(re.findall("<[^>]*>", text))
    assert all(block.count("<b>") == block.count("</b>") for block in found.split("\n\n"))
