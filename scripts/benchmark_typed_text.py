"""Measure a run's handling of typed text: its effect on chrF, its doubts and its speed."""

import argparse
import time
from pathlib import Path
from statistics import fmean, quantiles

from measuring import table_header, table_row

from seq2seq import Translator
from seq2seq.evaluation.scoring import Scorer
from seq2seq.evaluation.testset import TestSet
from seq2seq.extras.typed_text.conventions.conventions import Conventions
from seq2seq.extras.typed_text.reader import Output, Reader
from seq2seq.runs import Run
from seq2seq.settings.schema import EvaluateConfig, SearchConfig
from seq2seq.translation.model_folder import ModelDescription

REPEATED = ["a/", "ab-", ".", "🇫🇷", "<b>a</b> ", "1 ", "{", "好"]


def print_doubts(translator: Translator, dev: TestSet) -> None:
    """Print how well each doubt finds the quarter of `dev` that has the lowest chrF."""
    best = [options[0] for options in translator.n_best(dev.sources or [], 1)]
    scorer = Scorer(EvaluateConfig(), translator.target)
    scores = scorer.sentence_scores([translation.text for translation in best], dev.references)
    limit = quantiles(scores.values())[0]
    low = {row for row, score in scores.items() if score <= limit}
    print(table_header("doubt", "flagged", "precision", "recall"))
    doubts_by_row = [translation.doubts for translation in best]
    for doubt in [*sorted({doubt for doubts in doubts_by_row for doubt in doubts}), "any"]:
        rows = {
            row for row, doubts in enumerate(doubts_by_row) if doubts and doubt in [*doubts, "any"]
        }
        shares = (
            len(rows) / len(best),
            len(rows & low) / max(len(rows), 1),
            len(rows & low) / len(low),
        )
        print(table_row(doubt, *(f"{share:.0%}" for share in shares)))


def seconds_without_search(reader: Reader, texts: list[str]) -> float:
    """Return the best of five times to read `texts` and restore them, with no search between."""
    times = []
    for _ in range(5):
        started = time.process_time()
        for text in texts:
            document = reader.read(text, SearchConfig(), word_by_word=False)
            outputs = {segment: Output(segment.tokens, 0.0) for segment in document.segments}
            document.restore(outputs, doubts=False, alignment=False)
        times.append(time.process_time() - started)
    return min(times)


def main() -> None:
    """Print the measurements."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("edited", type=Path, nargs="*", help="files of correct source sentences")
    options = parser.parse_args()
    run = Run(options.run)
    translator = Translator.load(options.run)
    scorer = Scorer(EvaluateConfig(), translator.target)
    test = TestSet.of_run(run)
    sources = test.sources or []
    for verbatim in (False, True):
        found = translator.translate(sources, verbatim=verbatim)
        score = scorer.measure("chrf", found, test.references).score()
        print(f"Test chrF with search.verbatim={str(verbatim).lower()}: {score:.1f}")
    print_doubts(translator, TestSet.of_run(run, "dev"))

    model = ModelDescription.read(run.model)
    reader = Reader(model.vocabulary(), Conventions.of(model.vocabulary()), model.max_length, None)
    files = {path.name: path.read_text(encoding="utf-8").splitlines() for path in options.edited}
    for name, lines in {"the test set": sources, **files}.items():
        changed = fmean(bool(reader.read(line, SearchConfig(), False).repairs) for line in lines)
        seconds = 1000 * seconds_without_search(reader, lines[:1000]) / len(lines[:1000])
        print(f"Of {name}, {changed:.2%} is repaired, and 1,000 lines take {seconds:.2f} s.")
    print(table_header("repeated", "s for 1,500 characters", "s for 6,000"))
    for piece in REPEATED:
        texts = [
            f"See http://a.example/b{piece * (size // len(piece))} now." for size in (1500, 6000)
        ]
        print(
            table_row(
                f"`{piece}`", *(f"{seconds_without_search(reader, [text]):.2f}" for text in texts)
            )
        )


if __name__ == "__main__":
    main()
