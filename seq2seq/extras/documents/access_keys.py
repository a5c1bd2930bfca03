"""The letter that a menu underlines: `&File` in Qt, `F_ormat` in GTK, `~Save` in LibreOffice."""

from collections.abc import Iterable
from typing import NamedTuple

import regex

# What a marker cannot be part of, nor be put into: placeholders, tags, entities and addresses.
_CODE = regex.compile(r"%\S+|\{[^{}]*\}|<[^<>]*>|&#?\w+;|\$[\w(]+|\S+://\S+|\x1b\[[\d;]*\w")
_MARKED_WORD = regex.compile(r"(?<!\w)(?P<before>[^\W_]*+)(?P<marker>[_&~])(?P<after>[^\W_]++)")
_NO_KEY = regex.compile(r"~\d|[\p{Ll}\d]_\p{Lu}")  # ~5, Page_Up
_ADDED_KEY = regex.compile(r" ?\((?P<marker>[_&~])(?P<after>[A-Z\d])\)")  # as in 保存(_S)
_ENDING = regex.compile(r"(?r)[\s.:：…]*\Z")
_WORD = regex.compile(r"[\w&~]+")
_LONGEST_LABEL = 12  # words
_USUAL_SHARE = 0.1  # of the messages with a marker, those where it is surely one


class AccessKey(NamedTuple):
    """A label, without its marker."""

    label: str
    marker: str
    letter: str

    def put_into(self, translation: str, directives: regex.Pattern[str]) -> str:
        """Mark the same letter in `translation`, or its first, but none of its `directives`."""
        # A model that was trained on catalogues may write a marker of its own.
        for found in reversed(list(regex.finditer(self.marker, _prose(translation, directives)))):
            translation = translation[: found.start()] + translation[found.end() :]
        prose = _prose(translation, directives)
        for letter in (rf"(?i)\b{self.letter}", f"(?i){self.letter}", r"[\p{Lu}\p{Ll}]"):
            if place := regex.search(letter, prose):
                return translation[: place.start()] + self.marker + translation[place.start() :]
        # This is the custom in scripts that have no case.
        key = f"({self.marker}{self.letter.upper()})"
        return _ENDING.sub(lambda ending: key + ending[0], translation, count=1)


class AccessKeys:
    """Finds them in a catalogue, whose `messages` help to tell `te_mplate` from `work_mem`."""

    def __init__(self, messages: Iterable[str]) -> None:
        messages = list(messages)
        self._words = {word.lower() for message in messages for word in _WORD.findall(message)}
        marked = [found for found in map(_marked_word, messages) if found]
        self._usual = set()
        for marker in "_&~":
            are_sure = [self._is_sure(found) for found in marked if found["marker"] == marker]
            if sum(are_sure) > _USUAL_SHARE * len(are_sure):
                self._usual.add(marker)

    def find(self, message: str, directives: regex.Pattern[str]) -> AccessKey | None:
        """Return the access key of `message`, if it has one outside its `directives`."""
        prose = _prose(message, directives)
        if found := _ADDED_KEY.search(prose):
            start, end = found.span()
        elif (found := _marked_word(prose)) and (self._is_sure(found) or self._is_likely(found)):
            start, end = found.span("marker")
        else:
            return None
        return AccessKey(message[:start] + message[end:], found["marker"], found["after"][0])

    def _is_sure(self, found: regex.Match[str]) -> bool:
        before, after = found["before"], found["after"]
        if before.isupper() and after.isupper() and len(before + after) > 2:  # LC_ALL, AT&T
            return False
        if found["marker"] == "&":
            return not (before.isupper() and after.isupper())  # R&D
        if not before:
            return after.istitle() or (after.isupper() and found.start() == 0)
        return (before + after).istitle() and (len(before) < 4 or self._is_word(found))

    def _is_likely(self, found: regex.Match[str]) -> bool:
        """In a program that uses this marker, it is one unless the message is unlike a label."""
        if found["marker"] not in self._usual or found["before"].isupper():
            return found["marker"] in self._usual and self._is_word(found)
        message = found.string.strip()
        is_label = not (message[0].islower() or (message.endswith(".") and "..." not in message))
        stands_alone = not found.string[: found.start()].endswith(("'", '"', "“", "-", "/", "."))
        return self._is_word(found) or (is_label and stands_alone)

    def _is_word(self, found: regex.Match[str]) -> bool:
        return (found["before"] + found["after"]).lower() in self._words


def _marked_word(message: str) -> regex.Match[str] | None:
    """The word with a marker in it, if that marker stands only once."""
    if len(message.split()) > _LONGEST_LABEL or "   " in message:  # the help of a command
        return None
    prose = _CODE.sub(_blank, message)
    found = [own for own in _MARKED_WORD.finditer(prose) if prose.count(own["marker"]) == 1]
    return next((own for own in found if not _NO_KEY.search(own[0])), None)


def _prose(message: str, directives: regex.Pattern[str]) -> str:
    return _CODE.sub(_blank, directives.sub(_blank, message))


def _blank(found: regex.Match[str]) -> str:
    return "\0" * len(found[0])
