"""HTML and Markdown keep their structure, as independent parsers see it."""

import lxml.html
import yaml
from hypothesis import given
from markdown_it import MarkdownIt
from translators import corrupting_translators, each, shout

from seq2seq.extras.documents.html import translate_html
from seq2seq.extras.documents.markdown import translate_markdown


def html(text, translate=shout, target="fr"):
    return translate_html(text, "a.html", "en", target, each(translate))


def markdown(text, translate=shout):
    return translate_markdown(text, "a.md", "en", "fr", each(translate))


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
            str([ancestor.tag for ancestor in element.iterancestors(*blocks)]),
            str(element.tag),
            str([sorted(element.attrib), element.get("href"), element.get("src")]),
            element.text if element.tag == "code" else "",
        )
        for element in lxml.html.fromstring(page).iter()
    )


@given(corrupting_translators)
def test_a_page_keeps_its_structure_whatever_the_translator_writes(corrupt):
    assert structure(html(PAGE, corrupt)) == structure(PAGE)


@given(corrupting_translators)
def test_markdown_keeps_its_structure_whatever_the_translator_writes(corrupt):
    render = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render
    assert structure(render(markdown(GUIDE, corrupt))) == structure(render(GUIDE))


@given(corrupting_translators)
def test_front_matter_stays_yaml_whatever_the_translator_writes(corrupt):
    found = markdown("---\ntitle: The house\nsummary: >\n  It is\n  old.\nn: 1\n---\n", corrupt)
    settings = next(yaml.safe_load_all(found))
    assert [(key, type(value)) for key, value in settings.items()] == [
        ("title", str),
        ("summary", str),
        ("n", int),
    ]
