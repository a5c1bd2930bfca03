"""Access keys, the underlined letters of menu labels.

Qt marks one as in `&File`, GTK as in `F_ormat`, and LibreOffice as in `~Save`. The marker is
removed before a label is translated, and is put back into the translation.
"""

from collections.abc import Iterable
from typing import NamedTuple

import regex

# Placeholders, tags, entities and URLs. Markers are neither looked for nor inserted in these.
_CODE = regex.compile(r"%\S+|\{[^{}]*\}|<[^<>]*>|&#?\w+;|\$[\w(]+|\S+://\S+|\x1b\[[\d;]*\w")
_MARKED_WORD = regex.compile(r"(?<!\w)(?P<before>[^\W_]*+)(?P<marker>[_&~])(?P<after>[^\W_]++)")
_NOT_A_KEY = regex.compile(r"~\d|[\p{Ll}\d]_\p{Lu}")  # ~5, Page_Up
_APPENDED_KEY = regex.compile(r" ?\((?P<marker>[_&~])(?P<after>[A-Z\d])\)")  # as in 保存(_S)
_ENDING = regex.compile(r"(?r)[\s.:：…]*\Z")
_WORD = regex.compile(r"[\w&~]+")
_MAX_LABEL_WORDS = 12
# A program is assumed to use a marker character for access keys if more than this fraction of
# the character's occurrences are unambiguous access keys.
_MARKER_IN_USE_THRESHOLD = 0.1


class AccessKey(NamedTuple):
    """A label with its marker removed, the marker character, and the letter that it marked."""

    label: str
    marker: str
    letter: str

    def put_into(self, translation: str, directives: regex.Pattern[str]) -> str:
        """Mark the same letter in `translation`, or else its first letter, outside `directives`."""
        # A model that was trained on catalogues may write a marker itself, which is removed.
        markers = list(regex.finditer(self.marker, _mask_code(translation, directives)))
        for marker in reversed(markers):
            translation = translation[: marker.start()] + translation[marker.end() :]
        prose = _mask_code(translation, directives)
        for letter in (rf"(?i)\b{self.letter}", f"(?i){self.letter}", r"[\p{Lu}\p{Ll}]"):
            if match := regex.search(letter, prose):
                return translation[: match.start()] + self.marker + translation[match.start() :]
        # In scripts without letter case, the convention is to append the key in parentheses.
        key = f"({self.marker}{self.letter.upper()})"
        return _ENDING.sub(lambda ending: key + ending[0], translation, count=1)


class AccessKeys:
    """Finds the access keys in a catalogue.

    All of its `messages` are used to tell an access key such as `te_mplate` from an identifier such
    as `work_mem`.
    """

    def __init__(self, messages: Iterable[str]) -> None:
        messages = list(messages)
        self._words = {word.lower() for message in messages for word in _WORD.findall(message)}
        marked = [match for match in map(_marked_word, messages) if match]
        self._markers_in_use = set()
        for marker in "_&~":
            unambiguous = [
                self._is_unambiguous(match) for match in marked if match["marker"] == marker
            ]
            if sum(unambiguous) > _MARKER_IN_USE_THRESHOLD * len(unambiguous):
                self._markers_in_use.add(marker)

    def find(self, message: str, directives: regex.Pattern[str]) -> AccessKey | None:
        """Return the access key of `message`, if it has one outside its `directives`."""
        prose = _mask_code(message, directives)
        if match := _APPENDED_KEY.search(prose):
            start, end = match.span()
        elif (match := _marked_word(prose)) and (
            self._is_unambiguous(match) or self._is_likely(match)
        ):
            start, end = match.span("marker")
        else:
            return None
        return AccessKey(message[:start] + message[end:], match["marker"], match["after"][0])

    def _is_unambiguous(self, match: regex.Match[str]) -> bool:
        """Whether the marked word is an access key, whatever the rest of the catalogue contains."""
        before, after = match["before"], match["after"]
        if before.isupper() and after.isupper() and len(before + after) > 2:  # LC_ALL, AT&T
            return False
        if match["marker"] == "&":
            return not (before.isupper() and after.isupper())  # R&D
        if not before:
            return after.istitle() or (after.isupper() and match.start() == 0)
        return (before + after).istitle() and (len(before) < 4 or self._is_known_word(match))

    def _is_likely(self, match: regex.Match[str]) -> bool:
        """Whether an ambiguous marked word is probably an access key.

        The program must use this marker elsewhere. In addition, either the word must occur in the
        catalogue without the marker, or the message must look like a label.
        """
        if match["marker"] not in self._markers_in_use or match["before"].isupper():
            return match["marker"] in self._markers_in_use and self._is_known_word(match)
        message = match.string.strip()
        is_label = not (message[0].islower() or (message.endswith(".") and "..." not in message))
        stands_alone = not match.string[: match.start()].endswith(("'", '"', "“", "-", "/", "."))
        return self._is_known_word(match) or (is_label and stands_alone)

    def _is_known_word(self, match: regex.Match[str]) -> bool:
        return (match["before"] + match["after"]).lower() in self._words


def _marked_word(message: str) -> regex.Match[str] | None:
    """Find a word that contains a marker character which occurs only once in `message`."""
    if len(message.split()) > _MAX_LABEL_WORDS or "   " in message:  # such as a command's help
        return None
    prose = _CODE.sub(_mask, message)
    words = [word for word in _MARKED_WORD.finditer(prose) if prose.count(word["marker"]) == 1]
    return next((word for word in words if not _NOT_A_KEY.search(word[0])), None)


def _mask_code(message: str, directives: regex.Pattern[str]) -> str:
    """Return `message` with its directives and other code masked by NULs of the same length."""
    return _CODE.sub(_mask, directives.sub(_mask, message))


def _mask(match: regex.Match[str]) -> str:
    return "\0" * len(match[0])
