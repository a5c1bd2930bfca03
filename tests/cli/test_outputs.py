"""No command writes over what it reads, nor over a run."""

import os
import shutil
import stat
import subprocess
import zipfile
from pathlib import Path

import pytest
from support import SAMPLE, SEQ2SEQ, SMALL, write_tsv

import seq2seq
from seq2seq import storage

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs /dev/fd and file modes")


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    """A folder with a run, the corpus that it was trained on, and inputs of every kind."""
    folder = tmp_path_factory.mktemp("template")
    (folder / "c").mkdir()
    for name, pairs in (("c/test", SAMPLE[:4]), ("corpus", SAMPLE[4:80]), ("terms", SAMPLE[:1])):
        write_tsv(folder / f"{name}.en", [pair[:1] for pair in pairs])
        write_tsv(folder / f"{name}.fr", [pair[1:] for pair in pairs])
    write_tsv(folder / "pairs.tsv", SAMPLE[:4])
    shutil.copy(folder / "c/test.fr", folder / "second.fr")
    with zipfile.ZipFile(folder / "c.zip", "w") as archive:
        archive.write(folder / "c/test.en", "test.en")
        archive.write(folder / "c/test.fr", "test.fr")
    (folder / "mine.yaml").write_text("seed: 2\n")
    (folder / "mine/experiment").mkdir(parents=True)
    (folder / "mine/experiment/a.yaml").write_text("# @package _global_\nseed: 2\n")
    data = {"train": folder / "corpus", "source": "en", "target": "fr"}
    seq2seq.train(*SMALL, "train.max_steps=1", data=data, run=folder / "r")
    return folder


@pytest.fixture
def workspace(template):
    shutil.copytree(template, ".", dirs_exist_ok=True)
    shutil.copytree("r", "other")
    shutil.copytree("r/model", "bare")
    Path("soft").symlink_to("c/test.en")
    Path("soft-run").symlink_to("r")
    Path("hard").hardlink_to("c/test.en")
    shutil.make_archive("m", "zip", "bare")
    Path("fr.po").write_text('msgid "Yes"\nmsgstr "Oui"\n')
    Path("settings.txt").write_text("seed: 2\n")
    Path("links").mkdir()
    Path("links/test.tsv").symlink_to("../pairs.tsv")
    Path("hard-weights").hardlink_to("other/model/weights.safetensors")


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def forbid_work(monkeypatch):
    def fail(*args, **kwargs):
        pytest.fail("The work began before the output was checked.")

    for method in ("translate", "n_best", "score"):
        monkeypatch.setattr(seq2seq.Translator, method, fail)


@pytest.mark.parametrize(
    "command",
    [
        "evaluate run=r data.test=c/test output=c/test.fr",
        "evaluate run=r data.test=c output=c/test.fr",
        "evaluate run=r data.test=c output=hard",
        "evaluate run=r data.test=[c/test.en,c/test.fr] output=c/../c/test.en",
        "evaluate run=r data.test=c.zip/test output=c.zip",
        "evaluate run=r data.test=c/test evaluate.references=second.fr output=second.fr",
        "evaluate run=r output=r/data/test.target",
        "evaluate run=r output=r/test.translations",
        "evaluate run=r output=r/report.html",
        "score run=r input=c/test output=c/test.fr",
        "score run=r input=pairs.tsv output=pairs.tsv",
        "translate run=r input=c/test.en output=soft",
        "translate run=r input=soft output=c/test.en",
        "translate run=r input=c/test.en output=hard",
        "translate run=r input=c.zip/test.en output=c.zip",
        "translate run=r glossary=terms output=terms.fr",
        "translate run=r --config mine.yaml output=mine.yaml",
        "translate run=r --config-dir mine experiment=a output=mine/experiment/a.yaml",
        "translate run=r output=soft-run/config.yaml",
        "translate run=r output=r/checkpoints/step-999999999.safetensors",
        "translate run=r output=other/scores.json",
        "translate run=r/model output=r/metrics.jsonl",
        "translate run=bare output=bare/vocabulary.txt",
        "translate run=[r,other] output=hard-weights",
        "report run=r output=r/scores.json",
        "report run=r output=other/report.html",
        "report r other output=hard-weights",
        "report run=r output=fr.po",
        "translate run=m.zip output=m.zip",
        "translate run=r output=m.zip",
        "translate run=r output=mine.yaml",
        "translate run=r --config settings.txt output=settings.txt",
        "translate run=r input=soft output=fr.po",
        "translate run=r input=soft output=nope/../soft",
        "translate run=r output=nope/../other/run.json",
        "evaluate run=r data.test=links output=pairs.tsv",
        "score run=r input=pairs.tsv output=nope/../pairs.tsv",
        "export run=r output=nope/../m.zip",
        "export run=r output=r/checkpoints/exported",
    ],
)
def test_an_output_that_would_destroy_a_file_is_refused_first(cli, workspace, monkeypatch, command):
    before = contents()
    forbid_work(monkeypatch)
    assert "would be lost" in cli(*command.split(), code=2).err
    assert contents() == before


@pytest.mark.parametrize("command", ["translate", "score", "evaluate", "report"])
def test_the_training_data_is_not_overwritten(cli, template, command):
    words = [f"run={template / 'r'}", f"output={template / 'corpus.fr'}"]
    assert "was trained or tested on" in cli(command, *words, code=2).err


@pytest.mark.parametrize("damaged", ["data/report.json", "run.json", "config.yaml"])
def test_a_damaged_run_that_is_not_in_use_blocks_nothing(cli, workspace, damaged):
    shutil.copytree("r", "runs/damaged")
    Path("runs/damaged", damaged).write_text("{")
    Path("out").write_text("earlier")
    cli("translate", "run=r", "input=soft", "output=out")
    assert Path("out").read_text("utf-8") == cli("translate", "run=r", "input=soft").out


@pytest.mark.parametrize("output", ["nope/../second.fr", "nope/../c", "soft"])
def test_an_export_replaces_nothing(cli, workspace, output):
    before = contents()
    assert "exists" in cli("export", "run=r", f"output={output}", code=2).err
    assert contents() == before


def test_the_default_output_of_evaluate_is_checked_too(cli, workspace):
    cli("evaluate", "run=r")
    words = ["run=r", "evaluate.references=r/evaluations/test.translations"]
    assert "would be lost" in cli("evaluate", *words, code=2).err


@pytest.mark.parametrize(
    ("command", "written"),
    [
        ("evaluate run=r", "r/evaluations/test.translations"),
        ("evaluate run=r data.test=c/test output=c/test.hyp", "c/test.hyp"),
        ("evaluate run=r data.test=c/test output=c/test.hyp.fr", "c/test.hyp.fr"),
        ("report run=r", "r/report.html"),
        ("report run=soft-run", "r/report.html"),
        ("translate run=r input=soft output=r/mine.fr", "r/mine.fr"),
        ("translate run=bare input=soft output=bare/mine.fr", "bare/mine.fr"),
    ],
)
def test_earlier_results_are_replaced(cli, workspace, command, written):
    Path(written).parent.mkdir(exist_ok=True)
    Path(written).write_text("earlier")
    cli(*command.split())
    assert Path(written).read_text("utf-8") != "earlier"


@posix_only
@pytest.mark.parametrize("redirection", ["output=hard <c/test.en", "input=c/test.en >>hard"])
def test_a_redirected_input_is_not_written_to(workspace, redirection):
    before = contents()
    shell = ["sh", "-c", f'"$@" {redirection}', "sh", *SEQ2SEQ, "translate", "run=r"]
    done = subprocess.run(shell, capture_output=True, text=True, timeout=120)
    assert done.returncode == 2 and "would be lost" in done.stderr
    assert contents() == before


@posix_only
@pytest.mark.parametrize("command", ["translate input=soft", "report"])
@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/stderr", "/dev/fd/{}", "link"])
def test_an_open_descriptor_is_appended_to(cli, workspace, command, name):
    Path("link").symlink_to("/dev/stdout")
    expected = cli(*command.split(), "run=r", "output=-").out
    Path("log").write_text("earlier\n")
    redirected = 2 if name == "/dev/stderr" else 1
    original = os.dup(redirected)
    with Path("log").open("a") as log:
        os.dup2(log.fileno(), redirected)
        try:
            cli(*command.split(), "run=r", f"output={name.format(log.fileno())}")
        finally:
            os.dup2(original, redirected)
            os.close(original)
    assert Path("log").read_text("utf-8") == f"earlier\n{expected}"


@posix_only
@pytest.mark.parametrize("command", ["translate input=soft", "evaluate", "report"])
def test_permissions_are_kept_and_respected(cli, workspace, monkeypatch, command):
    output = Path("out")
    output.write_text("earlier")
    output.chmod(0o640)
    words = [*command.split(), "run=r", "output=out"]
    cli(*words)
    assert stat.S_IMODE(output.stat().st_mode) == 0o640
    output.write_text("earlier")
    output.chmod(0o444)
    forbid_work(monkeypatch)
    assert "read-only" in cli(*words, code=2).err
    assert output.read_text() == "earlier"


@posix_only
def test_a_private_file_is_private_while_it_is_rewritten():
    Path("out").touch(mode=0o600)
    with storage.replacing(Path("out")) as scratch:
        scratch.write_text("secret")
        assert stat.S_IMODE(scratch.stat().st_mode) == 0o600


@pytest.mark.parametrize("output", ["c", "pairs.tsv/x", "x" * 300, "loop", "/dev/fd/999"])
def test_an_output_that_cannot_be_written_fails_first(cli, workspace, monkeypatch, output):
    Path("loop").symlink_to("loop")
    forbid_work(monkeypatch)
    assert output in cli("evaluate", "run=r", f"output={output}", code=2).err


def test_a_run_is_still_scored_if_its_translations_cannot_be_saved(cli, workspace):
    Path("r/evaluations").write_text("in the way")
    done = cli("evaluate", "run=r")
    assert "BLEU" in done.out and "set output=" in done.err
