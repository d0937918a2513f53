"""Memory and wake-ups."""

import contextlib
import os
import socket
import tempfile
import time
from pathlib import Path

from harness import Sidecar, free_port, until
from rig import as_in_manifest, fill, place_in_pair, records, report, resident_mib, sidecar, wrk

EVERY_FORM = ["/v1/runs", "/v1/snapshot", "/v1/snapshot?format=json", "/v1/snapshot?format=export",
              "/api/train/v2/runs/v1", "/metrics"]
SETTLING_SECONDS = 5
IDLE_SECONDS = 10


def own_processes(pid):
    """A process and those of its descendants that are rollcall too, such as the helper of `run`."""
    home = Path(f"/proc/{pid}")
    children = [child for thread in home.glob("task/*")
                for child in (thread / "children").read_text().split()]
    return [home] + [process for child in children
                     if os.readlink(f"/proc/{child}/exe") == os.readlink(home / "exe")
                     for process in own_processes(child)]


def total(files, field):
    return sum(int(line.split()[1]) for file in files for line in file.read_text().splitlines()
               if line.startswith(field + ":"))


def wake_ups(server):
    return total((file for process in own_processes(server.process.pid)
                  for file in process.glob("task/*/status")), "voluntary_ctxt_switches")


@contextlib.contextmanager
def running_pair():
    """Two of `rollcall run`, each with its own embedded sidecar and a command that sleeps."""
    port, pair = free_port(), []
    with tempfile.TemporaryDirectory() as home:
        try:
            for rank in range(2):
                pair.append(Sidecar(Path(home) / f"log-{rank}",
                                    ["--", "sh", "-c", f"touch started-{rank}; exec sleep 120"],
                                    command="run", binary=os.environ["ROLLCALL_STATIC"], cwd=home,
                                    port=0 if rank else port, env=place_in_pair(rank, port)))
            until(lambda: len(list(Path(home).glob("started-*"))) == 2)
            yield pair
        finally:
            for run in reversed(pair):
                run.process.terminate()
                run.process.wait()


def idle():
    """All are watched at once, since none of them is busy."""
    with (sidecar() as dynamic, sidecar(binary=os.environ["ROLLCALL_STATIC"]) as static,
          as_in_manifest() as shipped, running_pair() as runs):
        # The manifest's target is the memory that it requests.
        subjects = [("with no roster", dynamic, 8), ("the same, static", static, 3),
                    ("the manifest's chief of two", shipped[0], 16), ("its member", shipped[1], 16),
                    ("`rollcall run` as the chief of two", runs[0], None),
                    ("`rollcall run` as its member", runs[1], None)]
        for server in dynamic, static:
            server.get("/v1/task")
        time.sleep(SETTLING_SECONDS)
        before = [wake_ups(server) for _, server, _ in subjects]
        time.sleep(IDLE_SECONDS)
        for (name, server, target), earlier in zip(subjects, before):
            rate = (wake_ups(server) - earlier) / IDLE_SECONDS
            size = total((process / "status" for process in own_processes(server.process.pid)),
                         "VmRSS") / 1024
            is_alone = server in (dynamic, static)
            report(f"Idle: {name}", f"{size:.1f} MiB, {rate:.1f} wake-ups a second",
                   f"target {target} MiB{', none' if is_alone else ''}" if target else "",
                   target and size < target and not (is_alone and rate))


def memory():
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
    """The figures behind the memory limits in docs/storage.md."""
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
            fill(ours)
            report_peak(f"Full, at `--max-state {limit}`", ours)
