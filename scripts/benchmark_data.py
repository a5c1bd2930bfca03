"""Time and memory of preparing Tatoeba, and ten times Tatoeba, and of training on each."""

import tempfile
from pathlib import Path

from measuring import SEQ2SEQ, measure, table_header, table_row

from seq2seq import read_pairs, storage
from seq2seq.readers.downloads import fetch
from seq2seq.runs import Run


def write_copies(path: Path, pairs: list[tuple[str, str]], copies: int) -> None:
    """Write `pairs` to `path`, `copies` times. Copies are numbered, so none is a duplicate."""
    with path.open("w", encoding="utf-8") as file:
        for copy in range(copies):
            suffix = f" {copy}" if copy else ""
            file.writelines(f"{source}{suffix}\t{target}{suffix}\n" for source, target in pairs)


def measure_corpus(corpus: Path) -> list[str]:
    """Prepare `corpus` twice and train on it for a minute. Return the figures for its row."""
    log = corpus.with_name("log")
    cache = str(corpus.with_name("cache"))
    data = [f"data.train={corpus}", "data.source=en", "data.target=fr", "train.max_minutes=1"]
    first = measure([*SEQ2SEQ, "prepare", *data], log, SEQ2SEQ_CACHE=cache)
    again = measure([*SEQ2SEQ, "prepare", *data], log, SEQ2SEQ_CACHE=cache)
    run = Run(corpus.with_suffix(".run"))
    same_model = ["model=small", "train.batch_tokens=1500", "train.tune_search=false"]
    command = [*SEQ2SEQ, "train", *data, *same_model, f"run={run.path}"]
    training = measure(command, log, SEQ2SEQ_CACHE=cache)
    done = storage.read_json(run.scores)["training"]
    return [
        f"{first.seconds:.1f}",
        f"{first.megabytes:.0f}",
        f"{again.seconds:.1f}",
        f"{done['tokens'] / done['seconds']:,.0f}",
        f"{training.megabytes:.0f}",
    ]


def main() -> None:
    """Print a table with a row for each size of corpus."""
    pairs = list(read_pairs(fetch("tatoeba")["train"][0]))
    preparing = ("prepare, s", "its peak, MB", "again, s")
    print(table_header("pairs", *preparing, "target tokens a second", "training's peak, MB"))
    with tempfile.TemporaryDirectory() as folder:
        for copies in (1, 10):
            corpus = Path(folder, f"{copies}.tsv")
            write_copies(corpus, pairs, copies)
            print(table_row(f"{copies * len(pairs):,}", *measure_corpus(corpus)))


if __name__ == "__main__":
    main()
