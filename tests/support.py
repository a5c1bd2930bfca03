"""What several test files need. This imports only the core, so that its tests can run alone."""

import json
import random
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import torch
import yaml

from seq2seq.corpus import preparation
from seq2seq.corpus.inputs import Corpus
from seq2seq.corpus.store import Prepared
from seq2seq.model.architecture import Architecture
from seq2seq.model.fast.cross_entropy import fused_cross_entropy
from seq2seq.model.fast.kernels import FastKernels, use_kernels
from seq2seq.model.grid import Grid
from seq2seq.model.loss import batch_loss, cross_entropy
from seq2seq.model.network import build_network
from seq2seq.runs import Run
from seq2seq.search.scoring import score_targets
from seq2seq.settings.checking import updated
from seq2seq.settings.schema import Config
from seq2seq.text.lang import EOS
from seq2seq.training import defaults, open_run
from seq2seq.training.loop import Trainer
from seq2seq.training.runtime import checkpoints, switches
from seq2seq.training.runtime.distributed import Cluster
from seq2seq.training.train import train_run
from seq2seq.translation.ensemble import Ensemble
from seq2seq.translation.torch_decoder import NetworkDecoder

ROOT = Path(__file__).parent.parent
SAMPLE = [
    tuple(line.split("\t"))
    for line in (ROOT / "data/sample.tsv").read_text("utf-8").splitlines()[1:]
]
SEQ2SEQ = [sys.executable, "-m", "seq2seq"]
SMALL = """device=cpu model.embedding_size=16 model.hidden_size=16 model.encoder_size=16
    data.dev_size=8 data.test_size=8 search.beam_size=1""".split()  # noqa: SIM905
# On a CPU with bf16 instructions, a narrower model's products stay in fp32.
SIZES_64 = ["model.embedding_size=64", "model.hidden_size=64", "model.encoder_size=64"]
# Two epochs and a bit, with dropout, a sampled softmax and validations along the way.
TINY = [
    *SMALL,
    *["model.dropout=0.2", "train.batch_tokens=3000", "train.max_steps=30", "train.log_every=2"],
    *["train.validate_every=8", "train.sampled_softmax=0.5"],
]


def network(n_words=20, seed=0, fast=True, **changes):
    shape = {
        "n_words": n_words,
        "n_outputs": n_words,
        "embedding_size": 8,
        "hidden_size": 12,
        "encoder_size": 10,
        "encoder_layers": 1,
        "decoder_layers": 1,
        "kind": "lstm",
        "cell": "lstm",
        "attention": "dot",
        "heads": 1,
        "input_feeding": False,
        "tie": "all",
        "lexicon": 3,
        "dropout": 0.0,
    }
    shape |= changes
    shape.setdefault("coverage", shape["kind"] == "lstm" and shape["attention"] != "none")
    torch.manual_seed(seed)
    built = build_network(Architecture(**shape))
    with torch.no_grad():
        for table in built.embeddings:
            table.mul_(10)  # so that its choices are not all near ties
        if built.lexicon:
            built.lexicon.fill(random_translations(built.shape, seed))
            for parameter in built.lexicon.parameters():
                parameter.normal_(0.2, 0.1)
        if built.shape.coverage:  # its gates start at zero, which would hide their faults
            built.decoder.coverage.gates.reset_parameters()
    if fast:
        use_kernels(built)
    return built.eval()


def random_translations(shape, seed=0):
    dice = random.Random(seed)
    outputs = range(4, shape.n_outputs)
    return {
        token: [(dice.choice(outputs), dice.uniform(0, 0.3)) for _ in range(5)]
        for token in range(4, shape.n_words)
    }


def loss_of(model, batch, sample_rate=1):
    """By the fused cross-entropy if `model` has the fast kernels, as in training."""
    is_fast = isinstance(model.kernels, FastKernels)
    criterion = partial(fused_cross_entropy, sample_rate=sample_rate) if is_fast else cross_entropy
    return batch_loss(model, batch, 0.1, criterion=criterion)


def log_probs_of(model, batch):
    """Of every token at each real target position, by teacher forcing."""
    return Grid.of_targets(batch).grid_to_rows(model(batch)).log_softmax(dim=1)


def step_decoder(models):
    decoders = [NetworkDecoder(model) for model in models]
    return decoders[0] if len(decoders) == 1 else Ensemble(decoders)


@torch.no_grad()
def forced(models, pairs):
    """The log-probability of each target token of each pair, step by step."""
    sources, targets = map(list, zip(*pairs, strict=True))
    decoder = step_decoder(models)
    return score_targets(decoder.step, decoder.start(sources), targets)


def config_of(*words):
    """Return the default settings with `key=value` words applied. It has no config groups."""
    settings = dict(word.split("=", 1) for word in words)
    return updated(Config(), {key: yaml.safe_load(value) for key, value in settings.items()})


def prepare_pairs(pairs, *words, languages=("en", "fr")):
    """Prepare `pairs` with the core alone: no readers, no conventions and no augmentation."""
    corpus = pairs if isinstance(pairs, Corpus) else Corpus.of_pairs(pairs, languages)
    return preparation.prepare(config_of(*words), [corpus]).directions[0]


def prepare_directions(pairs, *words):
    """Prepare a `Corpus`, English-French `pairs`, or a dict of the pairs of each direction."""
    if isinstance(pairs, Corpus):
        return preparation.prepare(config_of(*words), [pairs])
    by_direction = pairs if isinstance(pairs, dict) else {("en", "fr"): pairs}
    corpora = [Corpus.of_pairs(rows, languages) for languages, rows in by_direction.items()]
    return preparation.prepare(config_of(*words), corpora)


def training_text(data):
    return [tuple(map(data.vocabulary.lang.decode, data.train[n])) for n in range(len(data.train))]


def train_core(*words, pairs=SAMPLE, run="run"):
    """Train on `pairs` with the core alone, or resume `run`. Returns the run's folder."""
    run = Run(Path(run))
    with run.locked(), switches.restoring_environment():
        if run.exists:
            checkpoint = checkpoints.load_newest(run.checkpoints)
            opened = open_run.OpenRun(run, run.config(), Prepared.open(run.data), checkpoint)
        else:
            data = prepare_directions(pairs, *words)
            config = defaults.choose(config_of(*words), data)
            opened = open_run.create(run, config_of(*words), config, data)
        with switches.set_for_training(opened.config, Cluster()) as device:
            train_run(opened, Cluster(), device)
    return run.path


def random_pairs(count, n_words=20, longest=7, seed=0):
    dice = random.Random(seed)

    def sentence():
        return [*(dice.randrange(4, n_words) for _ in range(dice.randint(1, longest))), EOS]

    return [(sentence(), sentence()) for _ in range(count)]


def write_tsv(path, pairs):
    Path(path).write_bytes("".join("\t".join(pair) + "\n" for pair in pairs).encode())
    return Path(path)


def last_checkpoint(run):
    return checkpoints.load(max(Path(run).glob("checkpoints/step-*.safetensors")))


def weights(run):
    return last_checkpoint(run).weights


def same_weights(first, second):
    one, two = weights(first), weights(second)
    return all(torch.equal(one[name], two[name]) for name in one)


def metrics(run):
    lines = map(json.loads, (Path(run) / "metrics.jsonl").read_text().splitlines())
    return [(line["kind"], line["step"], line["loss"]) for line in lines]


def start(*words, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*SEQ2SEQ, *map(str, words)], **pipes | options)


@contextmanager
def start_server(run):
    """Serve `run` in another process, and yield its port."""
    with start("serve", f"run={run}", "serve.port=0") as server:
        try:
            yield int(re.search(rb"http://127.0.0.1:(\d+)", server.stderr.readline())[1])
        finally:
            server.terminate()


def ask(port, body=None, path="/translate", headers=None):
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    body = json.dumps(body) if isinstance(body, dict) else body
    connection.request("GET" if body is None else "POST", path, body, headers or {})
    with connection.getresponse() as response:
        content = response.read().decode()
    connection.close()
    return response.status, json.loads(content) if content.startswith("{") else content


def wait_for(condition, process=None):
    deadline = time.monotonic() + 120
    while not condition():
        assert process is None or process.poll() is None, process.stderr.read().decode()
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Crash(BaseException):
    """Ends training as a kill would, with nothing saved on the way out."""


def before_each_update(monkeypatch, action):
    train_step = Trainer.train_step

    def watched(trainer, *arguments):
        action(trainer.progress.step, trainer)
        train_step(trainer, *arguments)

    monkeypatch.setattr(Trainer, "train_step", watched)


def crash_at(monkeypatch, when):
    pending = [when]

    def crash(step, _):
        if step in pending:
            pending.clear()
            raise Crash

    before_each_update(monkeypatch, crash)
