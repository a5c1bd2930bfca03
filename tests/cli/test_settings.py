"""A setting that is broken, blank or of no use stops the command, with a line that says why."""

import json
import os
import re
import shlex
from pathlib import Path

import pytest
from support import ROOT, SAMPLE, write_tsv

import seq2seq
from seq2seq.cli import streams
from seq2seq.cli.arguments import parse
from seq2seq.cli.commands import COMMANDS
from seq2seq.cli.configuring import request_for
from seq2seq.settings.checking import flatten
from seq2seq.settings.schema import Config

RUN = ROOT / "tests/released/format-2/run"
ROUTES = {
    "file": ["--config", "mine/experiment/a.yaml"],
    "experiment": ["-cd", "mine", "experiment=a"],
    "included": ["-cd", "mine", "experiment=b"],
    "sweep": ["-m", "-cd", "mine", "experiment=tatoeba,a"],
}


def write_experiment(content):
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/a.yaml").write_bytes(b"# @package _global_\n" + content)
    Path("mine/experiment/b.yaml").write_text("# @package _global_\ndefaults: [a]\n")


def request(line):
    command, *words = shlex.split(line)
    return request_for(command, parse(words, takes_paths=command in ("compare", "report")))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"train:\n  lr: [1\n", "a.yaml, line 4"),
        (b"train:\n\tlr: 1\n", "a.yaml, line 3"),
        (b'data: {train: "C:\\Users\\x"}', "a.yaml, line 2"),
        (b"data: {train: a.tsv}\ndata: {source: en}\n", "a.yaml, line 3"),
        (b"seed: !mine 2\n", "a.yaml, line 2"),
        (b"run: caf\xe9\n", "mine.*UTF-8"),
        (b"seed: &a [*a]\n", "mine"),
        (b"- seed: 2\n", "experiment/a"),
        (b"seed:2\n", "seed:2|a.yaml"),
        (b"run: ${seed\n", "seed"),
        (b"train: [1]\n", "experiment/a|values given"),
        (b"defaults: 3\n", "defaults"),
        (b"data:\n", "data is a section"),
    ],
)
def test_a_broken_yaml_file_gets_one_line(cli, route, content, message):
    write_experiment(content)
    err = cli("train", *ROUTES[route], code=2).err
    assert re.search(message, err) and len(err.splitlines()) == 1
    assert not Path("runs").exists()


def test_a_broken_yaml_file_in_python_and_an_experiment_without_its_first_line(cli):
    write_experiment(b"seed: [")
    with pytest.raises(seq2seq.Seq2SeqError, match="not valid YAML"):
        seq2seq.train(ROUTES["experiment"])
    Path("mine/experiment/a.yaml").write_text("seed: 2")
    assert "@package _global_" in cli("train", *ROUTES["experiment"], code=2).err
    assert "not a folder" in cli("train", "-cd", "nowhere", code=2).err


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("blank", [b"", b"''", b"[]", b"${oc.env:NO_SUCH_VARIABLE,null}"])
def test_a_blank_corpus_in_a_file_is_not_the_sample(cli, route, blank):
    write_experiment(b"data:\n  source: en\n  train: " + blank)
    assert "data.train is blank" in cli("train", *ROUTES[route], code=2).err


@pytest.mark.parametrize(
    "line",
    [
        "train data.train=",
        "prepare data.train=null",
        "prepare data.train=[]",
        f"prepare --config {RUN / 'config.yaml'} data.train=",
        "evaluate data.test=",
        "train train.init_from=",
        "translate run=",
    ],
)
def test_a_blank_path_is_refused(line):
    with pytest.raises(seq2seq.Seq2SeqError, match="is blank"):
        request(line)


def test_a_blank_corpus_in_python_or_in_a_users_config_group(cli):
    with pytest.raises(seq2seq.Seq2SeqError, match="is blank"):
        seq2seq.train(data={"train": None})
    Path("mine/data").mkdir(parents=True)
    Path("mine/data/a.yaml").write_text("train:\n")
    assert "is blank" in cli("prepare", "-cd", "mine", "data=a", code=2).err
    write_tsv("a.tsv", SAMPLE[:60])
    words = ["-cd", "mine", "data=a", "data.train=a.tsv", "format=json"]
    assert json.loads(cli("prepare", *words).out)["read"] == 60


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("prepare input=pairs.tsv", "`prepare` would ignore input. Did you mean data.train?"),
        ("prepare run=r", "Did you mean --config"),
        ("train input=pairs.tsv", "Did you mean data.train?"),
        ("train --config input.yaml", "Did you mean data.train?"),
        ("train output=r", "Did you mean run?"),
        ("train -m seed=1,2 output=r", "Did you mean run?"),
        ("train evaluate.hypotheses=a", "it is for `evaluate`"),
        ("evaluate input=a.tsv", "Did you mean data.test?"),
        ("evaluate data.dev=a.tsv", "Did you mean data.test?"),
        ("evaluate evaluate.hypotheses=a search.beam_size=1", "search.beam_size needs a model"),
        ("translate data.test=a", "Did you mean input?"),
        ("translate data.two_way=true", "would ignore data.two_way"),
        ("translate model=small", "Did you mean run?"),
        ("translate model=runs/mine", "For a trained model, use run="),
        ("score search.beam_size=5", "it is for `train`, `evaluate`, `translate`, `serve`"),
        ("compare a b output=c", "would ignore output"),
        ("export output=a search.beam_size=1", "would ignore search.beam_size"),
        ("serve max_length=9", "would ignore max_length"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(cli, line, message):
    Path("input.yaml").write_text("input: pairs.tsv")
    assert message in cli(*line.split(), code=2).err


def test_python_refuses_such_a_setting_too():
    with pytest.raises(seq2seq.Seq2SeqError, match=r"Did you mean data\.test"):
        seq2seq.evaluate(RUN, input="a.tsv")


@pytest.mark.parametrize("command", COMMANDS)
def test_what_every_command_takes(command):
    words = f"--config {RUN / 'config.yaml'} threads=1 device=cpu +note=a glossary=null"
    assert request(f"{command} {words}").config.threads == 1
    assert request(f"{command} experiment=tutorial").config.max_length == 10
    if command != "prepare":
        assert request(f"{command} model.heads=2 run=r${{model.heads}}").config.run == "r2"


@pytest.mark.parametrize("command", ["train", "prepare", "evaluate", "score", "export"])
def test_a_command_that_reads_pairs_takes_the_overrides_that_its_errors_name(command):
    data = request(f"{command} data.check_languages=false data.check_alignment=false").config.data
    assert not (data.check_languages or data.check_alignment)


def test_every_setting_is_used_by_some_command_and_listed_in_its_help(cli):
    helps = {name: cli(name, "--help").out for name in COMMANDS}
    for key in flatten(Config()):
        users = [name for name, command in COMMANDS.items() if command.uses(key)]
        line = f"\n  {key.partition('.')[2]}:" if "." in key else f"\n{key}:"
        assert users and all(line in helps[name] for name in users), key


def test_every_command_in_the_docs_and_the_help_is_accepted(monkeypatch):
    monkeypatch.setenv("MY_KEY", "secret")
    Path("my-configs/experiment").mkdir(parents=True)
    Path("my-configs/experiment/mine.yaml").write_text("# @package _global_\nseed: 2")
    for run in (Path("runs/mine"), Path("runs/tokens/0")):
        run.mkdir(parents=True)
        (run / "config.yaml").write_bytes((RUN / "config.yaml").read_bytes())
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    text = "\n".join(page.read_text("utf-8") for page in pages)
    for name, command in COMMANDS.items():
        text += "".join(f"\nseq2seq {name} {example}" for example in command.examples)
    lines = re.findall(rf"seq2seq ((?:{'|'.join(COMMANDS)}) [^`#|<;\n]*=[^`#|<;\n]*)", text)
    lines = [line.replace("$s", "1") for line in lines if " -m " not in line]
    assert len(lines) > 50
    for line in lines:
        request(line)


@pytest.fixture
def powershell(monkeypatch):
    """Both streams are pipes on Windows, and the console has its old code page."""
    monkeypatch.setattr(streams, "_ON_WINDOWS", True)
    monkeypatch.setattr(streams, "_is_pipe", lambda descriptor: True)
    monkeypatch.setattr(os, "device_encoding", lambda descriptor: "cp850")


@pytest.mark.parametrize("text", ["Il est déjà là.", "Über", "L'été", "Где вокзал", "车站在哪里"])
def test_text_that_powershell_has_turned_into_question_marks_is_refused(cli, powershell, text):
    lost = text.encode("ascii", "replace")
    assert "$OutputEncoding" in cli("translate", f"run={RUN}", stdin=lost, code=2).err
    assert "$OutputEncoding" in cli("score", f"run={RUN}", stdin=lost + b"\tYes", code=2).err
    assert cli("translate", f"run={RUN}", "data.encoding=utf-8", stdin=lost).out
    assert cli("translate", f"run={RUN}", stdin=text.encode("utf-8-sig") + b"\r\n" + lost).out


def test_questions_pass_and_a_captured_output_gets_a_warning(cli, powershell, monkeypatch):
    text = b"Where? Why?? What?No. Is it at a.org/b?c=d or at x?y=1 ???\n"
    assert "read it as cp850" in cli("translate", f"run={RUN}", stdin=text).err
    assert not cli("translate", f"run={RUN}", "output=a", stdin=text).err
    monkeypatch.setattr(os, "device_encoding", lambda descriptor: "cp65001")
    assert not cli("translate", f"run={RUN}", stdin=text).err
