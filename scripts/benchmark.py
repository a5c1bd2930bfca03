"""Train and translate with seq2seq and with a rival on this machine, and print the comparison.

The rival is tuned OpenNMT-py or, with --no-peer, seq2seq's own plain path. Each is trained at
several budgets. Finished runs in --out are kept, so a benchmark that was stopped goes on.
"""

import argparse
import platform
import statistics
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import peer
import torch
from measuring import SEQ2SEQ, measure

from seq2seq import Translator, storage
from seq2seq.corpus import store
from seq2seq.corpus.preparation import prepare, prepare_again
from seq2seq.evaluation.charts import line_chart
from seq2seq.evaluation.metrics import Scorer
from seq2seq.hardware import choose_device, set_threads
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
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.out = options, options.out.absolute()
        self.settings = options.settings or ["data=multi30k"]
        config = compose_request(parse(self.settings).overrides).config
        self.data, self.device = prepare(config), choose_device(config.device)
        self.sources, self.references = map(
            list, zip(*store.read_split(self.data.folder, "test"), strict=True)
        )
        self.scorer = Scorer(EvaluateConfig(), self.data.vocabulary.target)
        self.peer = cache(self._set_up_peer)

    def once(self, name: str, work: Callable[[], Figures]) -> Figures:
        path = self.out / f"{name}.json"
        if not path.exists():
            figures = work()
            figures["bleu"] = self.scorer.bleu(figures.pop("translations"), [self.references])
            storage.write_json(path, figures)
        found: Figures = storage.read_json(path)
        print(f"{name}: BLEU {found['bleu']:.2f} after {found['seconds']:.0f} s", flush=True)
        return found

    def rival(self, share: float) -> Figures:
        if self.options.no_peer:
            return self.ours(f"plain-{share}", share * self.options.seconds, *PLAIN)
        steps, gpu = round(share * peer.STEPS), self.device.type == "cuda"
        return self.once(f"peer-{share}", lambda: self.peer().run(steps, self.sources, gpu))

    def _set_up_peer(self) -> peer.Peer:
        decode, pairs = self.data.vocabulary.lang.decode, self.data.train
        text = [(decode(pairs[row][0]), decode(pairs[row][1])) for row in range(len(pairs))]
        return peer.Peer(self.options.venv.absolute(), self.out / "peer", text)

    def ours(self, name: str, seconds: float, *settings: str) -> Figures:
        return self.once(name, partial(self._train, Run(self.out / name), seconds, settings))

    def _train(self, run: Run, seconds: float, settings: tuple[str, ...]) -> Figures:
        storage.remove(run.path)
        words = [*self.settings, *settings, f"train.max_minutes={seconds / 60}", f"run={run.path}"]
        process = measure([*SEQ2SEQ, "train", *words], self.out / f"{run.path.name}.log")
        training = storage.read_json(run.scores)["training"]
        translator = Translator.load(run.path, str(self.device))
        speed = training["tokens"] / training["seconds"]
        exact = translator.translate(self.sources, prune=None)
        return {
            "seconds": training["seconds"],
            "tokens_per_second": speed,
            "flops": 6 * products_per_token(run) * speed,
            "megabytes": process.megabytes,
            "overhead": (training["validation_seconds"] + training["saving_seconds"])
            / training["seconds"],
            "exact_bleu": self.scorer.bleu(exact, [self.references]),
            "translations": storage.read_lines(run.translations),
        }

    def translating_seconds(self) -> tuple[float, float]:
        """The rival's and ours, for 1,000 sentences. They take turns, since machines drift."""

        def timer(name: str) -> Callable[[], float]:
            translator = Translator.load(self.out / name, str(self.device))
            return partial(seconds_of, lambda: translator.translate(self.sources))

        def peers() -> float:
            return self.peer().translate(peer.STEPS, self.sources, self.device.type == "cuda")[1]

        timers = timer("plain-1.0") if self.options.no_peer else peers, timer("seed-1")
        rounds = [[time_it() for time_it in timers] for _ in range(5)]
        rival, ours = np.median(rounds, axis=0) * 1000 / len(self.sources)
        return rival, ours


def products_per_token(run: Run) -> float:
    """Multiply-adds of the forward pass for each target token, not counting padding."""
    config, network = run.config(), Model.load(run.path).network
    data = prepare_again(run, config)
    sizes = {name: p.numel() for name, p in network.named_parameters() if p.dim() == 2}
    on_source = sum(n for name, n in sizes.items() if "encoder" in name or ".attention." in name)
    on_target = sum(
        n for name, n in sizes.items() if "decoder" in name and ".attention." not in name
    )
    batches = batch_sampler(config, data).batches(0)[:100]
    own = statistics.mean(len({t for row in rows for t in data.train[row][1]}) for rows in batches)
    left_out = 0.9 * (1 - (config.train.sampled_softmax or 1)) * (network.shape.n_outputs - own)
    source, target = data.train.lengths.sum(axis=0)
    output = network.shape.embedding_size * (network.shape.n_outputs - left_out)
    return float(on_source * source / target + on_target + output)


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def matrix_rate(device: torch.device) -> float:
    """FLOP/s on a large product, in the precision that training uses."""
    size, dtype = (8192, torch.float16) if device.type == "cuda" else (2048, torch.float32)
    matrix = torch.randn(size, size, device=device, dtype=dtype)
    times = [seconds_of(lambda: float((matrix @ matrix)[0, 0])) for _ in range(9)]
    return 2 * size**3 / statistics.median(times)


def time_to_reach(bleu: float, curve: list[Figures]) -> str:
    """Interpolated in the logarithm of time, between runs that were each given that budget."""
    times, scores = np.log([f["seconds"] for f in curve]), [f["bleu"] for f in curve]
    if not scores[0] < bleu <= max(scores):
        return f"under {curve[0]['seconds']:.0f}" if bleu <= scores[0] else "not reached"
    return f"{np.exp(np.interp(bleu, np.maximum.accumulate(scores), times)):.0f}"


def table(
    name: str, rival: Figures, seeds: list[Figures], curve: list[Figures], rate: float
) -> str:
    ours = curve[-1]
    rows = [("", name, "seq2seq"), ("---", "---", "---")]
    measures: dict[str, Callable[[Figures], str]] = {
        "training time, s": lambda f: f"{f['seconds']:.0f}",
        "test BLEU": lambda f: f"{f['bleu']:.1f}",
        "target tokens a second": lambda f: f"{f['tokens_per_second']:,.0f}",
        f"share of the matrix rate ({rate / 1e9:,.0f} GFLOP/s)": lambda f: (
            f"{f['flops'] / rate:.0%}"
        ),
        "1,000 sentences at beam 5, s": lambda f: f"{f['translating_seconds']:.2f}",
        "peak host memory in training, MB": lambda f: f"{f['megabytes']:,.0f}",
    }
    rows += [(label, show(rival), show(ours)) for label, show in measures.items()]
    rows += [
        ("test BLEU of each seed", "", ", ".join(f"{f['bleu']:.1f}" for f in seeds)),
        ("test BLEU with search.prune=null", "", f"{ours['exact_bleu']:.1f}"),
        (
            "time to the rival's BLEU, s",
            f"{rival['seconds']:.0f}",
            time_to_reach(rival["bleu"], curve),
        ),
        ("validation and saving", "", f"{ours['overhead']:.1%}"),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> None:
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
    options = parser.parse_args()
    threads, benchmark = set_threads(None), Benchmark(options)
    rate, device = matrix_rate(benchmark.device), benchmark.device
    rivals = [benchmark.rival(share) for share in [*sorted(options.shares), 1.0]]
    budget = rivals[-1]["seconds"]
    seeds = [benchmark.ours(f"seed-{n}", budget, f"seed={n}") for n in range(1, options.seeds + 1)]
    curve = [benchmark.ours(f"ours-{share}", share * budget) for share in sorted(options.shares)]
    curve.append({key: statistics.mean(figures[key] for figures in seeds) for key in seeds[0]})
    for figures, seconds in zip((rivals, curve), benchmark.translating_seconds(), strict=True):
        figures[-1]["translating_seconds"] = seconds

    name = "plain path" if options.no_peer else peer.NAME
    machine = torch.cuda.get_device_name(device) if device.type == "cuda" else platform.machine()
    print(
        f"\n{' '.join(benchmark.settings)} on {machine}, {threads} threads, "
        f"torch {torch.__version__}\n"
    )
    print(table(name, rivals[-1], seeds, curve, rate))
    lines = {"seq2seq": curve, name: rivals}
    points = {
        label: [(f["seconds"] / 60, f["bleu"]) for f in runs] for label, runs in lines.items()
    }
    storage.write_lines(
        benchmark.out / "bleu.svg", [line_chart(points, "minutes of training", "Test BLEU")]
    )


if __name__ == "__main__":
    main()
