"""Programs written against the last release must keep working, but for the changelog's upgrades."""

import inspect
import json
import zipfile
from functools import reduce
from pathlib import Path
from urllib.parse import urlencode

import pytest
import torch
import yaml
from setuptools.config.pyprojecttoml import read_configuration
from support import ROOT, SAMPLE, SMALL, ask, start_server, write_tsv

import seq2seq

RELEASED = json.loads((ROOT / "tests/released/interface-0.3.json").read_bytes())
SCORE_KEYS = {"bleu", "bleu_interval", "signature", "chrf", "chrf_interval", "chrf_signature"}
SCORE_KEYS |= {"sentences", "set", "by_length", "notes", "warnings", "left_out", "length_ratio"}
REPORT_KEYS = {"source", "target", "read", "kept", "dropped", "examples", "passed_over", "corpora"}
REPORT_KEYS |= {"dev", "test", "max_length", "lengths", "vocabulary", "warnings", "files"}
RECORD_KEYS = {"source", "translation", "n_best", "doubts", "repairs", "sentences"}
HYPOTHESIS_KEYS = {"text", "score", "log_prob", "alignment", "doubts", "repairs", "sentences"}
SENTENCE_KEYS = {"source_span", "target_span", "doubts", "unknown", "untranslated"}


@pytest.mark.quick
def test_names_and_members():
    assert set(RELEASED["names"]) <= set(seq2seq.__all__)
    for name, members in RELEASED["members"].items():
        assert set(members) <= set(dir(getattr(seq2seq, name)))


@pytest.mark.quick
def test_the_names_of_the_library_interface():
    for name in ("Seq2Seq", "Encoder", "Decoder"):
        assert name in seq2seq.__all__ and issubclass(getattr(seq2seq, name), torch.nn.Module)
    assert list(inspect.signature(seq2seq.Translator.from_model).parameters)[:2] == [
        "model",
        "lang",
    ]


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
            assert reduce(dict.get, key.split("."), composed) == default


def test_every_group_command_and_format_is_accepted(cli):
    for choice in RELEASED["groups"]:
        cli("train", choice, "--cfg", "job")
    for command, formats in RELEASED["commands"].items():
        for name in formats:
            assert f"format: {name}" in cli(command, f"format={name}", "--cfg", "job").out


@pytest.mark.parametrize("key", RELEASED["choices"])
def test_every_choice_is_accepted(key, cli):
    for choice in RELEASED["choices"][key]:
        if key in ("model.cell", "model.attention", "train.metric"):  # only training checks these
            seq2seq.train(*SMALL, f"{key}={choice}", "train.max_steps=1", run=choice)
        else:
            cli("train", f"{key}={choice}", "--cfg", "job")


def test_the_names_of_parts_to_freeze():
    parts = "[embeddings,encoder,decoder.lstms.0]"
    seq2seq.train(*SMALL, f"train.freeze={parts}", "train.max_steps=1", run="r")


@pytest.fixture
def printed(cli):
    """Run a command with `format=json`, and return what it printed."""
    return lambda *words, **options: json.loads(cli(*words, "format=json", **options).out)


def test_what_the_commands_print_as_json(cli, printed):
    assert printed("prepare").keys() >= REPORT_KEYS
    trained = printed("train", *SMALL, "train.max_steps=2", "run=r")
    assert trained.keys() >= SCORE_KEYS | {"run", "dev", "training", "tuned_search"}
    assert trained["dev"].keys() >= {"step", "bleu", "loss", "set"}
    assert trained["training"].keys() >= {"step", "epochs", "tokens", "seconds", "stopped_early"}
    assert printed("evaluate", "run=r").keys() >= SCORE_KEYS | {"translations", "known_words"}
    translated = printed("translate", "run=r", "alignments=true", stdin=b"Paul is sad.\n")
    assert translated.keys() >= RECORD_KEYS
    assert translated["sentences"][0].keys() >= SENTENCE_KEYS
    assert translated["n_best"][0].keys() >= HYPOTHESIS_KEYS
    assert translated["n_best"][0]["alignment"].keys() >= {"source", "target", "weights"}
    write_tsv("pair.tsv", SAMPLE[:1])
    assert printed("score", "run=r", "input=pair.tsv").keys() >= {"source", "target", "log_prob"}
    compared = printed("compare", "r")
    assert compared.keys() >= {"runs", "settings", "notes"}
    assert compared["runs"][0].keys() >= {"run", "settings", "dev_bleu", "bleu", "chrf", "seconds"}
    assert cli("report", "run=r").out == "r/report.html\n"
    write_tsv("other.tsv", SAMPLE[1:3])
    several = printed("evaluate", "run=r", "data.test=[pair.tsv,other.tsv]")
    assert [test["sentences"] for test in several["tests"]] == [1, 2]
    exported = printed("export", "run=r", "output=r.zip")
    assert exported.keys() >= {"output", "precision", "original", "exported", "different"}
    names = {"README.md", "requirements.txt", "encoder.onnx", "decoder.onnx"}
    with zipfile.ZipFile("r.zip") as archive:
        assert names <= set(archive.namelist())


def test_what_evaluate_adds_to_its_json(run_copy, printed):
    write_tsv("test.tsv", [*SAMPLE[:5], ("The goat is sad.", "La chèvre est triste.")])
    options = ["evaluate.metrics=[chrf++,ter,wer,exact]", "evaluate.robustness=true"]
    scores = printed("evaluate", f"run={run_copy}", "data.test=test.tsv", *options)
    assert scores.keys() >= {"chrf++", "ter", "wer", "exact", "robustness", "copying", "unseen"}
    assert scores["unseen"].keys() >= {"sentences", "bleu", "chrf"}
    assert scores["known_words"].keys() >= {"by_count", "rare", "lacking"}


def test_the_verdicts_and_figures_of_a_sweep(cli, printed):
    cli("train", "-m", *SMALL, "train.max_steps=1,20", "seed=1,2", "run=sweep")
    _, other = printed("compare", "sweep")["settings"]
    assert other.keys() >= {"verdict", "difference", "p_value", "gained", "lost"}
    for name, signature in (("a.svg", b"<"), ("a.pdf", b"%PDF"), ("a.png", b"\x89PNG")):
        cli("report", "sweep", f"output={name}", "x_axis=time")
        assert Path(name).read_bytes().startswith(signature)


def test_the_objects_that_python_returns():
    result = seq2seq.train(*SMALL, "train.max_steps=1", "run=r")
    assert result.run == Path("r") and float(result) == result.dev_bleu
    assert result.scores.keys() >= SCORE_KEYS
    ((best,),) = seq2seq.Translator.load("r").n_best(["Paul is sad."], 1, alignments=True)
    assert set(dir(best)) >= HYPOTHESIS_KEYS and set(dir(best.sentences[0])) >= SENTENCE_KEYS
    assert {"source", "target", "weights", "links", "_repr_html_"} <= set(dir(best.alignment))
    assert {line["kind"] for line in result.history} == {"train", "dev"}
    assert seq2seq.evaluate(result, data={"test": SAMPLE[:3]}).keys() >= SCORE_KEYS
    assert seq2seq.compare(result, "r").keys() >= {"runs", "settings", "notes"}
    attention = seq2seq.Translator.load(result).network.decoder.attention
    assert isinstance(attention, seq2seq.Attention) and attention.head_size == 16
    assert seq2seq.filter_pairs([("a", "b"), ("a", "")]).dropped == {"empty": 1}
    batch = seq2seq.collate_fn([([4, 1], [5, 1])])
    assert {"packed_source", "source", "target", "target_slots", "restore"} <= set(dir(batch))
    assert {"source_lengths", "target_lengths", "to", "pin_memory"} <= set(dir(batch))
    assert {"name", "word2int", "word2count", "int2word"} <= set(dir(seq2seq.Lang("en")))
    assert seq2seq.Lang("en").add_sentence("go") == [4, 1]  # after SOS, EOS, PAD and UNK


def test_the_fields_of_a_repair(translator, trained, printed):
    text = "Where is the statoin?"
    ((best,),) = translator.n_best([text], 1)
    assert [(repair.typed, repair.read) for repair in best.repairs] == [("statoin", "station")]
    record = printed("translate", f"run={trained}", stdin=text.encode())
    assert record["repairs"] == [{"typed": "statoin", "read": "station"}]


def test_the_files_of_a_run(unbroken):
    names = "config.yaml run.json metrics.jsonl scores.json test.translations report.html"
    names += " data/test.source data/report.json model/model.json model/weights.safetensors"
    names += " model/text.json model/conventions.json model/lexicon.json model/vocabulary.txt"
    names += " model/vocabulary.txt.spm"
    assert [name for name in names.split() if not (unbroken / name).is_file()] == []
    assert list(unbroken.glob("checkpoints/step-*.safetensors"))
    (start,) = json.loads((unbroken / "run.json").read_bytes())["starts"]
    assert start.keys() >= {"command", "seq2seq", "code", "torch", "python", "hardware", "files"}


def test_the_scripts_and_extras():
    for name in ("train", "evaluate", "translate", "kill_and_resume"):
        assert (ROOT / f"scripts/{name}.py").is_file()
    extras = read_configuration(ROOT / "pyproject.toml")["project"]["optional-dependencies"]
    assert extras.keys() >= {"export", "parquet", "serve", "tensorboard", "ja", "ko"}


def test_the_version_is_the_packages_and_the_changelog_has_it(cli):
    version = cli("--version").out.strip()
    project = read_configuration(ROOT / "pyproject.toml")["project"]
    assert version == seq2seq.__version__ == project["version"]
    release = ".".join(version.split(".")[:2])
    assert f"\n## {release}" in (ROOT / "CHANGELOG.md").read_text("utf-8")


@pytest.fixture(scope="module")
def port(trained):
    with start_server(trained) as port:
        yield port


def test_routes(port):
    for path in ("/", "/docs", "/openapi.json"):
        assert ask(port, path=path)[0] == 200
    health = ask(port, path="/health")[1]
    assert health.items() >= {"status": "ok", "source": "en", "target": "fr"}.items()
    question = {"texts": ["Paul is sad."], "n_best": 2, "beam_size": 3, "alignments": True}
    (answer,) = ask(port, question)[1]["translations"]
    assert (answer["source"], answer["translation"]) == ("Paul is sad.", "Paul est triste.")
    assert len(answer["n_best"]) == 2 and answer.keys() >= RECORD_KEYS
    assert answer["n_best"][0].keys() >= HYPOTHESIS_KEYS


def test_the_routes_of_libretranslate(port):
    english, _ = json.loads(ask(port, path="/languages")[1])
    assert english.items() >= {"code": "en", "name": "English", "targets": ["fr"]}.items()
    question = {"q": "Paul is sad.", "source": "en", "target": "fr"}
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    for _, answer in (
        ask(port, question),
        ask(port, urlencode(question), headers=form),
        ask(port, "", path=f"/translate?{urlencode(question)}"),
    ):
        assert answer["translatedText"] == "Paul est triste."
    _, answer = ask(port, question | {"q": ["Paul is sad."], "source": "auto", "alternatives": 1})
    assert answer["translatedText"] == ["Paul est triste."] and len(answer["alternatives"][0]) == 1
    assert answer["detectedLanguage"] == [{"language": "en", "confidence": 100}]
    _, answer = ask(port, question | {"q": "<p>Paul is sad.</p>", "format": "html"})
    assert answer["translatedText"] == "<p>Paul est triste.</p>"


@pytest.mark.parametrize(
    ("question", "status", "keys"),
    [
        ({"q": "Paul is sad.", "source": "en", "target": "ja"}, 400, {"error"}),
        ({"texts": ["Paul is sad."] * 65}, 413, {"error", "detail"}),
        ({"texts": ["Paul is sad."], "n_best": 11}, 422, {"error", "detail"}),
    ],
)
def test_the_status_and_body_of_an_error(port, question, status, keys):
    found, body = ask(port, question)
    assert found == status and body.keys() >= keys
