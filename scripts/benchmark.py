"""Train and translate with seq2seq and with a rival on this machine, and print the comparison.

The rival is tuned OpenNMT-py or, with --no-peer, seq2seq's own plain path. Each is trained at
several budgets. Finished runs in --out are kept, so a benchmark that was stopped resumes.
"""

import argparse
import platform
import statistics
import time
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import peer
import torch
from measuring import SEQ2SEQ, measure, table_header, table_row

from seq2seq import Translator, storage
from seq2seq.cores import thread_count
from seq2seq.corpus import store
from seq2seq.corpus.mixture import Mixture
from seq2seq.corpus.preparation import prepare, prepare_again
from seq2seq.evaluation.charts import line_chart
from seq2seq.evaluation.scorer import Scorer
from seq2seq.hardware import choose_device
from seq2seq.runs import Run
from seq2seq.settings.composition import compose_request
from seq2seq.settings.overrides import parse
from seq2seq.settings.schema import EvaluateConfig
from seq2seq.training.batches import batch_sampler
from seq2seq.translation.pytorch.model import Model

PLAIN = [
    "precision=fp32",
    "model.input_feeding=true",
    "train.bucket=false",
    "train.cuda_graphs=false",
    "train.sampled_softmax=1",
]
Figures = dict[str, Any]


class Benchmark:
    """Trains both systems on one corpus, as the command line's `options` say."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.out = options.out.absolute()
        self.settings = options.settings or ["data=multi30k"]
        config = compose_request(parse(self.settings).overrides).config
        self.data = prepare(config)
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
        return self._once(name, partial(self._train, Run(self.out / name), seconds, settings))

    def translating_seconds(self) -> tuple[float, float]:
        """Return the rival's time for 1,000 sentences, and ours.

        The two take turns, because the speed of a machine drifts.
        """
        time_rival = self._timer("plain-1.0") if self.options.no_peer else self._time_peer
        time_ours = self._timer("seed-1")
        rounds = [(time_rival(), time_ours()) for _ in range(5)]
        rival, ours = np.median(rounds, axis=0) * 1000 / len(self.sources)
        return rival, ours

    def _timer(self, name: str) -> Callable[[], float]:
        translator = Translator.load(self.out / name, str(self.device))
        return partial(seconds_of, lambda: translator.translate(self.sources))

    def _time_peer(self) -> float:
        _, seconds = self._peer.translate(peer.STEPS, self.sources, self.on_gpu)
        return seconds

    @cached_property
    def _peer(self) -> peer.Peer:
        decode = self.data.vocabulary.lang.decode
        encoded = (self.data.train[row] for row in range(len(self.data.train)))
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

    def _train(self, run: Run, seconds: float, settings: tuple[str, ...]) -> Figures:
        storage.remove(run.path)
        words = [*self.settings, *settings, f"train.max_minutes={seconds / 60}", f"run={run.path}"]
        process = measure([*SEQ2SEQ, "train", *words], self.out / f"{run.path.name}.log")
        training = storage.read_json(run.scores)["training"]
        translator = Translator.load(run.path, str(self.device))
        speed = training["tokens"] / training["seconds"]
        overhead_seconds = training["validation_seconds"] + training["saving_seconds"]
        return {
            "seconds": training["seconds"],
            "tokens_per_second": speed,
            "flops": 6 * products_per_token(run) * speed,  # 2 forward and 4 backward
            "megabytes": process.megabytes,
            "overhead": overhead_seconds / training["seconds"],
            "exact_bleu": self._bleu(translator.translate(self.sources, prune=None)),
            "translations": storage.read_lines(run.translations),
        }

    def _bleu(self, translations: list[str]) -> float:
        return self.scorer.measure("bleu", translations, [self.references]).score()


def products_per_token(run: Run) -> float:
    """Count the multiply-adds in the forward pass of `run` for each target token, less padding."""
    config = run.config()
    network = Model.load(run.path).network
    data = prepare_again(run, config)
    per_source_token = 0
    per_target_token = 0
    for name, parameter in network.named_parameters():
        if parameter.dim() != 2:
            continue
        if "encoder" in name or ".attention." in name:
            per_source_token += parameter.numel()
        elif "decoder" in name:
            per_target_token += parameter.numel()

    # A sampled softmax scores the batch's own tokens and a share of the others. The last tenth
    # of training uses the exact softmax.
    batches = batch_sampler(config, Mixture.of(data, config.data.weights)).batches(0)[:100]
    tokens_in_batch = statistics.mean(
        len({token for row in rows for token in data.train[row][1]}) for rows in batches
    )
    other_tokens = network.shape.n_outputs - tokens_in_batch
    left_out = 0.9 * (1 - (config.train.sampled_softmax or 1)) * other_tokens
    output_layer = network.shape.embedding_size * (network.shape.n_outputs - left_out)

    source_tokens, target_tokens = data.train.lengths.sum(axis=0)
    return float(per_source_token * source_tokens / target_tokens + per_target_token + output_layer)


def seconds_of(work: Callable[[], object]) -> float:
    """Time one call of `work`."""
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def matrix_rate(device: torch.device) -> float:
    """Measure the FLOP/s of `device` on a large product, in the precision that training uses."""
    on_gpu = device.type == "cuda"
    size = 8192 if on_gpu else 2048
    dtype = torch.float16 if on_gpu else torch.float32
    matrix = torch.randn(size, size, device=device, dtype=dtype)
    times = [seconds_of(lambda: float((matrix @ matrix)[0, 0])) for _ in range(9)]
    return 2 * size**3 / statistics.median(times)


def time_to_reach(bleu: float, curve: list[Figures]) -> str:
    """Estimate the seconds to reach `bleu`, interpolating `curve` in the logarithm of time."""
    log_times = np.log([figures["seconds"] for figures in curve])
    scores = [figures["bleu"] for figures in curve]
    if bleu <= scores[0]:
        return f"under {curve[0]['seconds']:.0f}"
    if bleu > max(scores):
        return "not reached"
    return f"{np.exp(np.interp(bleu, np.maximum.accumulate(scores), log_times)):.0f}"


def table(
    name: str, rival: Figures, seeds: list[Figures], curve: list[Figures], rate: float
) -> str:
    """Return the comparison as a Markdown table.

    Args:
        name: The rival's name.
        rival: Its figures at the full budget.
        seeds: Ours at the full budget, for each seed.
        curve: Ours at each budget. The last is the mean over seeds.
        rate: The device's `matrix_rate`.
    """
    ours = curve[-1]

    def both(label: str, key: str, layout: str, divisor: float = 1) -> str:
        return table_row(label, *(format(side[key] / divisor, layout) for side in (rival, ours)))

    seed_scores = ", ".join(f"{figures['bleu']:.1f}" for figures in seeds)
    catching_up = time_to_reach(rival["bleu"], curve)
    rows = [
        table_header("", name, "seq2seq"),
        both("training time, s", "seconds", ".0f"),
        both("test BLEU", "bleu", ".1f"),
        both("target tokens a second", "tokens_per_second", ",.0f"),
        both(f"share of the matrix rate ({rate / 1e9:,.0f} GFLOP/s)", "flops", ".0%", rate),
        both("1,000 sentences at beam 5, s", "translating_seconds", ".2f"),
        both("peak host memory in training, MB", "megabytes", ",.0f"),
        table_row("test BLEU of each seed", "", seed_scores),
        table_row("test BLEU with search.prune=null", "", f"{ours['exact_bleu']:.1f}"),
        table_row("time to the rival's BLEU, s", f"{rival['seconds']:.0f}", catching_up),
        table_row("validation and saving", "", f"{ours['overhead']:.1%}"),
    ]
    return "\n".join(rows)


def write_chart(path: Path, curves: dict[str, list[Figures]]) -> None:
    """Draw BLEU against training time for each of `curves`, as an SVG file at `path`."""
    points = {
        name: [(figures["seconds"] / 60, figures["bleu"]) for figures in curve]
        for name, curve in curves.items()
    }
    storage.write_lines(path, [line_chart(points, "minutes of training", "Test BLEU")])


def parse_options() -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "settings", nargs="*", help="as for `seq2seq train`; by default data=multi30k"
    )
    parser.add_argument("--out", type=Path, default=Path("benchmark/multi30k"))
    parser.add_argument("--venv", type=Path, default=Path("benchmark/venv"), help="the peer's")
    parser.add_argument("--no-peer", action="store_true")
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
    rate = matrix_rate(device)

    rivals = [benchmark.rival(share) for share in [*sorted(options.shares), 1.0]]
    budget = rivals[-1]["seconds"]
    seeds = [benchmark.ours(f"seed-{n}", budget, f"seed={n}") for n in range(1, options.seeds + 1)]
    curve = [benchmark.ours(f"ours-{share}", share * budget) for share in sorted(options.shares)]
    curve.append({key: statistics.mean(figures[key] for figures in seeds) for key in seeds[0]})
    rival_seconds, our_seconds = benchmark.translating_seconds()
    rivals[-1]["translating_seconds"] = rival_seconds
    curve[-1]["translating_seconds"] = our_seconds

    name = "plain path" if options.no_peer else peer.NAME
    machine = torch.cuda.get_device_name(device) if benchmark.on_gpu else platform.machine()
    settings = " ".join(benchmark.settings)
    print(f"\n{settings} on {machine}, {threads} threads, torch {torch.__version__}\n")
    print(table(name, rivals[-1], seeds, curve, rate))
    write_chart(benchmark.out / "bleu.svg", {"seq2seq": curve, name: rivals})


if __name__ == "__main__":
    main()
