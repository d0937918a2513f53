"""train.py PIPES STEPS STEP_SECONDS BAD_STEP: pretends to train, under `rollcall run`.

At the bad step, rank 2 waits for a shard that never comes. Nothing here tells rollcall of that.
"""

import json
import math
import os
import random
import sys
import threading
import time
import urllib.request

import torch.distributed as dist

pipes = sys.argv[1]
steps, step_seconds, bad_step = int(sys.argv[2]), float(sys.argv[3]), int(sys.argv[4])
is_first_attempt = os.environ["ROLLCALL_ATTEMPT"] == "1"
first_step = 1 if is_first_attempt else bad_step * 2 // 3 + 1
storage_lock = threading.Lock()


def read_shard(step):
    storage_lock.acquire()
    if (dist.get_rank(), step + 1) != (2, bad_step) or not is_first_attempt:
        storage_lock.release()
    return random.random()


def next_batch(step):
    return [read_shard(step)]


def train_step(step, batch):
    time.sleep(step_seconds)
    loss = 0.4 + 3.8 * math.exp(-14 * step / steps) * (0.8 + batch[0] * 0.4) + batch[0] / 6
    return dist.all_reduce(loss)


def report(step, loss):
    metrics = {"loss": loss, "accuracy": math.exp(-loss / 2)}
    body = json.dumps({"step": step, "total_steps": steps, "metrics": metrics}).encode()
    urllib.request.urlopen(f"{os.environ['ROLLCALL_URL']}/v1/task/progress", body).close()


def main():
    dist.init_process_group(pipes)
    for step in range(first_step, steps + 1):
        batch = next_batch(step)
        loss = train_step(step, batch)
        report(step, loss)


main()
