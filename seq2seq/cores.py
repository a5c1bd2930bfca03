"""How many CPU cores there are, and how many threads to use."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from seq2seq.errors import ConfigError

_CGROUP = Path("/sys/fs/cgroup")
_MOST_THREADS = 8  # these models are too small to keep more busy
_SPINS = 3000


def thread_count(threads: int | None, processes: int = 1) -> int:
    """Return `threads`, or OMP_NUM_THREADS, or an equal share of the cores among `processes`."""
    cores = usable_cores()
    most = max(_MOST_THREADS, 2 * cores)
    if threads is not None and threads > most:
        raise ConfigError(
            f"threads={threads} is far more than the {cores} cores that can be used here. "
            f"Give threads={cores} or fewer."
        )
    asked = os.environ.get("OMP_NUM_THREADS", "")
    usual = int(asked) if asked.isdecimal() else min(cores // processes, _MOST_THREADS)
    return threads or max(1, min(usual, most))


@contextmanager
def spinning_briefly() -> Iterator[None]:
    """If torch is first imported inside this, its threads soon sleep when they have no work.

    By default they spin for milliseconds. Beside one busy program, that keeps the thread that they
    wait for off its core, and two threads work far more slowly than one.
    """
    is_chosen = "GOMP_SPINCOUNT" in os.environ or "OMP_WAIT_POLICY" in os.environ
    if not is_chosen:
        os.environ["GOMP_SPINCOUNT"] = str(_SPINS)
    try:
        yield
    finally:
        if not is_chosen:
            os.environ.pop("GOMP_SPINCOUNT", None)


def usable_cores(cgroup: Path = _CGROUP) -> int:
    """Count the cores that this process may use, within any container quota in `cgroup`."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        if all((cgroup / name).is_file() for name in files):
            quota, period = " ".join((cgroup / name).read_text() for name in files).split()
            if quota.isdecimal():
                cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores
