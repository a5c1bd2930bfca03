"""Serving a model of several directions."""

import json

import pytest
from playwright.sync_api import expect
from servers import serving
from support import ask
from three_languages import ROWS

from seq2seq import Translator
from seq2seq.extras.serving.app import create_app
from seq2seq.settings.schema import ServeConfig

ROW = ROWS[0]


@pytest.fixture(scope="module")
def port(multilingual):
    with serving(create_app(Translator.load(multilingual), ServeConfig(), {})) as found:
        yield found


def test_the_directions_are_listed(port):
    listed = json.loads(ask(port, path="/languages")[1])
    targets = {language["code"]: language["targets"] for language in listed}
    assert targets == {"en": ["qaa", "qab"], "qaa": ["en"], "qab": ["en"]}
    assert {"source": "qab", "target": "en"} in ask(port, path="/health")[1]["directions"]


def test_both_kinds_of_request_choose_a_direction(port):
    _, answer = ask(port, {"texts": [ROW["qab"]], "source": "qab"})
    assert answer["translations"][0]["translation"] == ROW["en"]
    _, answer = ask(port, {"q": ROW["en"], "source": "auto", "target": "qab"})
    assert answer["translatedText"] == ROW["qab"] and answer["detectedLanguage"]["language"] == "en"


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ({"texts": ["a"]}, 422, "Choose one direction"),
        ({"texts": ["a"], "source": "qaa", "target": "qab"}, 422, "It translates en to qaa, en to"),
        ({"q": "a", "source": "qaa", "target": "qab"}, 400, "translates from en to qaa, en to"),
        ({"q": "a", "source": "auto", "target": "en"}, 400, "from qaa to en and qab to en"),
    ],
)
def test_any_other_request_is_refused_with_the_list(port, body, status, message):
    found, answer = ask(port, body)
    assert found == status and message in answer["error"]


def test_the_page_chooses_and_swaps_languages(page, port):
    def shows(language):
        finished = page.locator("#translation[aria-busy=false]")
        expect(finished).to_have_js_property("textContent", ROW[language], timeout=60_000)
        expect(finished).to_have_attribute("lang", language)

    page.goto(f"http://127.0.0.1:{port}/")
    page.fill("#source", ROW["en"])
    shows("qaa")
    page.select_option("#into", "qab")
    shows("qab")
    page.click("#swap")
    shows("en")
    expect(page.locator("#source")).to_have_value(ROW["qab"])
    expect(page.locator("#into option")).to_have_text(["English"])
    page.reload()
    shows("en")
    expect(page.locator("#from")).to_have_value("qab")
