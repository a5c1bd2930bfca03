"""Suggestions for what to try next, based on a run's data and learning curves."""

from typing import Any

from seq2seq.corpus import report_text
from seq2seq.corpus.report import DataReport
from seq2seq.evaluation.metrics import MAIN_METRIC, METRICS
from seq2seq.settings.schema import Config

LogLine = dict[str, Any]  # one line of metrics.jsonl


def advise(config: Config, data: DataReport, history: list[LogLine]) -> list[str]:
    """Return advice on a run, one remark for each finding."""
    advice = report_text.warnings(data) + _dev_loss_advice(config, history)
    coverage = min(data.vocabulary.dev_coverage.values())
    if coverage < 0.97:
        is_subword = config.tokenizer.kind == "subword"
        remedy = "Add data like the dev set." if is_subword else "Use tokenizer=subword."
        advice.append(f"Training never saw {1 - coverage:.0%} of the dev set's tokens. {remedy}")
    skipped = max((line.get("skipped", 0) for line in history), default=0)
    if skipped:
        advice.append(
            f"{skipped} updates were skipped because their gradients were not finite. "
            "If that is many, lower train.lr."
        )
    if data.dev.pairs < 500 and not data.synthetic:
        advice.append(
            f"With {data.dev.pairs} dev pairs, small differences in dev "
            f"{METRICS[MAIN_METRIC].label} are noise. "
            "Raise data.dev_size if you can spare the data."
        )
    return advice


def _dev_loss_advice(config: Config, history: list[LogLine]) -> list[str]:
    validations = [line for line in history if line["kind"] == "dev" and line["loss"] is not None]
    if len(validations) < 2:
        return []
    previous, last = validations[-2:]
    best = min(validations, key=lambda line: line["loss"])
    if last["loss"] > 1.03 * best["loss"] and last["loss"] > best["loss"] + 0.02:
        return [
            f"Overfitting: dev loss rose from {best['loss']:.2f} at step {best['step']:,} "
            f"to {last['loss']:.2f}. Raise model.dropout (now {config.model.dropout}), or add data."
        ]
    if best is last and last["loss"] < 0.99 * previous["loss"] and not _is_near_perfect(last):
        return [
            f"Still improving: dev loss fell from {previous['loss']:.2f} to {last['loss']:.2f} "
            "between the last two validations. Raise train.max_minutes or train.max_epochs."
        ]
    return []


def _is_near_perfect(validation: LogLine) -> bool:
    score = validation.get(MAIN_METRIC)
    return score is not None and METRICS[MAIN_METRIC].merit(score) >= 99
