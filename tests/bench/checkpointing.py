"""checkpointing.py FOLDER FAULTS TIMEOUT: training that resumes, and has each fault once."""

import datetime
import json
import os
import signal
import sys
import time
from pathlib import Path

with open(Path(sys.argv[1]) / "starts", "a") as starts:
    print(time.time(), file=starts)

import torch  # noqa: E402 The start is noted before this slow import.
import torch.distributed as dist  # noqa: E402

STEPS, CHECKPOINT_EVERY, STEP_SECONDS = 200, 10, 0.1

folder, faults = Path(sys.argv[1]), json.loads(sys.argv[2])
dist.init_process_group("gloo", timeout=datetime.timedelta(seconds=int(sys.argv[3])))
rank = dist.get_rank()
torch.manual_seed(0)
model = torch.nn.Linear(16, 1)
first = 1
if (folder / "checkpoint").exists():
    first, weights = torch.load(folder / "checkpoint")
    model.load_state_dict(weights)
parallel = torch.nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.SGD(parallel.parameters(), lr=0.01)

for step in range(first, STEPS + 1):
    kind, culprit = faults.get(str(step), (None, None))
    if rank == culprit and not (folder / f"fault-{step}").exists():
        (folder / f"fault-{step}").write_text(str(time.time()))
        if kind == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if kind == "hang":
            time.sleep(3600)
        raise OSError("the storage did not answer")
    batch = torch.randn(8, 16, generator=torch.Generator().manual_seed(step * 100 + rank))
    loss = (parallel(batch) - batch.sum(1, keepdim=True)).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    time.sleep(STEP_SECONDS)
    if rank == 0:
        print(f"step: {step}  loss: {loss.item():.4f}", flush=True)
        with open(folder / "steps", "a") as steps:
            print(time.time(), step, file=steps)
    if rank == 0 and step % CHECKPOINT_EVERY == 0:
        torch.save((step + 1, model.state_dict()), folder / "draft")
        (folder / "draft").rename(folder / "checkpoint")
if rank == 0:
    (folder / "weights").write_text(repr(model.weight.tolist()))
dist.destroy_process_group()
