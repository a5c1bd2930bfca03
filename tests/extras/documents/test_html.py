"""Translating HTML: text, attributes, forms and the language of the page."""

import lxml.html
import pytest
from translators import backwards, each, shout

from seq2seq import Seq2SeqError
from seq2seq.extras.documents.html import translate_html


def html(text, translate=shout, target="fr"):
    return translate_html(text, "a.html", "en", target, each(translate))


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
        pytest.param("a &#" + "9" * 5000, "A &#" + "9" * 5000, id="a very long number"),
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


FORM = """<form><select name=a multiple><option selected title=b> red\n &amp; "dark" </option>
<optgroup label=c><option selected>green<option selected value=d>blue</optgroup>
<option selected>{{ e }} f</option><option selected>g<!-- h -->i</option></select>
<input type=submit name=j value=delete><input type=checkbox name=k value=yes checked>
<input name=l value=tom placeholder=m><input type=hidden name=n value=o>
<textarea name=p>q</textarea>
<button name=r value=save>save</button><input type=reset name=s value=clear></form>"""


def test_a_form_submits_the_same_values():
    def submitted(page):
        values = "//input[@type!='reset' or not(@type)]/@value|//button/@value|//textarea/text()"
        form = lxml.html.fromstring(page)
        options = [
            option.get("value", " ".join(option.text_content().split()))
            for option in form.iter("option")
        ]
        return options + form.xpath(values)

    found = html(FORM)
    assert submitted(found) == submitted(FORM)
    for label in (' RED &amp; "DARK" <', ">GREEN<", ">BLUE<", ">SAVE<", '"CLEAR"', 'title="B"'):
        assert label in found
    assert html(FORM, str) == FORM


def test_a_page_gets_the_direction_of_its_new_language():
    assert html("<html lang=en>a", target="ar") == '<html dir="rtl" lang=ar>A'


def test_a_page_in_another_language_is_refused():
    with pytest.raises(Seq2SeqError, match='html has <html lang="de">'):
        html('<html lang="de">a')
