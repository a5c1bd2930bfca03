"""Train and translate with seq2seq and with a rival on this machine, and print the comparison.

The rival is tuned OpenNMT-py or, with --no-peer, seq2seq's own plain path. Each is trained at
several budgets. With --translation, a second table times our model, its exports and the peers.
Finished runs in --out are kept, so a benchmark that was stopped resumes.
"""

import argparse
import platform
import statistics
import sys
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import peer
import torch
from measuring import SEQ2SEQ, measure, table_header, table_row
from translation_speed import System, Timing, speed_table

from seq2seq import Translator, storage
from seq2seq.cli.arguments import parse
from seq2seq.cores import thread_count
from seq2seq.corpus import store
from seq2seq.devices import choose_device
from seq2seq.evaluation.scoring import Scorer
from seq2seq.extras.reports.charts import Chart, Curve, as_figure
from seq2seq.jobs.preparing import prepare, read_corpora
from seq2seq.runs import Run
from seq2seq.settings.checking import flatten
from seq2seq.settings.composition import compose_request
from seq2seq.settings.schema import EvaluateConfig

PLAIN = [
    "precision=fp32",
    "model.input_feeding=true",
    "train.bucket=false",
    "train.cuda_graphs=false",
    "train.sampled_softmax=1",
]
SAME_MODEL = [
    *(f"model.{part}_size" for part in ("embedding", "hidden", "encoder")),
    *(f"model.{part}_layers" for part in ("encoder", "decoder")),
    "train.batch_tokens",
]
Figures = dict[str, Any]


class Benchmark:
    """Trains both systems on one corpus, as the command line's `options` say."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.out = options.out.absolute()
        self.settings = options.settings or ["data=multi30k"]
        config = compose_request(parse(self.settings).overrides).config
        (self.data,) = prepare(config, read_corpora(config)).directions
        self.device = choose_device(config.device)
        self.on_gpu = self.device.type == "cuda"
        test = store.read_split(self.data.folder, "test")
        self.sources = [source for source, _ in test]
        self.references = [target for _, target in test]
        self.scorer = Scorer(EvaluateConfig(), self.data.vocabulary.target)

    def rival(self, share: float) -> Figures:
        """Return the rival's figures after that `share` of its full budget."""
        if self.options.no_peer:
            return self.ours(f"plain-{share}", share * self.options.seconds, *PLAIN)
        steps = round(share * peer.STEPS)
        return self._once(f"peer-{share}", lambda: self._peer.run(steps, self.sources, self.on_gpu))

    def ours(self, name: str, seconds: float, *settings: str) -> Figures:
        """Return the figures of the run `name`, trained for `seconds` with further `settings`."""
        return self._once(name, partial(self._train, Run(self.out / name), seconds, settings, {}))

    def baseline(self, seconds: float) -> Figures:
        """Return the figures of --baseline, trained for `seconds` with our model and batch size."""
        config = flatten(Run(self.out / "seed-1").config())
        sizes = [f"{key}={config[key]}" for key in SAME_MODEL]
        run = Run(self.out / "baseline")
        return self._once("baseline", partial(self._train, run, seconds, sizes, self._of_baseline))

    def translation_table(self) -> str:
        """Time every system on the test set, and return the figures as a Markdown table."""
        sources = self.out / "sources.txt"
        storage.write_lines(sources, self.sources)
        threads = thread_count(None)
        timers: dict[str, Callable[[], Timing]] = {}

        def add(name: str, system: System, device: str = self.device.type) -> None:
            timers[name] = partial(system.time, sources, device, threads)

        if self.options.no_peer:
            add("plain path", System("seq2seq", self.out / "plain-1.0", sys.executable))
        else:
            translate = partial(self._peer.translate, peer.STEPS, self.sources, self.on_gpu)
            timers[f"{peer.NAME}, LSTM"] = lambda: Timing(*translate())
            converted = self._peer.converted_transformer(self.on_gpu)
            system = System("ctranslate2", converted, str(self._peer.python))
            add("CTranslate2, Transformer in int8", system)
        if self.options.baseline:
            model = self.out / "baseline"
            add("baseline", System("seq2seq", model, sys.executable, self._of_baseline))
        add("seq2seq, PyTorch", System("seq2seq", self.out / "seed-1", sys.executable))
        for precision in ("fp32", "int8"):
            system = System("seq2seq", self._exported(precision), sys.executable)
            add(f"seq2seq, exported in {precision}", system, "cpu")
        return speed_table(timers, self._bleu)

    def _exported(self, precision: str) -> Path:
        folder = self.out / f"exported-{precision}"
        if not folder.exists():
            words = [f"run={self.out / 'seed-1'}", f"output={folder}", f"precision={precision}"]
            measure([*SEQ2SEQ, "export", *words], folder.with_suffix(".log"))
        return folder

    @property
    def _of_baseline(self) -> dict[str, str]:
        """The environment in which Python imports the other checkout."""
        return {"PYTHONPATH": str(self.options.baseline.absolute())}

    @cached_property
    def _peer(self) -> peer.Peer:
        decode = self.data.vocabulary.lang.decode
        # Our augmented pairs come after these. The peer was tuned without them.
        encoded = (self.data.train[row] for row in range(self.data.report.kept))
        pairs = [(decode(source), decode(target)) for source, target in encoded]
        return peer.Peer(self.options.venv.absolute(), self.out / "peer", pairs)

    def _once(self, name: str, work: Callable[[], Figures]) -> Figures:
        """Do `work`, unless an earlier start of the benchmark has stored its figures."""
        path = self.out / f"{name}.json"
        if not path.exists():
            figures = work()
            figures["bleu"] = self._bleu(figures.pop("translations"))
            storage.write_json(path, figures)
        stored: Figures = storage.read_json(path)
        print(f"{name}: BLEU {stored['bleu']:.2f} after {stored['seconds']:.0f} s", flush=True)
        return stored

    def _train(
        self, run: Run, seconds: float, settings: Sequence[str], environment: dict[str, str]
    ) -> Figures:
        storage.remove(run.path)
        words = [*self.settings, *settings, f"train.max_minutes={seconds / 60}", f"run={run.path}"]
        process = measure(
            [*SEQ2SEQ, "train", *words], self.out / f"{run.path.name}.log", **environment
        )
        training = storage.read_json(run.scores)["training"]
        translator = Translator.load(run.path, str(self.device))
        speed = training["tokens"] / training["seconds"]
        overhead_seconds = training["validation_seconds"] + training["saving_seconds"]
        return {
            "seconds": training["seconds"],
            "tokens_per_second": speed,
            "megabytes": process.megabytes,
            "overhead": overhead_seconds / training["seconds"],
            "exact_bleu": self._bleu(translator.translate(self.sources, prune=None)),
            "translations": storage.read_lines(run.translations),
        }

    def _bleu(self, translations: list[str]) -> float:
        return self.scorer.measure("bleu", translations, [self.references]).score()


def time_to_reach(bleu: float, curve: list[Figures]) -> str:
    """Estimate the seconds to reach `bleu`, interpolating `curve` in the logarithm of time."""
    log_times = np.log([figures["seconds"] for figures in curve])
    scores = [figures["bleu"] for figures in curve]
    if bleu <= scores[0]:
        return f"under {curve[0]['seconds']:.0f}"
    if bleu > max(scores):
        return "not reached"
    return f"{np.exp(np.interp(bleu, np.maximum.accumulate(scores), log_times)):.0f}"


def training_table(columns: dict[str, Figures], seeds: list[Figures], curve: list[Figures]) -> str:
    """Return the comparison as a Markdown table.

    Args:
        columns: Each system's figures at the full budget. The rival is the first, and we the last.
        seeds: Ours at the full budget, for each seed.
        curve: Ours at each budget.
    """
    rival, *others, ours = columns.values()

    def of_all(label: str, key: str, layout: str) -> str:
        return table_row(label, *(format(figures[key], layout) for figures in columns.values()))

    def of_ours(label: str, text: str) -> str:
        return table_row(label, *[""] * (1 + len(others)), text)

    rows = [
        table_header("", *columns),
        of_all("training time, s", "seconds", ".0f"),
        of_all("test BLEU", "bleu", ".1f"),
        of_all("target tokens a second", "tokens_per_second", ",.0f"),
        of_all("peak host memory in training, MB", "megabytes", ",.0f"),
        of_ours("test BLEU of each seed", ", ".join(f"{run['bleu']:.1f}" for run in seeds)),
        of_ours("test BLEU with search.prune=null", f"{ours['exact_bleu']:.1f}"),
        of_ours("time to the rival's BLEU, s", time_to_reach(rival["bleu"], curve)),
        of_ours("validation and saving", f"{ours['overhead']:.1%}"),
    ]
    return "\n".join(rows)


def write_chart(path: Path, curves: dict[str, list[Figures]]) -> None:
    """Draw BLEU against training time for each of `curves`, as an SVG file at `path`."""
    drawn = [
        Curve(name, style, [run["seconds"] / 60 for run in curve], [run["bleu"] for run in curve])
        for style, (name, curve) in enumerate(curves.items())
    ]
    storage.write_bytes(path, as_figure([Chart("Test BLEU", "minutes of training", drawn)], "svg"))


def parse_options() -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "settings", nargs="*", help="as for `seq2seq train`; by default data=multi30k"
    )
    parser.add_argument("--out", type=Path, default=Path("benchmark/multi30k"))
    parser.add_argument("--venv", type=Path, default=Path("benchmark/venv"), help="the peer's")
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--baseline", type=Path, help="a checkout of another release, to run too")
    parser.add_argument("--translation", action="store_true", help="time translation too")
    parser.add_argument("--seconds", type=float, default=300, help="the budget, with --no-peer")
    parser.add_argument("--seeds", type=int, default=1, help="of seq2seq at the full budget")
    parser.add_argument("--shares", type=float, nargs="*", default=[0.2, 0.4], help="of the budget")
    return parser.parse_args()


def main() -> None:
    """Run the benchmark, print its table, and write its chart."""
    options = parse_options()
    threads = thread_count(None)
    torch.set_num_threads(threads)
    benchmark = Benchmark(options)
    device = benchmark.device

    rivals = [benchmark.rival(share) for share in [*sorted(options.shares), 1.0]]
    budget = rivals[-1]["seconds"]
    seeds = [benchmark.ours(f"seed-{n}", budget, f"seed={n}") for n in range(1, options.seeds + 1)]
    curve = [benchmark.ours(f"ours-{share}", share * budget) for share in sorted(options.shares)]
    curve.append({key: statistics.mean(figures[key] for figures in seeds) for key in seeds[0]})
    name = "plain path" if options.no_peer else peer.NAME
    columns = {name: rivals[-1]}
    if options.baseline:
        columns["baseline"] = benchmark.baseline(budget)
    columns["seq2seq"] = curve[-1]

    machine = torch.cuda.get_device_name(device) if benchmark.on_gpu else platform.machine()
    settings = " ".join(benchmark.settings)
    print(f"\n{settings} on {machine}, {threads} threads, torch {torch.__version__}\n")
    print(training_table(columns, seeds, curve), flush=True)
    write_chart(benchmark.out / "bleu.svg", {"seq2seq": curve, name: rivals})
    if options.translation:
        print(f"\n{benchmark.translation_table()}")


if __name__ == "__main__":
    main()
