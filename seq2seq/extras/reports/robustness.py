"""How much of its score a model keeps when a test set is retyped, and what clean text loses."""

import math
import random
from collections.abc import Callable
from itertools import chain, islice
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

import regex

from seq2seq.corpus.word_alignment import learn_lexicon
from seq2seq.evaluation.metrics import METRICS, SENTENCE_METRIC
from seq2seq.evaluation.scoring import Scorer
from seq2seq.evaluation.testset import TestSet
from seq2seq.extras.typed_text.conventions.casing import Casing
from seq2seq.extras.typed_text.conventions.final_marks import split_final_marks
from seq2seq.extras.typed_text.sentences import join_parts
from seq2seq.text.words import LETTERS

if TYPE_CHECKING:
    from seq2seq.extras.typed_text.translator import Translator

Retype = Callable[[list[str]], list[str]]

_LEAST_CHANGED = 0.1  # a form that changes fewer of the sources does not apply to their script
_ALIGNED_PAIRS = 3000  # of the test set, which show what each word becomes
_LONG_WORD = regex.compile(r"\b\p{Ll}{5,}\b")


def _each(change: Callable[[str], str]) -> Retype:
    return lambda lines: [change(line) for line in lines]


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


def ways_of_typing(source: Casing, target: Casing) -> dict[str, Form]:
    """Return each form by its name, for languages with the casings `source` and `target`."""
    unmarked = _each(_unmarked)
    tagged = _each(lambda line: f"<i>{line}</i>")
    lower = _each(target.lower)
    return {
        "ALL CAPS": Form(_each(source.upper), _each(target.upper)),
        "Title Case": Form(
            _each(lambda line: " ".join(map(source.capitalised, line.split(" ")))), lenient=lower
        ),
        "lower case": Form(_each(source.lower), lenient=lower),
        "no final mark": Form(unmarked, lenient=unmarked),
        "chat style": Form(
            _each(lambda line: source.lower(_unmarked(line))),
            lenient=_each(lambda line: target.lower(_unmarked(line))),
        ),
        "three sentences": Form(_in_threes, _in_threes),
        "inside a tag": Form(tagged, tagged),
        "one typo": Form(_each(_with_typo)),
    }


def robustness(
    translator: "Translator", test: TestSet, scorer: Scorer, most: int, **search: Any
) -> list[dict[str, Any]]:
    """Return a row for each form that applies: its score, the clean score, and the share kept.

    Two more rows have no scores. They give the share of the tags round one word that end up round
    its translation, and the share of the clean sentences in which no word is repaired.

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
    forms = ways_of_typing(Casing.learn(sources), Casing.learn(references[0]))
    retyped = {name: form.source(sources) for name, form in forms.items()}
    texts = list(dict.fromkeys(chain(*retyped.values())))
    translated = dict(zip(texts, translator.translate(texts, **search), strict=True))
    results = [best for best, *_ in translator.n_best(sources, 1, **search)]
    clean = [result.text for result in results]
    rows = []
    for name, form in forms.items():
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
    unscored = {SENTENCE_METRIC: None, "clean": None}
    if tags := _tags_in_place(translator, test, dict(zip(sources, clean, strict=True)), search):
        rows.append({"form": "tag round a word", **unscored, "kept": fmean(tags)})
    changed = fmean(bool(result.repairs) for result in results)
    return [*rows, {"form": "correct text", **unscored, "kept": 1 - changed, "changed": changed}]


def _tags_in_place(
    translator: "Translator", test: TestSet, clean: dict[str, str], search: dict[str, Any]
) -> list[bool]:
    """Tag one word of each source whose translation is plain to see, and tell where the tag went.

    It is in place if it holds that translation, and at most one other word. Which words translate
    each other is learnt from the test set, so it does not depend on the model's attention.
    """
    pairs = zip(test.sources or [], test.references[0], strict=True)
    mutual = learn_lexicon(list(islice(pairs, _ALIGNED_PAIRS))).mutual
    wanted = {}
    for source, translation in clean.items():
        written = LETTERS.findall(translation.lower())
        words = [word for word in _LONG_WORD.findall(source) if source.count(word) == 1]
        for word in [word for word in words if written.count(mutual.get(word)) == 1][:1]:
            wanted[source.replace(word, f"<b>{word}</b>")] = mutual[word]
    tagged = (
        text.partition("<b>")[2].partition("</b>")[0]
        for text in translator.translate(wanted, **search)
    )
    found = (LETTERS.findall(text.lower()) for text in tagged)
    return [word in own and len(own) <= 2 for word, own in zip(wanted.values(), found, strict=True)]


def as_table(rows: list[dict[str, Any]]) -> list[list[str]]:
    """Return the `rows` of `robustness` as cells, after a header."""
    table = [["typed as", METRICS[SENTENCE_METRIC].label, "clean", "kept"]]
    for row in rows:
        if row["clean"] is None:
            table.append([row["form"], "", "", f"{row['kept']:.1%}"])
            continue
        kept = "" if row["kept"] is None else f"{row['kept']:.0%}"
        table.append([row["form"], f"{row[SENTENCE_METRIC]:.1f}", f"{row['clean']:.1f}", kept])
    return table
