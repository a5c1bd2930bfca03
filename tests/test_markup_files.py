"""HTML and Markdown. Their structure is judged by parsers that the translation does not use."""

import lxml.html
import pytest
import yaml
from hypothesis import given
from markdown_it import MarkdownIt
from translators import backwards, each, shout, spoilers

from seq2seq import Seq2SeqError
from seq2seq.documents.html import translate_html
from seq2seq.documents.markdown import translate_markdown


def html(text, translate=shout, target="fr"):
    return translate_html(text, "a.html", "en", target, each(translate))


def markdown(text, translate=shout):
    return translate_markdown(text, "a.md", "en", "fr", each(translate))


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("<P class=x>\n  one\n  two\n</P>", "<P class=x>\n  ONE TWO\n</P>"),
        ("a &amp; b&nbsp;c &lt;div&gt; &eacute;", "A &amp; B&nbsp;C &lt;div&gt; É"),
        (
            "<img src=a alt=b title='c'><input value=d>",
            "<img src=a alt=\"B\" title='C'><input value=d>",
        ),
        ('<a href="x title=y" title="z">', '<a href="x title=y" title="Z">'),
        ('<input type="submit" value="a">', '<input type="submit" value="A">'),
        ('<meta name="description" content="a">', '<meta name="description" content="A">'),
        ('<meta name="viewport" content="a">', None),
        ("<script>if (a<b) c</script><style>p{}</style><!-- a -->", None),
        ("<pre>a <b title=c>b</b></pre><textarea>a <p></textarea><svg><text>a</text></svg>", None),
        ('<p translate="no" title="a">b <i>c</i><img alt="d"></p>', None),
        ("<p translate=no>a<p>b", "<p translate=no>a<p>B"),
        ("<li translate=no>a<ul><li>b</ul><li>c", "<li translate=no>a<ul><li>b</ul><li>C"),
        ("<tr><td class=notranslate>a<td>b", "<tr><td class=notranslate>a<td>B"),
        ("<p translate=no>a <b translate>b</b> c", "<p translate=no>a <b translate>B</b> c"),
        ('<html lang="en-GB">a <i lang="la">b</i>', '<html lang="fr">A <i lang="la">b</i>'),
        ("<p>{% if a > b %}c {{ d }} e", "<p>{% if a > b %}C {{ d }} E"),
        ("<![x]>a <!-- b", "<![x]>A <!-- b"),
        pytest.param("a &#" + "9" * 5000, "A &#" + "9" * 5000, id="an endless number"),
        ("a <!-- b", "A <!-- b"),
        ("a < b &c", "A &lt; B &amp;C"),
    ],
)
@pytest.mark.quick
def test_only_the_text_of_a_page_changes(page, expected):
    assert html(page) == (expected or page)


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("<p>a <b>b</b> c<br>d e", "<p>c <b>b</b> a<br>e d"),
        ("<b>a b</b>", "<b>b a</b>"),
        ("a <code>b <i>c</i></code> d", "d <code>b <i>c</i></code> a"),
        ("a <span translate=no>b c</span>", "<span translate=no>b c</span> a"),
        ("a <a href=u><img alt='b c'></a>", "<a href=u><img alt='c b'></a> a"),
        ("<a>a b</a> | <a>c d</a>", "<a>b a</a> | <a>d c</a>"),
        ("a <ruby>b<rt>c</rt></ruby>", "<ruby>b<rt>c</rt></ruby> a"),
        ("a {1} <b>b</b>", "<b>b</b> {1} a"),
        # These words come back with their tags crossed, so they are translated in parts.
        ("a b <i>c d</i> e", "b a <i>d c</i> e"),
    ],
)
def test_markup_moves_with_its_words(page, expected):
    assert html(page, backwards) == expected


def test_a_page_gets_the_direction_of_its_new_language():
    assert html("<html lang=en>a", target="ar") == '<html dir="rtl" lang=ar>A'


def test_a_page_in_another_language_is_refused():
    with pytest.raises(Seq2SeqError, match='html has <html lang="de">'):
        html('<html lang="de">a')


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# a #\n\nb\nc\n===\n", "# A #\n\nB C\n===\n"),
        ("> - a\n>   b  \n>   c\n\n1) d\n\te", "> - A B  \n>   C\n\n1) D E"),
        ("```sh\na\n```\n\n    b\n\n[c]: d 'e'\n\n$$\nf\n$$\n", None),
        ("a `b\nc` <http://d.e> $f$ \\(g\\)", "A `b\nc` <http://d.e> $f$ \\(g\\)"),
        ('[a](b "c") ![d *e*](f)', '[A](b "C") ![D *E*](f)'),
        (
            "[a][b], [b], ![b] and [1]\n\n[b]: u\n[1]: v",
            "[A][b], [B][b], ![B][b] AND [1]\n\n[b]: u\n[1]: v",
        ),
        ("| a | a \\| `b\\|c` |\n|:-|-:|\n||a|", "| A | A \\| `b\\|c` |\n|:-|-:|\n||A|"),
        ("a[^x] b\n\n[^x]: c d\n[^y]: e f", "A[^x] B\n\n[^x]: C D\n[^y]: E F"),
        (
            "> [!note]\n> a\n\n- [x] b\n\n::: tip\nc\n:::",
            "> [!note]\n> A\n\n- [x] B\n\n::: tip\nC\n:::",
        ),
        ("# a {#b}\n\n{% c %} d", "# A {#b}\n\n{% c %} D"),
        (
            "<div translate=no>\n\na\n\n</div>\n\nb <kbd>c</kbd>",
            "<div translate=no>\n\na\n\n</div>\n\nB <kbd>c</kbd>",
        ),
        ("- <p>\n  a\n  b\n  </p>", "- <p>\n  A B\n  </p>"),
        ("1\\. a \\*b\\*\n\nc &copy;", "1\\. A \\*B\\*\n\nC &copy;"),
        ("[a](#the-b)\n\n# The b\n\n# c", '[A](#the-b)\n\n# <a id="the-b"></a>THE B\n\n# C'),
        (
            "---\ntitle: a # b\nlayout: c\nlang: en\n---\nd",
            "---\ntitle: A # b\nlayout: c\nlang: fr\n---\nD",
        ),
        ("+++\nlayout = 'a'\n+++\nb", "+++\nlayout = 'a'\n+++\nB"),
        ("---\n\na\n\n---\n", "---\n\nA\n\n---\n"),
        ("猫\n狗a", "猫狗A"),
    ],
)
@pytest.mark.quick
def test_only_the_text_of_markdown_changes(text, expected):
    assert markdown(text) == (expected or text)


def test_emphasis_that_markdown_cannot_spell_becomes_a_tag():
    assert markdown("a _b_ c", lambda _: "甲<g1>乙</g1>丙") == "甲<em>乙</em>丙"


PAGE = """<div><h1 title="A title">The <i>old</i> house</h1>
<p>Open <a href="a?b&amp;c" title='The door'>the <b>red</b> door</a> with <code>a &lt; b</code>.
<img src="a.png" alt="A dog"> Go on<!-- now --> home.</p><ul><li>One<li>Another</ul></div>"""
GUIDE = """# The *old* house

> Open [the **red** door](a "The door") with `a < b`, ![a dog](b) and
> [a key], or ~~not~~ at _all_.\\
> Go on home.

- One thing
  and more

| The day | The `work` here |
|---|---|
|On Monday|Close the window|

[a key]: c
"""


def structure(page):
    """Each element, with the block that it is in, its addresses, and the text of its code."""
    blocks = ("div", "h1", "p", "li", "td", "th", "tr")
    return sorted(
        (
            str([own.tag for own in element.iterancestors(*blocks)]),
            str(element.tag),
            str([sorted(element.attrib), element.get("href"), element.get("src")]),
            element.text if element.tag == "code" else "",
        )
        for element in lxml.html.fromstring(page).iter()
    )


@given(spoilers)
def test_a_page_keeps_its_structure_whatever_the_translator_writes(spoil):
    assert structure(html(PAGE, spoil)) == structure(PAGE)


@given(spoilers)
def test_markdown_keeps_its_structure_whatever_the_translator_writes(spoil):
    render = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render
    assert structure(render(markdown(GUIDE, spoil))) == structure(render(GUIDE))


@given(spoilers)
def test_front_matter_stays_yaml_whatever_the_translator_writes(spoil):
    found = markdown("---\ntitle: The house\nsummary: >\n  It is\n  old.\nn: 1\n---\n", spoil)
    settings = next(yaml.safe_load_all(found))
    assert [(key, type(own)) for key, own in settings.items()] == [
        ("title", str),
        ("summary", str),
        ("n", int),
    ]
