"""Documents are translated with protection and rewriting on, whatever the model's defaults are."""

import json
import shutil
from pathlib import Path

import pytest
from servers import serving
from support import ask

from seq2seq import Translator
from seq2seq.extras.serving.app import create_app
from seq2seq.settings.schema import ServeConfig

# The address needs protection. Splitting the sentences and repairing the typo need rewriting.
PAGE = "<p>paul@example.org is <b>sad</b>. Where is the statoin?</p>"
TRANSLATION = "<p>paul@example.org est <b>triste</b>. Où est la gare ?</p>"
TURNED_OFF = {"protect": False, "verbatim": True}


@pytest.fixture
def tuned_model(trained):
    """A model whose defaults have protection and rewriting off, as tuning may leave them."""
    folder = shutil.copytree(trained / "model", Path("model"))
    description = json.loads((folder / "model.json").read_text("utf-8"))
    description["search"] |= TURNED_OFF
    (folder / "model.json").write_text(json.dumps(description), "utf-8")
    return folder


def test_the_command_turns_them_on_for_a_document_unless_the_user_sets_them(cli, tuned_model):
    Path("a.html").write_text(PAGE)
    command = ["translate", f"run={tuned_model}"]
    assert cli(*command, stdin=PAGE.encode()).out.strip() != TRANSLATION
    assert cli(*command, "input=a.html").out == TRANSLATION
    for name, value in TURNED_OFF.items():
        assert cli(*command, "input=a.html", f"search.{name}={value}").out != TRANSLATION


def test_the_server_turns_them_on_for_html_unless_the_user_sets_them(tuned_model):
    translator = Translator.load(tuned_model, "cpu")

    def translate(text_format, search):
        fields = {"q": PAGE, "source": "en", "target": "fr", "format": text_format}
        with serving(create_app(translator, ServeConfig(), search)) as port:
            return ask(port, fields)[1]["translatedText"]

    assert translate("text", {}) != TRANSLATION
    assert translate("html", {}) == TRANSLATION
    for name, value in TURNED_OFF.items():
        assert translate("html", {name: value}) != TRANSLATION
