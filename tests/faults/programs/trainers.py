"""Training as libraries do it. Each is given the plan, once the world has formed."""

import threading

import torch
import torch.distributed as dist
from torch import nn


def layers():
    return nn.Sequential(nn.Linear(12, 12), nn.ReLU(), nn.Linear(12, 12))


def loop(plan, model, after_step=lambda step: None):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, foreach=False)
    for step in range(plan.steps):
        plan.reach(step)
        optimizer.zero_grad()
        model(torch.ones(4, 12)).square().mean().backward()
        optimizer.step()
        plan.do_work(step)
        after_step(step)


def ddp(plan):
    loop(plan, nn.parallel.DistributedDataParallel(layers()))


def ddp_in_thread(plan):
    thread = threading.Thread(target=ddp, args=(plan,))
    thread.start()
    thread.join()


def sharded():
    from torch.distributed.fsdp import fully_shard
    model = layers()
    for part in (model[0], model[2], model):
        fully_shard(part, mesh=dist.init_device_mesh("cpu", (dist.get_world_size(),)))
    return model


def fsdp2(plan):
    loop(plan, sharded())


def tensor_parallel(plan):
    from torch.distributed.tensor import parallel
    loop(plan, parallel.parallelize_module(
        layers(), dist.init_device_mesh("cpu", (plan.world_size,)),
        {"0": parallel.ColwiseParallel(), "2": parallel.RowwiseParallel()}))


def pipeline(plan):
    from torch.distributed.pipelining import PipelineStage, ScheduleGPipe

    class Stage(nn.Linear):
        step = None

        def forward(self, batch):
            # The library wraps whatever is raised in here.
            if self.step is not None:
                plan.reach(self.step)
                plan.do_work(self.step)
            return super().forward(batch)

    module, last = Stage(12, 12), plan.world_size - 1
    stage = PipelineStage(module, plan.rank, plan.world_size, torch.device("cpu"))
    schedule = ScheduleGPipe(stage, 2, loss_fn=nn.MSELoss())
    for step in range(plan.steps):
        module.step = step or None
        inputs = [torch.ones(4, 12)] * (plan.rank == 0)
        schedule.step(*inputs, target=torch.ones(4, 12) if plan.rank == last else None)


def checkpointing(plan):
    import torch.distributed.checkpoint as dcp
    model, group = sharded(), dist.new_group(backend="gloo")

    class Writer(dcp.FileSystemWriter):
        def write_data(self, *arguments):
            if self.step >= 3:
                plan.reach("save")
            return super().write_data(*arguments)

    def save(step):
        writer = Writer(f"checkpoint-{step % 2}")
        writer.step = step
        dcp.async_save(model.state_dict(), storage_writer=writer, process_group=group).result()

    loop(plan, model, save)


def transformers(plan):
    from transformers import Trainer, TrainerCallback, TrainingArguments

    class Model(nn.Linear):
        def forward(self, x):
            return {"loss": super().forward(x).square().mean()}

    class Faults(TrainerCallback):
        def on_step_begin(self, _, state, *rest, **more):
            plan.reach(state.global_step)
            plan.do_work(state.global_step)

    arguments = TrainingArguments("out", max_steps=plan.steps, use_cpu=True, report_to=[],
                                  ddp_backend="gloo", save_strategy="no")
    Trainer(Model(12, 1), arguments, train_dataset=[{"x": torch.ones(12)}] * 512,
            callbacks=[Faults()]).train()


TRAINERS = {"ddp": ddp, "thread": ddp_in_thread, "fsdp2": fsdp2, "tensor": tensor_parallel,
            "pipeline": pipeline, "checkpoints": checkpointing, "transformers": transformers}
# These take longer to import than a rank waits for its peers.
IMPORTS = {"fsdp2": "torch.distributed.fsdp", "tensor": "torch.distributed.tensor.parallel",
           "pipeline": "torch.distributed.pipelining", "transformers": "transformers.trainer",
           "checkpoints": "torch.distributed.checkpoint"}
