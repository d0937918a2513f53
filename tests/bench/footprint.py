"""Memory and wake-ups."""

import contextlib
import os
import socket
import time
from unittest import mock

from rig import records, report, resident_mib, sidecar, status_field, wrk

EVERY_FORM = ["/v1/runs", "/v1/snapshot", "/v1/snapshot?format=json", "/v1/snapshot?format=export",
              "/api/train/v2/runs/v1", "/metrics"]
SETTLING_SECONDS = 5


def memory():
    with sidecar() as ours:
        ours.get("/v1/task")
        time.sleep(0.2)
        switches = status_field(ours.process, "voluntary_ctxt_switches")
        time.sleep(SETTLING_SECONDS)
        wakes = status_field(ours.process, "voluntary_ctxt_switches") - switches
        idle = resident_mib(ours.process)
        report("Idle", f"{idle:.1f} MiB, {wakes} wake-ups in {SETTLING_SECONDS} s",
               "target 8 MiB, none", idle < 8 and not wakes)

    with mock.patch("harness.BINARY", os.environ["ROLLCALL_STATIC"]), sidecar() as ours:
        ours.get("/v1/task")
        idle = resident_mib(ours.process)
        report("Idle, static", f"{idle:.1f} MiB", "target 3 MiB", idle < 3)

    with sidecar(runs=100) as ours:
        for path in EVERY_FORM:
            wrk(ours.url + path, connections=10)
        usual = resident_mib(ours.process)
        report("The usual workload, read in every form", f"{usual:.1f} MiB", "target 12 MiB",
               usual < 12)

        with contextlib.ExitStack() as stack:
            for _ in range(2000):
                client = stack.enter_context(socket.create_connection(("127.0.0.1", ours.port)))
                client.sendall(b"GET /livez HTTP/1.1\r\n\r\n")
                client.recv(1000)
            ours.put("/v1/runs/big", {"name": "x" * 15000000})
            ours.request("DELETE", "/v1/runs/big")
        time.sleep(SETTLING_SECONDS)
        after = resident_mib(ours.process)
        report(f"{SETTLING_SECONDS} s after 2,000 connections and a 15 MB run", f"{after:.1f} MiB",
               f"{resident_mib(ours.process, 'VmHWM'):.0f} MiB at the peak; target 12 MiB",
               after < 12)


def sizing():
    """The figures behind the memory limits in docs/limits.md."""
    def report_peak(work, ours):
        for path in EVERY_FORM:
            assert ours.get(path).status == 200
        report(work, f"{resident_mib(ours.process, 'VmHWM'):.0f} MiB at the peak",
               f"{ours.metric('rollcall_state_bytes') / 2**20:.1f} MiB of state")

    for workers in (128, 1024, 16384):
        with sidecar("--state-dir", "state") as ours:
            (run, attempt), = records(1, workers)
            ours.put("/v1/runs/run-0", run).json
            for name in "abc":
                ours.put(f"/v1/runs/run-0/attempts/{name}", {**attempt, "attempt_id": name}).json
            report_peak(f"3 attempts of {workers:,} workers", ours)

    for limit in ("32Mi", "128Mi"):
        with sidecar("--state-dir", "state", "--max-state", limit) as ours:
            for run, attempt in records(1000, 256):
                path = f"/v1/runs/{run['id']}"
                ours.put(path, {**run, "status": "FINISHED"}).json
                ours.put(f"{path}/attempts/{attempt['attempt_id']}", attempt).json
                if ours.metric("rollcall_runs_evicted_total"):
                    break
            report_peak(f"Full, at `--max-state {limit}`", ours)
