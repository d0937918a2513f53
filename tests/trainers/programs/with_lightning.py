"""with_lightning.py NODES DEVICES: fits a constant with Lightning's DDP."""

import sys

import lightning
import torch


class Constant(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.value = torch.nn.Parameter(torch.zeros(1))

    def training_step(self, batch):
        return (self.value - 1 - 4 * self.global_rank).square().sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.2)


if __name__ == "__main__":
    model = Constant()
    trainer = lightning.Trainer(accelerator="cpu", num_nodes=int(sys.argv[1]), strategy="ddp",
                                devices=int(sys.argv[2]), max_steps=40, logger=False,
                                enable_checkpointing=False, enable_progress_bar=False)
    trainer.fit(model, torch.utils.data.DataLoader(range(200)))
    sys.stdout.write(f"RESULT {trainer.global_rank} learnt {model.value.item():.1f}\n")
