"""The settings at the top of a Markdown file. Only those that a reader is shown are translated."""

import json
from typing import Any

import regex
import yaml
from yaml.resolver import Resolver

from seq2seq.extras.documents.passages import Translate, translate_blocks
from seq2seq.extras.documents.pieces import cut, written
from seq2seq.extras.documents.templates import CODE, MARKER, HiddenCode, marker_piece
from seq2seq.text import languages

_FRONT_MATTER = regex.compile(
    r"""(?: ---[ ]*\n (?P<yaml> .*?\n ) (?: --- | \.\.\. ) | \+\+\+\n .*?\n \+\+\+ )
    [ ]* (?: \n | \Z )""",
    regex.VERBOSE | regex.DOTALL,
)
_SHOWN = ("title", "subtitle", "description", "summary")
_CODE = regex.compile(CODE, regex.VERBOSE | regex.DOTALL)
_KEY = regex.compile(r"(?:#.*\n)*[\w\"'.-]+ ?:(?:\s|\Z)")


def split_front_matter(text: str) -> tuple[str, str]:
    """Return the front matter of `text`, if it has any, and the rest."""
    found = _FRONT_MATTER.match(text)
    if found is None or (found["yaml"] and not _KEY.match(found["yaml"].lstrip("\n"))):
        return "", text  # it may only start with a rule
    return found[0], text[found.end() :]


def translate_front_matter(text: str, source: str, target: str, translate: Translate) -> str:
    """Return the front matter `text` with its title and the like in `target`, and `lang` set."""
    settings = _settings(text)
    shown = [value for key, value in settings.items() if key in _SHOWN]
    texts = [HiddenCode(scalar.value, _CODE) for scalar in shown]
    blocks = [cut(hidden.text, MARKER, lambda found: marker_piece(found[0])) for hidden in texts]
    results = zip(shown, texts, translate_blocks(blocks, translate), strict=True)
    changes = {scalar: hidden.restore(written(result.pieces)) for scalar, hidden, result in results}
    language = settings.get("lang")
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


def _settings(text: str) -> dict[str, Any]:
    """The strings at the top level. Front matter that is not YAML has none, and is kept whole."""
    settings = {}
    top_level: list[Any] = []  # keys and values in turn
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
                settings[key.value] = value
    return settings
