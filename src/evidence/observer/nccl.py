"""Reads what PyTorch's watchdog last saw of the collectives that run on a GPU.

Nothing here calls CUDA, which could block every Python thread or ruin the capture of a graph.
"""

import json
import os
import time
from typing import TYPE_CHECKING, Dict, List, NamedTuple, Optional, Set

if TYPE_CHECKING:
    import collectives
    import probe

NCCL = "ProcessGroupNCCL"
RECORDER_SIZES = ("TORCH_FR_BUFFER_SIZE", "TORCH_NCCL_TRACE_BUFFER_SIZE")
# The dump lists every group's ranks and holds the GIL. Such rests keep that to 0.2% of the time.
REST_PER_BYTE, REST_PER_GROUP = 4e-6, 0.005


class Status(NamedTuple):
    """The number of a group's last operation to reach each stage."""
    enqueued: int = -1
    # This moves only with TORCH_NCCL_ENABLE_TIMING=1.
    started: int = -1
    completed: int = -1


def enable_recorder() -> None:
    """Before 2.11, PyTorch keeps no status unless asked. The size is its default since then."""
    version = tuple(map(probe.number, str(probe.find("torch.version", "__version__")).split(".")))
    if (probe.find("torch.version", "cuda") and version[0] == 2 and 5 <= (version[1] or 0) < 11
            and not any(name in os.environ for name in RECORDER_SIZES)):
        # From 2.8 on, the older name brings a warning.
        os.putenv(RECORDER_SIZES[(version[1] or 0) < 8], "2000")


def dump() -> str:
    function = probe.find("torch._C._distributed_c10d", "_dump_nccl_trace_json")
    # On ROCm it also calls RCCL's own dump, which may hang.
    return function(False, False) if function and not probe.find("torch.version", "hip") else "{}"


def gpu_backends() -> List[collectives.Backend]:
    backends = collectives.backends() if collectives.may_use_gpu() else []
    return [backend for backend in backends if backend.is_on_gpu]


def is_used(backend: collectives.Backend) -> bool:
    if backend.issued is None:
        return bool(probe.find("torch.cuda", "_initialized"))
    return backend.issued > 0


class Bookkeeping:
    def __init__(self) -> None:
        self.statuses: Dict[Optional[int], Status] = {}
        # Sends put the numbers of another counter in these groups' status, or a graph bypasses it.
        self.unreliable: Set[Optional[int]] = set()
        self.is_in_use = self.hides_waits = False
        self.rests_until = 0.0

    def read_statuses(self) -> None:
        text = dump()
        self.rests_until = time.monotonic() + len(text) * REST_PER_BYTE
        self.statuses = {
            int(uid): Status(*(int(status[f"last_{stage}_collective"]) for stage in Status._fields))
            for uid, status in json.loads(text).get("pg_status", {}).items()}

    def status_of(self, backend: collectives.Backend) -> Status:
        return self.statuses.get(backend.uid, Status()) if backend.kind == NCCL else Status()

    def update(self) -> None:
        if time.monotonic() < self.rests_until:
            return
        before = gpu_backends()
        if not before:
            self.statuses = {}
            return
        self.read_statuses()
        self.rests_until += REST_PER_GROUP * len(before)
        # The counts on both sides of the dump bound what collectives alone can have enqueued.
        after = gpu_backends()
        self.unreliable.update(
            [one.uid for one in before if 0 < (one.issued or 0) - 1 > self.status_of(one).enqueued],
            [one.uid for one in after if self.status_of(one).enqueued > (one.issued or 0)])
        has_enqueued = any(status.enqueued >= 0 for status in self.statuses.values())
        self.is_in_use |= has_enqueued or any(map(is_used, after))
        # A collective is counted a while before it is enqueued, so one alone shows nothing.
        self.hides_waits = any(one.kind != NCCL and is_used(one) for one in after) or (
            not has_enqueued and sum(one.issued or 0 for one in before) > 1)

    def is_timed(self) -> bool:
        return not self.unreliable and not self.hides_waits and any(
            status.started >= 0 for status in self.statuses.values())

    def is_inside_collective(self) -> bool:
        return any(status.started > status.completed for status in self.statuses.values())

    def sample(self, stack: List[probe.Place], is_blocked: bool) -> probe.Document:
        """`is_blocked` says that the thread stands still, at what may be a wait for its GPU."""
        is_in_c10d = bool(stack) and "/torch/distributed/" in stack[0].path
        groups, has_doubtful_wait = [], False
        for backend in gpu_backends():
            status = self.status_of(backend)
            is_open = status.enqueued != status.completed
            # Peers make a group's communicator together, before its first collective is enqueued.
            is_connecting = (is_in_c10d and bool(backend.issued) and status.enqueued < 0
                             and not self.hides_waits)
            is_reliable = backend.uid not in self.unreliable
            has_doubtful_wait |= is_open and not is_reliable
            if backend.issued is not None:
                groups.append(collectives.gpu_group_count(
                    backend, backend.issued, is_reliable and (is_open or is_connecting)))
        has_open = any(status.enqueued != status.completed for status in self.statuses.values())
        return {"groups": groups,
                "is_waiting": is_blocked and has_doubtful_wait,
                "may_be_waiting": self.hides_waits or (is_blocked and bool(self.unreliable)),
                "is_gpu_stuck": self.is_timed() and has_open and not self.is_inside_collective()}
