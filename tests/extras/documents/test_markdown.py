"""Translating Markdown, its common extensions and its front matter."""

import re

import pytest
from markdown_it import MarkdownIt
from translators import backwards, each, shout

from seq2seq.extras.documents.markdown import translate_markdown


def markdown(text, translate=shout):
    return translate_markdown(text, "a.md", "en", "fr", each(translate))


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


@pytest.mark.parametrize(("start", "end"), [("<!--", "-->"), ("`", "`")])
def test_a_translated_description_cannot_swallow_the_end_of_its_image(start, end):
    translations = {"a": f"{start}A", "{1} c": f"{{1}} C{end}"}
    found = markdown("![a](b) c", translations.__getitem__)
    assert '<img src="b"' in MarkdownIt("commonmark").render(found)


def test_a_warning_counts_the_lines_of_hidden_code(caplog):
    markdown("{% a\n\nb %}\n\nc", lambda _: "")
    assert "line 5 " in caplog.text


@pytest.mark.parametrize("value", ["[" * 1500 + "]" * 1500, "\n " + "- " * 1500], ids=len)
def test_deeply_nested_front_matter_is_translated(value):
    text = "---\na: {}\ntitle: {}\n---\n"
    assert markdown(text.format(value, "b")) == text.format(value, "B")


def test_emphasis_that_markdown_cannot_spell_becomes_a_tag():
    assert markdown("a _b_ c", lambda _: "甲<g1>乙</g1>丙") == "甲<em>乙</em>丙"
