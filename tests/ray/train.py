"""train.py DIR: a Ray Train job that runs once DIR/go exists, fails once, and then finishes."""

import sys
import time
from pathlib import Path

import ray.train
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

folder = Path(sys.argv[1])


def train():
    while not (folder / "go").exists():
        time.sleep(0.05)
    if ray.train.get_context().get_world_rank() == 1 and not (folder / "failed").exists():
        (folder / "failed").touch()
        raise RuntimeError("the loss is <NaN> \N{COLLISION SYMBOL}")


DataParallelTrainer(
    train,
    scaling_config=ray.train.ScalingConfig(num_workers=2, resources_per_worker={"CPU": 0.25}),
    run_config=ray.train.RunConfig(name="fails-once", storage_path=str(folder),
                                   failure_config=ray.train.FailureConfig(max_failures=1)),
).fit()
