"""The code of templates is kept, in both HTML and Markdown."""

import pytest
from translators import backwards, each, shout

from seq2seq.extras.documents.html import translate_html
from seq2seq.extras.documents.markdown import translate_markdown


def html(text, translate=shout, target="fr"):
    return translate_html(text, "a.html", "en", target, each(translate))


def markdown(text, translate=shout):
    return translate_markdown(text, "a.md", "en", "fr", each(translate))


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
