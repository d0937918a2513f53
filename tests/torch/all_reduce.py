"""all_reduce.py DIR: sums 2**rank over every process, and writes what it saw to DIR/RANK.json."""

import json
import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
total = torch.tensor(2 ** dist.get_rank())
dist.all_reduce(total)
seen = {"node": int(os.environ["GROUP_RANK"]), "total": total.item()}
Path(sys.argv[1], f"{dist.get_rank()}.json").write_text(json.dumps(seen))
dist.destroy_process_group()
