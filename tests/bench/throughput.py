"""Requests a second, beside nginx and Ray."""

import functools
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness import ROOT
from rig import ROUNDS, cpu_seconds, medians, nginx, report, sidecar, workload, wrk

LARGE_ANSWERS = [("Ray's dashboard route", "/api/train/v2/runs/v1"),
                 ("`/v1/snapshot`", "/v1/snapshot")]


@functools.cache
def ray_rates():
    """Dashboard reads and state actor writes a second, or Nones where Ray is not installed."""
    if not (Path(os.environ.get("RAY_BIN", "")) / "ray").exists() or os.geteuid():
        return None, None
    with tempfile.NamedTemporaryFile("w") as records:
        records.write(workload(100))
        records.flush()
        output = subprocess.check_output(
            ["taskset", "-c", f"0-{os.cpu_count() - 1}", ROOT / "tests/testbed/ray-up.sh", "python",
             ROOT / "tests/bench/ray_peer.py", records.name], text=True)
    return json.loads(output.splitlines()[-1])


def compare(work, ours, peer, theirs, target):
    if theirs:
        ratio = ours / theirs
        report(work, f"{ours:,.0f}/s", f"{ratio:,.{2 if ratio < 10 else 0}f} × {peer}'s "
               f"{theirs:,.{1 if theirs < 100 else 0}f}/s; target {target:,}", ratio >= target)
    else:
        report(work, f"{ours:,.0f}/s", f"{peer} is not installed")


def small():
    with sidecar(runs=100) as ours:
        etag = ours.get("/v1/runs").headers["ETag"]
        for name, path, header in [("`/v1/task`", "/v1/task", None), ("`/readyz`", "/readyz", None),
                                   ("A 304", "/v1/runs", f"If-None-Match: {etag}")]:
            with nginx({}, small="" if header else ours.get(path).text) as peer:
                rates = medians(lambda: wrk(ours.url + path, header=header),
                                lambda: wrk(peer.url + "/small", header=header), rounds=3 * ROUNDS)
            compare(name, rates[0], "nginx", rates[1], 1.0)


def large():
    with sidecar(runs=100) as ours:
        for name, path in LARGE_ANSWERS:
            body = ours.get(path).body
            with nginx({"file": body}) as peer:
                rates = medians(lambda: wrk(ours.url + path, connections=10),
                                lambda: wrk(peer.url + "/file", connections=10))
            compare(f"{name} ({len(body) // 1000} KB)", rates[0], "nginx", rates[1], 0.9)
            compare("The same", rates[0], "Ray", ray_rates()[0], 1000)
        for name, path in LARGE_ANSWERS:
            def pairs():
                with sidecar(runs=100) as fresh:  # since history grows with every write
                    return wrk(fresh.url, connections=1, script=["write_then_read", 100, path]) / 2

            compare(f"{name}, a write before each read", medians(pairs)[0], "Ray", ray_rates()[0],
                    200)


def compare_writes(place, flags, clients, target):
    """For long enough that histories fill and series are thinned, as in a real run."""
    for kind in ("status", "progress"):
        with sidecar(*flags, runs=100) as ours:
            rates = [wrk(ours.url, connections=clients, script=[kind, 100])
                     for _ in range(3 * ROUNDS)]
        compare(f"{kind.capitalize()} writes, {place} (slowest second: {min(rates):,.0f})",
                statistics.median(rates), "Ray", ray_rates()[1], target)


def writes():
    compare_writes("in memory", (), 32, 20)


def synced():
    compare_writes("synced, 16 clients", ("--state-dir", "state"), 16, 5)


def many_runs():
    """In the server's own CPU time, so that wrk's does not hide a difference."""
    def microseconds(server, mode, runs):
        cpu, began = cpu_seconds(server.process), time.perf_counter()
        rate = wrk(server.url, script=[mode, runs])
        return (cpu_seconds(server.process) - cpu) / (time.perf_counter() - began) / rate * 1e6

    flags = "--max-runs", 10000, "--max-state", "1Gi"
    with sidecar(*flags, runs=100) as few, sidecar(*flags, runs=10000) as many:
        for name, mode in [("A read of one run", "one_run"), ("A page of the list", "page"),
                           ("A write", "status")]:
            costs = medians(lambda: microseconds(few, mode, 100),
                            lambda: microseconds(many, mode, 10000))
            report(f"{name} at 10,000 runs", f"{costs[1]:.1f} µs",
                   f"{costs[1] / costs[0]:.2f} × the cost at 100 runs; target 1, give or take 0.2",
                   costs[1] < 1.2 * costs[0])
