"""Programs written against the last release must keep working, but for the changelog's upgrades."""

import inspect
import json
from functools import reduce
from pathlib import Path

import pytest
import yaml
from setuptools.config.pyprojecttoml import read_configuration
from support import ROOT, SAMPLE, SMALL, ask, start_server, write_tsv

import seq2seq

RELEASED = json.loads((ROOT / "tests/released/interface-0.2.json").read_bytes())
SCORE_KEYS = {"bleu", "bleu_interval", "signature", "chrf", "chrf_interval", "chrf_signature"}
SCORE_KEYS |= {"sentences", "set", "by_length", "notes", "warnings"}
REPORT_KEYS = {"source", "target", "read", "kept", "dropped", "examples", "passed_over", "corpora"}
REPORT_KEYS |= {"dev", "test", "max_length", "lengths", "vocabulary", "warnings", "files"}


@pytest.mark.quick
def test_names_and_members():
    assert set(RELEASED["names"]) <= set(seq2seq.__all__)
    for name, members in RELEASED["members"].items():
        assert set(members) <= set(dir(getattr(seq2seq, name)))


@pytest.mark.parametrize("name", RELEASED["parameters"])
def test_parameters_keep_their_names_places_and_defaults(name):
    function = reduce(getattr, name.split("."), seq2seq)
    now = [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]
    released = RELEASED["parameters"][name]
    positional = [parameter for parameter in released if parameter[1] == "POSITIONAL_OR_KEYWORD"]
    assert now[: len(positional)] == positional
    assert all(parameter in now for parameter in released)
    assert all(parameter in released or parameter[2] is not None for parameter in now)


def test_every_key_is_accepted_and_keeps_its_default(cli):
    Path("released.yaml").write_text(yaml.safe_dump(RELEASED["settings"]))
    for words in ([], ["--config", "released.yaml"]):
        composed = yaml.safe_load(cli("train", *words, "--cfg", "job").out)
        for key, default in RELEASED["settings"].items():
            if key == "evaluate.ter":  # the changelog has its upgrade step
                continue
            assert reduce(dict.get, key.split("."), composed) == default


def test_every_group_command_and_format_is_accepted(cli):
    for choice in RELEASED["groups"]:
        cli("train", choice, "--cfg", "job")
    for command, formats in RELEASED["commands"].items():
        for name in formats:
            assert f"format: {name}" in cli(command, f"format={name}", "--cfg", "job").out


def test_what_the_commands_print_as_json(cli):
    def printed(*words, **options):
        return json.loads(cli(*words, "format=json", **options).out)

    assert printed("prepare").keys() >= REPORT_KEYS
    trained = printed("train", *SMALL, "train.max_steps=2", "run=r")
    assert trained.keys() >= SCORE_KEYS | {"run", "dev", "training", "tuned_search"}
    assert trained["dev"].keys() >= {"step", "bleu", "loss", "set"}
    assert trained["training"].keys() >= {"step", "epochs", "tokens", "seconds", "stopped_early"}
    assert printed("evaluate", "run=r").keys() >= SCORE_KEYS | {"translations"}
    translated = printed("translate", "run=r", "alignments=true", stdin=b"Paul is sad.\n")
    assert translated.keys() >= {"source", "translation", "n_best", "doubts"}
    assert translated["n_best"][0].keys() >= {"text", "score", "log_prob", "alignment"}
    assert translated["n_best"][0]["alignment"].keys() >= {"source", "target", "weights"}
    write_tsv("pair.tsv", SAMPLE[:1])
    assert printed("score", "run=r", "input=pair.tsv").keys() >= {"source", "target", "log_prob"}
    compared = printed("compare", "r")
    assert compared.keys() >= {"runs", "seeds", "notes"}
    assert compared["runs"][0].keys() >= {"run", "settings", "dev_bleu", "bleu", "chrf", "seconds"}
    assert cli("report", "run=r").out == "r/report.html\n"
    write_tsv("other.tsv", SAMPLE[1:3])
    several = printed("evaluate", "run=r", "data.test=[pair.tsv,other.tsv]")
    assert [own["sentences"] for own in several["tests"]] == [1, 2]
    exported = printed("export", "run=r", "output=r.zip")
    assert exported.keys() >= {"output", "precision", "original", "exported", "different"}


def test_the_objects_that_python_returns():
    result = seq2seq.train(*SMALL, "train.max_steps=1", "run=r")
    assert result.run == Path("r") and float(result) == result.dev_bleu
    assert result.scores.keys() >= SCORE_KEYS
    ((best,),) = seq2seq.Translator.load("r").n_best(["Paul is sad."], 1, alignments=True)
    assert {"text", "score", "log_prob", "doubts"} <= set(dir(best))
    assert {"source", "target", "weights", "links", "_repr_html_"} <= set(dir(best.alignment))
    assert {line["kind"] for line in result.history} == {"train", "dev"}
    assert seq2seq.evaluate(result, data={"test": SAMPLE[:3]}).keys() >= SCORE_KEYS
    assert seq2seq.compare(result, "r").keys() >= {"runs", "seeds", "notes"}
    attention = seq2seq.Translator.load(result).network.decoder.attention
    assert isinstance(attention, seq2seq.Attention) and attention.head_size == 16
    assert seq2seq.filter_pairs([("a", "b"), ("a", "")]).dropped == {"empty": 1}
    batch = seq2seq.collate_fn([([4, 1], [5, 1])])
    assert {"packed_source", "source", "target", "target_slots", "restore"} <= set(dir(batch))
    assert {"source_lengths", "target_lengths", "to", "pin_memory"} <= set(dir(batch))
    assert {"name", "word2int", "word2count", "int2word"} <= set(dir(seq2seq.Lang("en")))


def test_the_files_of_a_run(unbroken):
    names = "config.yaml run.json metrics.jsonl scores.json test.translations report.html"
    names += " data/test.source data/report.json model/model.json model/weights.safetensors"
    assert [name for name in names.split() if not (unbroken / name).is_file()] == []


def test_the_version_is_the_packages_and_the_changelog_has_it(cli):
    version = cli("--version").out.strip()
    project = read_configuration(ROOT / "pyproject.toml")["project"]
    assert version == seq2seq.__version__ == project["version"]
    release = ".".join(version.split(".")[:2])
    assert f"\n## {release}" in (ROOT / "CHANGELOG.md").read_text("utf-8")


def test_routes(trained):
    question = {"texts": ["Paul is sad."], "n_best": 2, "beam_size": 3, "alignments": True}
    with start_server(trained) as port:
        for path in ("/", "/health", "/docs", "/openapi.json"):
            assert ask(port, path=path)[0] == 200
        (answer,) = ask(port, question)[1]["translations"]
    assert (answer["source"], answer["translation"]) == ("Paul is sad.", "Paul est triste.")
    assert len(answer["n_best"]) == 2 and "doubts" in answer
    assert answer["n_best"][0].keys() >= {"text", "score", "log_prob", "alignment"}
