"""Translating HTML. Python's parser finds the tags, and each is written back unchanged."""

import html
import logging
from dataclasses import dataclass
from html.parser import HTMLParser
from itertools import accumulate, pairwise
from typing import NamedTuple

import regex
import webencodings

from seq2seq.errors import DataError
from seq2seq.extras.documents.passages import Translate, translate_blocks
from seq2seq.extras.documents.pieces import Piece, Role, raw_text, split_pieces
from seq2seq.extras.documents.templates import CODE_IN_HTML, MARKER, HiddenCode, marker_piece
from seq2seq.text import languages
from seq2seq.text.languages import UNNAMED

log = logging.getLogger(__name__)


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# The start tag of any of these elements closes an open <p>.
_FLOW = _names(
    """address article aside blockquote center dd details dialog div dl dt fieldset figcaption
    figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr li main menu nav ol p pre search section
    table ul"""
)
_BLOCKS = _FLOW | _names(
    """area audio base body br button canvas caption col colgroup datalist head html iframe legend
    link meta noscript object optgroup option script select source style summary tbody td template
    textarea tfoot th thead title tr track video"""
)
_VOID = _names("area base br col embed hr img input link meta param source track wbr")
_CODE = _names("code kbd math pre rp rt samp script style svg textarea tt var")
# The elements that are often written without an end tag.
END_IS_OPTIONAL = (_BLOCKS | _VOID | {"rp", "rt"}) - {"pre", "script", "style", "textarea"}
_ANNOTATIONS = _names("rp rt wbr")
_CELLS = _names("td th")
_TABLE_PARTS = _CELLS | _names("caption colgroup tbody tfoot thead tr")
# For each start tag: the open elements that it closes implicitly, and the ancestors at which the
# search for them stops.
_IMPLIED_ENDS = {
    "li": (_names("li"), _names("menu ol ul")),
    **dict.fromkeys(["dd", "dt"], (_names("dd dt"), _names("dl"))),
    **dict.fromkeys(_CELLS, (_CELLS, _names("table"))),
    "tr": (_CELLS | {"tr"}, _names("table")),
    **dict.fromkeys(["tbody", "tfoot", "thead"], (_TABLE_PARTS, _names("table"))),
    "option": (_names("option"), _names("select")),
    "optgroup": (_names("optgroup option"), _names("select")),
    **dict.fromkeys(["rp", "rt"], (_names("rp rt"), _names("ruby"))),
    "body": (_names("head"), _names("html")),
}
_TEXT_ATTRIBUTES = _names("abbr alt aria-description aria-label label placeholder title")
_DESCRIPTIONS = regex.compile(r"(?i)description|keywords|(og|twitter):(title|description)")
_RIGHT_TO_LEFT = _names("Adlm Arab Hebr Nkoo Rohg Syrc Thaa")
_MAX_DEPTH = 512  # as in browsers

_ATTRIBUTE = regex.compile(
    rf"""(?<= [\s"'/] | {MARKER.pattern} ) (?P<name> [^\s/>=\p{{Cn}}]+ ) \s*=\s*
    (?| (?P<quote>") (?P<value> [^"]* ) " | (?P<quote>') (?P<value> [^']* ) '
      | (?P<quote>) (?P<value> [^\s>]+ ) )""",
    regex.VERBOSE,
)
_IN_TEXT = regex.compile(
    rf"""(?P<marker> {MARKER.pattern} ) | (?P<WORD> &lt; [^\s&<]+ &gt; )
    | (?P<POINT> &(?:lrm|rlm); )
    | (?P<entity> &\#?\w{{1,32}};? ) | [ \t\n\f]{{2,}} | [\t\n\f]""",
    regex.VERBOSE,
)
_OPTION_TEXT = regex.compile(r"(?i)[^<]++(?=</?(?:option|optgroup|select|datalist|hr)\b)")
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_QUOTES = {'"': "&quot;", "'": "&#39;"}
_CHARSET = regex.compile(
    r"""(?i)(?:<meta\s[^<>]{0,200}charset|<\?xml\s[^<>]{0,200}encoding)\s*=\s*["']?\K[\w.:-]+"""
)


class _Element(NamedTuple):
    """An open element, and the state that its content inherits."""

    name: str
    role: Role  # the role of its tags; OPEN means that its end tag is a CLOSE
    is_translatable: bool  # according to the translate attribute of this element or of an ancestor
    is_foreign: bool  # whether the lang attribute names a language other than the source
    is_code: bool
    submits_text: bool = False  # an <option> without a value, whose label a form would submit

    @property
    def translates(self) -> bool:
        return self.is_translatable and not (self.is_foreign or self.is_code or self.submits_text)


@dataclass
class _Event:
    kind: str
    start: int
    name: str = ""
    attributes: dict[str, str] | None = None


class _Tokenizer(HTMLParser):
    """Records the offset at which each tag, comment and run of text starts."""

    CDATA_CONTENT_ELEMENTS = ("script", "style", "textarea")  # type: ignore[misc]

    def __init__(self, text: str) -> None:
        super().__init__()
        self.events: list[_Event] = []
        self._line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        # Mask what makes the parser raise: a marked section such as <![x]>, and a numeric
        # character reference with a very large number of digits.
        text = regex.sub(r"(?<=<!)\[(?!CDATA\[)|(?<=&)#(?=\d{32})", "?", text)
        # A template may supply the name of a tag, as in <{{ name }}>.
        self.feed(regex.sub(rf"(?<=</?){MARKER.pattern}", lambda name: "x" * len(name[0]), text))
        if (self.rawdata.startswith("<") and len(self.rawdata) > 1) or self.cdata_elem:
            self._record("unfinished")  # Browsers do not display an unclosed tag or comment.
        else:
            self.close()

    def _record(self, kind: str, name: str = "", attributes: dict[str, str] | None = None) -> None:
        line, column = self.getpos()
        start = self._line_starts[line - 1] + column
        self.events.append(_Event(kind, start, MARKER.sub("", name), attributes))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {MARKER.sub("", name): value or "" for name, value in reversed(attrs)}
        self._record("start", tag, attributes)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_starttag(tag, attrs)
        self.events[-1].kind = "empty"

    def handle_endtag(self, tag: str) -> None:
        self._record("end", tag)

    def handle_data(self, data: str) -> None:
        if not (self.events and self.events[-1].kind == "text"):
            self._record("text")

    def handle_comment(self, data: str) -> None:
        self._record("comment")

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]


class HtmlReader:
    """Splits HTML into pieces. It keeps state, so the HTML in Markdown can be read in fragments."""

    def __init__(self, name: str, source: str, target: str) -> None:
        """Read the file `name`, for a model with those `source` and `target` languages."""
        self._name = name
        self._source = source
        self._target = target
        self._open = [
            _Element("", Role.BREAK, is_translatable=True, is_foreign=False, is_code=False)
        ]

    @property
    def translates(self) -> bool:
        """Whether text at the current position is to be translated."""
        return self._open[-1].translates

    def read(self, text: str) -> list[Piece]:
        """Return the pieces of `text`, which continues what was read before."""
        events = [_Event("comment", 0), *_Tokenizer(text).events, _Event("", len(text))]
        pieces = []
        position = 0
        for event, following in pairwise(events):
            if event.start < position:
                continue
            raw = text[event.start : following.start]
            if event.kind in ("start", "empty"):
                pieces.append(self._start(event, raw))
                lacks_value = event.name == "option" and self._open[-1].submits_text
                if lacks_value and (label := _OPTION_TEXT.match(text, following.start)):
                    pieces[-1] = _with_value(pieces[-1], label[0])
                    position = label.end()
            elif event.kind == "end":
                pieces.append(self._end(event.name, raw))
            elif event.kind == "text" and self.translates:
                pieces += _text(raw, _ESCAPES)
            elif event.kind == "text":
                pieces.append(self.kept(raw))
            elif raw:
                pieces.append(Piece(Role.POINT if raw.startswith("<!--") else Role.BREAK, raw))
        return pieces

    def kept(self, raw: str) -> Piece:
        """Return a piece that copies `raw`, which is inside an element that is not translated."""
        return Piece(self._open[-1].role, raw)

    def _start(self, event: _Event, raw: str) -> Piece:
        name, attributes = event.name, event.attributes or {}
        self._close_implied(name)
        element = self._element(name, attributes)
        is_empty = name in _VOID or event.kind == "empty"
        if not is_empty:
            if len(self._open) > _MAX_DEPTH:
                del self._open[1]
            self._open.append(element)
        role = element.role
        if is_empty and role is Role.OPEN:
            role = Role.POINT if name in _ANNOTATIONS else Role.WORD
        if (
            not element.is_translatable
            or element.is_foreign
            or self._open[-1 if is_empty else -2].is_code
        ):
            return Piece(role, raw, name=name)
        if element.translates:
            raw = self._with_target_language(raw, name, attributes)
        return Piece(role, raw, name=name, inner=_attribute_pieces(raw, name, attributes))

    def _element(self, name: str, attributes: dict[str, str]) -> _Element:
        parent = self._open[-1]
        translate_attribute = attributes.get("translate", "inherit").lower()
        if "notranslate" in attributes.get("class", "").split():
            translate_attribute = "no"
        is_translatable = {"no": False, "yes": True, "": True}.get(
            translate_attribute, parent.is_translatable
        )
        is_foreign = parent.is_foreign
        language = attributes.get("lang") or attributes.get("xml:lang")
        if language and self._languages_are_known:
            is_foreign = languages.is_tag(language) and (
                languages.canonical(language) != languages.canonical(self._source)
            )
            if is_foreign and name in ("html", "body"):
                raise DataError(
                    f'{self._name} has <{name} lang="{language}">, and the model translates from '
                    f"{self._source}. Use another model, or correct the attribute."
                )
        is_code = parent.is_code or parent.submits_text or name in _CODE
        element = _Element(name, Role.BREAK, is_translatable, is_foreign, is_code)
        if name == "option" and "value" not in attributes and element.translates:
            return element._replace(submits_text=True)
        if not parent.translates:
            return element if element.translates else element._replace(role=parent.role)
        if name in _BLOCKS or "-" in name:
            return element
        untranslated_role = Role.POINT if name in _ANNOTATIONS else Role.WORD
        return element._replace(role=Role.OPEN if element.translates else untranslated_role)

    @property
    def _languages_are_known(self) -> bool:
        return self._source not in UNNAMED and self._target not in UNNAMED

    def _with_target_language(self, tag: str, name: str, attributes: dict[str, str]) -> str:
        """Set `lang` in `tag` to the target language, and `dir` if the direction changes."""
        if not self._languages_are_known:
            return tag
        source_is_rtl, target_is_rtl = (
            languages.script(code) in _RIGHT_TO_LEFT for code in (self._source, self._target)
        )
        direction = "rtl" if target_is_rtl else "ltr"
        values = dict.fromkeys(["lang", "xml:lang"], self._target.replace("_", "-"))
        if languages.same(self._source, self._target):
            values = {}
        if source_is_rtl != target_is_rtl and name in ("html", "body"):
            values["dir"] = direction
            if name == "html" and "dir" not in attributes:
                tag = f'{tag[:5]} dir="{direction}"{tag[5:]}'

        def changed(match: regex.Match[str]) -> str:
            if MARKER.search(match["value"]):
                return match[0]
            value = values.get(match["name"].lower(), match["value"])
            return match[0][: match.start("value") - match.start()] + value + match["quote"]

        return _ATTRIBUTE.sub(changed, tag)

    def _close_implied(self, name: str) -> None:
        rules = [_IMPLIED_ENDS[name]] if name in _IMPLIED_ENDS else []
        if name in _FLOW:
            rules.append((_names("p"), _names("button object table")))
        for closed, boundaries in rules:
            for depth in range(len(self._open) - 1, 0, -1):
                if self._open[depth].name in boundaries:
                    break
                if self._open[depth].name in closed:
                    del self._open[depth:]

    def _end(self, name: str, raw: str) -> Piece:
        for depth in range(len(self._open) - 1, 0, -1):
            if (element := self._open[depth]).name == name:
                del self._open[depth:]
                return Piece(
                    Role.CLOSE if element.role is Role.OPEN else element.role, raw, name=name
                )
        return Piece(Role.BREAK, raw)


def _text(raw: str, escapes: dict[str, str]) -> list[Piece]:
    def read(match: regex.Match[str]) -> Piece:
        if match["marker"]:
            return marker_piece(match[0])
        if match.lastgroup in Role.__members__:
            return Piece(Role[str(match.lastgroup)], match[0])
        text = html.unescape(match[0]) if match["entity"] else " "
        return Piece(Role.TEXT, match[0], text, escapes=escapes)

    return split_pieces(raw, _IN_TEXT, read, escapes)


def _with_value(tag: Piece, label: str) -> Piece:
    """Join an <option> `tag` that has no value to its `label`.

    A form submits the label of such an option. So if the label is translated, the original label is
    added as the option's value.
    """
    if MARKER.search(label):
        return Piece(Role.BREAK, tag.raw + label)
    value = regex.sub(r"[ \t\n\f]+", " ", html.unescape(label)).strip(" ")
    *attributes, ending = tag.inner or [tag]
    ending = Piece(Role.BREAK, f'{ending.raw[:-1]} value="{html.escape(value)}">')
    return Piece(Role.BREAK, tag.raw + label, inner=[*attributes, ending, *_text(label, _ESCAPES)])


def _attribute_pieces(tag: str, name: str, attributes: dict[str, str]) -> list[Piece]:
    """Split a start `tag` around its translatable attributes. Return [] if it has none."""
    translatable = set(_TEXT_ATTRIBUTES)
    if name in ("link", "style"):  # their title names a set of style sheets
        return []
    control = attributes.get("type", "").lower() if name == "input" else ""
    # A submit button that has a name sends its value with the form.
    if control in ("button", "reset") or (control == "submit" and "name" not in attributes):
        translatable.add("value")
    if name == "meta" and _DESCRIPTIONS.fullmatch(
        attributes.get("name") or attributes.get("property", "")
    ):
        translatable.add("content")
    pieces = []
    position = 0
    for match in _ATTRIBUTE.finditer(tag):
        if match["name"].lower() in translatable:
            quote = match["quote"] or '"'
            added = "" if match["quote"] else quote
            pieces.append(Piece(Role.BREAK, tag[position : match.start("value")] + added))
            pieces += _text(match["value"], _ESCAPES | {quote: _QUOTES[quote]})
            pieces.append(Piece(Role.BREAK, added))
            position = match.end("value")
    return [*pieces, Piece(Role.BREAK, tag[position:])] if pieces else []


def translate_html(text: str, name: str, source: str, target: str, translate: Translate) -> str:
    """Translate `text`, a page or a part of one called `name`, from `source` into `target`."""
    hidden = HiddenCode(text, CODE_IN_HTML)
    (result,) = translate_blocks([HtmlReader(name, source, target).read(hidden.text)], translate)
    if not result.is_complete:
        log.warning(f"Some of the text in {name} could not be translated, and was left as it was.")
    page = raw_text(result.pieces)
    if not hidden.restore(page).isascii():
        page = _labelled_as_utf8(page, is_changed=page != hidden.text)
    return hidden.restore(page)


def _labelled_as_utf8(page: str, *, is_changed: bool) -> str:
    """Make `page` declare UTF-8. No declaration is added to a page that has not changed."""
    if _CHARSET.search(page):
        return _CHARSET.sub(
            lambda label: label[0] if label[0].lower() == "utf-8" else "utf-8", page
        )
    for tag in (r"<head(?:\s[^<>]*)?>", r"<html(?:\s[^<>]*)?>", r"<!doctype[^<>]*>"):
        if is_changed and (match := regex.search(tag, page, regex.IGNORECASE)):
            return f'{page[: match.end()]}<meta charset="utf-8" />{page[match.end() :]}'
    return page


def declared_encoding(start: str) -> str | None:
    """Return Python's name for the encoding in which browsers read a page with this `start`."""
    label = _CHARSET.search(start)
    encoding = webencodings.lookup(label[0]) if label else None
    if encoding is None:
        return None
    # Browsers decode GBK as its superset, and no longer read the encodings called "replacement".
    exceptions = {"gbk": "gb18030", "x-user-defined": "cp1252", "replacement": None}
    return exceptions.get(encoding.name, encoding.codec_info.name)
