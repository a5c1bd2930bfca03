"""Time and memory of preparing Tatoeba, and ten times Tatoeba, and memory of training on each."""

import tempfile
from pathlib import Path

from measuring import SEQ2SEQ, measure

from seq2seq import read_pairs
from seq2seq.corpus.downloads import fetch


def main() -> None:
    pairs = list(read_pairs(fetch("tatoeba")["train"][0]))
    print(
        "| pairs | prepare, s | its peak, MB | again, s | training's peak, MB |\n"
        + "| --- " * 5
        + "|"
    )
    with tempfile.TemporaryDirectory() as folder:
        log, cache = Path(folder, "log"), str(Path(folder, "cache"))
        for copies in (1, 10):
            corpus = Path(folder, f"{copies}.tsv")
            with corpus.open("w", encoding="utf-8") as file:
                for copy in range(copies):  # numbered, so that they are not dropped as duplicates
                    mark = f" {copy}" if copy else ""
                    file.writelines(f"{en}{mark}\t{fr}{mark}\n" for en, fr in pairs)
            data = [
                f"data.train={corpus}",
                "data.source=en",
                "data.target=fr",
                "train.max_minutes=5",
            ]
            first, again = (
                measure([*SEQ2SEQ, "prepare", *data], log, SEQ2SEQ_CACHE=cache) for _ in range(2)
            )
            brief = ["model=small", "train.max_steps=30", "search.beam_size=1", f"run={corpus}.run"]
            training = measure([*SEQ2SEQ, "train", *data, *brief], log, SEQ2SEQ_CACHE=cache)
            print(
                f"| {copies * len(pairs):,} | {first.seconds:.1f} | {first.megabytes:.0f} "
                f"| {again.seconds:.1f} | {training.megabytes:.0f} |"
            )


if __name__ == "__main__":
    main()
