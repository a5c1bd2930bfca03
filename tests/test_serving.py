import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import uvicorn
from support import SAMPLE, ask, start_server, wait_for

from seq2seq.serving.app import create_app
from seq2seq.serving.batcher import Batcher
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
        (b" " * 130_000, 413),
        ({"texts": []}, 200),
        ({"texts": ["", "\0", "🦊\n<b>"], "n_best": 2, "alignments": True}, 200),
    ],
    ids=lambda value: str(value)[:30],
)
def test_odd_requests_never_give_a_500(port, body, status):
    assert ask(port, body)[0] == status


class Gated:
    """A translator that waits to be let through, and notes each batch."""

    def __init__(self, translator):
        self.translator, self.batches, self.gate = translator, [], threading.Event()

    def n_best(self, texts, **options):
        self.batches.append(texts)
        assert self.gate.wait(60)
        return self.translator.n_best(texts, **options)


@contextmanager
def serving(app):
    server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join()


def test_waiting_requests_share_a_batch_and_a_full_queue_gives_503(translator):
    gated = Gated(translator)
    with (
        serving(create_app(gated, ServeConfig(max_queue=3), {})) as port,
        ThreadPoolExecutor(6) as pool,
    ):
        answers = [pool.submit(ask, port, {"texts": ["Paul is sad."]})]
        wait_for(lambda: gated.batches)
        answers += [pool.submit(ask, port, {"texts": ["Paul is sad."]}) for _ in range(5)]
        wait_for(lambda: sum(answer.done() for answer in answers) == 2)
        gated.gate.set()
        assert sorted(answer.result()[0] for answer in answers) == [200] * 4 + [503] * 2
    assert list(map(len, gated.batches)) == [1, 3]


def test_a_failing_request_does_not_fail_its_batch(translator):
    gated = Gated(translator)
    batcher = Batcher(gated.n_best, 5)
    batcher.submit(["first"], {})
    wait_for(lambda: gated.batches)
    bad, good = batcher.submit([None], {}), batcher.submit(["Paul is sad."], {})
    gated.gate.set()
    assert good.result()[0][0].text == "Paul est triste." and "not a string" in str(bad.exception())


def test_the_page_translates_in_a_browser_and_text_stays_text(port, page):
    page.goto(f"http://127.0.0.1:{port}/")
    page.fill("#source", "Paul is sad.")
    page.wait_for_selector("#translation:text('Paul est triste.')")
    assert page.locator("#alternatives tr").count() == 5
    assert page.locator("#attention td").count() == 9
    page.fill("#source", "<img src=x onerror=alert(1)> is sad.")
    page.wait_for_selector("#translation:has-text('<img src=x onerror=alert(1)>')")
    assert page.locator("img").count() == 0
    assert all(url.startswith(f"http://127.0.0.1:{port}/") for url in page.requests)
