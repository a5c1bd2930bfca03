"""Signs that another toolkit has already split or escaped a text."""

import re
from collections.abc import Sequence
from typing import NamedTuple


class _Mark(NamedTuple):
    description: str
    pattern: re.Pattern[str]
    least_share: float  # of the lines; ordinary text may hold the odd one by chance
    remedy: str


_MARKS = (
    # `un@@ believ@@ able`. The `@@` of a diff, or of SQL's `@@ROWCOUNT`, does not end a word.
    _Mark(
        "subword marks (@@)",
        re.compile(r"[^\s@]@@ \S"),
        0.01,
        r"Join the pieces first: sed -E 's/@@( |$)//g'",
    ),
    # `▁un believ able`. SentencePiece marks the start of every word, and so of nearly every line.
    _Mark(
        "SentencePiece's subword marks (▁)",
        re.compile(r"(?:^| )▁(?![▁-█])"),
        0.2,
        "Join the pieces first, with spm_decode or: sed 's/ //g; s/▁/ /g; s/^ //'",
    ),
    # Moses escapes after it tokenises, so a space touches each escape: `l&apos; eau`, `it &apos;s`,
    # `&quot; Yes &quot;`. `&amp;`, `&lt;` and `&gt;` do not count, being common in web text.
    _Mark(
        "Moses escapes (such as &apos; and &quot;)",
        re.compile(r"\w&apos; \w| &apos;\w|(?<!\S)&(?:apos|quot|#91|#93|#124);(?!\S)"),
        0.01,
        "Restore the text first, with: sacremoses detokenize",
    ),
)


def warnings_about(name: str, texts: Sequence[str]) -> list[str]:
    """Return a warning for each kind of subword mark or escape that runs through `texts`.

    Args:
        name: What to call the texts in a warning, such as "the references" or a file's name.
        texts: The lines, or a sample of them.
    """
    warnings = []
    for mark in _MARKS:
        count = sum(1 for text in texts if mark.pattern.search(text))
        # One line is not a pattern, unless there is hardly any other.
        is_repeated = count > 1 or len(texts) < 5
        if is_repeated and count > mark.least_share * len(texts):
            warnings.append(
                f"Found {mark.description} in {count:,} of {len(texts):,} lines of {name}. "
                f"They count as text, which distorts training and scores. {mark.remedy}"
            )
    return warnings
