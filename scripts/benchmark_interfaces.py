"""Time each way of translating through the command, Python and the server, at two sizes.

A command's time includes starting and loading the model. The other two have it loaded, and have
translated once already.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from html import escape
from pathlib import Path

from benchmark_server import connect, running_server, seconds_to_answer
from measuring import SEQ2SEQ, measure, table_header, table_row

from seq2seq import Translator, storage

SMALL_ROUNDS = 9  # for one sentence, whose time in Python and in the server is a median
NO_LIMITS = ["serve.max_texts=100000", "serve.max_characters=10000000"]

Timer = Callable[[], float] | None  # returns seconds; None if the interface lacks the feature


def seconds_of(work: Callable[..., object], *arguments: object) -> float:
    """Return how long `work(*arguments)` takes."""
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def timers(
    model: Path, translator: Translator, port: int, pairs: list[tuple[str, str]], folder: Path
) -> dict[str, tuple[Timer, Timer, Timer]]:
    """Return for each feature what times it on `pairs`: as a command, in Python, and served."""
    sources = [source for source, _ in pairs]
    page = "".join(f"<p>{escape(source)}</p>\n" for source in sources)
    lines, table, html = (folder / name for name in ("text.txt", "pairs.tsv", "page.html"))
    storage.write_lines(lines, sources)
    storage.write_lines(table, map("\t".join, pairs))
    storage.write_lines(html, [page])

    def command(name: str, file: Path, *settings: str) -> Timer:
        words = [*SEQ2SEQ, name, f"run={model}", f"input={file}", *settings]
        return lambda: measure(words, folder / "command.log").seconds

    def served(**body: object) -> Timer:
        def ask() -> float:
            with connect(port) as connection:
                return seconds_to_answer(connection, body)

        return ask

    return {
        "translate": (
            command("translate", lines),
            partial(seconds_of, translator.translate, sources),
            served(texts=sources),
        ),
        "three best, with doubts": (
            command("translate", lines, "search.n_best=3", "format=jsonl"),
            partial(seconds_of, translator.n_best, sources, 3),
            served(texts=sources, n_best=3),
        ),
        "HTML": (
            command("translate", html),
            None,
            served(q=page, format="html", source=translator.source, target=translator.target),
        ),
        "score": (command("score", table), partial(seconds_of, translator.score, pairs), None),
    }


def main() -> None:
    """Print a Markdown table. Each cell has the seconds for one sentence, and for all."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a run, or an exported model")
    parser.add_argument("sources", type=Path)
    parser.add_argument("references", type=Path)
    options = parser.parse_args()
    sides = map(storage.read_lines, (options.sources, options.references))
    pairs = [(source, reference) for source, reference in zip(*sides, strict=True)]
    translator = Translator.load(options.model)
    translator.translate([pairs[-1][0]])

    cells: dict[str, list[list[str]]] = {}
    with running_server(options.model, NO_LIMITS) as port, tempfile.TemporaryDirectory() as folder:
        for chosen, rounds in ((pairs[:1], SMALL_ROUNDS), (pairs, 1)):
            for feature, row in timers(
                options.model, translator, port, chosen, Path(folder)
            ).items():
                columns = cells.setdefault(feature, [[], [], []])
                for column, timer, count in zip(columns, row, (1, rounds, rounds), strict=True):
                    if timer:
                        column.append(f"{statistics.median(timer() for _ in range(count)):.2g}")
    print(table_header(f"seconds for 1 and {len(pairs):,}", "command", "Python", "server"))
    for feature, columns in cells.items():
        print(table_row(feature, *map("; ".join, columns)))


if __name__ == "__main__":
    main()
