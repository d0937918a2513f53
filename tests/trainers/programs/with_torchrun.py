"""Says how large a world torchrun has given it."""

import sys
import time

import torch.distributed as dist

dist.init_process_group("gloo")
for _ in range(40):
    dist.barrier()
    time.sleep(0.1)
sys.stdout.write(f"RESULT rank {dist.get_rank()} of {dist.get_world_size()}\n")
