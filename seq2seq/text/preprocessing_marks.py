"""Detecting and undoing another toolkit's preprocessing, such as BPE marks and Moses escapes."""

import html
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple


class Mark(NamedTuple):
    """One kind of mark that preprocessing leaves in a text."""

    description: str
    pattern: re.Pattern[str]
    min_fraction: float  # of lines with a match, since ordinary text may have a few by chance
    remedy: str  # tells the user how to remove the marks
    undo: Callable[[str], str]  # removes them from one line
    is_escape: bool = False

    def occurs_throughout(self, texts: Sequence[str]) -> bool:
        """Return whether enough of `texts` have this mark to show that they were preprocessed."""
        texts = [text for text in texts if text]
        count = sum(1 for text in texts if self.pattern.search(text))
        # A single match is not evidence, unless there are only a few lines.
        is_repeated = count > 1 or len(texts) < 5
        return is_repeated and count > self.min_fraction * len(texts)


def _join_sentencepiece(text: str) -> str:
    return text.replace(" ", "").replace("▁", " ").strip() if "▁" in text else text


def _unescape_moses(text: str) -> str:
    """Undo Moses's escapes, and the space that its tokenizer puts beside an apostrophe.

    The space would change BLEU, because sacreBLEU's 13a tokenizer does not split at apostrophes.
    """
    text = re.sub(r"(?<=\w)(&apos; | &apos;)(?=\w)", "'", text)
    escapes = r"&(apos|quot|amp|lt|gt|#91|#93|#124);"
    return re.sub(escapes, lambda match: html.unescape(match[0]), text)


def _spellings(names: str, bare_names: str) -> str:
    """Return a pattern for the usual ways to write a start or end mark.

    Each of `names` needs brackets or underscores, as in `<start>`, `[start]`, `<|start|>` or
    `START_`. Each of `bare_names`, such as `SOS`, may stand alone.
    """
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
    """Return the kinds of preprocessing mark that occur throughout `texts`."""
    return [mark for mark in _MARKS if mark.occurs_throughout(texts)]


def warnings_about(name: str, texts: Sequence[str]) -> list[str]:
    """Return a warning for each kind of mark in the training `texts`, which it calls `name`."""
    return [
        f"Found {mark.description} in {name}. The model will learn them as text. {mark.remedy}"
        for mark in marks_in(texts)
    ]
