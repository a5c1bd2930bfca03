import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from support import ROOT

from seq2seq.model.attention import ATTENTIONS
from seq2seq.settings.checking import flatten
from seq2seq.settings.schema import GROUPS, Config

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_examples_in_translating_run(trained):
    shutil.copytree(trained, "runs/mine")
    page = (ROOT / "docs/translating.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```(sh|python)\n(.*?)```", page, re.DOTALL)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    output = ""
    for language, code in blocks:
        if language == "python":
            exec(code, {})
        else:
            shell = ["bash", "-eo", "pipefail", "-c", code]
            output += subprocess.check_output(shell, env=environment, encoding="utf-8")
    assert "Où est la gare ?" in output and '"n_best"' in output and "souk" in output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_settings_in_the_docs_exist(page):
    text, keys = page.read_text(encoding="utf-8"), flatten(Config())
    for target, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!http)(.+?)\)", text)
    ):
        linked = page.parent / (target or page.name)
        assert linked.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [title.lower().replace(" ", "-") for title in titles]
    named = re.findall(r"(?<![\w/.-])([a-z]+\.[a-z_]+)=", text)
    assert {key for key in named if key not in keys and not key.startswith("hydra")} == set()
    for group, choice in re.findall(rf"(?<![\w.])({'|'.join(GROUPS)})=(\w+)", text):
        assert choice == "mine" or (ROOT / "configs" / group / f"{choice}.yaml").exists()


def test_the_examples_of_the_library_run_and_learn(capsys):
    shutil.copytree(ROOT / "data", "data")
    page = (ROOT / "docs/library.md").read_text(encoding="utf-8")
    loop, saving, *attentions = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(loop, names := {})
    assert names["bleu"] > 70 and len(list(filter(None, loop.splitlines()))) <= 32
    exec(saving, names)
    loaded = names["Translator"].from_model(names["loaded"], names["lang"])
    sources = [source for source, _ in names["test"]]
    assert loaded.translate(sources, beam_size=5) == names["translations"]
    with mock.patch.dict(ATTENTIONS):
        for code in attentions:
            exec(code, {})
    assert "Parameter containing" in capsys.readouterr().out
    assert Path("runs/forgetful/scores.json").is_file()
