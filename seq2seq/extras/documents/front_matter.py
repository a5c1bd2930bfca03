"""The front matter of a Markdown file. Only the fields that readers see are translated."""

import json
from typing import Any

import regex
import yaml
from yaml.resolver import Resolver

from seq2seq.extras.documents.passages import Translate, translate_blocks
from seq2seq.extras.documents.pieces import raw_text, split_pieces
from seq2seq.extras.documents.templates import CODE, MARKER, HiddenCode, marker_piece
from seq2seq.text import languages

_FRONT_MATTER = regex.compile(
    r"""(?: ---[ ]*\n (?P<yaml> .*?\n ) (?: --- | \.\.\. ) | \+\+\+\n .*?\n \+\+\+ )
    [ ]* (?: \n | \Z )""",
    regex.VERBOSE | regex.DOTALL,
)
_TRANSLATED_KEYS = ("title", "subtitle", "description", "summary")
_CODE = regex.compile(CODE, regex.VERBOSE | regex.DOTALL)
_KEY = regex.compile(r"(?:#.*\n)*[\w\"'.-]+ ?:(?:\s|\Z)")


def split_front_matter(text: str) -> tuple[str, str]:
    """Return the front matter of `text`, if it has any, and the rest."""
    match = _FRONT_MATTER.match(text)
    if match is None or (match["yaml"] and not _KEY.match(match["yaml"].lstrip("\n"))):
        return "", text  # A leading `---` may be only a horizontal rule.
    return match[0], text[match.end() :]


def translate_front_matter(text: str, source: str, target: str, translate: Translate) -> str:
    """Translate the title, description and similar fields of `text`, and update `lang`."""
    fields = _string_fields(text)
    scalars = [value for key, value in fields.items() if key in _TRANSLATED_KEYS]
    texts = [HiddenCode(scalar.value, _CODE) for scalar in scalars]
    blocks = [
        split_pieces(hidden.text, MARKER, lambda match: marker_piece(match[0])) for hidden in texts
    ]
    results = zip(scalars, texts, translate_blocks(blocks, translate), strict=True)
    changes = {
        scalar: hidden.restore(raw_text(result.pieces)) for scalar, hidden, result in results
    }
    language = fields.get("lang")
    is_source = language and languages.matches(language.value, source)
    if language and is_source and not languages.same(source, target):
        changes[language] = target
    for node in sorted(changes, key=lambda node: -node.start_mark.index):
        if changes[node] != node.value:
            start = node.start_mark.index
            end = start + len(text[start : node.end_mark.index].rstrip())
            text = text[:start] + _scalar(changes[node], is_quoted=bool(node.style)) + text[end:]
    return text


def _scalar(text: str, *, is_quoted: bool) -> str:
    needs_no_quotes = yaml.safe_dump(text, allow_unicode=True, width=10**6) == f"{text}\n...\n"
    return text if needs_no_quotes and not is_quoted else json.dumps(text, ensure_ascii=False)


def _string_fields(text: str) -> dict[str, Any]:
    """Return the YAML event of each top-level string, by key. Text that is not YAML has none."""
    fields = {}
    top_level: list[Any] = []  # alternating keys and values
    depth = 0
    try:
        # Unlike PyYAML's loaders, its stream of events needs no recursion for nested values.
        for event in yaml.parse(text if text.startswith("---") else "", yaml.SafeLoader):
            if isinstance(event, yaml.DocumentEndEvent):
                break
            if depth == 1 and isinstance(event, yaml.NodeEvent):
                top_level.append(event)
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
    except yaml.YAMLError:
        return {}
    for key, value in zip(top_level[::2], top_level[1::2], strict=False):
        if isinstance(key, yaml.ScalarEvent) and isinstance(value, yaml.ScalarEvent):
            tag = Resolver().resolve(yaml.ScalarNode, value.value, value.implicit)
            if tag.endswith(":str") and not (value.anchor or value.tag):
                fields[key.value] = value
    return fields
