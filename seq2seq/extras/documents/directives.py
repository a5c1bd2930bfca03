"""The directives in a program's message, such as `%s` and `{name}`, as `msgfmt --check` sees them.

A translation that loses, adds or swaps one makes the program print nonsense, or crash.
"""

from collections.abc import Iterator
from itertools import count

import regex

from seq2seq.extras.documents.pieces import Piece, Role, cut, written
from seq2seq.extras.typed_text.patterns import COUNT

_ARGUMENT = r"(?: \d+[$:] | \( [^()]+ \) | < (?!PRI) \w+ > | \[\d+\] )?"
_SIZE = r"(?: \* (?:\d+\$)? | \d+ )?"
_CONVERSION = rf"{_SIZE} (?: \. {_SIZE} )? (?: <PRI\w+> | [hlLqjzZt]* [+\#]? [a-zA-Z@] )"
# Each pattern ends with its special character alone, so that a translation cannot add one.
_PRINTF = rf"""%% | % {_ARGUMENT} (?: '[^\w\s](?=\d) | [-+\ \#0'I,(] | <(?!PRI) )* {_CONVERSION}
    | %\{{\w+\}} | %\|[^|]*\| | %\d+%? | %[<>']?"""
_BRACES = r"\{\{ | \}\} | \{ (?: [^{}] | \{ (?: [^{}] | \{ [^{}]*+ \} )*+ \} )*+ \} | [{}]"
_QT = r"% L? (?: \d+ | n )"
_GRAMMARS = {
    **dict.fromkeys(["python-brace", "perl-brace", "csharp", "rust", "c++"], _BRACES),
    **dict.fromkeys(["qt", "qt-plural", "kde"], _QT),
    **dict.fromkeys(["lisp", "scheme"], r"~ (?: '. | [-+\d,vV\#:@] )* (?s:.)?"),
    "kde-kuit": rf"{_QT} | <[^<>]*> | &\#?\w+; | <",
    "java": rf"'' | '[^']*'? | {_BRACES}",
    "sh": r"\$ (?: \{ [^{}]* \} | \w* )",
}
# In a message without a flag, only what cannot be prose: `%H` and `%-d`, but not `50% of`.
_UNFLAGGED = (
    rf"(?: %% | % {_ARGUMENT} [-+\#0'_^]* {_CONVERSION} (?= [a-z]{{0,2}} (?![a-zA-Z\d]) ) )"
)
_CAN_OMIT = {"c", "objc", "python", "python-brace", "kde", "qt-plural"}  # the count, in a singular
_CAN_NUMBER = {"c", "objc", "php", "awk"}  # the formats that have `%2$s`

# These do not take the next argument, so they may stand anywhere.
_MOVABLE = regex.compile(
    r"%(\d+\$.*|\([^()]+\).*|\{.*|L?\d+%?|[%m])|\{[\w{].*|\}\}|\$.*|''", regex.S
)
_TERMINAL_CODE = r"\x1b\[[\d;]*[a-zA-Z] | [\0-\x08\x0b-\x1f\x7f]"


class Grammar:
    """The directives that an entry's flags allow."""

    def __init__(self, flags: list[str]) -> None:
        names = [flag.removeprefix("possible-") for flag in flags if not flag.startswith("no-")]
        self._formats = {own.removesuffix("-format") for own in names if own.endswith("-format")}
        patterns = sorted({_GRAMMARS.get(name, _PRINTF) for name in self._formats})
        pattern = " | ".join(patterns) or _UNFLAGGED
        self.pattern = regex.compile(pattern, regex.VERBOSE)
        # A number, a unit or GNU's quotation marks stay with a directive: 100%%, %ds, `%s'.
        self._markup = regex.compile(
            rf"""(?P<code> {_TERMINAL_CODE} ) | (?P<directive> {pattern} )
                | (?<![\d.,]) \d[\d.,]*+ (?=%%) | \G (?<=[a-z]) [a-zA-Z]{{1,2}} \b
                | ` (?= %\w{{1,3}}' ) | (?<= `%\w{{1,3}} ) ' """,
            regex.VERBOSE,
        )

    def directives(self, message: str) -> list[str]:
        """Return those in `message`, in order."""
        return [found[0] for found in self.pattern.finditer(message) if found[0] != "''"]

    def pieces(self, message: str) -> list[Piece]:
        """Cut `message` into text and directives."""
        escapes = {"'": "''"} if "java" in self._formats else {}
        return cut(message, self._markup, _piece, escapes)

    def message(self, source: list[Piece], translated: list[Piece]) -> str | None:
        """Write the `translated` pieces of `source`. None if a program could not use the result."""
        kept = [piece for piece in translated if piece.name]
        if self.directives(written(translated)) != [piece.raw for piece in kept]:
            return None
        in_order = [piece for piece in source if piece.name and not _MOVABLE.fullmatch(piece.raw)]
        if [piece for piece in kept if piece in in_order] == in_order:
            return written(translated)
        if not (self._formats and self._formats <= _CAN_NUMBER):
            return None
        arguments = count(1)
        numbered = {piece: _numbered(piece.raw, arguments) for piece in in_order}
        return "".join(numbered.get(piece, piece.raw) for piece in translated)

    def fits(self, singular: str, plural: str, *, may_omit: bool) -> bool:
        """Whether `singular` takes the arguments of `plural`; if it `may_omit`, some of them."""
        own, wanted = self.directives(singular), self.directives(plural)
        are_movable = all(map(_MOVABLE.fullmatch, wanted))
        if own == wanted or (are_movable and set(own) == set(wanted)):
            return True
        if not (may_omit and self._formats <= _CAN_OMIT):
            return False
        if are_movable:  # the count is one argument, and no other may be left out
            return set(own) < set(wanted) and len(set(wanted) - set(own)) == 1
        return "python" not in self._formats and own == wanted[:-1]


def _piece(found: regex.Match[str]) -> Piece:
    if found["code"]:
        return Piece(Role.POINT, found[0])
    if found[0] == "''":
        return Piece(Role.TEXT, "''", "'")
    is_number = found[0][0].isdigit() or COUNT.fullmatch(found[0])
    role = Role.NUMBER if is_number else Role.WORD
    return Piece(role, found[0], name="directive" if found["directive"] else "")


def _numbered(directive: str, arguments: Iterator[int]) -> str:
    """`%.*s` becomes `%2$.*1$s`: a star takes its argument before the directive does."""
    rest = regex.sub(r"\*", lambda _: f"*{next(arguments)}$", directive[1:])
    return f"%{next(arguments)}${rest}"
