"""Translating Markdown (CommonMark with tables). Everything but the text is kept unchanged.

markdown-it-py reports the lines of each block, but not the offsets of the text and markup within
them. So we search those lines for the block's content, and wrap the inline rules so that each token
records its end offset.
"""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import Any
from urllib.parse import unquote

import regex
from markdown_it import MarkdownIt, rules_block, rules_inline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from seq2seq.extras.documents.front_matter import split_front_matter, translate_front_matter
from seq2seq.extras.documents.html import END_IS_OPTIONAL, HtmlReader
from seq2seq.extras.documents.passages import Translate, translate_blocks
from seq2seq.extras.documents.pieces import Piece, Role, raw_text, split_pieces
from seq2seq.extras.documents.templates import CODE, MARKER, HiddenCode, marker_piece
from seq2seq.extras.typed_text.patterns import NOT_A_PRICE
from seq2seq.extras.typed_text.sentences import space_between

log = logging.getLogger(__name__)

Rule = Callable[[StateInline, bool], bool]

_FENCE = r"""^ (?: [ \t>] | [-+*][ ] | \d++[.)][ ] )*+ (?P<fence> ```++ (?![^\n]*`) | ~~~++ )
    .*? (?: ^ [ \t>]*+ (?P=fence) [`~ \t]*+ $ | \Z )"""
_CODE_SPAN = r"(?<![`\\]) (?P<ticks> `++ ) (?: [^`\n]++ | \n(?!\n) | `++ )+? (?P=ticks) (?!`)"
# What is hidden from the parser, outside code: templates, displayed maths, MDX's statements, and a
# tag that is never closed, which is a placeholder such as <name> or the mention of an element.
_HIDDEN = regex.compile(
    rf"""(?: {_FENCE} | {_CODE_SPAN} ) (*SKIP)(*FAIL)
    | {CODE}
    | ^ [ \t>]*+ \K (?: \$\$ (?: (?!\$\$) . )++ \$\$ (?= [ ]*+ (?: $ | [({{] ) )
        | \\\[ [ ]*+ \n .*? \\\]
        | \\begin (?P<environment> \{{ [\w*]++ \}} ) .*? \\end (?P=environment) )
    | ^ import [ ] (?: (?: \{{ [^{{}}]*+ \}} | [\w*, ] )+? from [ ] )? ["'] [^\s"']++ ["'] ;? $
    | ^ export [ ] (?: const | default | function ) [ ] [^\n]*? [=({{] (?: [^\n] | \n(?!\n) )*
    | (?i: < (?! (?: {"|".join(sorted(END_IS_OPTIONAL))} ) > ) (?P<tag> [a-z][\w-]*+ ) > (?!<)
        (?! (?: `[^`\n]*+` | (?! </? (?P=tag) [\s>] ) . )*+ </ ) )""",
    regex.VERBOSE | regex.MULTILINE | regex.DOTALL,
)
# The first line of an admonition, a tab, a footnote or a definition. Its later lines are indented.
_ADMONITION = r"""(?: !!! | \?\?\?\+? ) [ ]*+ \w .* | ===[+!]? [ ] ".*" """
_CONTAINER = regex.compile(
    rf"(?P<admonition> {_ADMONITION} ) | \[\^ [^\]\s]+ \]: | :[ \t]", regex.VERBOSE
)
_CONTAINER_INDENT = 4
_ADMONITION_TITLE = regex.compile(
    r"""[!?]{3} [^"]*+ " (?P<title> .+ ) "
    | :{3,} [ ]? (?: note | tip | info | warning | caution | danger | details )
        (?: \[ (?P<title> .+ ) \] | [ ]++ (?P<title> .+ ) )""",
    regex.VERBOSE,
)
# What GitHub and site generators add to CommonMark: footnotes, alerts, tasks, containers,
# abbreviations, attributes, maths, keys, icons, citations and wiki links.
_EXTENSION = regex.compile(
    rf"""(?P<attributes> (?<=[)`]) \{{ [^{{}}\n]* \}} )
    | (?P<BREAK> ^ (?: (?: \[\^ | \*\[ ) [^\]\n]+ \]: | \[![A-Za-z]+\] [-+]? | \[[ xX]\] (?=\s)
                       | :(?=\s) | (?: :: | /// | --8<-- ) .* | {_ADMONITION} | \[TOC\] $
                       | \( [\w:-]+ \)= $ | \$\$ [^$]+ \$\$ )
        | \{{ \ ? [\#:.] [^{{}}\n]* \}} | (?<=\s) \^ [\w-]+ $ )
    | (?P<POINT> \[\^ [^\]\s]+ \] | (?<!\w) : [a-z][a-z\d_+-]+ : (?![\w`])
        | \[ -?@ [^\[\]\n]+ \] (?![(\[]) )
    | (?P<WORD> \$\$ [^$]+ \$\$ | \$ {NOT_A_PRICE} (?=\S) [^$`\n]+ (?<=\S) \$ (?!\d)
        | \\\( [^\n]{{1,500}}? \\\) | !? \[\[ [^\[\]\n]+ \]\] (?![(\[])
        | (?<![\w+]) \+\+ [\w-]+ (?: \+ [\w-]+ )* \+\+ | \{{ [\w:-]+ \}} ` [^`\n]+ ` )""",
    regex.VERBOSE | regex.MULTILINE,
)
_TITLE = regex.compile(r"""(?<=[^\s(]\s+)(?P<quote>["'])(?P<title>[^"\\\n]*)(?P=quote)\s*\)\Z""")
_BLOCK_START = regex.compile(r"\A(?:\d+(?=[.)](?:\s|$))|(?=[-+*#=:]+(?:\s|$)|>))")
_SPECIAL = regex.compile(r"[\\`*\[\]<&~${]|(?<![^\W_])_|_(?![^\W_])|!\Z")
_ESCAPES = {"\\": "\\\\"}
# Any of these in an image's description could start markup that runs past the end of the image.
_ESCAPES_IN_ALT = _ESCAPES | {character: f"\\{character}" for character in "[]<`"}
_EMPHASIS = ("em", "strong", "s")


def _extension(state: StateInline, silent: bool) -> bool:
    """An inline rule for markdown-it-py that makes one token of each match of `_EXTENSION`."""
    match = _EXTENSION.match(state.src, state.pos, state.posMax)
    if match is None:
        return False
    if not silent:
        state.push("extension", "", 0).info = str(match.lastgroup)
    state.pos = match.end()
    return True


def _container(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Read the indented lines of a container as blocks. CommonMark would take them for code."""
    match = _CONTAINER.match(state.src, state.bMarks[line] + state.tShift[line], state.eMarks[line])
    if match is None or state.sCount[line] - state.blkIndent >= _CONTAINER_INDENT:
        return False
    if not silent:
        outer = state.blkIndent, state.lineMax
        state.push("container_open", "", 1)
        state.blkIndent += _CONTAINER_INDENT
        state.lineMax = line + 1 if match["admonition"] else state.lineMax
        rules_block.paragraph(state, line, end, False)
        state.lineMax = outer[1]
        state.md.block.tokenize(state, state.line, end)
        state.blkIndent = outer[0]
        state.push("container_close", "", -1)
    return True


def _recording_end_offset(rule: Rule) -> Rule:
    """Wrap an inline `rule` so that its last token has its end offset in `meta["end"]`."""

    def wrapped(state: StateInline, silent: bool) -> bool:
        count = len(state.tokens)
        has_matched = rule(state, silent)
        if has_matched and len(state.tokens) > count:
            state.tokens[-1].meta["end"] = state.pos
        return has_matched

    return wrapped


def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": 100})
    parser.enable(["table", "strikethrough"]).disable("text_join")
    parser.validateLink = lambda url: True  # type: ignore[method-assign]
    for name in ("newline", "escape", "link", "image", "autolink", "html_inline", "entity"):
        parser.inline.ruler.at(name, _recording_end_offset(getattr(rules_inline, name)))
    parser.inline.ruler.at("backticks", _recording_end_offset(rules_inline.backtick))
    parser.inline.ruler.before("text", "extension", _recording_end_offset(_extension))
    parser.block.ruler.before("fence", "container", _container, {"alt": ["paragraph", "reference"]})
    return parser


_PARSER = _parser()


@dataclass
class _Block:
    """The content of a paragraph, a heading, a cell or a block of HTML."""

    opening: Token
    token: Token
    start: int  # an offset into the file
    end: int
    prefix: str  # the indentation or `>` before its continuation lines, in a list or a quotation
    pieces: list[Piece] = field(default_factory=list)

    @property
    def is_one_line(self) -> bool:
        return self.opening.tag in ("th", "td") or self.opening.markup.startswith("#")


def translate_markdown(text: str, name: str, source: str, target: str, translate: Translate) -> str:
    """Translate `text`, the content of the file `name`, from `source` into `target`."""
    front_matter, body = split_front_matter(text)
    hidden = HiddenCode(body, _HIDDEN)
    body = hidden.text
    document = _Document(body, HtmlReader(name, source, target))
    results = translate_blocks([block.pieces for block in document.blocks], translate)
    parts = []
    position = 0
    for block, result in zip(document.blocks, results, strict=True):
        if not result.is_complete:
            line = (front_matter + hidden.restore(body[: block.start])).count("\n") + 1
            log.warning(f"{name}, line {line} could not be translated in full.")
        if raw_text(result.pieces) != block.token.content.strip(" \t\n"):
            parts += [body[position : block.start], document.write(block, result.pieces)]
            position = block.end
    front_matter = translate_front_matter(front_matter, source, target, translate)
    return front_matter + hidden.restore("".join([*parts, body[position:]]))


class _Document:
    """Reads the blocks of a file, and writes their translations."""

    def __init__(self, text: str, html: HtmlReader) -> None:
        self._html = html
        self._references: dict[str, Any] = {}
        # For a link such as `[text]`, whose text is also its reference label: the label, keyed by
        # the link's closing piece.
        self._labels: dict[Piece, str] = {}
        tokens = _PARSER.parse(text, self._references)
        self._link_targets = {
            unquote(str(child.attrs.get("href")))
            for token in tokens
            for child in token.children or []
        }
        self.blocks = list(_locate_blocks(tokens, text))
        for block in self.blocks:
            content = block.token.content.strip(" \t\n")
            if block.token.type == "html_block":
                block.pieces = html.read(content)
            else:
                # Closing this dummy element also closes any element that the block leaves open.
                html.read("<markdown-block>")
                block.pieces = self._inline(content, block.token.children or [], _ESCAPES)
                html.read("</markdown-block>")

    def _inline(self, content: str, tokens: list[Token], escapes: dict[str, str]) -> list[Piece]:
        pieces = []
        start = link_start = 0
        for before, token in pairwise([Token("", "", 0), *tokens]):
            if token.markup == "autolink" or (before.markup == "autolink" and before.nesting > 0):
                length = 0  # The autolink's last token records the end, and covers all of it.
            else:
                length = len(token.content if token.type == "text" else token.markup or "[")
            end = token.meta.get("end", start + length)
            raw = content[start:end]
            if token.type == "html_inline":
                pieces += self._html.read(raw)
            elif not self._html.translates:
                pieces.append(self._html.kept(raw))
            elif token.type == "softbreak":
                space = space_between(content[start - 1 : start], content[end : end + 1])
                pieces.append(Piece(Role.TEXT, raw, space))
            elif token.type == "text":
                pieces += split_pieces(raw, MARKER, lambda match: marker_piece(match[0]), escapes)
            elif token.info == "attributes" and before.type in (
                "link_close",
                "image",
                "code_inline",
            ):
                inner = pieces[-1].inner and [*pieces[-1].inner, Piece(Role.BREAK, raw)]
                pieces[-1] = replace(pieces[-1], raw=pieces[-1].raw + raw, inner=inner)
            else:
                pieces.append(self._piece(token, raw, escapes))
            if token.type == "link_open":
                link_start = end
            elif token.type == "link_close" and raw in ("]", "][]"):
                self._labels[pieces[-1]] = content[link_start:start]
            start = end
        return [piece for piece in pieces if piece.raw]

    def _piece(self, token: Token, raw: str, escapes: dict[str, str]) -> Piece:
        if token.type == "text_special":
            return Piece(Role.TEXT, raw, token.content, escapes=escapes)
        if token.type == "image":
            ending = raw[len(token.content) + 2 :]
            if ending in ("]", "][]"):
                ending = f"][{token.content}]"
            alt = self._inline(token.content, token.children or [], _ESCAPES_IN_ALT)
            ending_pieces = _with_title(ending) or [Piece(Role.BREAK, ending)]
            return Piece(Role.WORD, raw, inner=[Piece(Role.BREAK, "!["), *alt, *ending_pieces])
        if token.nesting and token.markup != "autolink":
            role = Role.OPEN if token.nesting > 0 else Role.CLOSE
            return Piece(role, raw, name=token.tag, inner=_with_title(raw))
        if token.type == "extension":
            role = Role.__members__.get(token.info, Role.WORD)
            return Piece(role, raw, inner=_around_title(raw, _ADMONITION_TITLE.fullmatch(raw), {}))
        return Piece(Role.BREAK if token.type == "hardbreak" else Role.WORD, raw)

    def write(self, block: _Block, pieces: list[Piece]) -> str:
        """Return the text that replaces `block`, whose translation is `pieces`."""
        raws = [piece.raw for piece in pieces]
        opened = 0
        for index, piece in enumerate(pieces):
            opened = index if piece.raw == "[" and piece.role is Role.OPEN else opened
            label = self._labels.get(piece)
            if label and raw_text(pieces[opened + 1 : index]) != label:
                raws[index] = f"][{label}]"
        text = "".join(raws)
        if block.token.type == "inline":
            if self._markup(block, text) != self._markup(block, block.token.content):
                text = "".join(_unambiguous(pieces, raws))
            if block.opening.type == "heading_open":
                text = self._anchor(block.token) + text
        if block.opening.tag in ("th", "td"):
            text = text.replace("|", "\\|")
        return text.replace("\n", f"\n{block.prefix}")

    def _markup(self, block: _Block, content: str) -> Counter[str]:
        """Count the markup tokens in `content`, to check that a translation has the same ones."""
        references = {"references": dict(self._references.get("references", {}))}
        tokens = _PARSER.parse(f"# {content}" if block.is_one_line else content, references)
        parts = [part for token in tokens for part in (token, *(token.children or []))]
        return Counter(
            part.type
            + (part.content if part.type == "code_inline" else str(part.attrs.get("href")))
            for part in parts
            if part.type not in ("text", "text_special", "softbreak")
        )

    def _anchor(self, heading: Token) -> str:
        """Return an `<a id>` with the heading's original slug if the file links to it, or else "".

        A slug is made from the words of the heading, so translating them would break the link.
        """
        words = [token.content for token in heading.children or [] if token.type != "html_inline"]
        name = regex.sub(rf"{MARKER.pattern}|[^\w\- ]", "", "".join(words).lower()).replace(
            " ", "-"
        )
        is_linked = name and f"#{name}" in self._link_targets and f'"{name}"' not in heading.content
        return f'<a id="{name}"></a>' if is_linked else ""


def _locate_blocks(tokens: list[Token], text: str) -> Iterator[_Block]:
    """Find the content of each block in the `text` that it was parsed from."""
    lines = text.split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    position = 0
    for before, token in pairwise([Token("", "", 0), *tokens]):
        content = token.content.strip(" \t\n").split("\n")
        if token.type not in ("inline", "html_block") or not (token.map and content[0]):
            continue
        block = _Block(before if token.type == "inline" else token, token, 0, 0, "")
        first = token.map[0]
        last = first + len(content) - 1
        if block.is_one_line:  # a line may have several cells, and a heading may end in #
            search_text = content[0] if before.markup else content[0].replace("|", "\\|")
            block.start = text.index(search_text, max(position, starts[first]))
            block.end = block.start + len(search_text)
        else:
            block.start = starts[first] + lines[first].rindex(content[0])
            block.end = starts[last] + len(lines[last].rstrip(" \t"))
            if last > first:
                line, ending = lines[last].rstrip(" \t"), content[-1]
                block.prefix = line.removesuffix(
                    ending if line.endswith(ending) else ending.lstrip()
                )
        position = block.end
        yield block


def _with_title(ending: str) -> list[Piece]:
    """Split the `ending` of a link or an image around its title. Return [] if it has none."""
    match = _TITLE.search(ending)
    escapes = _ESCAPES | {match["quote"]: f"\\{match['quote']}"} if match else {}
    return _around_title(ending, match, escapes)


def _around_title(raw: str, match: regex.Match[str] | None, escapes: dict[str, str]) -> list[Piece]:
    """Split the markup `raw` around the `title` group of `match`. Return [] without a match."""
    if match is None:
        return []
    start, end = match.span("title")
    title = split_pieces(match["title"], MARKER, lambda marker: marker_piece(marker[0]), escapes)
    return [Piece(Role.BREAK, raw[:start]), *title, Piece(Role.BREAK, raw[end:])]


def _unambiguous(pieces: list[Piece], raws: list[str]) -> Iterator[str]:
    """Yield `pieces` with their text escaped and their emphasis written as HTML tags.

    This is the fallback when the plain translation would be parsed with different markup.
    """
    starts_line = True
    for piece, raw in zip(pieces, raws, strict=True):
        if piece.role is Role.TEXT and "\n" not in raw:
            raw = _SPECIAL.sub(r"\\\g<0>", piece.text)
            if starts_line:
                raw = _BLOCK_START.sub(r"\g<0>\\", raw)
        elif piece.name in _EMPHASIS and not raw.startswith("<"):
            raw = f"<{piece.name}>" if piece.role is Role.OPEN else f"</{piece.name}>"
        starts_line = raw.rstrip(" ").endswith("\n")
        yield raw
