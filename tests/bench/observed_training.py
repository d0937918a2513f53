"""Run as a rank. Prints the CPU time of the observer's thread as a share of the wall time."""

import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

STEP_SECONDS = 0.02


def observer_seconds():
    thread, = (task for task in Path("/proc/self/task").iterdir()
               if (task / "comm").read_text() == "rollcall-obs\n")
    return int((thread / "schedstat").read_text().split()[0]) / 1e9


def train(model, seconds):
    # The steps are counted, since ranks that each watched the clock could stop one step apart.
    for _ in range(int(seconds / STEP_SECONDS)):
        model.zero_grad()
        model(torch.randn(32, 64)).square().mean().backward()
        time.sleep(STEP_SECONDS)


def main():
    dist.init_process_group("gloo")
    for _ in range(1, int(sys.argv[2])):
        dist.barrier(dist.new_group())
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64))
    train(model, 1)
    began, used = time.perf_counter(), observer_seconds()
    train(model, float(sys.argv[1]))
    print((observer_seconds() - used) / (time.perf_counter() - began))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
