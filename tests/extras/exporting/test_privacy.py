"""What a user shares, and what other users of the machine can read, gives no corpus away."""

import getpass
import json
import os
import random
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import sentencepiece
from support import ROOT, SAMPLE, SEQ2SEQ, SMALL, write_tsv

import seq2seq
from seq2seq import Lang, Translator
from seq2seq.extras.exporting.privacy import make_shareable
from seq2seq.extras.exporting.shareable import shareable_of
from seq2seq.text.vocabulary import is_removed
from seq2seq.translation.trained_model import Model

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs file modes")
SECRET = ("Zelda Quorn owes Yusuf Abbot money", "Zelda Quorn doit des sous à Yusuf Abbot")
ONE_STEP = [*SMALL, "train.max_steps=1"]


def files_of(export):
    with zipfile.ZipFile(export) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def readable_by_others(folder):
    return [path for path in [folder, *folder.rglob("*")] if path.stat().st_mode & 0o077]


@pytest.mark.parametrize("tokenizer", ["subword", "word", "space", "char"])
def test_a_model_does_not_depend_on_the_order_of_its_corpus(tokenizer):
    pairs = [*SAMPLE[:150], SECRET, (f"{SECRET[0]} again", f"{SECRET[1]} encore")]
    write_tsv("held.tsv", SAMPLE[200:204])
    words = [*ONE_STEP, "data.dev=held.tsv", "data.test=held.tsv", f"tokenizer={tokenizer}"]
    for run in ("a", "b"):
        random.Random(run).shuffle(pairs)
        seq2seq.train(*words, f"data.train={write_tsv(f'{run}.tsv', pairs)}", run=run)
    assert (
        Path("a/model/vocabulary.txt").read_bytes() == Path("b/model/vocabulary.txt").read_bytes()
    )
    a, b = (json.loads(Path(run, "model/conventions.json").read_bytes()) for run in "ab")
    assert "owes" in a["source_words"]["counts"] and "Quorn" in a["names"]
    assert list(a["source_words"]["counts"]) == list(b["source_words"]["counts"])
    assert list(a["names"]) == list(b["names"])


def test_exporting_an_old_model_sorts_its_words_and_names_no_file(cli):
    old = ROOT / "tests/released/format-2-fine-tuning"
    cli("export", f"run={old / 'run'}", "output=m.zip")
    files = files_of("m.zip")
    assert not any(b"ana/" in content or b"more.tsv" in content for content in files.values())
    assert "estimated from counts" in files["README.md"].decode()
    conventions = json.loads(files["conventions.json"])
    for words in (conventions["source_words"]["counts"], conventions["names"]):
        assert list(words) == sorted(words)

    def rare_source_words(model):
        lang = Lang.load(Path(model, "vocabulary.txt"))
        first = Lang.load(old / "run/start/vocabulary.txt").n_words
        written = json.loads((old / "run/start/text.json").read_bytes())["n_outputs"]
        words = [lang.int2word[index] for index in range(written, first)]
        return [word for word in words if lang.word2count[word] == 2]

    shutil.unpack_archive("m.zip", "m")
    before = rare_source_words(old / "run/model")
    after = rare_source_words("m")
    assert after == sorted(after) != [word for word in before if word in after]
    unsorted = Model.load(old / "run")
    unsorted.description.vocabulary().is_sorted = True  # so that its tokens keep their order
    make_shareable(unsorted, [shareable_of(unsorted.description.vocabulary())])
    unsorted.save(Path("unsorted"), unsorted.network.state_dict())
    pairs = json.loads((old / "expected.json").read_bytes())["pairs"]
    expected = Translator.load("unsorted").score(pairs)
    assert Translator.load("m.zip").score(pairs) == pytest.approx(expected, abs=1e-3)


def test_an_export_holds_no_path_even_of_a_tokenizer_that_the_user_supplied(cli, tmp_path):
    home = tmp_path / getpass.getuser() / "clinic"
    home.mkdir(parents=True)
    text = write_tsv(home / "notes.txt", [SECRET, *SAMPLE[:300]])
    sentencepiece.SentencePieceTrainer.train(
        input=text,
        model_prefix=home / "pieces",
        vocab_size=150,
        normalization_rule_name="identity",
        self_test_sample_size=400,
        minloglevel=2,
    )
    assert b"clinic" in (home / "pieces.model").read_bytes()
    seq2seq.train(*ONE_STEP, f"data.train={text}", f"tokenizer.model={home}/pieces.model", run="r")
    cli("export", "run=r", "output=m.zip", "precision=int8")
    for name, content in files_of("m.zip").items():
        for private in ("clinic", "notes.txt", "Quorn owes", str(tmp_path), str(ROOT), sys.prefix):
            assert private.encode() not in content, name


def test_reports_hold_no_absolute_path_and_leave_the_corpus_text_alone(cli, tmp_path):
    for name in ("v1", "v2"):
        Path(name).mkdir()
        write_tsv(f"{name}/pairs.tsv", SAMPLE[:60])
        write_tsv(f"{name}/more.tsv", [("en", "fr"), *SAMPLE[60:70]])
    words = [*ONE_STEP, "data.extra=v1/more.tsv"]
    seq2seq.train(*words, "data.train=v1/pairs.tsv", run=tmp_path / "a")
    seq2seq.train(*words, "data.train=v2", "train.init_from=a", run=tmp_path / "b")
    cli("report", tmp_path / "a", tmp_path / "b", "output=both.html")
    for page in ("a/report.html", "b/report.html", "both.html"):
        assert tmp_path.name not in Path(page).read_text("utf-8")
    assert str(Path("v1/pairs.tsv")) in Path("both.html").read_text("utf-8")

    write_tsv("test.tsv", [(f"Open {tmp_path / 'test.tsv'} now.", "Ouvrez-le.")])
    seq2seq.train(*ONE_STEP, "data.train=v1/pairs.tsv", "data.test=test.tsv", run="c")
    assert f"Open {tmp_path / 'test.tsv'} now." in Path("c/report.html").read_text("utf-8")


@posix_only
@pytest.mark.parametrize("key", ["data.train", "data.extra", "data.test", "data.monolingual"])
def test_what_comes_of_a_private_file_is_private(key, monkeypatch):
    monkeypatch.setenv("SEQ2SEQ_CACHE", "cache")
    files = {
        "data.train": write_tsv("a.tsv", SAMPLE[:60]),
        "data.extra": write_tsv("b.tsv", SAMPLE[60:70]),
        "data.test": write_tsv("c.tsv", SAMPLE[70:74]),
        "data.monolingual": write_tsv("d.txt", [pair[1:] for pair in SAMPLE[80:90]]),
    }
    for file in files.values():
        file.chmod(0o644)
    files[key].chmod(0o600)
    seq2seq.train(*SMALL, "train.max_steps=3", files, run="r")
    (entry,) = [path for path in Path("cache/prepared").iterdir() if path.is_dir()]
    assert readable_by_others(entry) == readable_by_others(Path("r/data")) == []
    assert not Path("r").stat().st_mode & 0o077


@posix_only
def test_privacy_passes_on_to_fine_tuning_and_a_public_corpus_stays_public(monkeypatch):
    monkeypatch.setenv("SEQ2SEQ_CACHE", "cache")
    umask = os.umask(0o022)
    try:
        write_tsv("public.tsv", SAMPLE[100:160])
        seq2seq.train(*ONE_STEP, data={"train": SAMPLE[:60]}, run="first")
        seq2seq.train(
            *ONE_STEP, "data.train=public.tsv", "train.init_from=first/model", run="tuned"
        )
        seq2seq.train(*ONE_STEP, "data.train=public.tsv", run="open")
    finally:
        os.umask(umask)
    modes = [Path(run).stat().st_mode & 0o777 for run in ("first", "tuned", "open")]
    assert modes == [0o700, 0o700, 0o755]
    assert all(not path.stat().st_mode & 0o077 for path in Path("cache/given").iterdir())


def test_a_model_and_its_fine_tuned_one_keep_their_ids_when_they_are_shared():
    write_tsv("first.tsv", SAMPLE[:200])
    write_tsv("second.tsv", [*SAMPLE[200:240], *((f"{n} aardvark", f"{n} abeille") for n in "ab")])
    seq2seq.train(*ONE_STEP, "data.train=first.tsv", "tokenizer=word", "run=a")
    seq2seq.train(*ONE_STEP, "data.train=second.tsv", "train.init_from=a", "run=b")
    for run in "ab":
        model = Model.load(run)
        make_shareable(model, [shareable_of(model.description.vocabulary())])
        stored = Lang.load(f"{run}/model/vocabulary.txt")
        shared = model.description.vocabulary().lang.word2int
        assert all(stored.word2int[t] == n for t, n in shared.items() if not is_removed(t))


@pytest.mark.parametrize("command", ["translate run={}/int8.zip", "export run={}/run output=m"])
def test_telemetry_is_off_before_onnx_runtime_is_imported(command):
    watched = """if True:
        import os, runpy, sys
        def watch(event, arguments):
            if event == "import" and arguments[0] == "onnxruntime":
                print("telemetry off:", os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
                os._exit(0)
        sys.addaudithook(watch)
        runpy.run_module("seq2seq", run_name="__main__")
    """
    words = [word.format(ROOT / "tests/released/format-2") for word in command.split()]
    environment = {key: value for key, value in os.environ.items() if not key.startswith("ORT_")}
    done = subprocess.run(
        [SEQ2SEQ[0], "-c", watched, *words], input=b"", capture_output=True, env=environment
    )
    assert done.stdout.strip() == b"telemetry off: 1", done.stderr
