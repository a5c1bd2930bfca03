"""What holds for any text, and for a model that writes nonsense as much as for a good one."""

import re
from collections import Counter
from xml.etree import ElementTree

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import ROOT, SAMPLE

from seq2seq import Translator
from seq2seq.extras.typed_text.placeholders import PLACEHOLDERS

SENTENCES = st.sampled_from([source for source, _ in SAMPLE[:50] if not re.search(r"\d", source)])
WORDS = st.sampled_from("Paul bought a red car yesterday and the children sing Priya".split())  # noqa: SIM905
MARKERS = st.sampled_from(["", "  ", "- ", "* ", "12. ", "  3) ", "> ", "## ", "• "])
BREAKS = st.sampled_from(["\n", "\n\n", "\r\n", "\t", " \n \n", "\n---\n", "\t42\t"])
NUMBERS = st.from_regex(r"[-+]?[1-9][0-9]{0,5}([.,][0-9]{1,2})?( (mg|km)|%| €)?", fullmatch=True)
TAGS = st.sampled_from(["b", "i", "u", "span", "g1"])
MARKED_UP = st.recursive(
    WORDS | SENTENCES | st.just("<img/>"),
    lambda inner: (
        st.lists(inner, min_size=1, max_size=4).map(" ".join)
        | st.builds("<{0}>{1}</{0}>".format, TAGS, inner)
    ),
    max_leaves=8,
)
FRAGMENTS = st.sampled_from(
    [
        *"*_\"'()[]<>«».?!:\n\t &-é我🦊\ud800\0\u200b",
        *["**", "</b>", "<b>", "](x)", "12", "Paul is sad", "PAUL", "&amp;"],
        *[PLACEHOLDERS[0], "\ufffc"],
    ]
)


@pytest.fixture(scope="module", params=["trained", "weak", "classic", "word", "char"])
def any_translator(request):
    if request.param in ("trained", "weak"):
        return request.getfixturevalue(
            "translator" if request.param == "trained" else "weak_translator"
        )
    return Translator.load(ROOT / f"tests/released/format-1-{request.param}/run")


def translate(translator, text):
    return translator.translate([text], beam_size=2)[0]


@settings(max_examples=15)
@given(
    st.lists(st.tuples(MARKERS, st.lists(SENTENCES, min_size=1, max_size=2), BREAKS), max_size=3)
)
def test_layout_is_kept_and_each_sentence_translated_once(any_translator, lines):
    def laid_out(change):
        return "".join(marker + " ".join(map(change, line)) + end for marker, line, end in lines)

    expected = laid_out(lambda sentence: translate(any_translator, sentence))
    assert translate(any_translator, laid_out(str)) == expected


@settings(max_examples=25)
@given(st.lists(st.tuples(WORDS, NUMBERS), min_size=1, max_size=7))
@example(parts=[("yesterday", "-1"), ("Paul", "1")])
def test_every_value_comes_out_whole_and_any_other_is_a_doubt(any_translator, parts):
    text = " ".join(f"{word} {value}" for word, value in parts) + "."
    ((best,),) = any_translator.n_best([text], 1, beam_size=2)
    value = r"(?:(?<![^ ])[-+])?\d+(?:[.,]\d+)*(?: (?:mg|km)|%| €)?"
    found, wanted = Counter(re.findall(value, best.text)), Counter(value for _, value in parts)
    assert found == wanted or (found > wanted and "invented" in best.doubts), best.text


def tree(element):
    return element.tag, sorted(map(tree, element))


@settings(max_examples=25)
@given(MARKED_UP)
def test_tags_keep_their_nesting_and_do_not_change_the_text(any_translator, text):
    output = translate(any_translator, text)
    before, after = (
        ElementTree.fromstring(f"<p>{markup.replace('<unk>', '')}</p>") for markup in (text, output)
    )
    assert tree(after) == tree(before)
    plain = translate(any_translator, " ".join("".join(before.itertext()).split()))
    assert "".join("".join(after.itertext()).split()) == "".join(plain.replace("<unk>", "").split())


@settings(max_examples=120)
@given(st.lists(FRAGMENTS | st.text(max_size=4), max_size=10).map("".join))
def test_any_text_keeps_its_lines_and_gains_no_reserved_character(translator, text):
    ((best, *_),) = translator.n_best([text], 2, alignments=True, beam_size=2)
    assert re.findall("[\t\n]", best.text) == re.findall("[\t\n]", text)
    reserved = f"[\ufffc{''.join(PLACEHOLDERS)}]"
    assert sorted(re.findall(reserved, best.text)) == sorted(re.findall(reserved, text))
    assert best.text == translate(translator, text)
    assert all(sum(row) == pytest.approx(1, abs=1e-3) for row in best.alignment.weights)
