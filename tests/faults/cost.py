"""Measures what the observer, and NCCL's timing, add to a training step."""

import os
import statistics
import subprocess

from faults.job import base_env
from faults.modes import PROGRAMS
from faults.summary import print_row
from harness import BINARY

UNDER_RUN = (BINARY, "run", "--")
SETUPS = {"Alone": ((), {}),
          "Under run": (UNDER_RUN, {}),
          "Under run, with timing": (UNDER_RUN, {"TORCH_NCCL_ENABLE_TIMING": "1"})}


def time_steps(backend, wrapper, variables):
    command = [*wrapper, "python3", PROGRAMS / "time_steps.py", backend]
    env = {**base_env(os.environ["TORCH_BIN"]), **variables}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return [1000 * float(word) for word in done.stdout.split()]


def describe(times, alone):
    change = statistics.median(times) / statistics.median(alone) - 1
    return (f"{statistics.median(times):.2f} ms ({min(times):.2f} to {max(times):.2f}), "
            f"{change:+.1%}")


def print_cost(backend, rounds):
    """The set-ups take turns, so that a GPU that warms up favours none of them."""
    times = {name: [] for name in SETUPS}
    for _ in range(rounds):
        for name, setup in SETUPS.items():
            times[name].append(time_steps(backend, *setup))
    print()
    print_row(f"Median step of {rounds} runs", "Large model", "Tiny model")
    print_row("---", "---", "---")
    for name, runs in times.items():
        print_row(name, *map(describe, zip(*runs), zip(*times["Alone"])))
