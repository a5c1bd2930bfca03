"""How long the server takes to answer a short request while it works on large ones.

It starts `seq2seq serve` on a free loopback port, with the default limits.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from measuring import SEQ2SEQ, table_header, table_row

from seq2seq.evaluation.testset import TestSet
from seq2seq.runs import Run
from seq2seq.settings.schema import ServeConfig

Body = dict[str, Any]

WIDEST_SEARCH = {"n_best": 10, "beam_size": 20}
MAX_ALIGNED = 1000  # characters in a text with alignments
PROBE_INTERVAL = 0.2  # seconds between short requests


@contextmanager
def running_server(run: Path, settings: list[str]) -> Iterator[int]:
    """Serve `run` with further `settings`, and yield the port."""
    command = [*SEQ2SEQ, "serve", f"run={run}", *settings, "serve.port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr is not None
            line = server.stderr.readline()
            address = re.search(r"http://127.0.0.1:(\d+)", line)
            if not address:
                sys.exit(f"The server did not start: {line}")
            yield int(address[1])
        finally:
            server.kill()


def connect(port: int) -> closing[HTTPConnection]:
    """Return a keep-alive connection to the server on `port`."""
    return closing(HTTPConnection("127.0.0.1", port))


def seconds_to_answer(connection: HTTPConnection, body: Body) -> float:
    """Send `body` over `connection`, and time the whole answer."""
    started = time.perf_counter()
    connection.request("POST", "/translate", json.dumps(body).encode())
    response = connection.getresponse()
    if response.status != 200:
        sys.exit(f"The server answered {response.status}: {response.read().decode()}")
    while response.read(2**16):  # in pieces, so that a large answer does not delay this process
        pass
    return time.perf_counter() - started


def large_loads(sentences: list[str], target: str) -> dict[str, list[Body]]:
    """Return, by name, groups of requests at the limits, to translate `sentences` to `target`."""
    size = ServeConfig.max_characters

    def filled(pieces: list[str]) -> str:
        return " ".join(islice(cycle(pieces), size))[:size]

    def request(text: str, count: int, alignments: bool = False) -> Body:
        length = size // count
        texts = [text[n * length : (n + 1) * length] for n in range(count)]
        return {"texts": texts, "alignments": alignments, **WIDEST_SEARCH}

    prose = filled(sentences)
    unpunctuated = filled(re.findall(r"\w+", prose.lower()))
    numbers = filled([f"a {n % 10}" for n in range(10)])  # each is protected, and must be placed
    tiny_sentences = filled(["Go.", "I?", "No!"])
    aligned = size // MAX_ALIGNED
    loads = {
        "64 texts, with alignments": [request(prose, ServeConfig.max_texts, alignments=True)],
        "one text of sentences": [request(prose, 1)],
        "one text without sentence ends": [request(unpunctuated, 1)],
        "one text of one-word sentences": [request(tiny_sentences, 1)],
        "10 texts of one-word sentences, with alignments": [request(tiny_sentences, aligned, True)],
        "10 texts of letters and digits, with alignments": [request(numbers, aligned, True)],
        "64 texts of 10,000 characters in `q`, with the default search": [
            {"q": [prose] * ServeConfig.max_texts, "source": "auto", "target": target}
        ],
    }
    loads["the first four at once"] = [bodies[0] for bodies in list(loads.values())[:4]]
    return loads


def latencies_beside(port: int, short: Body, large: list[Body]) -> tuple[list[float], float]:
    """Repeat a short request until the large ones are answered.

    Args:
        port: The server's port.
        short: The short request.
        large: The requests to send at once.

    Returns:
        The seconds that each short request took, and that the slowest large one took.
    """

    def send(body: Body) -> float:
        with connect(port) as connection:
            return seconds_to_answer(connection, body)

    with ThreadPoolExecutor(len(large)) as pool, connect(port) as connection:
        answers = [pool.submit(send, body) for body in large]
        latencies: list[float] = []
        while not (latencies and all(answer.done() for answer in answers)):
            time.sleep(PROBE_INTERVAL)
            latencies.append(seconds_to_answer(connection, short))
        return latencies, max(answer.result() for answer in answers)


def seconds_after_abandoning(port: int, large: Body) -> float:
    """Hang up on five copies of `large` sent to `port`, and time one more."""
    for _ in range(5):
        with connect(port) as connection:
            connection.request("POST", "/translate", json.dumps(large).encode())
            time.sleep(PROBE_INTERVAL)
    with connect(port) as connection:
        return seconds_to_answer(connection, large)


def print_row(name: str, latencies: list[float], large_seconds: str) -> None:
    """Print the `latencies` of short requests beside the load `name`, and its `large_seconds`."""
    median = f"{1000 * statistics.median(latencies):.0f}"
    print(table_row(name, median, f"{1000 * max(latencies):.0f}", large_seconds), flush=True)


def main() -> None:
    """Print a table of latencies."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("settings", nargs="*", help="as for `seq2seq serve`, such as threads=1")
    options = parser.parse_args()
    sentences = TestSet.of_run(Run(options.run)).sources
    assert sentences is not None
    short = {"texts": [sorted(sentences, key=len)[len(sentences) // 2]]}
    with running_server(options.run, options.settings) as port:
        print(table_header("beside", "short, median ms", "short, slowest ms", "large, s"))
        with connect(port) as connection:
            connection.request("GET", "/health")
            loads = large_loads(sentences, json.load(connection.getresponse())["target"])
            seconds_to_answer(connection, short)  # warm-up
            print_row("nothing", [seconds_to_answer(connection, short) for _ in range(50)], "")
        for name, large in loads.items():
            latencies, seconds = latencies_beside(port, short, large)
            print_row(name, latencies, f"{seconds:.1f}")
        seconds = seconds_after_abandoning(port, loads["one text of sentences"][0])
        print(f"\nOne text of sentences, after five clients hung up on the same: {seconds:.1f} s")


if __name__ == "__main__":
    main()
