"""Hiding the code of a template, so that neither a parser nor the model can change it.

No template language is parsed. Whatever lies between known delimiters is replaced by a marker
before the file is read, and put back once it is translated.
"""

import regex

from seq2seq.extras.documents.pieces import Piece, Role
from seq2seq.extras.typed_text.patterns import BRACES, ICU_CHOICE

# A marker is a number between two of the noncharacters, which Unicode reserves for internal use.
_VALUE_START, _STATEMENT_START, _END = "\ufdd0", "\ufdd1", "\ufdd2"
MARKER = regex.compile(rf"[{_VALUE_START}{_STATEMENT_START}]\d+{_END}")

# A string literal. A closing delimiter inside one does not end the code. A quotation mark that
# follows a letter is an apostrophe, and does not start a string.
_STRING = r"""(?<!\w) (?: " (?: [^"\\\n] | \\. )*+ " | ' (?: [^'\\\n] | \\. )*+ ' )"""
_PHP_TOKEN = r"""" (?: [^"\\] | \\. )*+ " | ' (?: [^'\\] | \\. )*+ ' | /\* .*? \*/
    | (?: // | \# ) (?: (?!\?>) [^\n] )*+
    | <<< ["']? (?P<heredoc> \w++ ) .*? \n [ \t]*+ (?P=heredoc) \b"""
_CODE_BLOCKS = """(?: highlight | code | codeblock | comment | javascript | katex | math | mermaid
    | schema | style | stylesheet )"""
_PARENTHESES = rf"(?P<parentheses> \( (?: {_STRING} | [^()] | (?&parentheses) ){{0,500}}+ \) )"

# Jinja, Liquid, Handlebars, Go, Blade, ERB, JSP, Template Toolkit, PHP and their relatives.
CODE = rf"""\{{% -? \s*+ (?P<block> {_CODE_BLOCKS} ) \s .*?
        \{{% -? \s*+ end (?P=block) \s*+ -? %\}}
    | \{{\{{ [<%] \s*+ (?P<block> {_CODE_BLOCKS} ) \s .*?
        \{{\{{ [<%] \s*+ / \s*+ (?P=block) \s*+ [>%] \}}\}}
    | \{{\{{ !? -- .*? -- ~? \}}\}} | <%-- .*? --%> | \{{!! .*? !!\}}
    | \$? \{{\{{ (?: {_STRING} | [^{{}}] | {BRACES} )*+ \}}\}}
    | \{{% (?: {_STRING} | (?! %\}} | \{{% ) . )*+ %\}}
    | \{{\# (?: (?! \#\}} | \{{\# ) . )*+ \#\}}
    | <% (?: {_STRING} | (?! %> | <% ) . )*+ %>
    | \[% [-+]? \s (?: {_STRING} | (?! %\] | \[% | \n\n ) . )*+ %\]
    | <\? (?= (?i:php) | [=\s] ) (?: {_PHP_TOKEN} | (?!\?>) . )*+ \?>
    | [{_VALUE_START}-{_END}]"""
# A page may also have the lighter delimiters of Smarty, JSP, FreeMarker, Thymeleaf and Angular,
# which mean other things in Markdown. The last PHP block of a file needs no closing `?>`.
# Scripts, styles, comments and <code> are skipped, because they are copied unchanged anyway and
# may contain an unmatched delimiter.
CODE_IN_HTML = regex.compile(
    rf"""(?: (?i: < (?P<raw> script | style ) [\s>] .*? </ (?P=raw) ) | <!-- .*? -->
        | <code\b [^<>]*+ > [^<>]*+ </code> | {ICU_CHOICE} ) (*SKIP)(*FAIL)
    | {CODE} | <\? (?: (?i:php) | = ) .*
    | \{{\* .*? \*\}} | <\#-- .*? -->
    | </? [\#@] [a-z] (?: {_STRING} | {_PARENTHESES} | [^<>] )*+ >
    | (?: \}} \s*+ )? (?<!\w) @ (?: else \s++ if | if | for | switch | case | defer ) \s*+
        (?&parentheses) \s*+ \{{
    | (?: \}} \s*+ )? (?<!\w) @ (?: else | empty | default | defer | placeholder ) \s*+ \{{
    | \$ {BRACES} | \#? \{{ (?: {_STRING} | (?!</) [^{{}}\n] | {BRACES} )*+ \}} | (?<!\S) \}}
    | \[\[ [^\[\]<\n]++ \]\]""",
    regex.VERBOSE | regex.DOTALL,
)
# Code that prints a value may move within its sentence. All other code stays where it is.
_VALUE = regex.compile(
    r"""< [\w-]++ > \Z
    | (?: [$\#]? \{++ (?:!!)?+ | \[\[ | <[%?]= | <\?php \s++ echo \b ) (?: ~ | -(?=\s) )?+ \s*+
    (?! [-%\#/^:<>!*] | \$\w++ \s*+ :?= [^=]
      | (?: if | else\w*+ | end | range | with | define | block | for | foreach\w*+ | section
          | assign | capture | literal ) \b )
    (?! .* (?: \b do \b | [{}] [\s;]*+ -? [%?]> | ; \s*+ \w ) )""",
    regex.VERBOSE | regex.DOTALL,
)


class HiddenCode:
    """Replaces each match of `pattern` with a marker. The result is in the attribute `text`."""

    def __init__(self, text: str, pattern: regex.Pattern[str]) -> None:
        self._markers: dict[str, str] = {}
        self.text = pattern.sub(self._marker, text)
        self._code = {marker: code for code, marker in self._markers.items()}

    def _marker(self, match: regex.Match[str]) -> str:
        start = _VALUE_START if _VALUE.match(match[0]) else _STATEMENT_START
        return self._markers.setdefault(match[0], f"{start}{len(self._markers)}{_END}")

    def restore(self, text: str) -> str:
        """Put the code back into `text`, which is a part or a translation of `self.text`."""
        return MARKER.sub(lambda match: self._code.get(match[0], match[0]), text)


def marker_piece(marker: str) -> Piece:
    """Return the piece for `marker`. Code that prints a value is a word; other code is a break."""
    return Piece(Role.WORD if marker.startswith(_VALUE_START) else Role.BREAK, marker)
