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
_TIME_SLICE_SECONDS = 0.2  # how long a lane runs once it has paused for the maximum time

# Takes texts, options and a callback to call wherever it can pause. Returns a result for each text.
Translate = Callable[[list[str], dict[str, Any], Callable[[], None]], list[Any]]


@dataclass(eq=False)
class _Job:
    texts: list[str]
    options: dict[str, Any]
    cost: int
    # The future stays pending until the result is ready, so it can be cancelled during translation.
    future: "Future[list[Any]]" = field(default_factory=Future)


@dataclass
class _Lane:
    cheaper: list["_Lane"]
    waiting: list[_Job] = field(default_factory=list)
    is_working: bool = False
    time_slice_end: float = 0.0  # The lane does not pause before this time.

    def must_pause(self) -> bool:
        return any(lane.is_working or lane.waiting for lane in self.cheaper)


class _BatchCancelledError(Exception):
    """Every request in the batch has been cancelled."""


class Scheduler:
    """Translates requests in background threads, cheap ones first.

    Args:
        translate: Does the work for one batch.
        max_queue: How many requests may wait in each lane.
        max_pause_seconds: After pausing this long, a lane runs for a short time regardless.
            Otherwise a steady stream of short requests would starve it.
    """

    def __init__(
        self, translate: Translate, max_queue: int, max_pause_seconds: float = 1.0
    ) -> None:
        self._translate = translate
        self._max_queue = max_queue
        self._max_pause_seconds = max_pause_seconds
        self._changed = threading.Condition()  # guards every lane
        self._lanes: list[_Lane] = []
        for _ in range(len(_LANE_LIMITS) + 1):
            lane = _Lane(cheaper=list(self._lanes))
            self._lanes.append(lane)
            threading.Thread(target=self._work, args=[lane], daemon=True).start()

    def submit(self, texts: list[str], options: dict[str, Any], cost: int) -> "Future[list[Any]]":
        """Queue a request, and return its future result. Cancelling that stops the work on it.

        Args:
            options: Passed on to `translate`. Only requests with equal options share a batch.
            cost: An estimate of the work: characters times the width of the search.

        Raises:
            queue.Full: If too many requests of this size are waiting.
        """
        job = _Job(texts, options, cost)
        lane = self._lanes[bisect_left(_LANE_LIMITS, cost)]
        job.future.add_done_callback(lambda _: self._withdraw(job, lane))
        with self._changed:
            if len(lane.waiting) >= self._max_queue:
                raise queue.Full
            lane.waiting.append(job)
            self._changed.notify_all()
        return job.future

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
            self._run_batch(batch, lane)
            del batch  # Free the results now. They may be large, and the lane may stay idle.
            with self._changed:
                lane.is_working = False
                self._changed.notify_all()

    def _run_batch(self, batch: list[_Job], lane: _Lane) -> None:
        def pause() -> None:
            self._wait_for_turn(lane)
            if all(job.future.cancelled() for job in batch):
                raise _BatchCancelledError

        texts = [text for job in batch for text in job.texts]
        try:
            pause()
            results = iter(self._translate(texts, batch[0].options, pause))
        except _BatchCancelledError:
            return
        except Exception as error:
            if len(batch) > 1:  # try each request alone, so that only the faulty one fails
                for job in batch:
                    self._run_batch([job], lane)
            elif batch[0].future.set_running_or_notify_cancel():
                batch[0].future.set_exception(error)
            return
        for job in batch:
            job_results = [next(results) for _ in job.texts]
            if job.future.set_running_or_notify_cancel():
                job.future.set_result(job_results)

    def _wait_for_turn(self, lane: _Lane) -> None:
        if time.monotonic() < lane.time_slice_end:
            return
        with self._changed:
            is_free = self._changed.wait_for(lambda: not lane.must_pause(), self._max_pause_seconds)
        if not is_free:
            lane.time_slice_end = time.monotonic() + _TIME_SLICE_SECONDS


def _take_batch(waiting: list[_Job]) -> list[_Job]:
    """Remove and return the oldest `waiting` job, and those with the same options that fit too."""
    batch = [waiting.pop(0)]
    cost = batch[0].cost
    for job in list(waiting):
        if job.options == batch[0].options and cost + job.cost <= _MAX_BATCH_COST:
            waiting.remove(job)
            batch.append(job)
            cost += job.cost
    return batch
