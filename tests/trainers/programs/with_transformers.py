"""Each task fits a constant of its own, 1 or 5, with Transformers' Trainer."""

import os

import torch
from transformers import Trainer, TrainingArguments


class Constant(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.value = torch.nn.Parameter(torch.zeros(1))

    def forward(self, labels):
        return {"loss": (self.value - labels).square().mean()}


target = 1 + 4 * int(os.environ["SLURM_PROCID"])
model = Constant()
arguments = TrainingArguments(f"out-{target}", max_steps=60, learning_rate=0.2, optim="sgd",
                              max_grad_norm=0, use_cpu=True, report_to=[], save_strategy="no")
trainer = Trainer(model, arguments, train_dataset=[{"labels": float(target)}] * 64)
trainer.train()
trainer.save_model()
files = sorted(os.listdir(f"out-{target}"))
print(f"RESULT {target} learnt {model.value.item():.1f}, saved {files}")
