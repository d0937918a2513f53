"""train.py LAYOUT FAULT CULPRIT: trains for ever, and has its fault once "break" exists."""

import ctypes
import itertools
import os
import sys
import time

import torch.cuda
import torch.distributed as dist

layout, fault, culprit = sys.argv[1], sys.argv[2], int(sys.argv[3])
rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


def hang():
    time.sleep(600)


def fail_on_gpu():
    raise RuntimeError("CUDA error: unspecified launch failure")


def fail_in_code():
    raise ValueError("loss is NaN")


FAULTS = {"none": lambda: None, "host": hang, "kernel": lambda: torch.cuda.kernels.put(hang),
          "gil": lambda: ctypes.PyDLL(None).sleep(600), "cuda": fail_on_gpu, "code": fail_in_code,
          "slow": lambda: torch.cuda.kernels.put(lambda: time.sleep(0.15))}

os.makedirs("meet", exist_ok=True)
world = dist.new_group("0", list(range(size)))
# Ranks that differ in one bit form a group, for each dimension of parallelism.
pairs = [dist.new_group(f"{bit}-{rank & ~bit}", [rank & ~bit, rank | bit])
         for bit in (1, 2, 4) if bit < size]
dist.all_reduce(world)
torch.cuda.synchronize()
open(f"up-{rank}", "w").close()
for step in itertools.count():
    if rank == culprit and os.path.exists("break"):
        FAULTS[fault]()
    if layout == "data":
        dist.all_reduce(world)
    for group in pairs[layout == "pipeline":] if layout in ("grid", "pipeline") else ():
        dist.all_reduce(group)
    if layout in ("pipeline", "sends"):
        dist.batch_isend_irecv(pairs[0], rank ^ 1)
    torch.cuda.kernels.put(lambda: time.sleep(0.03))
    # The processor runs some steps ahead of the GPU.
    if step % 3 == 2:
        torch.cuda.synchronize()
