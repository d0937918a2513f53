"""The worst that large requests do to probes, to the disk and to memory."""

import concurrent.futures
import contextlib
import http.client
import json
import random
import re
import socket
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness import PATIENCE
from rig import as_in_manifest, fill, records, report, resident_mib, sidecar, timed, workload

MIB = 2**20


def worst_livez(server, path, *flags):
    """curl moves the bytes, so that this interpreter is free to time the probes."""
    times = []
    with subprocess.Popen(["curl", "-fsS", "--noproxy", "*", "-m", str(PATIENCE), "-o", "/dev/null",
                           *flags, server.url + path]) as transfer:
        while not times or transfer.poll() is None:
            times.append(timed(lambda: server.get("/livez")))
            time.sleep(0.002)
    assert transfer.returncode == 0
    return max(times)


def transfers():
    def report_worst(work, worst):
        report(f"The worst `/livez` during {work}", f"{worst:.0f} ms", "target 50 ms", worst < 50)

    flags = "--state-dir", "state", "--max-runs", 10000, "--max-state", "256Mi"
    for name, text in [("8,000 runs", workload(8000, 1)), ("45 MB", workload(9, 10000))]:
        with sidecar(*flags) as ours, tempfile.NamedTemporaryFile("w") as body:
            body.write(text)
            body.flush()
            report_worst(f"an import of {name} ({len(text):,} bytes of JSON)",
                         worst_livez(ours, "/v1/snapshot", "-X", "POST", "-T", body.name))
            for form in ("proto", "json", "export"):
                report_worst(f"their export, `format={form}`",
                             worst_livez(ours, f"/v1/snapshot?format={form}"))


def bytes_written(process):
    """What all of its threads passed to write(), which leaves out what they sent to sockets."""
    return int(re.search(r"^wchar: (\d+)", Path(f"/proc/{process.pid}/io").read_text(), re.M)[1])


def disk():
    """600 writes fill each series, thin it twice, and have SQLite checkpoint its log."""
    numbers, sizes = random.Random(0), []
    with sidecar("--state-dir", "state", runs=1) as ours:
        before = bytes_written(ours.process)
        for step in range(600):
            metrics = {f"train/metric_{n}": numbers.random() for n in range(100)}
            ours.post("/v1/runs/run-0/progress", {"step": step, "metrics": metrics}).json
            after = bytes_written(ours.process)
            sizes.append((after - before) / 1024)
            before = after
    mean, large = statistics.mean(sizes), [size for size in sizes if size >= 64]
    report("Written by a progress write with 100 metrics", f"{mean:.0f} KiB on average",
           f"target 64 KiB; {len(large)} of {len(sizes)} wrote more, {max(sizes):,.0f} KiB at most",
           mean < 64)


@contextlib.contextmanager
def slow_reader(server, path):
    """Takes the status and no more, so the sidecar has to keep the rest of the answer."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port,
                                                       PATIENCE)) as reader:
        reader.connect()
        reader.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        reader.request("GET", path)
        with reader.getresponse() as answer:
            yield answer.status


def crowd():
    (run, attempt), = records(1, 10500)
    body = json.dumps({**attempt, "run_id": "big", "attempt_id": "a"}).ljust(6 * MIB).encode()
    paths = ["/v1/snapshot?format=json", "/v1/snapshot?format=export", "/api/train/v2/runs/v1",
             "/v1/snapshot", "/v1/snapshot?format=json"]
    with as_in_manifest() as (ours, _), contextlib.ExitStack() as stack:
        fill(ours)
        statuses = []
        for number, path in enumerate(paths):
            # A write comes between the readers, so that no two of them share an answer.
            renamed = {**run, "id": "big", "name": str(number)}
            statuses.append(ours.put("/v1/runs/big", renamed).status)
            statuses.append(stack.enter_context(slow_reader(ours, path)))
        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            puts = list(pool.map(lambda _: ours.put("/v1/runs/big/attempts/a", body).status,
                                 range(8)))
        assert set(statuses + puts) <= {200, 201, 503}, statuses + puts
        peak = resident_mib(ours.process, "VmHWM")
    report(f"The manifest's sidecar, full: 8 PUTs of {len(body) / MIB:.0f} MiB, 5 slow readers",
           f"{peak:.0f} MiB at the peak",
           f"503 for {puts.count(503)} PUTs and {statuses[1::2].count(503)} readers; "
           "target 256 MiB", peak < 256)
