"""What a run's own figures suggest trying next."""

from typing import Any

from seq2seq.corpus import statistics
from seq2seq.settings.schema import Config

Line = dict[str, Any]  # of metrics.jsonl


def advise(config: Config, data: dict[str, Any], metrics: list[Line]) -> list[str]:
    advice = statistics.warnings(data)
    dev = [line for line in metrics if line["kind"] == "dev" and line["loss"] is not None]
    if len(dev) > 1:
        lowest, last = min(dev, key=lambda line: line["loss"]), dev[-1]
        if last["loss"] > 1.03 * lowest["loss"] and last["loss"] > lowest["loss"] + 0.02:
            advice.append(
                f"Overfitting: dev loss rose from {lowest['loss']:.2f} at step {lowest['step']:,} "
                f"to {last['loss']:.2f}. Raise model.dropout (now {config.model.dropout}), "
                "or add data."
            )
        elif lowest is last and last["loss"] < 0.99 * dev[-2]["loss"] and last["bleu"] < 99:
            advice.append(
                f"Still improving: dev loss fell from {dev[-2]['loss']:.2f} to {last['loss']:.2f} "
                "between the last two validations. Raise train.max_minutes or train.max_epochs."
            )
    if (covered := min(data["vocabulary"]["dev_coverage"].values())) < 0.97:
        is_subword = config.tokenizer.kind == "subword"
        remedy = "Add data like the dev set." if is_subword else "Use tokenizer=subword."
        advice.append(f"Training never saw {1 - covered:.0%} of the dev set's tokens. {remedy}")
    if skipped := max((line.get("skipped", 0) for line in metrics), default=0):
        advice.append(
            f"{skipped} updates were skipped as not finite. If they are many, lower train.lr."
        )
    if data["dev"]["pairs"] < 500 and not data["synthetic"]:
        advice.append(
            f"With {data['dev']['pairs']} dev pairs, small differences in dev BLEU are noise. "
            "Raise data.dev_size if you can spare the data."
        )
    return advice
