"""Sharing one model between requests: queues, batches, priorities and cancellation."""

import json
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import pytest
from servers import BlockingTranslator, serving
from support import ask, start_server, wait_for

from seq2seq.extras.serving.app import create_app
from seq2seq.extras.serving.scheduler import Scheduler
from seq2seq.extras.typed_text.results import as_record
from seq2seq.extras.typed_text.translator import interruptible
from seq2seq.settings.schema import ServeConfig


@pytest.fixture(scope="module")
def port(trained):
    with start_server(trained) as number:
        yield number


SHORT = {"texts": ["Paul is sad."]}
LARGE = {"texts": ["Marie is tired. " * 60], "n_best": 10, "beam_size": 20}


@pytest.fixture
def futures(monkeypatch):
    """The future of each request that the server has queued."""
    queued = []
    submit = Scheduler.submit

    def recording(*args):
        queued.append(submit(*args))
        return queued[-1]

    monkeypatch.setattr(Scheduler, "submit", recording)
    return queued


def test_a_request_is_as_large_as_its_number_of_mbr_samples(translator, monkeypatch):
    costs = []
    submit = Scheduler.submit

    def recording(scheduler, texts, options, cost):
        costs.append(cost)
        return submit(scheduler, texts, options, cost)

    monkeypatch.setattr(Scheduler, "submit", recording)
    for search in ({"beam_size": 5}, {"mbr": 20}):
        with serving(create_app(translator, ServeConfig(), search)) as port:
            assert ask(port, SHORT)[0] == 200
    assert costs[1] == 4 * costs[0]


def test_waiting_requests_share_a_batch_and_a_full_queue_gives_503(translator):
    blocking = BlockingTranslator(translator)
    with (
        serving(create_app(blocking, ServeConfig(max_queue=3), {})) as port,
        ThreadPoolExecutor(6) as pool,
    ):
        answers = [pool.submit(ask, port, SHORT)]
        wait_for(lambda: blocking.batches)
        answers += [pool.submit(ask, port, SHORT) for _ in range(5)]
        wait_for(lambda: sum(answer.done() for answer in answers) == 2)
        blocking.gate.set()
        assert sorted(answer.result()[0] for answer in answers) == [200] * 4 + [503] * 2
    assert list(map(len, blocking.batches)) == [1, 3]


def test_a_short_request_passes_a_full_queue_of_large_ones(translator):
    blocking = BlockingTranslator(translator, should_block=lambda texts: texts == LARGE["texts"])
    with (
        serving(create_app(blocking, ServeConfig(max_queue=1), {})) as port,
        ThreadPoolExecutor(3) as pool,
    ):
        large = [pool.submit(ask, port, LARGE)]
        wait_for(lambda: blocking.batches)
        large += [pool.submit(ask, port, LARGE) for _ in range(2)]
        wait_for(lambda: any(answer.done() for answer in large))
        assert ask(port, SHORT)[1]["translations"][0]["translation"] == "Paul est triste."
        assert blocking.ended == ["finished"]
        blocking.gate.set()
        assert sorted(answer.result()[0] for answer in large) == [200, 200, 503]
    (expected,) = translator.n_best(LARGE["texts"], 10, beam_size=20)
    assert large[0].result()[1]["translations"] == [as_record(LARGE["texts"][0], expected)]


def test_work_stops_for_clients_that_have_gone(translator, futures):
    blocking = BlockingTranslator(translator)
    with serving(create_app(blocking, ServeConfig(max_queue=1), {})) as port:
        clients = [HTTPConnection("127.0.0.1", port) for _ in range(3)]
        clients[0].request("POST", "/translate", json.dumps(LARGE))
        wait_for(lambda: blocking.batches)
        for number in (1, 2):  # the second finds room only if the first has left the queue
            clients[number].request("POST", "/translate", json.dumps(LARGE))
            wait_for(lambda number=number: len(futures) > number)
            clients[number].close()
            wait_for(futures[number].cancelled)
        clients[0].close()
        wait_for(futures[0].cancelled)
        blocking.gate.set()
        assert ask(port, LARGE)[0] == 200
    assert blocking.ended == ["stopped", "finished"]


def blocked_scheduler(translator, **settings):
    """Return a scheduler whose cheapest lane is blocked, and its translator."""
    blocking = BlockingTranslator(translator, should_block=lambda texts: texts == ["Hold on."])
    scheduler = Scheduler(
        lambda texts, options, pause: interruptible(blocking, pause).n_best(texts, **options),
        5,
        **settings,
    )
    scheduler.submit(["Hold on."], {}, cost=1)
    wait_for(lambda: blocking.batches)
    return scheduler, blocking


def test_a_large_request_waits_for_short_ones(translator):
    scheduler, blocking = blocked_scheduler(translator, max_pause_seconds=60)
    large = scheduler.submit(["Large."], {}, cost=10**6)
    scheduler.submit(["Medium."], {}, cost=10**4)
    scheduler.submit(["Short."], {}, cost=1)
    blocking.gate.set()
    large.result(60)
    assert blocking.batches[1:] == [["Short."], ["Medium."], ["Large."]]


def test_short_requests_do_not_starve_a_large_one(translator):
    scheduler, blocking = blocked_scheduler(translator)
    large = scheduler.submit(["Paul is sad."], {}, cost=10**6)
    assert large.result(50)[0][0].text == "Paul est triste."
    blocking.gate.set()
    wait_for(lambda: len(blocking.ended) == 2)


def test_a_failing_or_cancelled_request_does_not_fail_its_batch(translator):
    scheduler, blocking = blocked_scheduler(translator)
    bad = scheduler.submit([None], {}, cost=1)
    scheduler.submit(["Never mind."], {}, cost=1).cancel()
    good = scheduler.submit(["Paul is sad."], {}, cost=1)
    blocking.gate.set()
    assert good.result()[0][0].text == "Paul est triste." and "not a string" in str(bad.exception())
    assert blocking.batches[1] == [None, "Paul is sad."]
