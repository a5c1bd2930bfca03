"""`report.html`, for a run or a comparison: one file that works offline."""

import random
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from seq2seq import storage
from seq2seq.corpus.cleaning import REASONS
from seq2seq.corpus.report import DataReport
from seq2seq.evaluation.evaluate import evaluate
from seq2seq.evaluation.metrics import (
    MAIN_METRIC,
    METRICS,
    SENTENCE_METRIC,
    metrics_in,
    signature_key,
)
from seq2seq.evaluation.scoring import Scorer
from seq2seq.evaluation.testset import TestSet
from seq2seq.extras.reports import charts, comparison, curves, known_words, tables
from seq2seq.extras.reports.advice import LogLine, advise
from seq2seq.extras.reports.model_scores import with_known_words
from seq2seq.extras.reports.robustness import as_table, robustness
from seq2seq.extras.reports.short_paths import shortener
from seq2seq.extras.reports.summary import (
    DEV_METHOD,
    HOW_TO_READ,
    gains,
    interval_text,
    length_and_copying,
)
from seq2seq.extras.typed_text.translator import Translator
from seq2seq.runs import Run
from seq2seq.settings.checking import flatten
from seq2seq.settings.schema import Config
from seq2seq.text.words import words
from seq2seq.translation.model_folder import ModelDescription

_EXAMPLES = 5  # of each kind: random, best and worst
_ATTENTION_MAPS = 4
# Each of these sentences is translated nine times, so a short run has fewer.
_RETYPED_SENTENCES = (20, 100)
_TOKENS_PER_RETYPED = 20_000  # of training
_PREVIEW_SENTENCES = 200  # of the dev set, shown in place of the test set until the run finishes


class _Example(NamedTuple):
    score: float
    source: str
    translation: str
    reference: str


def run_report(
    run: Run, device: str, scores: dict[str, Any] | None = None, x_axis: str | None = None
) -> str:
    """Return the HTML report on a run, which need not be finished.

    Args:
        run: The run.
        device: Where to run its model, for examples and attention maps.
        scores: Its final scores, if they are at hand. Otherwise they are read from the run.
        x_axis: That of the curves.
    """
    config = run.config()
    history = run.history()
    data = DataReport.load(run.data)
    if scores is None and run.scores.is_file():
        scores = _stored_scores(run, config)
    tuned = scores["tuned_search"] if scores else {}
    context: dict[str, Any] = {
        "title": run.path.resolve().name,
        "data": data,
        "reasons": {reason: meaning for reason, (meaning, _) in REASONS.items()},
        "scores": scores,
        "latest": history[-1] if history else None,
        "advice": advise(config, data, history),
        "settings": _changed_settings(config, run.requested(), tuned),
        "shorten": shortener([run]),
        "charts": curves.of_run(history, x_axis),
        "starts": run.starts(),
    }
    if scores:
        context |= _about_test_scores(scores)
    if run.model.is_dir():
        translator = Translator.load(run.model, device)
        context |= _examples(run, config, translator, finished=bool(scores))
        if scores:
            context["robustness"] = _robustness_table(run, config, translator, scores)
    return _render("run.html", context)


def comparison_report(runs: list[Run], x_axis: str | None = None) -> str:
    """Return the HTML report that compares `runs`, with curves over `x_axis`."""
    result = comparison.compare(runs)
    shorten = shortener(runs)
    context = {
        "title": f"{len(runs)} runs compared",
        **_tables_of(result),
        "shorten": shorten,
        "charts": curves.of_settings(result, x_axis, shorten),
        "judged": [setting for setting in result["settings"] if "gained" in setting],
        "example_metric": METRICS[SENTENCE_METRIC].label,
    }
    return _render("comparison.html", context)


def figure(runs: list[Run], file_type: str, x_axis: str | None = None) -> bytes:
    """Return the curves of `runs` over `x_axis`, as a figure of that `file_type`."""
    if len(runs) == 1:
        drawn = curves.of_run(runs[0].history(), x_axis)
    else:
        drawn = curves.of_settings(comparison.compare(runs), x_axis, shortener(runs))
    return charts.as_figure(drawn, file_type)


def run_summary(path: Path, scores: dict[str, Any], history: list[LogLine]) -> str:
    """Return HTML for a notebook, with the `scores` and the `history` of the run at `path`."""
    drawn = curves.of_run(history)
    context = {"run": path, "scores": scores, "gains": gains(scores), "charts": drawn}
    return _render("summary.html", context)


def comparison_tables(result: comparison.Comparison) -> str:
    """Return HTML for a notebook, with the tables of the comparison `result`."""
    return _render("embeddings.html", {**_tables_of(result), "shorten": str})


def _tables_of(result: comparison.Comparison) -> dict[str, Any]:
    return {"tables": tables.titled(result), "notes": result["notes"]}


def _stored_scores(run: Run, config: Config) -> dict[str, Any]:
    """The scores of a finished `run`, with those figures that its release did not compute."""
    scores = run.read_scores()
    if "known_words" in scores or not run.model.is_dir():
        return scores
    test = TestSet.of_run(run)
    translations = storage.read_lines(run.translations)
    now = evaluate(translations, test, Scorer(config.evaluate, test.target, config.normalize.form))
    notes = list(dict.fromkeys([*scores["notes"], *now["notes"]]))
    vocabulary = ModelDescription.read(run.model).vocabulary
    return with_known_words(now | scores | {"notes": notes}, translations, test, vocabulary)


def _about_test_scores(scores: dict[str, Any]) -> dict[str, Any]:
    known = scores.get("known_words")
    return {
        "signature": scores[signature_key(MAIN_METRIC)],
        "gains": gains(scores),
        "length_chart": curves.by_length(scores),
        "known_table": known and known_words.as_table(known),
    }


def _robustness_table(
    run: Run, config: Config, translator: Translator, scores: dict[str, Any]
) -> list[list[str]]:
    rows = scores.get("robustness")
    if rows is None:
        scorer = Scorer(config.evaluate, translator.target, translator.normal_form)
        least, most = _RETYPED_SENTENCES
        count = min(max(scores["training"]["tokens"] // _TOKENS_PER_RETYPED, least), most)
        rows = robustness(translator, TestSet.of_run(run), scorer, count)
    return as_table(rows)


def _changed_settings(
    config: Config, requested: Config, tuned_search: dict[str, Any]
) -> list[tuple[str, Any, bool]]:
    """List each setting that is not the default: its key, its value, and whether it was fitted."""
    defaults = flatten(Config())
    asked = flatten(requested)
    tuned = flatten(tuned_search, "search.")
    return [
        (key, value, asked[key] is None or key in tuned)
        for key, value in (flatten(config) | tuned).items()
        if value != defaults[key] and key != "run"
    ]


def _examples(run: Run, config: Config, translator: Translator, finished: bool) -> dict[str, Any]:
    examples = _scored_translations(run, config, translator, finished)
    merit = METRICS[SENTENCE_METRIC].merit
    worst_first = sorted(examples, key=lambda example: (merit(example.score), len(example.source)))
    best_first = worst_first[::-1]
    drawn = random.Random(0).sample(examples, min(_EXAMPLES, len(examples)))
    alignments = []
    if translator.has_attention:
        sources = [example.source for example in drawn + best_first]
        legible = [source for source in sources if 2 < len(words(source)) < 15]
        found = translator.n_best(legible[:_ATTENTION_MAPS], 1, alignments=True)
        alignments = [options[0].alignment for options in found]
    return {
        "examples": {
            "Random": drawn,
            "Best": best_first[:_EXAMPLES],
            "Worst": worst_first[:_EXAMPLES],
        },
        "example_metric": METRICS[SENTENCE_METRIC].label,
        "alignments": alignments,
    }


def _scored_translations(
    run: Run, config: Config, translator: Translator, finished: bool
) -> list[_Example]:
    test = TestSet.of_run(run, "test" if finished else "dev")
    assert test.sources is not None
    if finished:
        sources = test.sources
        translations = storage.read_lines(run.translations)
    else:
        sources = test.sources[:_PREVIEW_SENTENCES]
        translations = translator.translate(sources)
    references = [reference[: len(sources)] for reference in test.references]
    scorer = Scorer(config.evaluate, translator.target, translator.normal_form)
    return [
        _Example(score, sources[row], translations[row], references[0][row])
        for row, score in scorer.sentence_scores(translations, references).items()
    ]


def _render(template: str, context: dict[str, Any]) -> str:
    loader = jinja2.PackageLoader("seq2seq.extras.reports", "templates")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    functions = (metrics_in, interval_text, length_and_copying, tables.name_of, tables.word_changes)
    return environment.get_template(template).render(
        {function.__name__: function for function in functions} | context,
        draw=charts.as_html,
        dev_method=DEV_METHOD,
        how_to_read=HOW_TO_READ,
    )
