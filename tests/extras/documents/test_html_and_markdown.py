"""HTML and Markdown. Their structure is judged by parsers that the translation does not use."""

import re

import lxml.html
import pytest
import yaml
from hypothesis import given
from markdown_it import MarkdownIt
from translators import backwards, each, shout, spoilers

from seq2seq import Seq2SeqError
from seq2seq.extras.documents.html import translate_html
from seq2seq.extras.documents.markdown import translate_markdown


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


CODE = [
    "{{ f({'a': {'b': 1}}) }}",
    '{{ say("a }} b", title="c") }}',
    "{{ a | b }}",
    "{{{ a }}}",
    "{{! it's a note }}",
    "{{!-- a }} b --}}",
    "{% if a<b and c > d %}",
    '{% set a = "<b>%}</b>" %}',
    "{%- set a = [\n\n  b,\n] -%}",
    "{# a <b> note #}",
    "{!! $a->b !!}",
    "{% comment %}a\n\nb{% endcomment %}",
    "<%= a.b > c %>",
    "<%-- a %> b --%>",
    "[% if a > b %]",
    '<?php echo "a ?> b", $c->d; // it\'s\n?>',
    "<?= $a->b ?>",
]
CODE_IN_HTML = [
    "${a > b ? c : d}",
    "#{a.b}",
    "{if $a > b}",
    "{$a|b:'c'}",
    "{* a > b *}",
    "<#if (a > b)>",
    "[[a.b]]",
    "@if (a > b(c)) {",
    "} @else {",
]


@pytest.mark.parametrize("code", CODE + CODE_IN_HTML)
def test_the_code_of_a_template_is_kept_in_text_and_in_tags(code):
    page = '<p>x @ y<li @ class="z" title="x @ y">x</li><a href="@">y</a>'
    expected = '<p>X @ Y<li @ class="z" title="X @ Y">X</li><a href="@">Y</a>'
    assert html(page.replace("@", code)) == expected.replace("@", code)


@pytest.mark.parametrize("code", CODE)
def test_the_code_of_a_template_is_kept_in_markdown(code):
    text = "x @ y\n\n@\n\n> [x](@/z)\n\n| x @ | y |\n|-|-|\n"
    expected = "X @ Y\n\n@\n\n> [X](@/z)\n\n| X @ | Y |\n|-|-|\n"
    assert markdown(text.replace("@", code)) == expected.replace("@", code)


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        (
            '<b{% if a %} id="b"{% endif %}{{ c }}title="d">',
            '<b{% if a %} id="b"{% endif %}{{ c }}title="D">',
        ),
        ('<{{ a }} class="b">c</{{ a }}>', '<{{ a }} class="b">C</{{ a }}>'),
        ('<html lang="{{ a }}">b', '<html lang="{{ a }}">B'),
        ("a <?php b($c->d);", "A <?php b($c->d);"),
        ("<html {% if a > b %}>é", '<html {% if a > b %}><meta charset="utf-8" />É'),
        ("<code>{{</code> a <code>}}</code>", "<code>{{</code> A <code>}}</code>"),
        ("<script>'{%'</script>a<script>%}</script>", "<script>'{%'</script>A<script>%}</script>"),
        ("a {{ b <p>c [%] d [in %]", "A {{ B <p>C [%] D [IN %]"),
        ("{{ a }} b \ufdd00\ufdd2", "{{ a }} B \ufdd00\ufdd2"),
    ],
)
def test_only_what_lies_between_delimiters_is_taken_for_code(page, expected):
    assert html(page) == expected


@pytest.mark.parametrize(
    "value", ["{{ v }}", "{{- .V -}}", "<%= v %>", "<?php echo $v; ?>", "{$v}"]
)
def test_a_value_moves_with_its_sentence(value):
    assert html(f"a b {value}", backwards) == f"{value} b a"


@pytest.mark.parametrize(
    "statement",
    [
        *("{% if v %}", "{{#if v}}", "{{/if}}", "{{else}}", "{{- end }}", "{{ $v := 1 }}", "{/if}"),
        *("<% end %>", "<%= link do %>", "<?php } ?>", "<?php echo $v; endif; ?>"),
    ],
)
def test_no_word_crosses_a_statement(statement):
    assert html(f"a b {statement} c d", backwards) == f"b a {statement} d c"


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


@pytest.mark.parametrize(
    "text",
    [
        "«a» <code> «b»\n\n«c» <code>d</code> «e» `</code>`",
        "«a» <kbd> «b» `</kbd>`\n\n# «c»",
        "<script> «a»\n\n«b» <pre> «c»\n\n<svg>\n\n«d»",
        "«a» <code class=b> c\n\n«d» <span translate=no> e\n\n«f»",
        "«a» <kbd><kbd>b</kbd> c</kbd> «d»\n\n<pre>\ne\n\nf\n</pre>",
        "«a»\n{% highlight c %}\nb\n\n  c\n{% endhighlight %}\n«d»",
        "{{< highlight go >}}\na\n\nb\n{{< /highlight >}}\n\n{{< note >}}\n«c»\n{{< /note >}}",
        "«a» `{%` «b»\n\n- ```\n  {{\n  ```\n\n«c» }} «d» `%}` {{ e }}",
        "«a»\n$$\nb\n\n- c\n$$\n«d»\n\n> $$\n> e\n>\n> f\n> $$",
        "\\[\na\n\nb\n\\]\n\n\\begin{align}\nc\n\nd\n\\end{align}",
        "$$ «a»\n\n«b» $$c$$ «d»",
        "«it is $5 today and 6$ later», $2 a$",
        '!!! note "«a»"\n    «b»\n\n    «c»\n\n        d\n\n    ```\n    e\n    ```',
        "!!! note\n    «a»\n\n«b»\n\n    c",
        '???+ tip\n\n    - «a»\n\n    === "b"\n\n        «c»\n\n        !!! note\n            «d»',
        "- «a»\n\n  !!! note\n\n      «b»\n\n- «c»",
        "[^a]: «b»\n[^c]: «d»\n\n    «e»\n\n        f\n\n«g»",
        "«a»\n:   «b»\n\n    «c»",
        ":::tip «a»\n«b»\n:::\n\n::: c.d\n\n/// note\n«e»\n///",
        "import a, {b} from 'c';\n\nexport const d = {\n  e: 'f',\n};\n\n«import the 'file'»",
        '[TOC]\n\n*[a]: «b»\n\n--8<-- "c.md"\n\n(d-e)=\n# «f»',
        "«a» ++ctrl+c++ «b» :red-car: «c» [@d, p. 1] «e» {ref}`f` «g» ![[h]] «i» ^j",
        "![«a»](b){width=c} «d» [«e»](f){ target=g }",
        "---\ntitle: «a» {{ b }}\n---\n",
    ],
)
def test_extensions_keep_their_code_and_have_their_text_translated(text):
    """The text is what stands between guillemets."""
    expected = re.sub("«(.*?)»", lambda found: found[1].upper(), text)
    assert markdown(re.sub("[«»]", "", text)) == expected


def test_a_bare_tag_and_attributes_move_with_their_words():
    assert markdown("a <name> b [c](d){.e}", backwards) == "[c](d){.e} b <name> a"


def test_a_warning_counts_the_lines_of_hidden_code(caplog):
    markdown("{% a\n\nb %}\n\nc", lambda _: "")
    assert "line 5 " in caplog.text


@pytest.mark.parametrize("value", ["[" * 1500 + "]" * 1500, "\n " + "- " * 1500], ids=len)
def test_deeply_nested_front_matter_is_translated(value):
    text = "---\na: {}\ntitle: {}\n---\n"
    assert markdown(text.format(value, "b")) == text.format(value, "B")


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
