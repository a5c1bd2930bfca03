"""`report.html`, for a run or a comparison: one file that works offline."""

import json
import random
from pathlib import Path
from typing import Any

import jinja2

from seq2seq import storage
from seq2seq.corpus import store
from seq2seq.corpus.cleaning import REASONS
from seq2seq.evaluation import charts, comparison
from seq2seq.evaluation.advice import Line, advise
from seq2seq.evaluation.metrics import Scorer
from seq2seq.evaluation.testset import TestSet
from seq2seq.runs import Run
from seq2seq.settings.checking import flatten
from seq2seq.settings.schema import Config
from seq2seq.text.sentences import words
from seq2seq.translation.translator import Translator

_EXAMPLES = 5
_PREVIEW = 200  # dev sentences that stand in for the test set while a run is in progress


def write_run_report(
    run: Run, device: str, path: Path | None = None, scores: dict[str, Any] | None = None
) -> Path:
    config, metrics = run.config(), read_metrics(run)
    data = storage.read_json(run.data / store.REPORT)
    scores = scores or (storage.read_json(run.scores) if run.scores.is_file() else None)
    losses = {kind: _curve(metrics, kind, "step", "loss") for kind in ("train", "dev")}
    context = {
        "title": run.path.resolve().name,
        "data": data,
        "reasons": {reason: meaning for reason, (meaning, _) in REASONS.items()},
        "scores": scores,
        "latest": metrics[-1] if metrics else None,
        "advice": advise(config, data, metrics),
        "settings": _changed_settings(config, run.requested()),
        "loss_chart": charts.line_chart(losses, "step", "Loss"),
        "bleu_chart": charts.line_chart(
            {"dev": _curve(metrics, "dev", "step", "bleu")}, "step", "BLEU"
        ),
    }
    if scores:
        bars = {group["words"]: group["bleu"] for group in scores["by_length"]}
        context["length_chart"] = charts.bar_chart(bars, "source words", "BLEU by length")
    if run.model.is_dir():
        context |= _examples(run, config, Translator.load(run.model, device), finished=bool(scores))
    return _render("run.html", path or run.path / "report.html", context)


def write_comparison_report(runs: list[Run], path: Path) -> Path:
    result = comparison.compare(runs)
    metrics = {str(run.path): read_metrics(run) for run in runs}

    def chart(measure: str) -> str:
        curves = {name: _curve(lines, "dev", "seconds", measure) for name, lines in metrics.items()}
        return charts.line_chart(curves, "seconds", f"Dev {measure}")

    tables = {"Runs": comparison.run_table(result), "Over seeds": comparison.seed_table(result)}
    context = {
        "title": f"{len(runs)} runs compared",
        "tables": {
            name: [list(map(comparison.cell_text, row)) for row in t]
            for name, t in tables.items()
            if t
        },
        "notes": result["notes"],
        "bleu_chart": chart("bleu"),
        "loss_chart": chart("loss"),
    }
    return _render("comparison.html", path, context)


def read_metrics(run: Run) -> list[Line]:
    """The complete lines: training may be in the middle of writing another."""
    with storage.reading_stored(run.metrics):
        return (
            list(map(json.loads, storage.read_lines(run.metrics))) if run.metrics.exists() else []
        )


def _curve(metrics: list[Line], kind: str, x: str, y: str) -> list[tuple[float, float]]:
    return [(line[x], line[y]) for line in metrics if line["kind"] == kind and line[y] is not None]


def _changed_settings(config: Config, requested: Config) -> list[tuple[str, Any, bool]]:
    """Each setting that is not the default: its key, its value, and whether it was fitted."""
    defaults, asked = flatten(Config()), flatten(requested)
    changed = {k: v for k, v in flatten(config).items() if v != defaults[k] and k != "run"}
    return [(key, value, asked[key] is None) for key, value in changed.items()]


def _examples(run: Run, config: Config, translator: Translator, finished: bool) -> dict[str, Any]:
    test = TestSet.of_run(run, "test" if finished else "dev")
    sources = (test.sources or [])[: None if finished else _PREVIEW]
    references = test.references[0][: len(sources)]
    found = storage.read_lines(run.translations) if finished else translator.translate(sources)
    scorer = Scorer(config.evaluate, translator.target, translator.normal_form)
    rows = list(
        zip(scorer.sentence_chrf(found, [references]), sources, found, references, strict=True)
    )
    ranked = sorted(rows, key=lambda row: (row[0], len(row[1])))
    drawn = random.Random(0).sample(rows, min(_EXAMPLES, len(rows)))
    mapped = [source for _, source, *_ in drawn + ranked[::-1] if 2 < len(words(source)) < 15][:4]
    aligned = translator.n_best(mapped, 1, alignments=True) if translator.has_attention else []
    return {
        "examples": {
            "Random": drawn,
            "Best": ranked[::-1][:_EXAMPLES],
            "Worst": ranked[:_EXAMPLES],
        },
        "alignments": [best.alignment for best, *_ in aligned],
    }


def _render(template: str, path: Path, context: dict[str, Any]) -> Path:
    loader = jinja2.PackageLoader("seq2seq.evaluation", "templates")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    page = environment.get_template(template).render(context)
    storage.write_bytes(path, page.encode(errors="replace"))
    return path
