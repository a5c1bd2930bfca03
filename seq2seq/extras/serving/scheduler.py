"""Sharing one model between requests, so that a large one does not hold up a short one.

Requests are sorted by cost into three lanes. Each lane has a queue and a thread, and translates
its waiting requests in batches. While a lane has work, the more costly lanes pause between two
decoder steps. Pausing, unlike cutting a request into pieces, cannot change a translation.
"""

import queue
import threading
import time
from bisect import bisect_left
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

# The highest cost in each lane but the last. With the default beam of 5, these are about 400 and
# 5,000 characters.
_LANE_LIMITS = (2_000, 25_000)
_MAX_BATCH_COST = 25_000  # a request that costs more is translated alone
# A paused lane works for a moment now and then, or steady short requests would starve it.
_MAX_PAUSE_SECONDS = 1.0
_TURN_SECONDS = 0.2

# Takes texts, options and a function to call wherever it can pause. Gives a result for each text.
Translate = Callable[[list[str], dict[str, Any], Callable[[], None]], list[Any]]


@dataclass(eq=False)
class _Job:
    texts: list[str]
    options: dict[str, Any]
    cost: int
    # It stays pending until its result is ready, so that it can be cancelled in mid-translation.
    answer: "Future[list[Any]]" = field(default_factory=Future)


@dataclass
class _Lane:
    cheaper: list["_Lane"]
    waiting: list[_Job] = field(default_factory=list)
    is_working: bool = False
    turn_ends: float = 0.0  # until this time, it does not pause

    def must_pause(self) -> bool:
        return any(lane.is_working or lane.waiting for lane in self.cheaper)


class _AbandonedError(Exception):
    """Every request in the batch has been cancelled."""


class Scheduler:
    """Translates requests in background threads, cheap ones first.

    Args:
        translate: Does the work for one batch.
        max_queue: How many requests may wait in each lane.
    """

    def __init__(self, translate: Translate, max_queue: int) -> None:
        self._translate = translate
        self._max_queue = max_queue
        self._changed = threading.Condition()  # guards every lane
        self._lanes: list[_Lane] = []
        for _ in range(len(_LANE_LIMITS) + 1):
            lane = _Lane(cheaper=list(self._lanes))
            self._lanes.append(lane)
            threading.Thread(target=self._work, args=[lane], daemon=True).start()

    def submit(self, texts: list[str], options: dict[str, Any], cost: int) -> "Future[list[Any]]":
        """Queue a request, and return its future result. Cancelling that stops the work on it.

        Args:
            texts: The texts to translate.
            options: Passed on to `translate`. Only requests with equal options share a batch.
            cost: An estimate of the work: characters times the width of the search.

        Raises:
            queue.Full: If too many requests of this size are waiting.
        """
        job = _Job(texts, options, cost)
        lane = self._lanes[bisect_left(_LANE_LIMITS, cost)]
        job.answer.add_done_callback(lambda _: self._withdraw(job, lane))
        with self._changed:
            if len(lane.waiting) >= self._max_queue:
                raise queue.Full
            lane.waiting.append(job)
            self._changed.notify_all()
        return job.answer

    def _withdraw(self, job: _Job, lane: _Lane) -> None:
        with self._changed:
            if job in lane.waiting:
                lane.waiting.remove(job)
                self._changed.notify_all()

    def _work(self, lane: _Lane) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: lane.waiting)
                batch = _take_batch(lane.waiting)
                lane.is_working = True
            self._answer(batch, lane)
            del batch  # its results may be large, and the next request may be long in coming
            with self._changed:
                lane.is_working = False
                self._changed.notify_all()

    def _answer(self, batch: list[_Job], lane: _Lane) -> None:
        def pause() -> None:
            self._wait_for_turn(lane)
            if all(job.answer.cancelled() for job in batch):
                raise _AbandonedError

        texts = [text for job in batch for text in job.texts]
        try:
            pause()
            results = iter(self._translate(texts, batch[0].options, pause))
        except _AbandonedError:
            return
        except Exception as error:
            if len(batch) > 1:  # try each request alone, so that only the faulty one fails
                for job in batch:
                    self._answer([job], lane)
            elif batch[0].answer.set_running_or_notify_cancel():
                batch[0].answer.set_exception(error)
            return
        for job in batch:
            job_results = [next(results) for _ in job.texts]
            if job.answer.set_running_or_notify_cancel():
                job.answer.set_result(job_results)

    def _wait_for_turn(self, lane: _Lane) -> None:
        if time.monotonic() < lane.turn_ends:
            return
        with self._changed:
            is_free = self._changed.wait_for(lambda: not lane.must_pause(), _MAX_PAUSE_SECONDS)
        if not is_free:
            lane.turn_ends = time.monotonic() + _TURN_SECONDS


def _take_batch(waiting: list[_Job]) -> list[_Job]:
    """Remove the oldest job from `waiting`, and as many with the same options as fit beside it."""
    batch = [waiting.pop(0)]
    cost = batch[0].cost
    for job in list(waiting):
        if job.options == batch[0].options and cost + job.cost <= _MAX_BATCH_COST:
            waiting.remove(job)
            batch.append(job)
            cost += job.cost
    return batch
