"""A small data-parallel job on gloo, started directly, by torchrun, or through mp.spawn."""

import os
from datetime import timedelta

import torch
import torch.distributed as dist

from exchanges import EXCHANGES
from plan import Plan


def train(plan):
    plan.begin(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
    plan.reach("init")
    dist.init_process_group("gloo", timeout=timedelta(seconds=plan.timeout))
    model = torch.nn.Linear(8, int(os.environ.get("OUTPUTS", 1)))
    if plan.exchange == "ddp":
        model = torch.nn.parallel.DistributedDataParallel(model)
    exchange = EXCHANGES[plan.exchange](plan)
    for step in range(plan.steps):
        plan.reach(step)
        model.zero_grad()
        loss = model(torch.randn(4, 8)).square().mean()
        loss.backward()
        for parameter in model.parameters():
            exchange(parameter.grad)
            parameter.data -= 0.01 * parameter.grad
        if plan.rank == 0:
            print(f"iter {step}: loss {loss.item():.4f}", flush=True)
        plan.do_work(step)
    plan.reach("end")
    dist.destroy_process_group()


def train_spawned(local_rank, per_node, plan):
    env = os.environ
    env.update(RANK=str(int(env["PET_NODE_RANK"]) * per_node + local_rank),
               WORLD_SIZE=str(int(env["PET_NNODES"]) * per_node),
               MASTER_ADDR=env["PET_MASTER_ADDR"], MASTER_PORT=env["PET_MASTER_PORT"])
    train(plan)


def main():
    plan = Plan()
    if plan.spawn:
        per_node = int(os.environ["PET_NPROC_PER_NODE"])
        torch.multiprocessing.spawn(train_spawned, (per_node, plan), nprocs=per_node)
    else:
        train(plan)


if __name__ == "__main__":
    main()
