"""Sums 2**rank over gloo. With a count as its argument, it stays until that many have a group."""

import os
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

from report import report


def await_groups(count):
    Path(f"{os.getpid()}.joined").touch()
    while len(list(Path().glob("*.joined"))) < count:
        time.sleep(0.05)


dist.init_process_group("gloo")
if sys.argv[1:]:
    await_groups(int(sys.argv[1]))
total = torch.tensor(2 ** dist.get_rank())
dist.all_reduce(total)
report(dist.get_rank(), dist.get_world_size(), total)
dist.destroy_process_group()
