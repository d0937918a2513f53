"""A collective that really waits for every rank, over named pipes.

It keeps its count under the names that PyTorch uses, which is all that rollcall's observer reads.
"""

import os
import struct
from types import SimpleNamespace

NUMBER = struct.Struct("d")

_world = SimpleNamespace(default_pg=None, pg_names={})


class ProcessGroup:
    def __init__(self, folder):
        self.count = 0
        self.inboxes = [os.open(f"{folder}/{name}", os.O_RDWR)
                        for name in sorted(os.listdir(folder))]

    def rank(self):
        return int(os.environ["RANK"])

    def size(self):
        return len(self.inboxes)

    def _get_sequence_number_for_group(self):
        return self.count


def init_process_group(folder):
    """The folder holds a named pipe for each rank."""
    _world.default_pg = ProcessGroup(folder)
    _world.pg_names[_world.default_pg] = "0"


def get_rank():
    return _world.default_pg.rank()


def all_reduce(value):
    """The mean of every rank's value, which rank 0 gathers and hands back."""
    group = _world.default_pg
    group.count += 1
    first, *others = group.inboxes
    if group.rank() > 0:
        os.write(first, NUMBER.pack(value))
        return NUMBER.unpack(os.read(group.inboxes[group.rank()], NUMBER.size))[0]
    for _ in others:
        value += NUMBER.unpack(os.read(first, NUMBER.size))[0]
    mean = value / len(group.inboxes)
    for inbox in others:
        os.write(inbox, NUMBER.pack(mean))
    return mean
