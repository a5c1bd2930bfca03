"""seq2seq inside someone else's program: a notebook or a script."""

import json
import logging
import os
import random
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest
import torch
from nbclient import NotebookClient
from support import (
    ROOT,
    SAMPLE,
    SMALL,
    TINY,
    before_each_update,
    same_weights,
    write_tsv,
)

import seq2seq
from seq2seq import Seq2SeqError, Translator
from seq2seq.extras.typed_text.alignment import Alignment
from seq2seq.model.attention import ATTENTIONS
from seq2seq.runs import Run

BRIEF = [*SMALL, "train.max_steps=2"]


def test_the_notebook_runs_and_shows_progress_curves_and_attention(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    notebook = nbformat.read(ROOT / "docs/notebook.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, timeout=600).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    printed = "".join(output.get("text", "") for output in outputs)
    pages = "".join(output.get("data", {}).get("text/html", "") for output in outputs)
    assert "%|" in printed and "dev BLEU" in printed and "Paul achète un livre rouge." in printed
    assert "<svg" in pages and 'class="map"' in pages and "baseline" in pages


def test_a_script_sees_progress_unless_it_asks_for_quiet():
    code = f"""import logging, sys, seq2seq
seq2seq.train({BRIEF}, quiet=True)
print("---", file=sys.stderr)
seq2seq.train({BRIEF})
assert not logging.getLogger("seq2seq").handlers and not logging.getLogger("seq2seq").level
print("---", file=sys.stderr)
logging.basicConfig(level=logging.INFO, format="mine: %(message)s")
seq2seq.train({BRIEF})
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    quiet, usual, configured = done.stderr.split("---\n")
    assert not quiet and not done.stdout and "step 2: dev BLEU" in usual
    assert configured.count("dev BLEU") == configured.count("mine: step 2: dev BLEU") == 1


def test_pairs_in_memory_train_as_the_same_file_does():
    pairs = [("English", "French"), *SAMPLE[:200]]  # in a file, the first would be a header
    languages = {"source": "en", "target": "fr"}
    write_tsv("a.tsv", [("en", "fr"), *pairs])
    given = {"dev": SAMPLE[200:210], "test": np.array(SAMPLE[210:220]), "extra": [SAMPLE[300:350]]}
    results = [
        seq2seq.train(BRIEF, data={"train": train, **given, **languages})
        for train in ("a.tsv", pairs, iter(pairs), [{"fr": fr, "en": en} for en, fr in pairs])
    ]
    assert all(same_weights(results[0].run, result.run) for result in results[1:])
    assert results[1].scores["sentences"] == 10


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([("a", "b"), ("c", float("nan"))], "Pair 2 of data.train is .*nan"),
        ([("a", "b", "c")], "not two strings"),
        (iter(["ab", "cd"]), "Pair 1 "),
        (iter([]), "holds no pairs"),
    ],
)
def test_bad_pairs_in_memory_are_named(pairs, message):
    with pytest.raises(Seq2SeqError, match=message):
        seq2seq.train(data={"train": pairs})


def test_an_interrupted_cell_saves_and_the_same_call_resumes(monkeypatch, tmp_path):
    def cell(**others):
        return seq2seq.train(TINY, data={"train": iter(SAMPLE[:300])}, **others)

    whole = cell(run="whole")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt) as stop:
        before_each_update(patch, lambda step, _: step == 11 and signal.raise_signal(signal.SIGINT))
        cell()
    assert "saved at step 12" in stop.value._render_traceback_()[0]
    shutil.rmtree(Path(os.environ["SEQ2SEQ_CACHE"], "given"))  # as on a new Colab machine
    assert same_weights(cell().run, whole.run) and len(list(Path("runs").iterdir())) == 1


def test_the_functions_give_what_the_commands_print(cli):
    first, second = (seq2seq.train(BRIEF, seed=seed, run=f"<{seed}>") for seed in (1, 2))
    assert first.history == Run(first.run).history() and first.history[-1]["kind"] == "dev"
    scores = seq2seq.evaluate(first)
    assert scores == json.loads(cli("evaluate", "run=<1>", "format=json").out)
    assert f"{scores!r}\n" == cli("evaluate", "run=<1>").out
    assert (
        seq2seq.evaluate("<1>", "evaluate.metrics=[ter]", data={"test": SAMPLE[:5]})["sentences"]
        == 5
    )
    compared = seq2seq.compare(first, second)
    assert compared == json.loads(cli("compare", "<1>", "<2>", "format=json").out)
    for page in (first._repr_html_(), compared._repr_html_()):
        assert "&lt;1&gt;" in page and "<1>" not in page
    assert "<b>" not in Alignment(["<b>"], ["<b>"], [[1.0]])._repr_html_()


def host_state():
    backends = torch.backends
    switches = (backends.cuda.matmul, backends.cudnn.rnn, backends.mkldnn.matmul)
    log = logging.getLogger("seq2seq")
    return {
        "denormals": sys.float_info.min / 2 == 0,
        "precision": [switch.fp32_precision for switch in switches],
        "threads": torch.get_num_threads(),
        "random": (torch.get_rng_state().tolist(), random.getstate(), str(np.random.get_state())),
        "environment": {k: v for k, v in os.environ.items() if k != "PYTEST_CURRENT_TEST"},
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "log": (log.level, list(log.handlers), log.propagate),
    }


@pytest.mark.parametrize("host_flushes", [False, True])
def test_training_leaves_the_host_as_it_found_it(monkeypatch, host_flushes):
    during = []
    before_each_update(monkeypatch, lambda *_: during.append(host_state()))
    torch.backends.cuda.matmul.fp32_precision = "tf32"  # after which the older getter raises
    torch.set_flush_denormal(host_flushes)
    try:
        before = host_state()
        seq2seq.evaluate(seq2seq.train(BRIEF, threads=2, precision="fp32"), threads=2)
        assert host_state() == before
    finally:
        torch.backends.cuda.matmul.fp32_precision = "none"
        torch.set_flush_denormal(False)
    assert during[0]["denormals"] and before["denormals"] == host_flushes


def test_the_documented_attention_trains_and_loading_needs_its_class(cli):
    page = (ROOT / "docs/library.md").read_text(encoding="utf-8")
    (code,) = [c for c in re.findall(r"```python\n(.*?)```", page, re.S) if "class Cosine" in c]
    assert len(code.splitlines()) < 30
    names = {"__name__": "__main__"}
    try:
        exec(code, names)
        translator = Translator.load("runs/cosine")
        assert type(translator.network.decoder.attention) is names["Cosine"]
        assert translator.network.decoder.attention.sharpness != 10  # it was trained
        with pytest.raises(Seq2SeqError, match="torchrun"):
            seq2seq.train(BRIEF, "model.attention=cosine", "train.processes=2")
    finally:
        ATTENTIONS.pop("cosine", None)
    assert "define or import that class" in cli("translate", "run=runs/cosine", code=2).err
    with pytest.raises(Seq2SeqError, match="built in"):
        type("Mine", (seq2seq.Attention,), {"__module__": "__main__"}, name="dot")


def test_the_teacher_forcing_setting_changes_training():
    taught, free = (seq2seq.train(BRIEF, f"train.teacher_forcing={share}") for share in (1, 0.5))
    assert not same_weights(taught.run, free.run)
