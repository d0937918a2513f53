"""What a rank of train_gpu.py does in a step. Each takes the plan, and returns what does it."""

import time

import torch
import torch.distributed as dist

from injections import STALL_AFTER

WIDTH = 256


def new_model(plan):
    layers = [torch.nn.Linear(WIDTH, WIDTH) for _ in range(2)]
    return torch.nn.Sequential(*layers).to(plan.device)


def new_batch(plan):
    return torch.randn(32, WIDTH, device=plan.device)


def training(plan, model):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

    def step():
        optimizer.zero_grad()
        loss = model(new_batch(plan)).square().mean()
        loss.backward()
        optimizer.step()
        return loss

    return step


def ddp(plan):
    return training(plan, torch.nn.parallel.DistributedDataParallel(new_model(plan)))


def run_ahead(plan):
    """No step reads a result, so a waiter goes on until the GPU's launch queue is full."""
    step = ddp(plan)

    def steps():
        for _ in range(4):
            step()

    return steps


def fsdp(plan):
    from torch.distributed.fsdp import fully_shard
    mesh = dist.device_mesh.init_device_mesh(plan.device.type, (plan.world_size,))
    model = new_model(plan)
    for module in (*model, model):
        fully_shard(module, mesh=mesh)
    return training(plan, model)


def compiled(plan):
    """The culprit alone meets new shapes, so the others wait while it compiles."""
    step, shapes = ddp(plan), iter([1, 1, 1, 1, 2, 3, 4])
    function = torch.compile(lambda x: (x.softmax(-1) @ x.T).tanh().sum(), dynamic=False)

    def compile_and_step():
        rows = next(shapes, 1) if plan.rank == plan.culprit else 1
        function(torch.randn(8 * rows, WIDTH, device=plan.device))
        return step()

    return compile_and_step


def all_reduce(plan):
    def step():
        batch = new_batch(plan)
        dist.all_reduce(batch)
        return batch.sum()

    return step


def graph(plan):
    """No count moves in a replay, and one query of an event would ruin the long capture."""
    step = all_reduce(plan)
    step().item()
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        result = step()
        time.sleep(STALL_AFTER + 2)

    def replay():
        captured.replay()
        return result

    return replay


def own_group(plan, memberships):
    groups = [(ranks, dist.new_group(ranks)) for ranks in memberships]
    return next(group for ranks, group in groups if plan.rank in ranks)


def grid(plan):
    """Two dimensions of parallelism, so an innocent rank falls behind in its second group."""
    groups = [own_group(plan, [[0, 1], [2, 3]]), own_group(plan, [[0, 2], [1, 3]])]

    def step():
        batch = new_batch(plan)
        for group in groups:
            dist.all_reduce(batch, group=group)
            batch.sum().item()
        return batch.sum()

    return step


def batched_sends(plan):
    """Two pipelines of two stages, whose only traffic is Megatron's kind of send."""
    pipeline = own_group(plan, [[0, 1], [2, 3]])
    dist.all_reduce(new_batch(plan), group=pipeline)

    def step():
        sent, received = new_batch(plan), new_batch(plan)
        operations = [dist.P2POp(dist.isend, sent, plan.rank ^ 1, pipeline),
                      dist.P2POp(dist.irecv, received, plan.rank ^ 1, pipeline)]
        for request in dist.batch_isend_irecv(operations):
            request.wait()
        return received.sum()

    return step


def plain_sends(plan):
    """One pipeline of four stages, and then a collective."""
    def step():
        batch = new_batch(plan)
        if plan.rank > 0:
            dist.recv(batch, plan.rank - 1)
            batch.sum().item()
        if plan.rank < plan.world_size - 1:
            dist.send(batch, plan.rank + 1)
        dist.all_reduce(batch)
        return batch.sum()

    return step


def pipelines(plan):
    """The like stages of the two pipelines share their gradients."""
    send, replicas = batched_sends(plan), own_group(plan, [[0, 2], [1, 3]])

    def step():
        for _ in range(3):
            send().item()
        batch = new_batch(plan)
        dist.all_reduce(batch, group=replicas)
        return batch.sum()

    return step


WORKLOADS = {"ddp": ddp, "run-ahead": run_ahead, "fsdp": fsdp, "compiled": compiled,
             "all-reduce": all_reduce, "graph": graph, "grid": grid, "plain-sends": plain_sends,
             "batched-sends": batched_sends, "pipelines": pipelines}
