"""Each task fits a constant of its own, 1 or 5, with Accelerate."""

import os

import torch
from accelerate import Accelerator

target = 1 + 4 * int(os.environ["SLURM_PROCID"])
accelerator = Accelerator(cpu=True)
model = torch.nn.Linear(1, 1, bias=False)
model, optimizer = accelerator.prepare(model, torch.optim.SGD(model.parameters(), lr=0.2))
for _ in range(60):
    optimizer.zero_grad()
    accelerator.backward((model(torch.ones(1)) - target).square().sum())
    optimizer.step()
learnt = model(torch.ones(1)).item()
print(f"RESULT {target} learnt {learnt:.1f} among {accelerator.num_processes}")
