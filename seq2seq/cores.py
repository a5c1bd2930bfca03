"""How many CPU cores there are, and how many threads to use."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from seq2seq.errors import ConfigError

_CGROUP = Path("/sys/fs/cgroup")
_MAX_DEFAULT_THREADS = 8  # these models are too small to benefit from more threads
_SPIN_COUNT = 3000  # how many times an idle OpenMP thread spins before it sleeps


def thread_count(threads: int | None, processes: int = 1) -> int:
    """Return the number of threads for one process.

    That is `threads` if it is given, then OMP_NUM_THREADS if that is set, and otherwise the cores
    divided equally among the `processes`.
    """
    cores = usable_cores()
    limit = max(_MAX_DEFAULT_THREADS, 2 * cores)
    if threads is not None and threads > limit:
        raise ConfigError(
            f"threads={threads} is far more than the {cores} cores that can be used here. "
            f"Give threads={cores} or fewer."
        )
    variable = os.environ.get("OMP_NUM_THREADS", "")
    default = (
        int(variable) if variable.isdecimal() else min(cores // processes, _MAX_DEFAULT_THREADS)
    )
    return threads or max(1, min(default, limit))


@contextmanager
def spinning_briefly() -> Iterator[None]:
    """Make torch's idle OpenMP threads sleep soon. Torch must first be imported in this context.

    By default an idle thread spins for milliseconds. When another program is busy too, a spinning
    thread occupies the core that the working thread needs, and two threads are much slower than
    one. A spin count or wait policy that the user has set is left unchanged.
    """
    is_set_by_user = "GOMP_SPINCOUNT" in os.environ or "OMP_WAIT_POLICY" in os.environ
    if not is_set_by_user:
        os.environ["GOMP_SPINCOUNT"] = str(_SPIN_COUNT)
    try:
        yield
    finally:
        if not is_set_by_user:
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
