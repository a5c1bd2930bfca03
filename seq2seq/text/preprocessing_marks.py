"""Signs that another toolkit has already split or escaped a text."""

import html
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple


class Mark(NamedTuple):
    """One way in which text is split or escaped."""

    description: str
    pattern: re.Pattern[str]
    least_share: float  # of the lines; ordinary text may hold the odd one by chance
    remedy: str
    undo: Callable[[str], str]
    is_escape: bool = False

    def runs_through(self, texts: Sequence[str]) -> bool:
        """Return whether `texts`, or a sample of them, have this throughout."""
        texts = [text for text in texts if text]
        count = sum(1 for text in texts if self.pattern.search(text))
        # One line is not a pattern, unless there is hardly any other.
        is_repeated = count > 1 or len(texts) < 5
        return is_repeated and count > self.least_share * len(texts)


def _join_sentencepiece(text: str) -> str:
    return text.replace(" ", "").replace("▁", " ").strip() if "▁" in text else text


def _unescape_moses(text: str) -> str:
    """Moses also puts a space beside an apostrophe, which 13a would not have split there."""
    text = re.sub(r"(?<=\w)(&apos; | &apos;)(?=\w)", "'", text)
    return re.sub(r"&(apos|quot|amp|lt|gt|#91|#93|#124);", lambda own: html.unescape(own[0]), text)


def _spellings(names: str, bare_names: str) -> str:
    """A pattern for `<start>`, `[start]`, `<|start|>`, `START_` and `SOS`, given their names."""
    unbracketed = rf"_+(?:{names})_*|(?:{names})_+|{bare_names}"
    return rf"[<\[]\|?(?:{names})\|?[>\]]|(?<!\S)(?:{unbracketed})(?!\S)"


_START = _spellings("s|start|sos|bos|go|cls|begin|startoftext", "sos|bos|startseq")
_END = _spellings(r"/s|\\s|e|end|eos|stop|sep|endoftext", "eos|endseq")
_START_OR_END = re.compile(rf"^(?:{_START})|(?:{_END})$", re.IGNORECASE)
START_AND_END = Mark(
    "start and end marks (such as <s> and </s>)",
    _START_OR_END,
    0.9,
    "Remove them first.",
    lambda text: _START_OR_END.sub("", text.strip()).strip(),
)
_MARKS = (
    START_AND_END,
    # `un@@ believ@@ able`. The `@@` of a diff, or of SQL's `@@ROWCOUNT`, does not end a word.
    Mark(
        "subword marks (@@)",
        re.compile(r"[^\s@]@@ \S"),
        0.01,
        r"Join the pieces first: sed -E 's/@@( |$)//g'",
        lambda text: re.sub(r"@@( |$)", "", text),
    ),
    # `▁un believ able`. SentencePiece marks the start of every word, and so of nearly every line.
    Mark(
        "SentencePiece's subword marks (▁)",
        re.compile(r"(?:^| )▁(?![▁-█])"),
        0.2,
        "Join the pieces first, with spm_decode or: sed 's/ //g; s/▁/ /g; s/^ //'",
        _join_sentencepiece,
    ),
    Mark(
        "WordPiece's subword marks (##)",
        re.compile(r"\w ##\w"),
        0.2,
        "Join the pieces first: sed 's/ ##//g'",
        lambda text: text.replace(" ##", ""),
    ),
    # Moses escapes after it tokenises, so a space touches each escape: `l&apos; eau`, `it &apos;s`,
    # `&quot; Yes &quot;`. `&amp;`, `&lt;` and `&gt;` do not count, being common in web text.
    Mark(
        "Moses escapes (such as &apos; and &quot;)",
        re.compile(r"\w&apos; \w| &apos;\w|(?<!\S)&(?:apos|quot|#91|#93|#124);(?!\S)"),
        0.01,
        "Restore the text first, with: sacremoses detokenize",
        _unescape_moses,
        is_escape=True,
    ),
)


def marks_in(texts: Sequence[str]) -> list[Mark]:
    """Return each kind of subword mark or escape that runs through `texts`, or a sample of them."""
    return [mark for mark in _MARKS if mark.runs_through(texts)]


def warnings_about(name: str, texts: Sequence[str]) -> list[str]:
    """Return a warning for each of the `marks_in` the training `texts` called `name`."""
    return [
        f"Found {mark.description} in {name}. The model will learn them as text. {mark.remedy}"
        for mark in marks_in(texts)
    ]
