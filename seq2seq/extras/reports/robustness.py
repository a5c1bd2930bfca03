"""Measuring how much of its score a model keeps when a test set is retyped in other styles."""

import math
import random
from collections.abc import Callable
from itertools import chain, islice
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

import regex

from seq2seq.corpus.lexicon_learning import learn_lexicon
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

# A form that changes a smaller fraction of the sources does not apply to their script.
_MIN_CHANGED_FRACTION = 0.1
_MAX_ALIGNED_PAIRS = 3000  # test pairs that are aligned to learn each word's translation
_LONG_WORD = regex.compile(r"\b\p{Ll}{5,}\b")


def _per_line(change: Callable[[str], str]) -> Retype:
    return lambda lines: [change(line) for line in lines]


def _without_final_mark(line: str) -> str:
    return split_final_marks(line)[0]


def _with_typo(line: str) -> str:
    """Swap two letters inside one long word."""
    rng = random.Random(line)
    words = list(_LONG_WORD.finditer(line))
    if not words:
        return line
    word = rng.choice(words)
    index = rng.randrange(word.start() + 1, word.end() - 2)
    return line[:index] + line[index + 1] + line[index] + line[index + 2 :]


def _in_threes(lines: list[str]) -> list[str]:
    return [join_parts(lines[start : start + 3]) for start in range(0, len(lines), 3)]


class Form(NamedTuple):
    """A style of typing, as functions that rewrite a list of lines."""

    source: Retype
    reference: Retype = list  # how a correct translation changes with the source
    # Applied to both translations and references, where several styles of output are correct.
    lenient: Retype = list


def ways_of_typing(source: Casing, target: Casing) -> dict[str, Form]:
    """Return each form by its name, for languages with the casings `source` and `target`."""
    unmarked = _per_line(_without_final_mark)
    tagged = _per_line(lambda line: f"<i>{line}</i>")
    lower = _per_line(target.lower)
    return {
        "ALL CAPS": Form(_per_line(source.upper), _per_line(target.upper)),
        "Title Case": Form(
            _per_line(lambda line: " ".join(map(source.capitalised, line.split(" ")))),
            lenient=lower,
        ),
        "lower case": Form(_per_line(source.lower), lenient=lower),
        "no final mark": Form(unmarked, lenient=unmarked),
        "chat style": Form(
            _per_line(lambda line: source.lower(_without_final_mark(line))),
            lenient=_per_line(lambda line: target.lower(_without_final_mark(line))),
        ),
        "three sentences": Form(_in_threes, _in_threes),
        "inside a tag": Form(tagged, tagged),
        "one typo": Form(_per_line(_with_typo)),
    }


def robustness(
    translator: "Translator", test: TestSet, scorer: Scorer, max_sentences: int, **search: Any
) -> list[dict[str, Any]]:
    """Return a row for each form that applies: its score, the clean score, and their ratio.

    Two more rows have no scores. One gives the fraction of tags around a single word that end up
    around its translation. The other gives the fraction of clean sentences that the spelling
    corrector leaves unchanged.

    Args:
        test: A test set with sources.
        scorer: Computes the scores, with `SENTENCE_METRIC`.
        max_sentences: How many of its sentences to use at most. They are evenly spaced.
        **search: Search settings, as for `Translator.translate`.
    """
    assert test.sources is not None
    step = math.ceil(len(test.sources) / max_sentences)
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
        if len(set(retyped[name]) - set(sources)) < _MIN_CHANGED_FRACTION * len(retyped[name]):
            continue
        expected = [form.lenient(form.reference(reference)) for reference in references]
        translations = form.lenient([translated[text] for text in retyped[name]])
        score = scorer.measure(SENTENCE_METRIC, translations, expected).score()
        clean_score = scorer.measure(
            SENTENCE_METRIC, form.lenient(form.reference(clean)), expected
        ).score()
        kept = score / clean_score if clean_score else None
        rows.append({"form": name, SENTENCE_METRIC: score, "clean": clean_score, "kept": kept})
    unscored = {SENTENCE_METRIC: None, "clean": None}
    if tags := _tags_in_place(translator, test, dict(zip(sources, clean, strict=True)), search):
        rows.append({"form": "tag round a word", **unscored, "kept": fmean(tags)})
    changed = fmean(bool(result.repairs) for result in results)
    return [*rows, {"form": "correct text", **unscored, "kept": 1 - changed, "changed": changed}]


def _tags_in_place(
    translator: "Translator", test: TestSet, clean: dict[str, str], search: dict[str, Any]
) -> list[bool]:
    """Put a tag around one word of each source, and return whether each tag was placed correctly.

    Only words with an unambiguous translation are tagged. A tag is correct if it encloses that
    translation and at most one other word. The translations of words are learnt from the test set,
    so the result does not depend on the model's attention.
    """
    pairs = zip(test.sources or [], test.references[0], strict=True)
    mutual = learn_lexicon(list(islice(pairs, _MAX_ALIGNED_PAIRS))).mutual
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
    enclosed = (LETTERS.findall(text.lower()) for text in tagged)
    cases = zip(wanted.values(), enclosed, strict=True)
    return [word in words and len(words) <= 2 for word, words in cases]


def as_table(rows: list[dict[str, Any]]) -> list[list[str]]:
    """Format the result of `robustness` as rows of cells. The first row is the header."""
    table = [["typed as", METRICS[SENTENCE_METRIC].label, "clean", "kept"]]
    for row in rows:
        if row["clean"] is None:
            table.append([row["form"], "", "", f"{row['kept']:.1%}"])
            continue
        kept = "" if row["kept"] is None else f"{row['kept']:.0%}"
        table.append([row["form"], f"{row[SENTENCE_METRIC]:.1f}", f"{row['clean']:.1f}", kept])
    return table
