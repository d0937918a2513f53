"""One of trainers.py on gloo, inside one of handlers.py."""

import importlib
import os
from datetime import timedelta

import torch._dynamo  # noqa: F401 (an optimizer would import it, slowly, in its first step)
import torch.distributed as dist

from handlers import HANDLERS
from plan import Plan
from trainers import IMPORTS, TRAINERS


def train():
    plan.begin(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
    dist.init_process_group("gloo", timeout=timedelta(seconds=plan.timeout))
    TRAINERS[plan.exchange](plan)
    plan.reach("end")


plan = Plan()
importlib.import_module(IMPORTS.get(plan.exchange, "torch"))
HANDLERS[plan.handler](train)
