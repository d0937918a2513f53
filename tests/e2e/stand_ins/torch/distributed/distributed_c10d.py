"""Ranks meet through files: each operation leaves one, and ends once its peers have left theirs."""

import ctypes
import os
import time
from types import SimpleNamespace

from torch import cuda
from torch._C._distributed_c10d import statuses
from torch.version import MINOR

RANK = int(os.environ["RANK"])
IS_TIMED = "TORCH_NCCL_ENABLE_TIMING" in os.environ
IS_BLOCKING = "TORCH_NCCL_BLOCKING_WAIT" in os.environ
_world = SimpleNamespace(default_pg=None, pg_names={}, pg_group_ranks={}, pg_backend_config={})


def is_recording():
    getenv = ctypes.CDLL(None).getenv
    names = [b"TORCH_NCCL_TRACE_BUFFER_SIZE", b"TORCH_FR_BUFFER_SIZE"][:1 + (MINOR >= 8)]
    getenv.restype = ctypes.c_char_p
    return int(next(filter(None, map(getenv, names)), MINOR >= 11)) > 0


class ProcessGroupNCCL:
    def __init__(self, name, ranks):
        self.name, self.ranks, self.uid = name, ranks, len(_world.pg_names)
        self.collectives, self.sends, self.exchanges = 0, 0, {}
        self.status = {"enqueued": -1, "started": -1, "completed": -1}
        self._device_types = [SimpleNamespace(type="cuda")]
        # With blocking waits there is no watchdog to keep the books.
        if is_recording() and not IS_BLOCKING and type(self) is ProcessGroupNCCL:
            statuses[self.uid] = self.status

    def _get_backend(self, _):
        return self

    def _get_sequence_number_for_group(self):
        return self.collectives

    def rank(self):
        return RANK

    def size(self):
        return len(self.ranks)

    def enqueue(self, number, name, ranks):
        def kernel():
            self.status["started"] = number if IS_TIMED else -1
            open(f"meet/{self.name}.{name}.{RANK}", "w").close()
            while not all(os.path.exists(f"meet/{self.name}.{name}.{rank}") for rank in ranks):
                time.sleep(0.01)
            self.status["completed"] = number

        self.status["enqueued"] = number
        cuda.kernels.put(kernel)
        if IS_BLOCKING:
            cuda.synchronize()


class ProcessGroupNCCL2(ProcessGroupNCCL):
    """From 2.15 on, it has a recorder of its own."""


def new_group(name, ranks):
    group = (ProcessGroupNCCL2 if MINOR >= 15 else ProcessGroupNCCL)(name, ranks)
    _world.pg_group_ranks[group], _world.pg_backend_config[group] = ranks, "cuda:nccl"
    _world.pg_names[group] = name
    _world.default_pg = _world.default_pg or group
    return group


def all_reduce(group):
    group.collectives += 1
    group.enqueue(group.collectives, group.collectives, group.ranks)


def batch_isend_irecv(group, peer):
    """The sequence number leaves sends out, and the status has them under their own counter."""
    group.sends += 1
    count = group.exchanges[peer] = group.exchanges.get(peer, 0) + 1
    group.enqueue(group.sends, f"{min(RANK, peer)}-{max(RANK, peer)}-{count}", (RANK, peer))
