import io
import logging
import os
import shutil
import sys
from types import SimpleNamespace

import pytest
import torch
from hypothesis import settings
from support import SIZES_64, TINY
from three_languages import write_table

import seq2seq

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")


@pytest.fixture(scope="session", autouse=True)
def _environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SEQ2SEQ_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("OMP_NUM_THREADS", "1")
        patch.setenv("no_proxy", "127.0.0.1,localhost")
        patch.delenv("SEQ2SEQ_MIRROR", raising=False)
        torch.set_num_threads(1)
        yield


@pytest.fixture(autouse=True)
def _working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _fresh_log(monkeypatch):
    """A command adds its handler for the rest of the process, which here runs other tests."""
    log = logging.getLogger("seq2seq")
    monkeypatch.setattr(log, "handlers", [])
    log.setLevel(logging.INFO)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A run that has learnt the sample well. Tests must not change it."""
    run = tmp_path_factory.mktemp("trained") / "run"
    return seq2seq.train(
        *SIZES_64, "train.max_steps=400", "train.lr=0.012", device="cpu", run=run
    ).run


@pytest.fixture(scope="session")
def translator(trained):
    return seq2seq.Translator.load(trained, "cpu")


@pytest.fixture(scope="session")
def weak_translator(unbroken):
    """One that writes nonsense, for what must hold whatever the model does."""
    return seq2seq.Translator.load(unbroken, "cpu")


@pytest.fixture(scope="session")
def multilingual(tmp_path_factory):
    """A run that has learnt English to and from two made-up languages. Tests must not change it."""
    folder = tmp_path_factory.mktemp("multilingual")
    data = {"train": write_table(folder / "table.tsv"), "source": "en", "target": ["qaa", "qab"]}
    data |= {"two_way": True, "dev_size": 10, "test_size": 10}
    budget = ["train.max_steps=500", "train.batch_tokens=400", "train.lr=0.012"]
    return seq2seq.train(*SIZES_64, *budget, data=data, device="cpu", run=folder / "run").run


@pytest.fixture
def run_copy(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "copy")


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory):
    return seq2seq.train(*TINY, run=tmp_path_factory.mktemp("unbroken") / "run").run


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run a command in this process."""
    from seq2seq.cli.main import main

    def run(*words, stdin=b"", code=0):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        capsys.readouterr()
        try:
            main([os.fspath(word) for word in words])
            found = 0
        except SystemExit as stop:
            found = stop.code
        out, err = capsys.readouterr()
        assert found == code, err
        assert "Traceback" not in err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture
def page():
    """A tab in headless Chromium. `page.requests` lists every address that it asked for."""
    from playwright.sync_api import sync_playwright

    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("needs Chromium on the PATH, or in CHROMIUM")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-quic"])
        tab = browser.new_page()
        tab.requests = []
        tab.on("request", lambda request: tab.requests.append(request.url))
        yield tab
        browser.close()
