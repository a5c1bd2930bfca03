"""The processes that train together. A single process is a cluster of one."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from seq2seq.errors import Seq2SeqError, TrainingError

Result = TypeVar("Result")

_JOINING = timedelta(minutes=5)
_STEP = timedelta(minutes=30)  # a dead process is noticed at once; this is for one that hangs
_SET_UP = timedelta(days=1)  # a very large corpus takes long to prepare
_PORT = "SEQ2SEQ_LEADER_PORT"


@dataclass
class Cluster:
    """Rank 0, the leader, alone writes to the run folder. Agreement goes over gloo, on the CPU."""

    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def from_leader(self, work: Callable[[], Result], patient: bool = False) -> Result:
        """Do `work` on the leader, and give everyone its result (as JSON) or its error."""
        if self.size == 1:
            return work()
        with self.talking():
            group = dist.new_group(backend="gloo", timeout=_SET_UP) if patient else None
        try:
            result = work() if self.leads else None
        except Seq2SeqError as error:
            self._broadcast({"error": str(error)}, group)
            raise
        message = self._broadcast({"result": result}, group)
        if "error" in message:
            raise TrainingError(message["error"])
        shared: Result = message["result"]
        return shared

    def _broadcast(self, message: dict[str, Any], group: Any) -> Any:
        content = torch.frombuffer(bytearray(json.dumps(message).encode()), dtype=torch.uint8)
        size = torch.tensor([len(content)])
        with self.talking():
            dist.broadcast(size, 0, group)
            content = content if self.leads else torch.empty(int(size), dtype=torch.uint8)
            dist.broadcast(content, 0, group)
        return json.loads(content.numpy().tobytes())

    def largest(self, *values: float) -> list[float]:
        """For each value, the largest that any process has."""
        if self.size == 1:
            return list(values)
        shared = torch.tensor(values, dtype=torch.float64)
        with self.talking():
            dist.all_reduce(shared, dist.ReduceOp.MAX)
        return shared.tolist()

    @contextmanager
    def talking(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:  # gloo has no class of its own for a broken connection
            raise TrainingError(
                f"Process {self.rank} lost touch with the others ({str(error)[:200]}). The last "
                "checkpoint is intact: run the same command again to go on from it."
            ) from error


def _launched_elsewhere() -> bool:
    """Whether torchrun, or a leader, started this process as one of several."""
    return int(os.environ.get("WORLD_SIZE", "1")) > 1 and "RANK" in os.environ


@contextmanager
def join(processes: int) -> Iterator[Cluster]:
    """Join torchrun's processes, or start `processes` - 1 followers on this machine."""
    if processes == 1 and not _launched_elsewhere():
        yield Cluster()
        return
    followers: list[subprocess.Popen[bytes]] = []
    cluster, store = Cluster(0, processes, 0, processes), None
    try:
        with cluster.talking():
            if _launched_elsewhere():
                names = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")
                cluster = Cluster(*(int(os.environ[name]) for name in names if name in os.environ))
                if _PORT in os.environ:
                    store = dist.TCPStore("127.0.0.1", int(os.environ[_PORT]), timeout=_JOINING)
                    store.add("joined", 1)
            else:
                store = dist.TCPStore("127.0.0.1", 0, None, True, _JOINING, wait_for_workers=False)
                followers = [_follower(rank, processes, store.port) for rank in range(1, processes)]
                _await(followers, store)
            dist.init_process_group(
                "gloo", store=store, rank=cluster.rank, world_size=cluster.size, timeout=_STEP
            )
        yield cluster
    finally:
        for follower in followers:
            follower.kill()  # they hold nothing that is not the leader's too
            follower.wait()
        if dist.is_initialized():
            dist.destroy_process_group()


def _await(followers: list["subprocess.Popen[bytes]"], store: dist.Store) -> None:
    """Wait here, since gloo would go on waiting for a follower that died before it joined."""
    while store.add("joined", 0) < len(followers):
        if any(follower.poll() is not None for follower in followers):
            raise TrainingError("A process ended before training began. Run the command again.")
        time.sleep(0.05)


def _follower(rank: int, size: int, port: int) -> "subprocess.Popen[bytes]":
    place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": size, "LOCAL_WORLD_SIZE": size}
    environment = os.environ | {name: str(value) for name, value in {**place, _PORT: port}.items()}
    # Its own session keeps Ctrl-C from it: the leader says when to stop, and gives the settings.
    command = [sys.executable, "-m", "seq2seq", "train"]
    return subprocess.Popen(
        command, env=environment, stdin=subprocess.DEVNULL, start_new_session=True
    )
