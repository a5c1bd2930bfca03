"""The server's routes, limits, access control and API documentation."""

import asyncio
import html
import json
import re
import shlex
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from servers import serving
from support import SAMPLE, ask, start_server

from seq2seq import Seq2SeqError
from seq2seq.extras.serving.app import create_app
from seq2seq.extras.serving.schemas import Answer
from seq2seq.extras.serving.server import listen
from seq2seq.extras.typed_text.results import as_record
from seq2seq.settings.schema import ServeConfig


@pytest.fixture(scope="module")
def port(trained):
    with start_server(trained) as number:
        yield number


def test_concurrent_requests_get_what_python_gives(port, translator):
    sources = [source for source, _ in SAMPLE[:96]]
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda text: ask(port, {"texts": [text]}), sources))
    found = [body["translations"][0]["translation"] for _, body in answers]
    assert found == translator.translate(sources)


@pytest.mark.parametrize("count", [1, 3])  # the larger answer is sent in pieces
@pytest.mark.quick
def test_an_answer_holds_the_records_that_python_gives(port, translator, count):
    texts = ["Paul is sad. " * 30] * count + ['"é" \\ }', ""]
    status, body = ask(port, {"texts": texts, "n_best": 10, "alignments": True})
    found = translator.n_best(texts, 10, alignments=True)
    assert status == 200 and (len(json.dumps(body)) > 2**20) == (count > 1)
    for record, text, options in zip(body["translations"], texts, found, strict=True):
        assert (record["source"], record["translation"]) == (text, options[0].text)
        assert record == as_record(text, options)


def test_layout_and_doubts_come_over_http(port):
    texts = ["\tPaul is sad.\r\n\r\n1. Marie is sad.\n", "Wer bist du und warum?"]
    laid_out, foreign = ask(port, {"texts": texts})[1]["translations"]
    assert laid_out["translation"] == "\tPaul est triste.\r\n\r\n1. Marie est triste.\n"
    assert laid_out["doubts"] == [] and "unfamiliar" in foreign["doubts"]


def test_health_and_documentation(port):
    assert ask(port, path="/health") == (200, {"status": "ok", "source": "en", "target": "fr"})
    assert "/translate" in ask(port, path="/openapi.json")[1]["paths"]
    assert "beam_size" in ask(port, path="/docs")[1]
    assert ask(port, path="/health", headers={"Host": "example.org"})[0] == 400


@pytest.mark.parametrize(
    ("body", "status"),
    [
        *(
            (body, 422)
            for body in [b"", b"{", b"\xff", b"[]", b"[" * 9999, b'{"texts": ["\\ud800"]}']
        ),
        *(({"texts": texts}, 422) for texts in ["a", [1], None]),
        ({"texts": ["a"], "n_best": 0}, 422),
        ({"texts": ["a"], "colour": 1}, 422),
        (b'{"texts": ["a"], "n_best": NaN}', 422),
        ({"texts": ["a"] * 65}, 413),
        ({"texts": ["a" * 10001]}, 413),
        ({"texts": ["a" * 1001], "alignments": True}, 413),
        ({"texts": ["a" * 5001] * 2}, 413),
        ({"texts": ["a"]} | dict.fromkeys(range(200)), 413),
        (b"q=a&" * 200, 413),
        ({"texts": []}, 200),
        ({"texts": ["", "\0", "🦊\n<b>"], "n_best": 2, "alignments": True}, 200),
    ],
    ids=lambda value: str(value)[:30],
)
def test_odd_requests_never_give_a_500(port, body, status):
    assert ask(port, body)[0] == status


def test_a_body_that_no_allowed_request_needs_is_refused(translator):
    with serving(create_app(translator, ServeConfig(max_texts=1, max_characters=10), {})) as port:
        status, body = ask(port, b" " * 25_000)
    assert status == 413 and "bytes" in body["error"]


SHORT = {"texts": ["Paul is sad."]}


def test_connections_send_without_delay():
    async def option_of_a_connection():
        accepted = asyncio.Queue()
        listener = listen("127.0.0.1", 0)
        server = await asyncio.start_server(lambda _, end: accepted.put_nowait(end), sock=listener)
        with socket.create_connection(listener.getsockname()):
            end = await accepted.get()
            option = end.get_extra_info("socket").getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
        end.close()
        server.close()
        return option

    assert asyncio.run(option_of_a_connection())


def test_every_field_of_an_answer_is_described(port):
    question = {"texts": ["Where is the statoin?"], "n_best": 2, "alignments": True}
    Answer.model_validate(ask(port, question)[1])  # which fails for a field that it lacks
    api = ask(port, path="/openapi.json")[1]
    body = api["paths"]["/translate"]["post"]["requestBody"]["content"]["application/json"]
    page = html.unescape(ask(port, path="/docs")[1])
    for schema in [*api["components"]["schemas"].values(), *body["schema"]["oneOf"]]:
        for name, field in schema["properties"].items():
            assert f"<code>{name}</code>" in page and field["description"] in page


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_examples_in_the_api_documentation_run(port):
    examples = re.findall(r'<pre class="example">(.*?)</pre>', ask(port, path="/docs")[1])
    assert len(examples) == 4
    for example in map(html.unescape, examples):
        assert example.startswith(f"curl http://127.0.0.1:{port}/")
        assert json.loads(subprocess.check_output([*shlex.split(example), "--fail", "--silent"]))


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://example.org"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "http://127.0.0.1:1", "Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Origin": "http://127.0.0.1:PORT"}, 200),
        ({"Origin": "https://proxy.example.org", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Referer": "https://weblate.example.org"}, 200),
    ],
)
def test_a_request_from_the_page_of_another_site_is_refused(port, headers, status):
    headers = {name: value.replace("PORT", str(port)) for name, value in headers.items()}
    for body in (SHORT, "q=Paul&source=en&target=fr"):
        assert ask(port, body, headers=headers | {"Content-Type": "text/plain"})[0] == status


def test_with_a_key_only_its_holders_can_translate(translator):
    libre = {"q": "Paul", "source": "en", "target": "fr"}
    with serving(create_app(translator, ServeConfig(key="sésame"), {})) as port:
        for body in (SHORT, libre):
            for key in (None, "", "sesame", 1, ["sésame"]):
                assert ask(port, body | {"api_key": key})[0] == 403
            assert ask(port, body | {"api_key": "sésame"})[0] == 200
        for path in ("/", "/docs", "/openapi.json", "/languages", "/health"):
            status, page = ask(port, path=path)
            assert status == 200 and not re.search(r"s\S{1,6}same", str(page))
    with serving(create_app(translator, ServeConfig(key="abc"), {})) as port:
        assert ask(port, SHORT, headers={"Authorization": "Bearer abc"})[0] == 200
    with pytest.raises(Seq2SeqError, match="is empty"):
        create_app(translator, ServeConfig(key=""), {})
