"""One worker that translates waiting requests together."""

import queue
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple

from seq2seq.translation.rendering import Translation

Found = list[list[Translation]]


class _Job(NamedTuple):
    texts: list[str]
    options: dict[str, Any]
    answer: "Future[Found]"


class Batcher:
    """Requests that come while a batch is being translated form the next one."""

    def __init__(self, translate: Callable[..., Found], max_queue: int) -> None:
        self._translate = translate
        self._waiting: queue.Queue[_Job] = queue.Queue(max_queue)
        threading.Thread(target=self._work, daemon=True).start()

    def submit(self, texts: list[str], options: dict[str, Any]) -> "Future[Found]":
        """Raises `queue.Full` if too many are waiting."""
        job = _Job(texts, options, Future())
        self._waiting.put_nowait(job)
        return job.answer

    def _work(self) -> None:
        while True:
            jobs = [self._waiting.get()]
            jobs += [self._waiting.get() for _ in range(self._waiting.qsize())]
            groups = defaultdict(list)
            for job in jobs:
                if job.answer.set_running_or_notify_cancel():
                    groups[repr(job.options)].append(job)
            for group in groups.values():
                self._answer(group)

    def _answer(self, jobs: list[_Job]) -> None:
        try:
            found = iter(
                self._translate([text for job in jobs for text in job.texts], **jobs[0].options)
            )
        except Exception as error:  # handed to the request that caused it, and to no other
            if len(jobs) == 1:
                jobs[0].answer.set_exception(error)
            for job in jobs if len(jobs) > 1 else ():
                self._answer([job])
            return
        for job in jobs:
            job.answer.set_result([next(found) for _ in job.texts])
