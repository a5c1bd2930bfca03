"""The clock of a time budget."""

import time


class Stopwatch:
    """Measures time, except that in which the process is suspended or the machine sleeps."""

    def __init__(self) -> None:
        self._wall = time.monotonic()
        self._processor = time.process_time()

    def lap(self) -> float:
        """Return the seconds since the last lap, or since the start."""
        wall = time.monotonic() - self._wall
        processor = time.process_time() - self._processor
        self._wall += wall
        self._processor += processor
        # Neither can be caught as it happens. But they leave a long lap with hardly any work in it.
        return processor if wall > 2 + 10 * processor else wall
