"""A small job under Lightning, which starts each node's other ranks itself."""

import os
from datetime import timedelta

import lightning
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy
from torch.utils.data import DataLoader

from plan import Plan


class Model(lightning.LightningModule):
    def __init__(self, plan):
        super().__init__()
        self.plan, self.layer = plan, torch.nn.Linear(8, 1)

    def on_train_start(self):
        self.plan.begin(self.global_rank, self.trainer.world_size)

    def training_step(self, batch, step):
        self.plan.reach(step)
        self.plan.do_work(step)
        return self.layer(batch).square().mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)


def main():
    plan, env = Plan(), os.environ
    for name in ("NODE_RANK", "MASTER_ADDR", "MASTER_PORT"):
        env.setdefault(name, env[f"PET_{name}"])
    # The environment is named so that Lightning does not look for a cluster around it.
    strategy = DDPStrategy(cluster_environment=LightningEnvironment(), process_group_backend="gloo",
                           timeout=timedelta(seconds=plan.timeout))
    trainer = lightning.Trainer(
        accelerator="cpu", strategy=strategy, num_nodes=int(env["PET_NNODES"]),
        devices=int(env["PET_NPROC_PER_NODE"]), max_epochs=1, logger=False,
        enable_checkpointing=False, enable_model_summary=False, use_distributed_sampler=False)
    trainer.fit(Model(plan), DataLoader(torch.randn(4 * plan.steps, 8), batch_size=4))
    plan.reach("end")


if __name__ == "__main__":
    main()
