"""The settings at the top of a Markdown file. Only those that a reader is shown are translated."""

import json

import regex
import yaml

from seq2seq.documents.passages import Translate, translate_blocks
from seq2seq.documents.pieces import text_piece, written
from seq2seq.text import languages

_FRONT_MATTER = regex.compile(
    r"""(?: ---[ ]*\n (?P<yaml> .*?\n ) (?: --- | \.\.\. ) | \+\+\+\n .*?\n \+\+\+ )
    [ ]* (?: \n | \Z )""",
    regex.VERBOSE | regex.DOTALL,
)
_SHOWN = ("title", "subtitle", "description", "summary")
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
    results = translate_blocks([[text_piece(value.value)] for value in shown], translate)
    changes = {own: written(result.pieces) for own, result in zip(shown, results, strict=True)}
    language = settings.get("lang")
    is_source = language and languages.matches(language.value, source)
    if language and is_source and not languages.same(source, target):
        changes[language] = target
    for node in sorted(changes, key=lambda own: -own.start_mark.index):
        if changes[node] != node.value:
            start = node.start_mark.index
            end = start + len(text[start : node.end_mark.index].rstrip())
            text = text[:start] + _scalar(changes[node], is_quoted=bool(node.style)) + text[end:]
    return text


def _scalar(text: str, *, is_quoted: bool) -> str:
    needs_no_quotes = yaml.safe_dump(text, allow_unicode=True, width=10**6) == f"{text}\n...\n"
    return text if needs_no_quotes and not is_quoted else json.dumps(text, ensure_ascii=False)


def _settings(text: str) -> dict[str, yaml.ScalarNode]:
    """The strings at the top level. Front matter that is not YAML has none, and is kept whole."""
    try:
        root = next(yaml.compose_all(text, yaml.SafeLoader)) if text.startswith("---") else None
    except yaml.YAMLError:
        return {}
    if not isinstance(root, yaml.MappingNode):
        return {}
    return {
        str(key.value): value
        for key, value in root.value
        if value.tag.endswith(":str") and text[value.start_mark.index] not in "&!"
    }
