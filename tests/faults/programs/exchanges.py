"""The ways in which ranks share a gradient. Each takes the plan, and returns what does it."""

import torch.distributed as dist


def all_reduce(plan):
    return dist.all_reduce


def nothing(plan):
    return lambda gradient: None


def subgroups(plan):
    """The culprit's partner waits in their group, and so falls behind in its other one."""
    partner = (plan.culprit + 1) % plan.world_size
    memberships = [sorted([plan.culprit, partner]),
                   [rank for rank in range(plan.world_size) if rank != plan.culprit]]
    groups = [(ranks, dist.new_group(ranks)) for ranks in memberships]

    def exchange(gradient):
        for ranks, group in groups:
            if plan.rank in ranks:
                dist.all_reduce(gradient, group=group)

    return exchange


def send_and_recv(plan):
    """gloo counts these messages too, so the lowest count is that of a rank that has none."""
    partner = (plan.culprit + 1) % plan.world_size

    def exchange(gradient):
        dist.all_reduce(gradient)
        if plan.rank == plan.culprit:
            dist.send(gradient, partner)
        elif plan.rank == partner:
            dist.recv(gradient, plan.culprit)

    return exchange


def pipeline(plan):
    """The culprit's neighbours wait in send or recv, and never reach the collective."""
    def exchange(gradient):
        if plan.rank > 0:
            dist.recv(gradient, plan.rank - 1)
        if plan.rank < plan.world_size - 1:
            dist.send(gradient, plan.rank + 1)
        dist.all_reduce(gradient)

    return exchange


def spin(plan):
    """As under NCCL, a waiter burns a core and has no collective on its stack."""
    def exchange(gradient):
        work = dist.all_reduce(gradient, async_op=True)
        while not work.is_completed():
            pass
        work.wait()

    return exchange


# DDP has shared the gradients by the time that backward returns.
EXCHANGES = {"all-reduce": all_reduce, "ddp": nothing, "none": nothing, "subgroups": subgroups,
             "send-recv": send_and_recv, "pipeline": pipeline, "spin": spin}
