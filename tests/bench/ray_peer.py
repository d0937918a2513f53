"""Runs beside a real Ray: fills its state actor with the records in a file, and times it."""

import json
import os
import re
import statistics
import subprocess
import sys
import time

import ray
from ray.train.v2._internal.state.schema import TrainRun, TrainRunAttempt
from ray.train.v2._internal.state.state_actor import get_or_create_state_actor

os.environ["RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO"] = "0"  # silences a notice
ray.init(logging_level="ERROR")
actor = get_or_create_state_actor()
with open(sys.argv[1]) as file:
    snapshot = json.load(file)
runs = [TrainRun(**run) for run in snapshot["runs"]]
ray.get([actor.create_or_update_train_run.remote(run) for run in runs])
ray.get([actor.create_or_update_train_run_attempt.remote(TrainRunAttempt(**attempt))
         for attempt in snapshot["attempts"]])


def reads():
    report = subprocess.check_output(["wrk", "-t1", "-c2", "-d3s", "--timeout", "30s",
                                      "http://127.0.0.1:8265/api/train/v2/runs/v1"], text=True)
    assert "Non-2xx" not in report, report
    return float(re.search(r"Requests/sec:\s+(\S+)", report)[1])


def writes():
    began = time.perf_counter()
    ray.get([actor.create_or_update_train_run.remote(run) for run in runs * 10])
    return len(runs) * 10 / (time.perf_counter() - began)


print(json.dumps([statistics.median(measure() for _ in range(3)) for measure in (reads, writes)]))
