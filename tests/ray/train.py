"""train.py DIR URL...: a Ray Train job that reports to each URL.

It fails once DIR/fail exists, is restarted, and finishes once DIR/finish exists.
"""

import importlib.util
import sys
import time
from pathlib import Path

import numpy
import ray.train
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from rollcall.ray_train import ProgressCallback

folder = Path(sys.argv[1])


def train():
    assert not importlib.util.find_spec("rollcall")
    rank = ray.train.get_context().get_world_rank()
    is_retry = (folder / "fail").exists()
    for step in (30, 40) if is_retry else (10, 20):
        ray.train.report({"step": numpy.int64(step), "loss": numpy.float32(step + 0.5),
                          "rank": rank, "eval": {"perplexity": float("nan")}, "phase": "warm-up",
                          "histogram": numpy.arange(3), "best": None})
    while not (folder / ("finish" if is_retry else "fail")).exists():
        time.sleep(0.05)
    if rank == 1 and not is_retry:
        raise RuntimeError("the loss is <NaN> \N{COLLISION SYMBOL}")


DataParallelTrainer(
    train,
    scaling_config=ray.train.ScalingConfig(num_workers=2, resources_per_worker={"CPU": 0.25}),
    run_config=ray.train.RunConfig(
        name="fails-once", storage_path=str(folder),
        failure_config=ray.train.FailureConfig(max_failures=1),
        callbacks=[ProgressCallback(url, total_steps=40) for url in sys.argv[2:]]),
).fit()
