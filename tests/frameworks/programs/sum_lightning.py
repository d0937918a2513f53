"""sum_lightning.py NODES DEVICES: sums 2**rank in one training step, and sets no variable."""

import sys

import lightning
import torch
from torch.utils.data import DataLoader

from report import report


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)

    def training_step(self, batch):
        total = self.all_gather(torch.tensor(2 ** self.global_rank)).sum()
        report(self.global_rank, self.trainer.world_size, total)
        return self.layer(batch).sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)


nodes, devices = map(int, sys.argv[1:])
trainer = lightning.Trainer(accelerator="cpu", strategy="ddp", num_nodes=nodes, devices=devices,
                            max_steps=1, barebones=True)
trainer.fit(Model(), DataLoader(torch.ones(nodes * devices, 1)))
