"""The syntax of PO files, as GNU gettext defines it.

polib and Babel both misread byte escapes such as `\\303\\251`, and rewrite what they have read.
Here an entry keeps its text, so one that is not changed is written back as it came.
"""

import codecs
import re
from dataclasses import dataclass, field

_TOKEN = re.compile(
    r"""(?P<obsolete> \#~(?!\|) )
    | (?P<comment> \#.* )
    | (?P<keyword> msgctxt | msgid_plural | msgid | msgstr (?: \s*\[\s*(?P<index>\d+)\s*\] )? )
    | "(?P<string> (?: [^"\\\n] | \\. | \\\n )*+ )"
    | (?P<other> \S+ )""",
    re.VERBOSE,
)
_FIELDS = re.compile(r"(msgctxt )?msgid (msgstr|msgid_plural( msgstr\[\d+\])+)")
_ESCAPE = re.compile(r"\\(?:([0-7]{1,3})|x([0-9a-fA-F]+)|(.))", re.DOTALL)
_LETTERS = dict(zip('ntbrfva\\"', '\n\t\b\r\f\v\a\\"', strict=True))
_ESCAPED = {character: f"\\{letter}" for letter, character in _LETTERS.items()}
_RAW_BYTE = re.compile("[\udc80-\udcff]")  # an undecodable byte, as "surrogateescape" represents it


@dataclass
class Entry:
    """A message and its translations."""

    strings: dict[str, str]  # by keyword, in order: msgctxt, msgid, msgid_plural, msgstr[0]...
    comments: list[str] = field(default_factory=list)  # whole lines, including those with flags
    obsolete: bool = False
    line: int = 0
    text: str | None = None  # the entry's text in the file, or None once it has been changed
    space_before: str = "\n\n"

    @property
    def key(self) -> tuple[str | None, str]:
        """The context and the message, which together identify the entry."""
        return self.strings.get("msgctxt"), self.strings["msgid"]

    @property
    def translations(self) -> list[str]:
        """The translation, or each of its plural forms."""
        return [text for keyword, text in self.strings.items() if keyword.startswith("msgstr")]

    @property
    def flags(self) -> list[str]:
        """The flags, such as `fuzzy` and `c-format`. They follow `#,` or, in newer files, `#=`."""
        return self._flags_after("#,", "#=")

    def _flags_after(self, *prefixes: str) -> list[str]:
        lines = [comment[2:] for comment in self.comments if comment.startswith(prefixes)]
        return " ".join(lines).replace(",", " ").split()

    @property
    def is_text(self) -> bool:
        """Whether all its byte escapes are valid in the file's charset."""
        return not _RAW_BYTE.search("".join(self.strings.values()))

    def set_translations(self, texts: list[str]) -> None:
        """Replace the translation, or all the plural forms."""
        self.strings = {key: text for key, text in self.strings.items() if "msgstr" not in key}
        for index, text in enumerate(texts):
            self.strings[f"msgstr[{index}]" if "msgid_plural" in self.strings else "msgstr"] = text
        self.text = None

    def mark_fuzzy(self) -> None:
        """Flag the entry as needing review. The flag follows `#,`, which every gettext reads."""
        flags = ", ".join(dict.fromkeys(["fuzzy", *self._flags_after("#,")]))
        previous = [comment for comment in self.comments if comment.startswith(("#|", "#~|"))]
        others = [line for line in self.comments if line not in previous and line[:2] != "#,"]
        self.comments = [*others, f"#, {flags}", *previous]
        self.text = None

    def __str__(self) -> str:
        if self.text is not None:
            return self.text
        lines = []
        for keyword, text in self.strings.items():
            parts = [_quoted(part) for part in re.findall(r".*\n|.+", text)]
            lines += [f"{keyword} {parts[0]}"] if len(parts) == 1 else [f'{keyword} ""', *parts]
        prefix = "#~ " if self.obsolete else ""
        return "\n".join([*self.comments, *(prefix + line for line in lines)])


@dataclass
class Catalogue:
    """A PO or POT file."""

    header: Entry  # the entry with an empty msgid; its translation is empty if the file has none
    entries: list[Entry]
    ending: str = "\n"  # the comments and blank lines after the last entry

    def get(self, name: str) -> str:
        """Return the header's field `name`, or an empty string."""
        found = re.search(rf"^{name}:(.*)", self.header.translations[0], re.MULTILINE | re.I)
        return found[1].strip() if found else ""

    def set(self, name: str, value: str) -> None:
        """Change or add the header's field `name`."""
        lines = re.findall(".+", self.header.translations[0])
        names = [line.partition(":")[0].lower() for line in lines]
        place = names.index(name.lower()) if name.lower() in names else len(lines)
        lines[place : place + 1] = [f"{name}: {value}"]
        self.header.set_translations(["".join(f"{line}\n" for line in lines)])

    def __str__(self) -> str:
        entries = "".join(f"{entry.space_before}{entry}" for entry in self.entries)
        return f"{self.header}{entries}{self.ending}"


def parse(text: str, charset: str = "utf-8") -> Catalogue:
    """Parse the `text` of a PO file, whose byte escapes are in `charset`.

    Raises:
        ValueError: If it is not valid. The message names the line.
    """
    entries = []
    line = 1
    position = 0
    end = 0
    for tokens in _tokens_of_entries(text):
        start = next(token.start() for token in tokens if token["keyword"])
        line += text.count("\n", position, start)
        position = start
        entries.append(_entry(tokens, line, charset))
        if end and "\n" in (space := text[end : tokens[0].start()]):
            entries[-1].space_before = space
        end = tokens[-1].end()
    headers = (entry for entry in entries if entry.key == (None, "") and not entry.obsolete)
    header = next(headers, Entry({"msgid": "", "msgstr": ""}))
    ending = text[end:] if end else f"\n{text}"
    return Catalogue(header, [entry for entry in entries if entry is not header], ending)


def _tokens_of_entries(text: str) -> list[list[re.Match[str]]]:
    groups: list[list[re.Match[str]]] = []
    waiting = []  # comments, which belong to the entry of the next keyword
    keyword = ""
    for token in _TOKEN.finditer(text):
        if token["other"] or (token.lastgroup == "string" and not keyword):
            line = text.count("\n", 0, token.start()) + 1
            is_open = token[0].startswith('"') and token["other"]
            problem = "lacks a closing quotation mark" if is_open else f"has {token[0][:30]!r}"
            raise ValueError(f"line {line} {problem}")
        waiting.append(token)
        if token["keyword"]:
            is_first = token[0] in ("msgctxt", "msgid") and keyword != "msgctxt"
            if is_first or not groups:
                groups.append([])
            keyword = token[0]
        if token.lastgroup in ("keyword", "string"):
            groups[-1] += waiting
            waiting = []
    return groups


def _entry(tokens: list[re.Match[str]], line: int, charset: str) -> Entry:
    entry = Entry({}, line=line, text=tokens[0].string[tokens[0].start() : tokens[-1].end()])
    keywords = []
    for token in tokens:
        if token["comment"]:
            entry.comments.append(token[0])
        elif token["keyword"]:
            keywords.append(f"msgstr[{int(token['index'])}]" if token["index"] else token[0])
            entry.strings[keywords[-1]] = ""
            # `#~` counts only before a keyword, since it may also stand on a line of its own.
            line_start = token.string.rfind("\n", 0, token.start()) + 1
            entry.obsolete = "#~" in token.string[line_start : token.start()].partition('"')[0]
        elif token["string"]:
            entry.strings[keywords[-1]] += _ESCAPE.sub(_unescaped, token["string"])
    forms = [keyword for keyword in keywords if "[" in keyword]
    in_order = forms == [f"msgstr[{index}]" for index in range(len(forms))]
    if not (_FIELDS.fullmatch(" ".join(keywords)) and in_order):
        raise ValueError(f"the entry at line {line} is incomplete or out of order")
    if not entry.is_text:
        for keyword, text in entry.strings.items():
            content = text.encode(charset, "surrogateescape")
            entry.strings[keyword] = content.decode(charset, "surrogateescape")
        if codecs.lookup(charset).name != "utf-8":  # the file will be written in UTF-8
            entry.text = None
    return entry


def _unescaped(escape: re.Match[str]) -> str:
    octal, hexadecimal, letter = escape.groups()
    if letter:
        return "" if letter == "\n" else _LETTERS.get(letter, escape[0])
    byte = (int(octal, 8) if octal else int(hexadecimal, 16)) % 256
    return bytes([byte]).decode("ascii", "surrogateescape")


def _quoted(text: str) -> str:
    def escaped(found: re.Match[str]) -> str:
        return _ESCAPED.get(found[0], f"\\{ord(found[0]) % 256:03o}")

    return '"' + re.sub('[\0-\x1f\x7f\\\\"\udc80-\udcff]', escaped, text) + '"'
