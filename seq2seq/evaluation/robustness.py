"""How much of its score a model keeps when a test set is retyped as people write."""

import math
import random
from collections.abc import Callable
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import regex

from seq2seq.evaluation.metrics import METRICS, SENTENCE_METRIC
from seq2seq.evaluation.scoring import Scorer
from seq2seq.evaluation.testset import TestSet
from seq2seq.text.casing import Casing
from seq2seq.text.final_marks import split_final_marks
from seq2seq.text.sentences import join_parts

if TYPE_CHECKING:
    from seq2seq.translation.translator import Translator

Retype = Callable[[list[str]], list[str]]

_LEAST_CHANGED = 0.1  # a form that changes fewer of the sources does not apply to their script
_LONG_WORD = regex.compile(r"\p{Ll}{5,}")


def _each(change: Callable[[str], str]) -> Retype:
    return lambda lines: [change(line) for line in lines]


def _title(line: str) -> str:
    return " ".join(word[:1].upper() + word[1:] for word in line.split(" "))


def _unmarked(line: str) -> str:
    return split_final_marks(line)[0]


def _with_typo(line: str) -> str:
    """Swap two letters inside one long word."""
    dice = random.Random(line)
    words = list(_LONG_WORD.finditer(line))
    if not words:
        return line
    word = dice.choice(words)
    at = dice.randrange(word.start() + 1, word.end() - 2)
    return line[:at] + line[at + 1] + line[at] + line[at + 2 :]


def _in_threes(lines: list[str]) -> list[str]:
    return [join_parts(lines[start : start + 3]) for start in range(0, len(lines), 3)]


class Form(NamedTuple):
    """A way of typing."""

    source: Retype
    reference: Retype = list  # what it does to a correct translation
    lenient: Retype = list  # applied to both sides, where several styles of output are right


lower = Casing().lower
_LOWER = _each(lower)
_UNMARKED = _each(_unmarked)
_CHAT = _each(lambda line: lower(_unmarked(line)))
_TAGGED = _each(lambda line: f"<i>{line}</i>")
FORMS = {
    "ALL CAPS": Form(_each(str.upper), _each(str.upper)),
    "Title Case": Form(_each(_title), lenient=_LOWER),
    "lower case": Form(_LOWER, lenient=_LOWER),
    "no final mark": Form(_UNMARKED, lenient=_UNMARKED),
    "chat style": Form(_CHAT, lenient=_CHAT),
    "three sentences": Form(_in_threes, _in_threes),
    "inside a tag": Form(_TAGGED, _TAGGED),
    "one typo": Form(_each(_with_typo)),
}


def robustness(
    translator: "Translator", test: TestSet, scorer: Scorer, most: int, **search: Any
) -> list[dict[str, Any]]:
    """Return a row for each form that applies: its score, the clean score, and the share kept.

    Args:
        translator: The model.
        test: A test set with sources.
        scorer: Computes the scores, by the metric for single sentences.
        most: How many of its sentences to use, evenly spaced.
        **search: Search settings, as for `Translator.translate`.
    """
    assert test.sources is not None
    step = math.ceil(len(test.sources) / most)
    sources = test.sources[::step]
    references = [reference[::step] for reference in test.references]
    retyped = {name: form.source(sources) for name, form in FORMS.items()}
    texts = list(dict.fromkeys(chain(sources, *retyped.values())))
    translated = dict(zip(texts, translator.translate(texts, **search), strict=True))
    clean = [translated[source] for source in sources]
    rows = []
    for name, form in FORMS.items():
        if len(set(retyped[name]) - set(sources)) < _LEAST_CHANGED * len(retyped[name]):
            continue
        expected = [form.lenient(form.reference(reference)) for reference in references]
        translations = form.lenient([translated[text] for text in retyped[name]])
        score = scorer.measure(SENTENCE_METRIC, translations, expected).score()
        ideal = scorer.measure(
            SENTENCE_METRIC, form.lenient(form.reference(clean)), expected
        ).score()
        kept = score / ideal if ideal else None
        rows.append({"form": name, SENTENCE_METRIC: score, "clean": ideal, "kept": kept})
    return rows


def as_table(rows: list[dict[str, Any]]) -> list[list[str]]:
    """Return the `rows` of `robustness` as cells, after a header."""
    table = [["typed as", METRICS[SENTENCE_METRIC].label, "clean", "kept"]]
    for row in rows:
        kept = "" if row["kept"] is None else f"{row['kept']:.0%}"
        table.append([row["form"], f"{row[SENTENCE_METRIC]:.1f}", f"{row['clean']:.1f}", kept])
    return table
