"""Training in several processes. A single process is a cluster of one."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn

from seq2seq.errors import Seq2SeqError, TrainingError

Result = TypeVar("Result")

_STEP_TIMEOUT = timedelta(minutes=30)  # only a hung process needs it; a dead one is noticed at once
_SET_UP_TIMEOUT = timedelta(days=1)  # a very large corpus takes long to prepare
_STORE_VARIABLE = "SEQ2SEQ_STORE"
_LOOPBACK = {"linux": "lo", "darwin": "lo0"}


@dataclass
class Cluster:
    """This process's rank among those that train together, and the operations between them.

    Only rank 0, the leader, writes to the run folder. Decisions are shared over gloo, on the CPU.
    """

    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1
    _gradient_group: Any = None  # the process group for gradients, which uses NCCL on GPUs

    @property
    def is_leader(self) -> bool:
        """Whether this is rank 0."""
        return self.rank == 0

    def run_on_leader(self, work: Callable[[], Result], may_take_hours: bool = False) -> Result:
        """Run `work` on the leader, and give every process its result (as JSON) or its error.

        With `may_take_hours`, the others wait longer for it than they do for a step.
        """
        if self.size == 1:
            return work()
        with self.catching_peer_failure():
            group = (
                dist.new_group(backend="gloo", timeout=_SET_UP_TIMEOUT) if may_take_hours else None
            )
        try:
            result = work() if self.is_leader else None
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
        with self.catching_peer_failure():
            dist.broadcast(size, 0, group)
            content = content if self.is_leader else torch.empty(int(size), dtype=torch.uint8)
            dist.broadcast(content, 0, group)
        return json.loads(content.numpy().tobytes())

    def all_reduce_max(self, *values: float) -> list[float]:
        """Return, for each of `values`, the largest that any process has."""
        if self.size == 1:
            return list(values)
        shared = torch.tensor(values, dtype=torch.float64)
        with self.catching_peer_failure():
            dist.all_reduce(shared, dist.ReduceOp.MAX)
        return shared.tolist()

    def broadcast_weights(self, network: nn.Module) -> None:
        """Copy the leader's weights of `network` to every process. Call this before training."""
        if self.size == 1:
            return
        parameters = list(network.parameters())
        with self.catching_peer_failure():
            self._gradient_group = dist.new_group(
                backend="nccl" if parameters[0].is_cuda else "gloo"
            )
            for parameter in parameters:
                dist.broadcast(parameter.data, 0, self._gradient_group)

    def all_reduce_gradients(self, network: nn.Module, loss: Tensor) -> None:
        """Sum the gradients of `network`, and the `loss`, over all processes, in place.

        This is one all-reduce after the backward pass. So a process can run out of memory and try
        again, or have no pairs, without holding up the others.
        """
        if self.size == 1:
            return
        tensors = [loss]
        for parameter in network.parameters():
            if not parameter.requires_grad:
                continue
            if parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)
            parameter.grad = parameter.grad.to_dense()
            tensors.append(parameter.grad)
        flat = torch.cat([tensor.flatten() for tensor in tensors])
        with self.catching_peer_failure():
            dist.all_reduce(flat, group=self._gradient_group)
        for tensor, total in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
            tensor.copy_(total.view_as(tensor))

    def barrier(self) -> None:
        """Wait until every process has come here."""
        self.all_reduce_max(0)

    def finish(self) -> None:
        """Wait for the other processes, and close the connections while all are still there.

        NCCL may block for ever if it is shut down after another process has gone.
        """
        self.barrier()
        if self.size > 1:
            dist.destroy_process_group()

    def abort(self) -> None:
        """Close any connections that `finish` has not closed, without waiting for the others."""
        if not dist.is_initialized():
            return
        if self._gradient_group and dist.get_backend(self._gradient_group) == "nccl":
            self._gradient_group.abort()
        dist.destroy_process_group()

    @contextmanager
    def catching_peer_failure(self) -> Iterator[None]:
        """Report a broken connection to another process as an error that says how to resume."""
        try:
            yield
        except RuntimeError as error:  # gloo has no specific error class for a broken connection
            raise TrainingError(
                f"Process {self.rank} lost its connection to the others ({str(error)[:200]}). "
                "The last checkpoint is intact: run the same command again to resume from it."
            ) from error


def _was_launched() -> bool:
    """Return whether torchrun, or a leader, started this process as one of several."""
    return int(os.environ.get("WORLD_SIZE", "1")) > 1 and "RANK" in os.environ


@contextmanager
def join(processes: int) -> Iterator[Cluster]:
    """Join torchrun's processes, or start `processes` - 1 followers on this machine."""
    if processes == 1 and not _was_launched():
        yield Cluster()
        return
    cluster = Cluster(size=processes, local_size=processes)
    with ExitStack() as stack:
        stack.callback(lambda: cluster.abort())  # `cluster` may be replaced below
        with cluster.catching_peer_failure():
            store = None  # under torchrun, torch finds the store through the environment
            if _was_launched():
                names = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")
                cluster = Cluster(*(int(os.environ[name]) for name in names if name in os.environ))
                if _STORE_VARIABLE in os.environ:
                    store = dist.FileStore(os.environ[_STORE_VARIABLE], -1)
                    store.add("joined", 1)
            else:
                store = stack.enter_context(_followers(processes))
            dist.init_process_group(
                "gloo",
                store=store,
                rank=cluster.rank,
                world_size=cluster.size,
                timeout=_STEP_TIMEOUT,
            )
        yield cluster


@contextmanager
def _followers(size: int) -> Iterator[dist.FileStore]:
    """Start the other processes on this machine, and yield their rendezvous store.

    The store is a private file. After the rendezvous, they use only the loopback interface.
    """
    for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
        if sys.platform in _LOOPBACK:
            os.environ.setdefault(variable, _LOOPBACK[sys.platform])
    with TemporaryDirectory() as folder:
        path = str(Path(folder, "store"))
        store = dist.FileStore(path, -1)
        followers = [_start_follower(rank, size, path) for rank in range(1, size)]
        try:
            _wait_for_followers(followers, store)
            yield store
        finally:
            for follower in followers:
                follower.kill()  # they hold no state that the leader lacks
                follower.wait()


def _wait_for_followers(followers: list["subprocess.Popen[bytes]"], store: dist.Store) -> None:
    """Wait until all `followers` have joined. gloo itself would not notice if one died first."""
    while store.add("joined", 0) < len(followers):
        if any(follower.poll() is not None for follower in followers):
            raise TrainingError("A process ended before training began. Run the command again.")
        time.sleep(0.05)


def _start_follower(rank: int, size: int, store: str) -> "subprocess.Popen[bytes]":
    ranks = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": size, "LOCAL_WORLD_SIZE": size}
    environment = os.environ | {
        name: str(value) for name, value in {**ranks, _STORE_VARIABLE: store}.items()
    }
    # The follower must import the same copy of the package. So it gets the leader's import path,
    # and -P keeps the working directory off that path.
    environment["PYTHONPATH"] = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    # It needs no settings, since it reads them from the leader's run. It starts in a new process
    # session so that Ctrl-C reaches only the leader, which tells it when to stop.
    command = [sys.executable, "-P", "-m", "seq2seq", "train", "hydra.mode=RUN"]
    return subprocess.Popen(
        command, env=environment, stdin=subprocess.DEVNULL, start_new_session=True
    )
