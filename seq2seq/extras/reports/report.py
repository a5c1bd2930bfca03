"""`report.html`, for a run or a comparison: one file that works offline."""

import random
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from seq2seq import storage
from seq2seq.corpus import store
from seq2seq.corpus.cleaning import REASONS
from seq2seq.corpus.report import DataReport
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
from seq2seq.extras.reports.robustness import as_table, robustness
from seq2seq.extras.reports.short_paths import shortener
from seq2seq.extras.reports.summary import (
    DEV_METHOD,
    HOW_TO_READ,
    directions_table,
    gains,
    interval_text,
    length_and_copying,
)
from seq2seq.extras.typed_text.translator import Translator
from seq2seq.runs import Run
from seq2seq.settings.checking import flatten
from seq2seq.settings.schema import Config
from seq2seq.text.words import words

_EXAMPLES = 5  # of each kind: random, best and worst
_ATTENTION_MAPS = 4
# The robustness table translates each of its sentences nine times. To keep that quick relative to
# training, it uses one sentence for every so many training tokens, within these limits.
_TOKENS_PER_ROBUSTNESS_SENTENCE = 20_000
_MIN_ROBUSTNESS_SENTENCES = 20
_MAX_ROBUSTNESS_SENTENCES = 100
_PREVIEW_SENTENCES = 200  # of the dev set, shown in place of the test set until the run finishes


class _Example(NamedTuple):
    score: float
    source: str
    translation: str
    reference: str


def run_report(
    run: Run, device: str, scores: dict[str, Any] | None, x_axis: str | None = None
) -> str:
    """Return the HTML report on a run, which need not be finished.

    Args:
        device: Where to run its model, for examples and attention maps.
        scores: Its final scores, or None if it is not finished.
        x_axis: What the curves are plotted against.
    """
    config = run.config()
    translator = Translator.load(run.model, device) if run.model.is_dir() else None
    context = _run_context(run, config, scores, x_axis)
    views = store.directions_of(run)
    if len(views) == 1:
        context |= _model_context(run, config, translator, scores)
        return _render("run.html", context)
    directions = []
    for direction, view in views.items():
        of_direction = scores and scores["directions"][direction.name]
        part = _run_context(view, config, of_direction, x_axis)
        part |= _model_context(view, config, translator, of_direction)
        directions.append((direction, _render("direction.html", part | {"id": direction.name})))
    table = scores and directions_table(scores)
    return _render("directions.html", context | {"directions": directions, "table": table})


def _run_context(
    run: Run, config: Config, scores: dict[str, Any] | None, x_axis: str | None
) -> dict[str, Any]:
    history = run.history()
    data = DataReport.load(run.data)
    return {
        "title": run.path.resolve().name,
        "data": data,
        "reasons": {reason: meaning for reason, (meaning, _) in REASONS.items()},
        "scores": scores,
        "latest": history[-1] if history else None,
        "advice": advise(config, data, history),
        "settings": _changed_settings(config, run.requested(), run.tuned_search()),
        "shorten": shortener([run]),
        "charts": curves.of_run(history, x_axis),
        "starts": run.starts(),
    }


def _model_context(
    run: Run, config: Config, translator: Translator | None, scores: dict[str, Any] | None
) -> dict[str, Any]:
    """Return the test scores of one direction, and what its `translator` shows of the model."""
    context = _test_score_context(scores) if scores else {}
    direction = DataReport.load(run.data).direction
    # Until its first validation, a run that is transferred has the model that it started from.
    if translator and (scores or direction in translator.directions):
        if len(translator.directions) > 1:
            translator = translator.direction(*direction)
        context |= _examples(run, config, translator, finished=bool(scores))
        if scores:
            context["robustness"] = _robustness_table(run, config, translator, scores)
    return context


def comparison_report(runs: list[Run], x_axis: str | None = None) -> str:
    """Return the HTML report that compares `runs`, with curves over `x_axis`."""
    result = comparison.compare(runs)
    shorten = shortener(runs)
    context = {
        "title": f"{len(runs)} runs compared",
        **_tables_of(result),
        "shorten": shorten,
        "charts": curves.of_settings(runs, result, x_axis, shorten),
        "judged": [setting for setting in result["settings"] if "gained" in setting],
        "example_metric": METRICS[SENTENCE_METRIC].label,
    }
    return _render("comparison.html", context)


def figure(runs: list[Run], file_type: str, x_axis: str | None = None) -> bytes:
    """Return the curves of `runs` over `x_axis`, as a figure of that `file_type`."""
    if len(runs) == 1:
        plots = curves.of_run(runs[0].history(), x_axis)
    else:
        plots = curves.of_settings(runs, comparison.compare(runs), x_axis, shortener(runs))
    return charts.as_figure(plots, file_type)


def run_summary(path: Path, scores: dict[str, Any], history: list[LogLine]) -> str:
    """Return HTML for a notebook, with the `scores` and the `history` of the run at `path`."""
    plots = curves.of_run(history)
    context = {"run": path, "scores": scores, "gains": gains(scores), "charts": plots}
    context["table"] = "directions" in scores and directions_table(scores)
    return _render("summary.html", context)


def comparison_tables(result: comparison.Comparison) -> str:
    """Return HTML for a notebook, with the tables of the comparison `result`."""
    return _render("tables.html", {**_tables_of(result), "shorten": str})


def _tables_of(result: comparison.Comparison) -> dict[str, Any]:
    return {"tables": tables.titled(result), "notes": result["notes"]}


def _test_score_context(scores: dict[str, Any]) -> dict[str, Any]:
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
        tokens = scores["training"]["tokens"] // len(store.directions_of(Run(run.path)))
        count = tokens // _TOKENS_PER_ROBUSTNESS_SENTENCE
        count = min(max(count, _MIN_ROBUSTNESS_SENTENCES), _MAX_ROBUSTNESS_SENTENCES)
        rows = robustness(translator, TestSet.of_run(run), scorer, count)
    return as_table(rows)


def _changed_settings(
    config: Config, requested: Config, tuned_search: dict[str, Any]
) -> list[tuple[str, Any, bool]]:
    """List the non-default settings: key, value, and whether it was chosen automatically."""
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
    sampled = random.Random(0).sample(examples, min(_EXAMPLES, len(examples)))
    alignments = []
    if translator.has_attention:
        sources = [example.source for example in sampled + best_first]
        legible = [source for source in sources if 2 < len(words(source)) < 15]
        found = translator.n_best(legible[:_ATTENTION_MAPS], 1, alignments=True)
        alignments = [options[0].alignment for options in found]
    return {
        "examples": {
            "Random": sampled,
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
