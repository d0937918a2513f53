"""A job of several NCCL ranks on one GPU, or the same job on gloo and the processor."""

import os
from datetime import timedelta

import torch
import torch.distributed as dist

import bookkeeping
from plan import Plan
from workloads import WORKLOADS

# NCCL refuses two ranks on one GPU unless it takes them to be on different hosts.
ON_LOOPBACK = {"NCCL_SOCKET_IFNAME": "lo", "NCCL_NET": "Socket", "NCCL_IB_DISABLE": "1",
               "NCCL_P2P_DISABLE": "1", "NCCL_SHM_DISABLE": "1", "NCCL_NVLS_ENABLE": "0",
               "NCCL_MNNVL_ENABLE": "0", "NCCL_MAX_CTAS": "2"}


def main():
    plan, rank = Plan(), int(os.environ["RANK"])
    os.environ.update(ON_LOOPBACK, NCCL_HOSTID=f"rank-{rank}")
    plan.device = torch.device("cuda:0" if plan.backend == "nccl" else "cpu")
    torch.ones(1, device=plan.device)
    plan.begin(rank, int(os.environ["WORLD_SIZE"]))
    is_eager = plan.backend == "nccl" and not plan.lazy
    dist.init_process_group(plan.backend, timeout=timedelta(seconds=plan.timeout),
                            device_id=plan.device if is_eager else None)
    stop_recording = bookkeeping.record(f"bookkeeping-{rank}.jsonl", plan.device)
    plan.reach("joined")
    do_step = WORKLOADS[plan.exchange](plan)
    for step in range(plan.steps):
        plan.reach(step)
        loss = do_step()
        if loss is not None:
            loss.item()
        plan.do_work(step)
    dist.barrier()
    stop_recording()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
