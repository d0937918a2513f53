"""Says how large a world torchrun has given it."""

import sys

import torch.distributed as dist

dist.init_process_group("gloo")
dist.barrier()
sys.stdout.write(f"RESULT rank {dist.get_rank()} of {dist.get_world_size()}\n")
