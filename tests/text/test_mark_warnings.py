"""Ordinary text is not mistaken for text that another toolkit has split or escaped."""

import pytest
from support import SAMPLE

from seq2seq.text.preprocessing_marks import warnings_about

TARGETS = [target for _, target in SAMPLE[:81]]


@pytest.mark.parametrize(
    "line",
    [
        "Write to ana@example.org, or @ana @ home.",
        "Fish &amp; chips, AT&amp;T, 1 &lt; 2",
        "He said &quot;it&apos;s late&quot;.",
        "@@ -1,2 +1,3 @@ SELECT @@ROWCOUNT",
        "Sales ▁▂▃▅▇",
    ],
)
def test_ordinary_text_gives_no_warning_of_marks(line):
    assert warnings_about("the text", [line] * 10) == []


def test_one_stray_mark_in_a_corpus_gives_no_warning():
    assert warnings_about("the text", [*TARGETS[:20], "What the f@@ is ▁this"]) == []
    assert warnings_about("the text", []) == []
