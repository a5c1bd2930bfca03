"""The directives in a program's message, such as `%s` and `{name}`, as `msgfmt --check` sees them.

A translation that loses, adds or swaps one makes the program print nonsense, or crash.
"""

from collections.abc import Iterator
from itertools import count

import regex

from seq2seq.extras.documents.pieces import Piece, Role, raw_text, split_pieces
from seq2seq.extras.typed_text.patterns import COUNT

_ARGUMENT = r"(?: \d+[$:] | \( [^()]+ \) | < (?!PRI) \w+ > | \[\d+\] )?"
_SIZE = r"(?: \* (?:\d+\$)? | \d+ )?"
_CONVERSION = rf"{_SIZE} (?: \. {_SIZE} )? (?: <PRI\w+> | [hlLqjzZt]* [+\#]? [a-zA-Z@] )"
# The last alternative of each pattern matches its special character alone, such as a bare `%`, so
# that a translation which adds one is rejected.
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
# In a message without a format flag, match only what cannot be ordinary text: `%H` and `%-d`, but
# not `50% of`.
_UNFLAGGED = (
    rf"(?: %% | % {_ARGUMENT} [-+\#0'_^]* {_CONVERSION} (?= [a-z]{{0,2}} (?![a-zA-Z\d]) ) )"
)
# The formats in which a singular form may leave out the directive for the count.
_FORMATS_WITH_OPTIONAL_COUNT = {"c", "objc", "python", "python-brace", "kde", "qt-plural"}
# The formats that have numbered arguments, such as `%2$s`.
_FORMATS_WITH_NUMBERED_ARGUMENTS = {"c", "objc", "php", "awk"}

# These directives do not consume the next positional argument, so a translation may reorder them.
_MOVABLE = regex.compile(
    r"%(\d+\$.*|\([^()]+\).*|\{.*|L?\d+%?|[%m])|\{[\w{].*|\}\}|\$.*|''", regex.S
)
_TERMINAL_CODE = r"\x1b\[[\d;]*[a-zA-Z] | [\0-\x08\x0b-\x1f\x7f]"


class Grammar:
    """The syntax of the directives in one entry, as its format flags (such as `c-format`) say."""

    def __init__(self, flags: list[str]) -> None:
        names = [flag.removeprefix("possible-") for flag in flags if not flag.startswith("no-")]
        self._formats = {name.removesuffix("-format") for name in names if name.endswith("-format")}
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
        """Return the directives in `message`, in order."""
        return [match[0] for match in self.pattern.finditer(message) if match[0] != "''"]

    def pieces(self, message: str) -> list[Piece]:
        """Split `message` into text and directives."""
        escapes = {"'": "''"} if "java" in self._formats else {}
        return split_pieces(message, self._markup, _piece, escapes)

    def message(self, source: list[Piece], translated: list[Piece]) -> str | None:
        """Join the `translated` pieces of `source` into a message.

        Directives that were reordered are numbered, if the format allows that. Returns None if the
        program could not use the message.
        """
        kept = [piece for piece in translated if piece.name]
        if self.directives(raw_text(translated)) != [piece.raw for piece in kept]:
            return None
        positional = [piece for piece in source if piece.name and not _MOVABLE.fullmatch(piece.raw)]
        if [piece for piece in kept if piece in positional] == positional:
            return raw_text(translated)
        if not (self._formats and self._formats <= _FORMATS_WITH_NUMBERED_ARGUMENTS):
            return None
        arguments = count(1)
        numbered = {piece: _numbered(piece.raw, arguments) for piece in positional}
        return "".join(numbered.get(piece, piece.raw) for piece in translated)

    def fits(self, singular: str, plural: str, *, may_omit: bool) -> bool:
        """Whether `singular` takes the arguments of `plural`, less the count if `may_omit`."""
        present, required = self.directives(singular), self.directives(plural)
        are_movable = all(map(_MOVABLE.fullmatch, required))
        if present == required or (are_movable and set(present) == set(required)):
            return True
        if not (may_omit and self._formats <= _FORMATS_WITH_OPTIONAL_COUNT):
            return False
        if are_movable:  # the count is one argument, and no other may be left out
            return set(present) < set(required) and len(set(required) - set(present)) == 1
        return "python" not in self._formats and present == required[:-1]


def _piece(match: regex.Match[str]) -> Piece:
    if match["code"]:
        return Piece(Role.POINT, match[0])
    if match[0] == "''":
        return Piece(Role.TEXT, "''", "'")
    is_number = match[0][0].isdigit() or COUNT.fullmatch(match[0])
    role = Role.NUMBER if is_number else Role.WORD
    return Piece(role, match[0], name="directive" if match["directive"] else "")


def _numbered(directive: str, arguments: Iterator[int]) -> str:
    """Number a directive. `%.*s` becomes `%2$.*1$s`, because a `*` consumes its argument first."""
    rest = regex.sub(r"\*", lambda _: f"*{next(arguments)}$", directive[1:])
    return f"%{next(arguments)}${rest}"
