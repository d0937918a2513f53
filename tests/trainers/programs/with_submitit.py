"""with_submitit.py PYTHON: submits two tasks that export torch's variables by themselves."""

import sys

import submitit


def add_ranks():
    import torch
    import torch.distributed as dist
    submitit.helpers.TorchDistributedEnvironment().export(set_cuda_visible_devices=False)
    dist.init_process_group("gloo")
    total = torch.tensor(dist.get_rank() + 1)
    dist.all_reduce(total)
    return total.item()


executor = submitit.SlurmExecutor("logs", python=sys.argv[1])
executor.update_parameters(nodes=2, ntasks_per_node=1, time=5)
print("RESULT", executor.submit(add_ranks).results())
